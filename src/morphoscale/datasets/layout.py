"""Finding the images, masks and classes in a user's folder."""

import re
import unicodedata
from pathlib import Path

from morphoscale.errors import InputError
from morphoscale.folders import IMAGE_SUFFIXES, SPLITS, has_masks, image_files, subfolders

Item = tuple[Path, Path | str]
"""An image, with its mask or the name of its class."""

_MASK_SUFFIX = re.compile(r"[_\-. ](mask|label|seg|gt)$")


def find_items(root: Path) -> dict[str, list[Item]]:
    """By split: some of "train", "val" and "test", or "all" if the folder is not split."""
    named = subfolders(root)
    splits = {SPLITS[name]: path for name, path in named.items() if name in SPLITS}
    find = _pairs if has_masks(root) else _by_class
    return {split: find(path) for split, path in (splits or {"all": root}).items()}


def _images_in(folder: Path) -> list[Path]:
    if not (files := image_files(folder)):
        kinds = ", ".join(sorted(IMAGE_SUFFIXES))
        raise InputError(f"{folder} holds no images; put some there ({kinds}), or remove it")
    return files


def _pairs(folder: Path) -> list[Item]:
    named = subfolders(folder)
    for needed in ("images", "masks"):
        if needed not in named:
            raise InputError(f"{folder} has no folder named {needed}; it needs images/ and masks/")
    images, masks = _by_name(named["images"]), _by_name(named["masks"])
    for name in [name for name in masks if name not in images]:
        plain = _MASK_SUFFIX.sub("", name)
        if plain in masks and plain != name:
            raise InputError(f"{masks[plain]} and {masks[name]} are masks of one image; keep one")
        masks[plain] = masks.pop(name)
    for name, image in images.items():
        if name not in masks:
            raise InputError(f"{image} has no mask; add {image.stem}.png to {named['masks']}")
    for name, mask in masks.items():
        if name not in images:
            raise InputError(
                f"{mask} has no image; add it to {named['images']}, or remove the mask"
            )
    return [(images[name], masks[name]) for name in sorted(images)]


def _by_name(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in _images_in(folder):
        name = _plain(path.relative_to(folder).with_suffix("").as_posix()).casefold()
        if name in files:
            raise InputError(f"{files[name]} and {path} have the same name; rename or remove one")
        files[name] = path
    return files


def _by_class(folder: Path) -> list[Item]:
    if not (classes := subfolders(folder).values()):
        raise InputError(f"{folder} holds neither images/ and masks/ nor a folder for each class")
    return [(path, _plain(named.name)) for named in classes for path in _images_in(named)]


def _plain(name: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name)
