"""A user's own images: with masks for segmentation, or in folders named by class."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from morphoscale.datasets import images
from morphoscale.datasets.layout import Item, find_items
from morphoscale.datasets.masks import MaskEncoding, MaskFacts, infer_encoding, survey_mask
from morphoscale.datasets.source import IGNORED, Description, Sample, Samples, Source, check_sizes
from morphoscale.datasets.transforms import shrink_to
from morphoscale.errors import InputError, MissingDataError
from morphoscale.fingerprints import folder_fingerprint
from morphoscale.folders import has_masks

_LONGEST_SIDE = 128
_SAMPLED_PIXELS = 2_000_000


class _Facts(NamedTuple):
    shape: tuple[int, ...]
    kind: str
    brightest: float
    some_pixels: np.ndarray
    mask: MaskFacts | None


class Folder(Source):
    """`root/{train,val,test}` or `root` itself, holding `images` and `masks` or class folders.

    Without `test`, the `val` images are tested on. With neither, a split seeded by `split_seed`
    holds back a fifth for testing and a tenth for validation. Files are read when needed.
    """

    origin = "the user's folder"

    def __init__(
        self,
        root: str | Path,
        directory: str | Path = "data",
        seed: int = 0,
        holdout: bool = False,
        split_seed: int = 0,
        ignore_255: bool | None = None,
        merge_instances: bool = False,
        longest_side: int = _LONGEST_SIDE,
    ) -> None:
        super().__init__(directory, seed, holdout)
        check_sizes(longest_side=longest_side)
        self.root, self.split_seed = Path(root).expanduser(), split_seed
        self.ignore_255, self.merge_instances = ignore_255, merge_instances
        self.longest_side = longest_side
        self._trained_on: Description | None = None

    def read_as(self, trained_on: Description, holds_training_images: bool) -> None:
        """Only test on this folder, reading it as a model's own data was read."""
        if holds_training_images and not {"test", "val"} & self._found.keys():
            raise InputError(
                f"{self.root} has changed since training, so its test images can no longer be "
                "told from the others; give a folder of test images with data.root"
            )
        self._trained_on = trained_on

    def check(self) -> None:
        if not self.root.is_dir():
            raise MissingDataError(f"data.root: {self.root} is not a folder")

    def is_classification(self) -> bool:
        return not self._is_segmentation

    def fingerprint(self) -> str:
        return folder_fingerprint(self.root)

    def describe(self) -> Description:
        return self._description

    def train(self) -> Samples:
        return Samples(self._read, self._splits["train"])

    def validation(self) -> Samples | None:
        return Samples(self._read, self._splits["val"]) if self._splits.get("val") else None

    def tests(self) -> dict[str, Samples]:
        return {"": Samples(self._read, self._splits["test"])}

    def summary(self) -> str | None:
        description, train = self._description, self._splits["train"]
        facts = [self._facts[item] for item in train]
        sizes = sorted((f.shape[1:] for f in facts), key=np.prod)
        shares = self._class_counts(train)
        labelled = dict(enumerate(description.classes))
        labelled |= {IGNORED: "ignored"} if self._is_segmentation else {}
        whites = {"uint8": 255, **description.white}
        lines = {
            "pairs" if self._is_segmentation else "images": ", ".join(
                f"{len(items)} {split}" for split, items in self._splits.items()
            ),
            "sizes": "{}×{} to {}×{}".format(*sizes[0], *sizes[-1]),
            "channels": description.channels,
            "bit depth": ", ".join(
                f"{kind} in {count} files, white = {whites[kind]:g}"
                for kind, count in Counter(f.kind for f in facts).items()
            ),
            "classes": ", ".join(
                f"{name} ({shares[index] / shares.total():.1%})"
                for index, name in labelled.items()
                if shares[index] or name != "ignored"
            ),
        }
        return "\n".join(f"  {name:10} {value}" for name, value in lines.items())

    def _class_counts(self, items: list[Item]) -> Counter[int]:
        if not self._is_segmentation:
            return Counter(self._description.classes.index(str(name)) for _, name in items)
        counts: Counter[int] = Counter()
        for item in items:
            counts.update(self._encoding.count(self._mask_facts(item)))
        return counts

    @cached_property
    def _found(self) -> dict[str, list[Item]]:
        self.check()
        if has_masks(self.root) and self.longest_side != _LONGEST_SIDE:
            raise InputError("data.longest_side is for classification; masks keep their size")
        if not has_masks(self.root) and (self.merge_instances or self.ignore_255 is not None):
            raise InputError(f"{self.root} has no masks to merge or to ignore pixels in")
        return find_items(self.root)

    @property
    def _is_segmentation(self) -> bool:
        return isinstance(next(iter(self._found.values()))[0][1], Path)

    @cached_property
    def _splits(self) -> dict[str, list[Item]]:
        found = self._found
        if self._trained_on:
            return {"test": found.get("test") or found.get("val") or next(iter(found.values()))}
        train = found.get("train") or found.get("all")
        val, test = found.get("val"), found.get("test")
        if not train:
            raise InputError(f"{self.root} has no folder named train")
        if not (test or val):
            train, test = self._hold_back(train, 1 / 5)
            train, val = self._hold_back(train, 1 / 8, at_least=0)
        if self.holdout and not val:
            train, val = self._hold_back(train, 1 / 5)
        if not (test := val if self.holdout else test or val):
            raise InputError(f"{self.root} has too few images to hold some back for testing")
        return {"train": train, "val": val or [], "test": test}

    def _hold_back(
        self, items: list[Item], share: float, at_least: int = 1
    ) -> tuple[list[Item], list[Item]]:
        """What remains, and a seeded share of the items, of each class alike."""
        groups: dict[str, list[Item]] = {}
        for index in np.random.default_rng(self.split_seed).permutation(len(items)):
            name = "" if self._is_segmentation else str(items[index][1])
            groups.setdefault(name, []).append(items[index])
        held = {
            item
            for group in groups.values()
            for item in group[: min(max(round(share * len(group)), at_least), len(group) - 1)]
        }
        rest = [item for item in items if item not in held]
        return rest, [item for item in items if item in held]

    @cached_property
    def _facts(self) -> dict[Item, _Facts]:
        """Every file is read once before training, so that a bad one stops the run at its start."""
        items = list(dict.fromkeys(item for split in self._splits.values() for item in split))
        count = min(max(_SAMPLED_PIXELS // len(items), 16), 20_000)
        progress = tqdm(items, "Reading", unit="file", leave=False, delay=2)
        return {item: self._survey(item, count) for item in progress}

    def _survey(self, item: Item, count: int) -> _Facts:
        path, target = item
        pixels = images.read_image(path)
        mask = survey_mask(target, self.merge_instances) if isinstance(target, Path) else None
        if mask and mask.shape != pixels.shape[1:]:
            raise InputError(
                "{} is {}×{} but its image {} is {}×{}; save both at one size".format(
                    target, *mask.shape, path, *pixels.shape[1:]
                )
            )
        rows, columns = (
            np.random.default_rng(axis).integers(pixels.shape[axis], size=count) for axis in (1, 2)
        )
        kind = images.number_type(pixels)
        return _Facts(pixels.shape, kind, float(pixels.max()), pixels[:, rows, columns], mask)

    def _mask_facts(self, item: Item) -> MaskFacts:
        mask = self._facts[item].mask
        assert mask is not None
        return mask

    @property
    def _defining(self) -> list[Item]:
        """The items that define the classes: those that the user gave for training."""
        if self._trained_on:
            return self._splits["test"]
        return [
            item for item in self._found.get("train") or self._found["all"] if item in self._facts
        ]

    @cached_property
    def _encoding(self) -> MaskEncoding:
        masks = [self._mask_facts(item) for item in self._defining]
        encoding = infer_encoding(masks, self.ignore_255, self.merge_instances)
        if known := self._trained_on:
            values = known.mask_values or list(range(len(known.classes)))
            if len(encoding.values) != len(values) or set(encoding.values) <= set(values):
                encoding.values = values
        elif len(encoding.values) < 2:
            raise InputError(
                f"the masks, such as {masks[0].path}, hold one class; mark the objects"
            )
        for item in self._facts:
            encoding.check(self._mask_facts(item))
        return encoding

    @cached_property
    def _description(self) -> Description:
        description = self._trained_on or self._describe_training_data()
        for (path, target), facts in self._facts.items():
            images.match_channels(facts.some_pixels, description.channels, str(path))
            images.white_of(facts.kind, facts.brightest, description.white, str(path))
            if isinstance(target, str) and target not in description.classes:
                raise InputError(f"{path}: the class {target!r} has no training images; add some")
        return description

    def _describe_training_data(self) -> Description:
        train = {path: self._facts[path, target] for path, target in self._splits["train"]}
        white = {
            kind: images.nearest_white(
                kind, max(f.brightest for f in train.values() if f.kind == kind)
            )
            for kind in sorted({facts.kind for facts in train.values()} - {"uint8"})
        }
        counts = Counter(facts.shape[0] for facts in train.values())
        channels = 3 if set(counts) == {1, 3} else counts.most_common(1)[0][0]
        values = [
            images.match_channels(facts.some_pixels, channels, str(path)).astype(np.float32)
            / white.get(facts.kind, 255)
            for path, facts in train.items()
        ]
        low, high = _usual_range(np.concatenate(values, 1))
        shared = (self.origin, low.tolist(), (high - low).tolist(), white)
        if self._is_segmentation:
            return Description(
                "segmentation", self._encoding.names, *shared, None, self._encoding.values
            )
        classes = sorted({str(name) for _, name in self._defining})
        if len(classes) < 2:
            raise InputError(f"{self.root} needs images/ and masks/, or at least two class folders")
        return Description("classification", classes, *shared, self.longest_side)

    def _read(self, item: Item) -> Sample:
        (path, target), description = item, self._description
        pixels = images.read_image(path)
        facts = self._facts[item]
        white = images.white_of(facts.kind, facts.brightest, description.white, str(path))
        pixels = images.match_channels(pixels, description.channels, str(path))
        image = pixels.astype(np.float32) / white
        if isinstance(target, Path):
            return image, self._encoding.read(target)
        label = np.array(description.classes.index(target))
        return shrink_to(image, description.longest_side), label


def _usual_range(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each row, but for a thousandth at either end, unless the objects are rarer than that."""
    low, high = np.quantile(values, [0.001, 0.999], axis=1)
    high = np.where(high > low, high, values.max(1))
    return low, np.where(high > low, high, low + 1)
