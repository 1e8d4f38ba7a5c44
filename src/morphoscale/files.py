"""Writing files safely: each is whole or not there, and a folder has one writer at a time."""

import csv
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def atomic(path: Path, is_durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and move it there once it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{_short_name(path)}")
    try:
        yield partial
        if is_durable:
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _short_name(path: Path) -> str:
    """The name itself may be as long as the file system allows already."""
    return f"{zlib.crc32(os.fsencode(path.name)):08x}{path.suffix}"


def remove_partials(folder: Path, of: Path | None = None) -> None:
    """Those that a killed process left in a folder, of one file or of any."""
    for leftover in folder.glob(f".partial-[0-9]*-{_short_name(of) if of else '*'}"):
        leftover.unlink(missing_ok=True)


@contextmanager
def locked(file: Path, place: object) -> Iterator[None]:
    """One process at a time. The others say that they wait for `place`."""
    lock = FileLock(file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"Another process is at {place}; waiting for it", flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    write_cells(path, ([as_cell(value) for value in row] for row in rows))


def as_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    is_formula = isinstance(value, str) and value.startswith(tuple("=+-@\t\r"))
    return f"'{value}" if is_formula else value


def write_cells(path: Path, rows: Iterable[Sequence[object]], encoding: str = "utf-8") -> None:
    """A CSV file of cells just as they are."""
    with (
        atomic(path) as partial,
        partial.open("w", encoding=encoding, errors="replace", newline="") as file,
    ):
        csv.writer(file, lineterminator="\n").writerows(rows)
