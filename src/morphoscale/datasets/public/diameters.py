"""The nuclei's `index.csv`, which gives each image's median diameter."""

import codecs
import csv
import io
import math
from pathlib import Path

import numpy as np

from morphoscale.errors import InputError

_COLUMNS = ("name", "median_diameter_px")


def median_diameter(mask: np.ndarray) -> float:
    """That of a disk with the median area of the numbered objects."""
    areas = np.unique(mask[mask > 0], return_counts=True)[1]
    return 2 * math.sqrt(np.median(areas) / math.pi)


def write_diameters(path: Path, diameters: dict[str, float]) -> None:
    rows = [_COLUMNS, *((name, f"{diameter:.1f}") for name, diameter in diameters.items())]
    # The bytes enter the fingerprint, so the lines end alike on every system.
    path.write_text("".join(",".join(row) + "\n" for row in rows), newline="\n")


def read_diameters(path: Path) -> dict[str, float]:
    """By name, from the file as any spreadsheet saves it."""
    diameters: dict[str, float] = {}
    for line, name, text in _rows(path):
        try:
            diameter = float(text.replace(",", "."))
        except ValueError:
            diameter = math.nan
        if not 0 <= diameter < math.inf:
            raise InputError(f"{path}, line {line}: {_COLUMNS[1]} must be a size, not {text!r}")
        if diameters.setdefault(name, diameter) != diameter:
            raise InputError(f"{path}, line {line}: {name!r} has another diameter above; keep one")
    return diameters


def _rows(path: Path) -> list[tuple[int, str, str]]:
    """The line, name and diameter of each row that is not blank."""
    content = path.read_bytes()
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Other columns may hold notes in a local encoding.
    text = content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error:
            continue
        rows = [(line, cells) for line, cells in rows if any(cells)]
        header = [cell.lower() for cell in rows[0][1]] if rows else []
        if not set(_COLUMNS) <= set(header):
            continue
        found = []
        for line, cells in rows[1:]:
            if any(cells[len(header) :]):  # as from a decimal comma between commas
                raise InputError(f"{path}, line {line}: there are more values than columns")
            named = dict(zip(header, cells))
            found.append((line, named.get(_COLUMNS[0], ""), named.get(_COLUMNS[1], "")))
        return found
    raise InputError(f"{path} needs the columns name and median_diameter_px in its first line")
