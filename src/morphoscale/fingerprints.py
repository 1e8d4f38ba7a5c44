"""Short hashes of data, the same on every machine."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from morphoscale.errors import MissingDataError
from morphoscale.folders import image_files


def digest(chunks: Iterable[bytes]) -> str:
    state = hashlib.sha256()
    for chunk in chunks:
        state.update(hashlib.sha256(chunk).digest())
    return state.hexdigest()[:12]


def folder_fingerprint(root: Path) -> str:
    """Of the names and the whole content of the images below `root`."""
    if not root.is_dir():
        raise MissingDataError(f"data.root: {root} is not a folder")
    return digest(
        path.relative_to(root).as_posix().encode(errors="replace") + _content(path, *_stamp(path))
        for path in image_files(root)
    )


def quick_fingerprint(paths: Iterable[Path]) -> str:
    """Of names, sizes and last bytes, where PNG and gzip keep a checksum of all their content."""
    return digest(path.name.encode() + _ending(path) for path in paths)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_ctime_ns


@cache
def _content(path: Path, size: int, changed: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _ending(path: Path) -> bytes:
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(size - 4096, 0))
        return str(size).encode() + file.read()
