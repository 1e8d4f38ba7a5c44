"""A CSV file that predict adds to, and that the user may have added to as well."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from morphoscale.errors import InputError
from morphoscale.files import as_cell, write_cells
from morphoscale.tasks.task import Row

_KEY, _NUMBER = "file", "label"


class Table:
    """Rows by their `file`. Cells that are not replaced are written back as they were read.

    A file that lacks one of `columns` is not ours to add to. Rows bring their `further` columns
    along, and a table with no rows gets them too, so that a program finds them.
    """

    def __init__(self, path: Path, columns: Sequence[str], further: Sequence[str] = ()) -> None:
        self.path, self._further, self._is_changed = path, further, False
        self._header = [_KEY, *columns]
        self._lines: list[list[str]] = []
        if path.exists():
            self._read()
        self._by_key: dict[str, list[list[str]]] = defaultdict(list)
        column = self._header.index(_KEY)
        for line in self._lines:
            line += [""] * (len(self._header) - len(line))
            self._by_key[line[column].removeprefix("'")].append(line)

    def _read(self) -> None:
        expected = set(self._header)
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                self._header, *self._lines = list(csv.reader(file)) or [[]]
        except (UnicodeDecodeError, csv.Error):
            self._header = []
        if missing := sorted(expected - set(self._header)):
            fault = (
                f"lacks the column {missing[0]}; put that back"
                if _KEY in self._header
                else "was not saved as UTF-8 with commas; save it as CSV UTF-8"
            )
            raise InputError(
                f"{self.path} is a file of yours, or {fault}, or choose another output folder"
            )
        self._header += [""] * (max(map(len, self._lines), default=0) - len(self._header))

    def get(self, key: str) -> list[dict[str, str]]:
        return [dict(zip(self._header, line)) for line in self._by_key.get(_plain(key), [])]

    def rows(self) -> Iterator[dict[str, str]]:
        return (dict(zip(self._header, line)) for line in self._lines if line)

    def has_notes(self, key: str, rows: list[Row]) -> bool:
        """Whether the user has filled cells beside these `rows`."""
        ours = {_KEY, *rows[0]}
        return any(cell and name not in ours for row in self.get(key) for name, cell in row.items())

    def holds(self, key: str, rows: list[Row]) -> bool:
        """Whether these are its rows for `key`, but for what a spreadsheet does to cells."""
        found = self.get(key)
        if len(found) > 1 and rows and _NUMBER in rows[0]:  # it may have been sorted
            found.sort(key=lambda own: own[_NUMBER].zfill(12))
        return len(found) == len(rows) and all(
            _agrees(own.get(column, ""), value)
            for own, row in zip(found, rows)
            for column, value in row.items()
        )

    def put(self, key: str, rows: list[Row], outdated: list[Row]) -> None:
        """In place of the `outdated` rows, whose cells in the user's own columns stay."""
        lines = self._by_key[_plain(key)]
        for line, old in zip(lines, outdated):
            self._fill(line, dict.fromkeys(old, ""))
        while len(lines) > len(rows):
            lines.pop().clear()
        for index, row in enumerate(rows):
            if index == len(lines):
                lines.append([])
                self._lines.append(lines[-1])
            self._fill(lines[index], {_KEY: key, **row})
        self._is_changed = True

    def _fill(self, line: list[str], row: Row) -> None:
        columns = {name: index for index, name in enumerate(self._header)}
        for column, value in row.items():
            if column not in columns:
                columns[column] = len(self._header)
                self._header.append(column)
            line += [""] * (columns[column] + 1 - len(line))
            line[columns[column]] = str(as_cell(value))

    def save(self) -> bool:
        """False if nothing has changed."""
        if not self._is_changed:
            return False
        if not any(self._lines):
            self._header += [name for name in self._further if name not in self._header]
        padded = (line + [""] * (len(self._header) - len(line)) for line in self._lines if line)
        write_cells(self.path, [self._header, *padded])
        self._is_changed = False
        return True


def _plain(key: str) -> str:
    """As it will be read back."""
    return key.encode(errors="replace").decode().removeprefix("'")


def _agrees(cell: str, value: str | float) -> bool:
    if isinstance(value, str):
        return cell.removeprefix("'") == value.removeprefix("'")
    try:
        return abs(float(cell) - value) < 0.01
    except ValueError:
        return False
