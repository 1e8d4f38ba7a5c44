"""Nuclei from the 2018 Data Science Bowl (Broad Institute), split by size."""

import csv
import math
from functools import cached_property
from pathlib import Path

from morphoscale.datasets.folder import Folder
from morphoscale.datasets.layout import Item
from morphoscale.datasets.source import Samples
from morphoscale.errors import InputError, MissingDataError
from morphoscale.fingerprints import digest

SIZES = {"small": (0, 15), "medium": (15, 30), "large": (30, math.inf)}


class Nuclei(Folder):
    """Trains on images whose median nucleus is under 15 pixels across, and tests by size.

    `<directory>/nuclei` is a folder with `train` and `test`, and an `index.csv` with the columns
    `name` and `median_diameter_px`. With `holdout`, the larger training images are tested on.
    """

    origin = "nuclei from the 2018 Data Science Bowl"

    def __init__(
        self, directory: str | Path = "data", seed: int = 0, holdout: bool = False
    ) -> None:
        super().__init__(Path(directory) / "nuclei", directory, seed, holdout)

    def check(self) -> None:
        if not (self.root / "index.csv").is_file():
            raise MissingDataError(
                f"{self.root} has no index.csv; docs/data.md says how to lay out the nuclei there"
            )

    def fingerprint(self) -> str:
        return digest([super().fingerprint().encode(), (self.root / "index.csv").read_bytes()])

    def summary(self) -> None:
        return None

    def tests(self) -> dict[str, Samples]:
        groups = {size: self._of_size(size, self._splits["test"]) for size in SIZES}
        return {size: Samples(self._read, items) for size, items in groups.items() if items}

    @cached_property
    def _splits(self) -> dict[str, list[Item]]:
        train, test = self._of_size("small", self._found["train"]), self._found["test"]
        if self.holdout:
            train, _ = self._hold_back(train, 1 / 5)
            test = [item for item in self._found["train"] if item not in train]
        return {"train": train, "test": test}

    @cached_property
    def _diameters(self) -> dict[str, float]:
        with (self.root / "index.csv").open(encoding="utf-8-sig") as file:
            try:
                return {
                    row["name"]: float(row["median_diameter_px"]) for row in csv.DictReader(file)
                }
            except (KeyError, ValueError) as error:
                raise InputError(
                    f"{file.name} needs the columns name and median_diameter_px"
                ) from error

    def _of_size(self, size: str, items: list[Item]) -> list[Item]:
        for image, _ in items:
            if image.stem not in self._diameters:
                raise InputError(f"{self.root / 'index.csv'} has no row for {image.stem}; add one")
        low, high = SIZES[size]
        return [item for item in items if low <= self._diameters[item[0].stem] < high]
