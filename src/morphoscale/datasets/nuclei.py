"""Nuclei from the 2018 Data Science Bowl (Broad Institute), split by size."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np

from morphoscale.datasets.folder.splits import Splits, Splitter
from morphoscale.datasets.public import bbbc038
from morphoscale.datasets.public.diameters import median_diameter, read_diameters, write_diameters
from morphoscale.datasets.public.source import PublicFolder
from morphoscale.errors import InputError
from morphoscale.fingerprints import digest
from morphoscale.layout import Item

SIZES = {"small": (0, 15), "medium": (15, 30), "large": (30, math.inf)}


class Nuclei(PublicFolder):
    """Trains on images whose median nucleus is under 15 pixels across, and tests by size.

    `<directory>/nuclei` is a folder with `train` and `test`, and an `index.csv` with the columns
    `name` and `median_diameter_px`. With `holdout`, the larger training images are tested on.
    """

    name = "nuclei"
    origin = "nuclei from the 2018 Data Science Bowl"

    def __init__(
        self, directory: str | Path = "data", seed: int = 0, holdout: bool = False
    ) -> None:
        super().__init__(directory, seed, holdout, intensity="absolute")

    def lacks(self) -> str | None:
        # A folder that the user laid out may have any layout that `Folder` reads.
        return None if (self.root / "index.csv").is_file() else "index.csv"

    def write(self, folder: Path) -> None:
        diameters = {}
        for pair in bbbc038.pairs(self.downloads, self.split_of):
            diameters[pair.name] = median_diameter(pair.mask)
            pair._replace(mask=(pair.mask > 0).astype(np.uint8)).save(folder)
        write_diameters(folder / "index.csv", diameters)

    def fingerprint(self) -> str:
        return digest([super().fingerprint().encode(), (self.root / "index.csv").read_bytes()])

    def summary(self) -> None:
        return None

    def test_sets(self, items: list[Item]) -> dict[str, list[Item]]:
        return {size: group for size in SIZES if (group := self._of_size(size, items))}

    def divide(self, splitter: Splitter) -> Splits:
        given = self.layout.splits
        if not {"train", "test"} <= given.keys():
            raise InputError(f"{self.root} needs the folders train and test")
        train, test = self._of_size("small", given["train"]), given["test"]
        if self.holdout:
            train, _ = splitter.hold_back(train, 1 / 5)
            test = [item for item in given["train"] if item not in train]
        return {"train": train, "test": test}

    @cached_property
    def _diameters(self) -> dict[str, float]:
        return read_diameters(self.root / "index.csv")

    def _of_size(self, size: str, items: list[Item]) -> list[Item]:
        names = [Path(item.image).stem for item in items]
        if unlisted := [name for name in names if name not in self._diameters]:
            raise InputError(f"{self.root / 'index.csv'} has no row for {unlisted[0]}; add one")
        low, high = SIZES[size]
        return [item for item, name in zip(items, names) if low <= self._diameters[name] < high]
