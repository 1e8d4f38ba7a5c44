"""What predict has written into a folder, and from which image and model.

That is what lets it continue, and tell its own files from those that the user made or corrected.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from morphoscale.files import locked

_FOLDER = ".morphoscale"
_SAVED = b"null"


class Origin(NamedTuple):
    """An input file."""

    name: str
    """Below the input folder."""
    place: str
    """A hash of its whole path."""
    content: str

    def is_same_image(self, other: "Origin") -> bool:
        return self.content == other.content and (
            self.place == other.place or self.name == other.name
        )


class Entry(NamedTuple):
    output: str
    """A file's name below the folder, or a table's name and the `file` of some rows in it."""
    stem: str
    origin: Origin
    model: str
    written: Any
    """The file's hash, or the rows."""


class Journal:
    """One line for each entry, added before its output is, so that a kill cannot orphan one."""

    def __init__(self, folder: Path) -> None:
        self.file = folder / _FOLDER / "journal.jsonl"
        self.by_output: dict[str, list[Entry]] = defaultdict(list)
        self._stems: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.unsaved: set[str] = set()
        """The outputs that were entered since the table was last saved."""
        for line in self.file.read_bytes().splitlines() if self.file.exists() else []:
            if line == _SAVED:
                self.unsaved.clear()
            with suppress(ValueError, TypeError):  # a kill can cut a line short
                entry = Entry(*json.loads(line))
                self._note(entry._replace(origin=Origin(*entry.origin)))

    def add(self, entry: Entry) -> None:
        with self.file.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(entry))
        self._note(entry)

    def mark_saved(self) -> None:
        with self.file.open("ab") as file:
            file.write(b"\n" + _SAVED)
        self.unsaved.clear()

    def history(self, output: str) -> list[Entry]:
        return self.by_output.get(output.casefold(), [])

    def stems_of(self, origin: Origin) -> list[str]:
        """Those that this file has had, here or before it was moved; the latest first."""
        moved, here = (self._stems[origin.name, key] for key in (origin.content, origin.place))
        return list(dict.fromkeys([*moved, *here][::-1]))

    def _note(self, entry: Entry) -> None:
        self.by_output[entry.output.casefold()].append(entry)
        self.unsaved.add(entry.output)
        for key in (entry.origin.place, entry.origin.content):
            self._stems[entry.origin.name, key].append(entry.stem)


@contextmanager
def writing_into(folder: Path) -> Iterator[Journal]:
    """One process at a time."""
    (folder / _FOLDER).mkdir(parents=True, exist_ok=True)
    with locked(folder / _FOLDER / "lock", folder):
        yield Journal(folder)
