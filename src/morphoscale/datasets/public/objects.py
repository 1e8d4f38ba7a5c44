"""Micrographs whose masks number the objects."""

from pathlib import Path
from typing import Literal

import numpy as np

from morphoscale.datasets.folder.splits import Splits, Splitter
from morphoscale.datasets.public import bbbc038, emps
from morphoscale.datasets.public.source import PublicFolder
from morphoscale.datasets.source import check_sizes
from morphoscale.errors import InputError


class NumberedObjects(PublicFolder):
    """A public folder whose masks give each object a number of its own.

    Args:
        directory, seed, holdout, split_seed, intensity, test_scales: As for `Folder`.
        train_size: Keeps only this many training images, chosen by `split_seed`. A smaller choice
            is part of each larger one, and all have the same test images.
    """

    def __init__(
        self,
        directory: str | Path = "data",
        seed: int = 0,
        holdout: bool = False,
        train_size: int | None = None,
        split_seed: int = 0,
        intensity: Literal["relative", "absolute"] = "relative",
        test_scales: list[float] | None = None,
    ) -> None:
        check_sizes(train_size=train_size)
        self.train_size = train_size
        super().__init__(
            directory,
            seed,
            holdout,
            split_seed=split_seed,
            intensity=intensity,
            task="instances",
            test_scales=test_scales,
        )

    def divide(self, splitter: Splitter) -> Splits:
        splits = super().divide(splitter)
        if self.train_size is None:
            return splits
        train = splits["train"]
        if self.train_size > len(train):
            raise InputError(
                f"data.train_size={self.train_size} is more than the {len(train)} training images"
            )
        order = np.random.default_rng(self.split_seed).permutation(len(train))
        return splits | {"train": [train[index] for index in sorted(order[: self.train_size])]}


class DSB2018(NumberedObjects):
    """451 + 50 fluorescence images of nuclei from the 2018 Data Science Bowl (Broad Institute)."""

    name = "dsb2018"
    origin = "fluorescence images from the 2018 Data Science Bowl"

    def write(self, folder: Path) -> None:
        for pair in bbbc038.pairs(self.downloads, self.split_of):
            pair.save(folder)


class EMPS(NumberedObjects):
    """366 + 99 electron micrographs of particles (Yildirim and Cole, 2021), split as published."""

    name = "emps"
    origin = "electron micrographs from EMPS"

    def write(self, folder: Path) -> None:
        for pair in emps.pairs(self.downloads, self.split_of):
            pair.save(folder)
