"""An item's image, and the codes of its mask, whether that is a file or drawn from COCO JSON."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from morphoscale.datasets.folder.masks import NO_DATA, read_codes
from morphoscale.datasets.folder.rasterising import rasterise
from morphoscale.datasets.images import Picture, read_image
from morphoscale.errors import InputError
from morphoscale.layout import Drawing, Item

_QUARTER_TURNS = {5: 1, 6: -1, 7: -1, 8: 1}  # by EXIF orientation; the odd ones also mirror


@dataclass(frozen=True)
class ItemReader:
    root: Path
    drawings: dict[Item, Drawing]
    categories: list[str]
    sizes: dict[Item, tuple[int, ...]]
    """Of the images that have drawings, as a viewer shows them."""
    further_channels: dict[str, list[str]]
    stack: str | None
    volumes: frozenset[str] = frozenset()
    """The images that have depth, which their masks need not name."""

    def picture(self, image: str) -> Picture:
        further = [self.root / name for name in self.further_channels.get(image, [])]
        return read_image(self.root / image, self.stack, further)

    def name(self, item: Item) -> str:
        """For messages, and to remember the mask by."""
        return f"{item.target} ({item.image})" if item in self.drawings else item.target

    def codes(self, item: Item) -> tuple[np.ndarray, np.ndarray | None]:
        """With a palette's indices. A drawing's codes are objects, and its indices categories."""
        if item not in self.drawings:
            return read_codes(self.root / item.target, item.image in self.volumes)
        numbers = self._draw(item)
        kinds = [self.categories.index(shape.category) for shape in self.drawings[item].shapes]
        return numbers, np.array([0, *kinds, NO_DATA], np.int32)[numbers]

    def _draw(self, item: Item) -> np.ndarray:
        drawing, shown = self.drawings[item], self.sizes[item]
        size, orientation = drawing.size or shown, 1
        if size != shown:  # some tools show a JPEG as it is stored, without turning it
            orientation = _orientation(self.root / item.image)
            if size != shown[::-1] or orientation not in _QUARTER_TURNS:
                raise InputError(
                    "{} is {}×{} but {} says {}×{}; use the images that were annotated".format(
                        self.root / item.image, *shown, item.target, *size
                    )
                )
        try:
            numbers = rasterise(drawing.shapes, *size)
        except (KeyError, OverflowError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.root / item.target} has a damaged annotation of {item.image} ({error}); "
                "export it again"
            ) from error
        if orientation == 1:
            return numbers
        mirrored = numbers[:, ::-1] if orientation % 2 else numbers
        return np.rot90(mirrored, _QUARTER_TURNS[orientation]).copy()


def _orientation(path: Path) -> int:
    try:
        with Image.open(path) as file:
            return file.getexif().get(ExifTags.Base.Orientation, 1)
    except OSError:  # a TIFF that only tifffile reads
        return 1
