"""A user's own images: with masks for segmentation, or in folders named by class."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Literal

from morphoscale.datasets.folder import describing
from morphoscale.datasets.folder.encoding import MaskEncoding, infer_encoding
from morphoscale.datasets.folder.samples import FileSamples
from morphoscale.datasets.folder.splits import Splits, Splitter, without_copies
from morphoscale.datasets.folder.summary import summarize
from morphoscale.datasets.folder.survey import Survey, refuse_masks_as_a_class, survey_files
from morphoscale.datasets.source import Description, Samples, Source, check_sizes
from morphoscale.errors import InputError, MissingDataError
from morphoscale.fingerprints import layout_fingerprint
from morphoscale.layout import Item, Layout, find_layout

_LONGEST_SIDE = 128


class Folder(Source):
    """Images with masks, or in a folder for each class. `docs/own-data.md` lists the layouts.

    Without `test`, the `val` images are tested on. With neither, a split seeded by `split_seed`
    holds back a fifth for testing and a tenth for validation. Files are read when needed.

    Args:
        root: The folder.
        directory, seed, holdout: As for every `Source`.
        split_seed: Chooses the images that are held back.
        ignore_255: Whether 255 in a mask marks pixels to ignore; None tells from the masks.
        merge_instances: Whether every value above 0 in a mask is one class.
        longest_side: Larger images are shrunk to this for classification.
        intensity: "relative" brings each image to one range; "absolute" keeps calibrated values.
        masks: The name of the masks' folder, or False for classes; None tells from the names.
        task: "classes" for masks whose classes could be taken for objects' numbers.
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
        intensity: Literal["relative", "absolute"] = "relative",
        masks: str | bool | None = None,
        task: str | None = None,
    ) -> None:
        super().__init__(directory, seed, holdout)
        check_sizes(longest_side=longest_side)
        if intensity not in ("relative", "absolute"):
            raise InputError(f"data.intensity={intensity} is unknown; choose relative or absolute")
        if task not in (None, "classes"):
            raise InputError(
                f"data.task={task} is not supported; choose classes, or data.merge_instances=true"
            )
        if not isinstance(split_seed, int) or split_seed < 0:
            raise InputError(f"data.split_seed must be a whole number from 0, not {split_seed!r}")
        self.root, self.split_seed, self.masks = Path(root).expanduser(), split_seed, masks
        self.ignore_255, self.merge_instances, self.task = ignore_255, merge_instances, task
        self.longest_side, self.intensity = longest_side, intensity
        self.trained_before: set[str] = set()
        """The hashes of images that the weights to start from have seen."""

    def check(self) -> None:
        if not self.root.is_dir():
            raise MissingDataError(f"data.root: {self.root} is not a folder")

    def is_classification(self) -> bool:
        return not self.layout.has_masks

    def fingerprint(self) -> str:
        return layout_fingerprint(self.layout)

    def describe(self) -> Description:
        return self._description

    def train(self) -> Samples:
        return self._samples(self._splits["train"])

    def validation(self) -> Samples | None:
        return self._samples(self._splits["val"]) if self._splits.get("val") else None

    def tests(self) -> dict[str, Samples]:
        sets = self.test_sets(self._splits["test"])
        return {name: self._samples(items) for name, items in sets.items()}

    def summary(self) -> str | None:
        splits, copies = self._splits_and_copies
        return summarize(
            self.layout, self.survey, splits, copies, self._description, self._encoding
        )

    @cached_property
    def layout(self) -> Layout:
        self.check()
        layout = find_layout(self.root, self.masks)
        if layout.has_masks and self.longest_side != _LONGEST_SIDE:
            raise InputError("data.longest_side is for classification; masks keep their size")
        if not layout.has_masks and (self.merge_instances or self.ignore_255 is not None):
            raise InputError(f"{self.root} has no masks to merge or to ignore pixels in")
        return layout

    @cached_property
    def survey(self) -> Survey:
        return survey_files(self.layout)

    @property
    def splitter(self) -> Splitter:
        return Splitter(
            self.split_seed, not self.layout.has_masks, self.survey.content, self.trained_before
        )

    def divide(self, splitter: Splitter) -> Splits:
        """The items to train, validate and test on. A subclass may choose others."""
        return splitter.complete(self._given_for_training, self.layout.splits, self.holdout)

    def test_sets(self, items: list[Item]) -> dict[str, list[Item]]:
        """A subclass may score the test items in groups."""
        return {"": items}

    @property
    def _given_for_training(self) -> list[Item]:
        if items := self.layout.splits.get("train") or self.layout.splits.get("all"):
            return items
        raise InputError(f"{self.root} has no folder named train")

    @cached_property
    def _splits_and_copies(self) -> tuple[Splits, list[Item]]:
        if not self.layout.has_masks and self.masks is None:
            refuse_masks_as_a_class(self.layout, self.survey)
        splits, content = self.divide(self.splitter), self.survey.content
        trained = set(map(content, splits["train"])) | self.trained_before
        return without_copies(splits, lambda item: content(item) in trained, self.root)

    @property
    def _splits(self) -> Splits:
        return self._splits_and_copies[0]

    def _samples(self, items: list[Item]) -> Samples:
        return FileSamples(self.root, items, self._description, self._encoding)

    @cached_property
    def _encoding(self) -> MaskEncoding | None:
        if not self.layout.has_masks:
            return None
        defining, every = map(self.survey.masks_of, (self._given_for_training, self.layout.items))
        are_classes = self.task == "classes"
        encoding = infer_encoding(
            defining, every, self.ignore_255, self.merge_instances, are_classes
        )
        if len(encoding.values) < 2:
            raise InputError(
                f"the masks, such as {min(defining)}, hold one class; mark the objects"
            )
        encoding.check(every)
        return encoding

    @cached_property
    def _description(self) -> Description:
        survey, train, encoding = self.survey, self._splits["train"], self._encoding
        description = describing.with_channels(self._with_classes(), survey, train)
        describing.check_fit(description, survey, self.layout.items)
        description.reading = {
            "trained": " ".join(sorted(set(map(survey.content, train)) | self.trained_before)),
            "before": " ".join(sorted(self.trained_before)),
            "encoding": encoding and asdict(encoding),
        }
        if self.intensity == "absolute":
            return describing.as_absolute(description, survey, train)
        return describing.as_relative(description, survey, train, encoding)

    def _with_classes(self) -> Description:
        if encoding := self._encoding:
            return Description(
                "segmentation", encoding.names, self.origin, mask_values=encoding.values
            )
        classes = sorted({item.target for item in self._given_for_training})
        if len(classes) < 2:
            raise InputError(
                f"{self.root} has the one class {classes[0]}; add a folder for another, or if the "
                f"data lies within it, give data.root={self.root / classes[0]}"
            )
        return Description("classification", classes, self.origin, longest_side=self.longest_side)
