"""Three breeds from Oxford-IIIT Pet (Parkhi, Vedaldi, Zisserman and Jawahar, 2012)."""

from functools import cached_property
from pathlib import Path
from typing import Literal

from morphoscale.datasets.public import oxford_pets
from morphoscale.datasets.public.source import PublicFolder
from morphoscale.errors import InputError
from morphoscale.layout import Item, Layout, find_layout


class Pets(PublicFolder):
    """300 + 238 photos of Abyssinians, Bengals and American bulldogs, of up to 320 pixels.

    Args:
        target: "masks" segments the pet and ignores its border; "breeds" classifies the photos.
        directory, seed, holdout, split_seed, intensity, test_scales: As for `Folder`.
        longest_side: For breeds, larger photos are shrunk to this.
    """

    name = "pets"
    origin = "three breeds from Oxford-IIIT Pet"

    def __init__(
        self,
        directory: str | Path = "data",
        seed: int = 0,
        holdout: bool = False,
        target: Literal["masks", "breeds"] = "masks",
        longest_side: int = 128,
        split_seed: int = 0,
        intensity: Literal["relative", "absolute"] = "relative",
        test_scales: list[float] | None = None,
    ) -> None:
        if target not in ("masks", "breeds"):
            raise InputError(f"data.target={target} is unknown; choose masks or breeds")
        self.target = target
        super().__init__(
            directory,
            seed,
            holdout,
            split_seed=split_seed,
            intensity=intensity,
            test_scales=test_scales,
            longest_side=longest_side,
            masks=False if target == "breeds" else None,
            ignore_255=True if target == "masks" else None,
        )

    def write(self, folder: Path) -> None:
        for pair in oxford_pets.pairs(self.downloads, self.split_of):
            pair.save(folder)

    @cached_property
    def layout(self) -> Layout:
        if self.target == "masks":
            return super().layout
        self.check()
        paired = find_layout(self.root)
        splits = {
            split: [Item(item.image, _breed(item.image)) for item in items]
            for split, items in paired.splits.items()
        }
        return Layout(paired.listing, False, splits)


def _breed(image: str) -> str:
    return Path(image).stem.rsplit("_", 1)[0]
