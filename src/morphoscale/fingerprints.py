"""Short hashes of data, the same on every machine."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from morphoscale.layout import Layout, Listing, find_layout
from morphoscale.remembering import remembered

_FORMAT_1_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
_FORMAT_1_SPLITS = ("train", "val", "valid", "validation", "test")


def digest(chunks: Iterable[bytes]) -> str:
    state = hashlib.sha256()
    for chunk in chunks:
        state.update(hashlib.sha256(chunk).digest())
    return state.hexdigest()[:12]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_fingerprint(listing: Listing, names: Sequence[str]) -> str:
    """Of these names and the whole content of their files."""
    root, stamps = listing.root, {name: listing.stamp_of[name] for name in names}
    contents = remembered(root, "contents", stamps, lambda name: file_digest(root / name))
    return digest(name.encode(errors="replace") + bytes.fromhex(contents[name]) for name in names)


def folder_fingerprint(root: Path, masks: str | bool | None = None) -> str:
    """Of the images and masks that are read from `root`. Other files may come and go."""
    return layout_fingerprint(find_layout(root, masks))


@lru_cache(maxsize=2)
def layout_fingerprint(layout: Layout) -> str:
    fingerprint = files_fingerprint(layout.listing, layout.files)
    # A run that split these files otherwise must not pass for one that splits them as we do.
    return fingerprint if is_split_as_in_format_1(layout) else digest([fingerprint.encode()])


def format_1_fingerprint(listing: Listing) -> str:
    """What a checkpoint of format 1 holds: that of all the images, whether read or not."""
    names = [name for name in listing.images if name.lower().endswith(_FORMAT_1_SUFFIXES)]
    return files_fingerprint(listing, names)


def is_split_as_in_format_1(layout: Layout) -> bool:
    """Those runs knew fewer suffixes, and splits only directly below the root, by fewer names."""
    tops = {name.partition("/")[0] for name in layout.files}
    known_splits = all(top.lower() in _FORMAT_1_SPLITS for top in tops)
    known_suffixes = all(name.lower().endswith(_FORMAT_1_SUFFIXES) for name in layout.files)
    return known_suffixes and (known_splits or "all" in layout.splits)


def quick_fingerprint(paths: Iterable[Path]) -> str:
    """Of names, sizes and last bytes, where PNG and gzip keep a checksum of all their content."""
    return digest(path.name.encode() + _ending(path) for path in paths)


def _ending(path: Path) -> bytes:
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(size - 4096, 0))
        return str(size).encode() + file.read()
