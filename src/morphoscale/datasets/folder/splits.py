"""Dividing a folder's images into those to train, to validate and to test on."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphoscale.errors import InputError
from morphoscale.layout import Item

Splits = dict[str, list[Item]]


@dataclass
class Splitter:
    seed: int
    by_class: bool
    """Whether to hold back the same share of each class."""
    original_of: Callable[[Item], Hashable]
    """Equal for copies of one image, which stay together."""
    seen: Container[Hashable] = ()
    """Originals that are held back last, because the weights to start from have seen them."""

    def complete(self, train: list[Item], own: Splits, holdout: bool) -> Splits:
        """The user's own splits, with what they lack. With `holdout`, "val" is the test set too."""
        val, test = own.get("val", []), own.get("test", [])
        if not (test or val):
            train, test = self.hold_back(train, 1 / 5)
            train, val = self.hold_back(train, 1 / 8, at_least=0)
        if holdout and not val:
            train, val = self.hold_back(train, 1 / 5)
        return {"train": train, "val": val, "test": val if holdout else test or val}

    def with_own_validation(self, splits: Splits) -> Splits:
        """For setting thresholds, which test images must have no part in.

        A tenth of the training images, 50 at most, are held back; of fewer than 20, none.
        """
        tested = set(map(self.original_of, splits["test"]))
        train, val = (
            [item for item in splits.get(split, []) if self.original_of(item) not in tested]
            for split in ("train", "val")
        )
        if val or len(train) < 20:
            return splits | {"val": val}
        _, val = self.hold_back(train, min(1 / 10, 50 / len(train)))
        return splits | {"train": [item for item in splits["train"] if item not in val], "val": val}

    def hold_back(
        self, items: list[Item], share: float, at_least: int = 1
    ) -> tuple[list[Item], list[Item]]:
        """What remains, and a seeded share of the items."""
        originals = list({self.original_of(item): item for item in items}.values())
        groups = defaultdict(list)
        order = np.random.default_rng(self.seed).permutation(len(originals)).tolist()
        for index in sorted(order, key=lambda i: self.original_of(originals[i]) in self.seen):
            groups[originals[index].target if self.by_class else ""].append(originals[index])
        held = {
            self.original_of(item)
            for group in groups.values()
            for item in group[: min(max(round(share * len(group)), at_least), len(group) - 1)]
        }
        rest = [item for item in items if self.original_of(item) not in held]
        return rest, [item for item in items if self.original_of(item) in held]


def without_copies(
    splits: Splits, is_trained: Callable[[Item], bool], root: Path
) -> tuple[Splits, list[Item]]:
    """The splits with nothing to score that the model is trained on, and what was taken out."""
    if not splits["test"]:
        raise InputError(f"{root} has too few different images to hold some back for testing")
    scored = [*splits["test"], *splits.get("val", [])]
    copies = dict.fromkeys(filter(is_trained, scored))
    kept = {
        split: [item for item in items if split == "train" or item not in copies]
        for split, items in splits.items()
    }
    if not kept["test"]:
        raise InputError(
            f"every test image in {root}, such as {scored[0].image}, is a copy of a training "
            "image; give images that the model has not seen"
        )
    return kept, list(copies)
