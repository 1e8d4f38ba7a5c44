"""A user's own images: with masks for segmentation, or in folders named by class."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Literal

from morphoscale.datasets.decoding import check_stack
from morphoscale.datasets.folder import describing
from morphoscale.datasets.folder.categories import drawn_encoding
from morphoscale.datasets.folder.encoding import MaskEncoding, infer_encoding
from morphoscale.datasets.folder.samples import FileSamples, ResampledSamples, rescaled
from morphoscale.datasets.folder.splits import Splits, Splitter, without_copies
from morphoscale.datasets.folder.summary import summarize
from morphoscale.datasets.folder.survey import (
    Survey,
    refuse_masks_as_a_class,
    survey_files,
    vanished,
)
from morphoscale.datasets.source import Description, Samples, Source, check_sizes
from morphoscale.errors import InputError, MissingDataError
from morphoscale.fingerprints import layout_fingerprint
from morphoscale.layout import Item, Layout, find_layout

_LONGEST_SIDE = 128


class Folder(Source):
    """Images with masks or COCO JSON, or in a folder for each class, as `docs/files.md` lists.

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
        masks: The masks' folder, "coco" for COCO JSON, or False for classes; None tells by itself.
        task: Whether masks hold "classes" or number "instances"; None tells from the masks.
        test_scales: Factors by which the test images are rescaled, each a test set of its own.
        stack: "depth" reads the pages of a TIFF that does not name them as a volume.
        test_voxel_sizes: Further test sets of volumes, resampled to each [Z, Y, X] in millimetres.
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
        test_scales: list[float] | None = None,
        stack: str | None = None,
        test_voxel_sizes: list[list[float]] | None = None,
    ) -> None:
        super().__init__(directory, seed, holdout)
        check_sizes(longest_side=longest_side)
        check_stack(stack, "data.stack")
        if intensity not in ("relative", "absolute"):
            raise InputError(f"data.intensity={intensity} is unknown; choose relative or absolute")
        if task not in (None, "classes", "instances"):
            raise InputError(f"data.task={task} is unknown; choose classes or instances")
        if task == "instances" and merge_instances:
            raise InputError("data.merge_instances makes the objects one class; drop data.task")
        if test_scales is not None and not _are_factors(test_scales):
            raise InputError(
                f"data.test_scales must list factors from 1/16 to 16, not {test_scales}"
            )
        if test_voxel_sizes is not None and not _are_voxel_sizes(test_voxel_sizes):
            raise InputError(
                "data.test_voxel_sizes must list sizes in millimetres, as in [[2,1,1]], not "
                f"{test_voxel_sizes}"
            )
        if not isinstance(split_seed, int) or split_seed < 0:
            raise InputError(f"data.split_seed must be a whole number from 0, not {split_seed!r}")
        self.root, self.split_seed, self.masks = Path(root).expanduser(), split_seed, masks
        self.ignore_255, self.merge_instances, self.task = ignore_255, merge_instances, task
        self.longest_side, self.intensity, self.test_scales = longest_side, intensity, test_scales
        self.stack, self.test_voxel_sizes = stack, test_voxel_sizes or []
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
        return self.at_test_scales({name: self._samples(items) for name, items in sets.items()})

    def at_test_scales(self, tests: dict[str, Samples]) -> dict[str, Samples]:
        """With the sets of `test_voxel_sizes` too."""
        varied = {} if self.test_scales else dict(tests)
        for name, samples in tests.items():
            for factor in self.test_scales or []:
                varied[f"{name} {factor:g}".strip()] = rescaled(samples, factor)
            for size in self.test_voxel_sizes:
                assert isinstance(samples, FileSamples)
                lengths = "x".join(f"{length:g}" for length in size)
                varied[f"{name} {lengths}mm".strip()] = ResampledSamples(samples, size)
        return varied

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
        if layout.drawings and self.ignore_255:
            raise InputError(f"data.ignore_255 is for mask files, and {self.root} has COCO JSON")
        if not layout.has_masks and self.task == "instances":
            raise InputError(f"data.task=instances needs masks, and {self.root} has none")
        return layout

    @cached_property
    def survey(self) -> Survey:
        return survey_files(self.layout, self.stack)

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
        if self._encoding and self._encoding.numbers_objects:
            splits = self.splitter.with_own_validation(splits)
        trained = set(map(content, splits["train"])) | self.trained_before
        return without_copies(splits, lambda item: content(item) in trained, self.root)

    @property
    def _splits(self) -> Splits:
        return self._splits_and_copies[0]

    def _samples(self, items: list[Item]) -> Samples:
        return FileSamples(self.survey.reader, items, self._description, self._encoding)

    @cached_property
    def _encoding(self) -> MaskEncoding | None:
        if not self.layout.has_masks:
            return None
        defining, every = map(self.survey.masks_of, (self._given_for_training, self.layout.items))
        is_blank = not any(code > 0 for mask in defining.values() for code in mask.codes)
        if self.layout.drawings:
            if is_blank:
                file = self.root / self._given_for_training[0].target
                raise InputError(f"{file} has no object in any training image; mark the objects")
            lost, shapes = vanished(self.layout, self.survey)
            if lost > 0.75 * shapes:
                raise InputError(
                    f"{lost} of the {shapes} annotations in {self.root} cover no pixel; export "
                    "them with coordinates in pixels"
                )
            return self._drawn_encoding()
        encoding = infer_encoding(defining, every, self.ignore_255, self.merge_instances, self.task)
        if len(encoding.values) < 2 or (encoding.numbers_objects and is_blank):
            raise InputError(
                f"the masks, such as {min(defining)}, hold one class; mark the objects"
            )
        encoding.check(every)
        return encoding

    def _drawn_encoding(self) -> MaskEncoding:
        if self.merge_instances:
            return MaskEncoding([0, 1], merge_instances=True)
        layout, train = self.layout, self._given_for_training
        classes = layout.categories_in(train) if self.task == "classes" else None
        return drawn_encoding(layout, layout.items, classes)

    @cached_property
    def _description(self) -> Description:
        survey, train, encoding = self.survey, self._splits["train"], self._encoding
        description = describing.with_channels(self._with_classes(), survey, train)
        description = describing.with_grid(description, survey, train)
        description.reading = {
            "trained": " ".join(sorted(set(map(survey.content, train)) | self.trained_before)),
            "before": " ".join(sorted(self.trained_before)),
            "encoding": encoding and asdict(encoding),
            "stack": self.stack,
            "has_channel_files": bool(self.layout.further_channels),
            "has_affines": description.spatial_dims == 3 and describing.have_affines(survey, train),
        }
        describing.check_fit(description, survey, self.layout.items)
        description = describing.with_sizes(description, survey, train, encoding)
        if self.intensity == "absolute":
            return describing.as_absolute(description, survey, train)
        return describing.as_relative(description, survey, train, encoding)

    def _with_classes(self) -> Description:
        if (encoding := self._encoding) and encoding.numbers_objects:
            return Description("instances", ["background", "object"], self.origin)
        if encoding:
            values = None if encoding.categories else encoding.values
            return Description("segmentation", encoding.names, self.origin, mask_values=values)
        classes = sorted({item.target for item in self._given_for_training})
        if len(classes) < 2:
            raise InputError(
                f"{self.root} has the one class {classes[0]}; add a folder for another, or if the "
                f"data lies within it, give data.root={self.root / classes[0]}"
            )
        return Description("classification", classes, self.origin, longest_side=self.longest_side)


def _are_voxel_sizes(sizes: object) -> bool:
    return isinstance(sizes, list) and all(
        isinstance(size, list)
        and len(size) == 3
        and all(isinstance(length, int | float) and length > 0 for length in size)
        for size in sizes
    )


def _are_factors(scales: object) -> bool:
    return isinstance(scales, list) and all(
        isinstance(scale, int | float) and 1 / 16 <= scale <= 16 for scale in scales
    )
