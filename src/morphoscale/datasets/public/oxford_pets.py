"""Reading the two archives of Oxford-IIIT Pet."""

import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from morphoscale.datasets.downloads import fetch, reading
from morphoscale.datasets.public.pairs import Pair, decode, with_progress
from morphoscale.datasets.source import IGNORED

_LONGEST_SIDE = 320
_JPEG_QUALITY = 90  # that of the copy which our figures come from
_PET, _BACKGROUND = 1, 2  # in a trimap; 3 is the border


def pairs(downloads: Path, split_of: dict[str, str]) -> Iterator[Pair]:
    """Shrunk colour photos, with masks of 0 for background, 1 for the pet and 255 between."""
    from torchvision.datasets import OxfordIIITPet

    # Only torchvision's addresses and checksums: its loader would replace a user's archive that
    # differs, and take a half-unpacked folder for whole.
    images, annotations = (
        fetch(url, downloads / "pets", md5, "md5") for url, md5 in OxfordIIITPet._RESOURCES
    )
    photos = _members(images, "images/{}.jpg", split_of)
    trimaps = _members(annotations, "annotations/trimaps/{}.png", split_of)
    for name, split in with_progress(split_of):
        photo, trimap = _shrunk(decode(photos[name], "RGB"), decode(trimaps[name]))
        mask = np.select([trimap == _BACKGROUND, trimap == _PET], [0, 1], IGNORED)
        yield Pair(split, name, photo, mask.astype(np.uint8), _JPEG_QUALITY)


def _members(path: Path, pattern: str, split_of: dict[str, str]) -> dict[str, bytes]:
    """In one pass, because a compressed archive is slow to seek in."""
    wanted, found = {pattern.format(name): name for name in split_of}, {}
    with reading(path), tarfile.open(path, "r|gz") as archive:
        for member in archive:
            name = wanted.pop(member.name.removeprefix("./"), None)
            if name and (file := archive.extractfile(member)):
                found[name] = file.read()
        if wanted:
            raise ValueError(f"it lacks {min(wanted)}")
    return found


def _shrunk(photo: np.ndarray, trimap: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    height, width = photo.shape[:2]
    factor = min(_LONGEST_SIDE / max(height, width), 1)
    size = round(width * factor), round(height * factor)
    return (
        np.asarray(Image.fromarray(photo).resize(size, Image.Resampling.LANCZOS)),
        np.asarray(Image.fromarray(trimap).resize(size, Image.Resampling.NEAREST)),
    )
