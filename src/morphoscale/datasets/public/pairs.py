"""An image with its mask, on the way from an archive to a folder."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm


class Pair(NamedTuple):
    split: str
    name: str
    image: np.ndarray
    mask: np.ndarray
    jpeg_quality: int | None = None
    """None keeps the image as a PNG."""

    def save(self, root: Path) -> None:
        images, masks = root / self.split / "images", root / self.split / "masks"
        for folder in (images, masks):
            folder.mkdir(parents=True, exist_ok=True)
        if self.jpeg_quality is None:
            Image.fromarray(self.image).save(images / f"{self.name}.png")
        else:
            Image.fromarray(self.image).save(images / f"{self.name}.jpg", quality=self.jpeg_quality)
        Image.fromarray(self.mask).save(masks / f"{self.name}.png")


def decode(content: bytes, mode: str | None = None) -> np.ndarray:
    """A file's pixels as stored, or in one of Pillow's modes."""
    with Image.open(io.BytesIO(content)) as picture:
        return np.asarray(picture.convert(mode) if mode else picture)


def with_progress(split_of: dict[str, str]) -> Iterable[tuple[str, str]]:
    return tqdm(split_of.items(), "Converting", unit="image", delay=1)
