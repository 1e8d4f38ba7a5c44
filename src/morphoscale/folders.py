"""Listing a user's folders. Commands need this before PyTorch is loaded."""

from pathlib import Path

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"}
SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def visible(folder: Path) -> list[Path]:
    """A folder's entries in order, less the hidden ones and those that operating systems add."""
    entries = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(path for path in entries if path.name.lower() not in _SYSTEM_FILES)


def image_files(folder: Path) -> list[Path]:
    """The images in a folder and below it."""
    found = []
    for path in visible(folder):
        if path.is_dir():
            found += image_files(path)
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            found.append(path)
    return found


def subfolders(folder: Path) -> dict[str, Path]:
    """By lower-case name."""
    return {path.name.lower(): path for path in visible(folder) if path.is_dir()}


def has_masks(root: Path) -> bool:
    """Whether a data folder is laid out for segmentation rather than with one folder per class."""
    named = subfolders(root)
    folders = [path for name, path in named.items() if name in SPLITS] or [root]
    return any({"images", "masks"} & subfolders(folder).keys() for folder in folders)
