"""A folder as test data for a trained model."""

from collections.abc import Iterator
from dataclasses import replace

from morphoscale.datasets.folder.categories import drawn_encoding
from morphoscale.datasets.folder.describing import check_fit
from morphoscale.datasets.folder.encoding import MaskEncoding, infer_encoding
from morphoscale.datasets.folder.samples import FileSamples
from morphoscale.datasets.folder.source import Folder
from morphoscale.datasets.folder.splits import without_copies
from morphoscale.datasets.folder.summary import summarize
from morphoscale.datasets.intensities import far_from_training, model_input
from morphoscale.datasets.source import Description, Samples, Source
from morphoscale.errors import InputError
from morphoscale.fingerprints import format_1_fingerprint, is_split_as_in_format_1
from morphoscale.layout import Item


def trained_contents(trained_on: Description) -> set[str]:
    """The hashes of the images that a model was trained on, as far as its run lists them."""
    return set((trained_on.reading or {}).get("trained", "").split())


class UnseenImages(Source):
    """The images of `folder` that a model was not trained on, read as its own were.

    The model's own folder splits as before. Of any other, the test split is taken, or all of it.

    Args:
        folder: Where to look.
        trained_on, fingerprint: What the model's run stored of its data.
    """

    def __init__(self, folder: Folder, trained_on: Description, fingerprint: str) -> None:
        super().__init__(folder.directory, folder.seed, folder.holdout)
        self.folder, self.trained_on = folder, trained_on
        folder.stack = folder.stack or (trained_on.reading or {}).get("stack")
        is_own = self._is_own = self._is_own_folder(fingerprint)
        trained = self._trained_contents(is_own)
        splits, self._copies = without_copies(
            {"test": self._candidates(is_own)},
            lambda item: folder.survey.content(item) in trained,
            folder.root,
        )
        self._items = splits["test"]
        check_fit(trained_on, folder.survey, self._items)
        self._encoding = self._encoding_as_trained() if folder.layout.has_masks else None

    def describe(self) -> Description:
        return self.trained_on

    def tests(self) -> dict[str, Samples]:
        return self.folder.at_test_scales(self.at_own_size())

    def at_own_size(self) -> dict[str, Samples]:
        return {
            name: FileSamples(self.folder.survey.reader, items, self.trained_on, self._encoding)
            for name, items in self.folder.test_sets(self._items).items()
        }

    def summary(self) -> str:
        layout, survey, splits = self.folder.layout, self.folder.survey, {"test": self._items}
        text = summarize(layout, survey, splits, self._copies, self.trained_on, self._encoding)
        return "\n".join([text, *self._warnings()])

    def _warnings(self) -> Iterator[str]:
        if self._is_own or self.trained_on.exposure:
            return
        for item in self._items:
            picture = self.folder.survey.reader.picture(item.image)
            pixels, white = model_input(picture, self.trained_on)
            if complaint := far_from_training(pixels, white, self.trained_on):
                yield f"warning: {picture.name} {complaint}"

    def _is_own_folder(self, fingerprint: str) -> bool:
        folder = self.folder
        if fingerprint == folder.fingerprint():
            return True
        if self.trained_on.reading or fingerprint != format_1_fingerprint(folder.layout.listing):
            return False
        if is_split_as_in_format_1(folder.layout):
            return True
        raise InputError(
            f"this run split {folder.root} otherwise than its folders say, so it may have trained "
            "on any image there; give other images with data.root, or train again"
        )

    def _trained_contents(self, is_own: bool) -> set[str]:
        folder = self.folder
        if self.trained_on.reading or not is_own:
            return trained_contents(self.trained_on)
        # A checkpoint of format 1 does not list them, and its split could part copies.
        splits = folder.divide(replace(folder.splitter, original_of=lambda item: item))
        return set(map(folder.survey.content, splits["train"]))

    def _candidates(self, is_own: bool) -> list[Item]:
        folder, splits = self.folder, self.folder.layout.splits
        if is_own:
            folder.trained_before = set((self.trained_on.reading or {}).get("before", "").split())
            return folder.divide(folder.splitter)["test"]
        first, second = ("val", "test") if self.holdout else ("test", "val")
        return splits.get(first) or splits.get(second) or folder.layout.items

    def _encoding_as_trained(self) -> MaskEncoding:
        """Masks that mark as many classes with other values keep their order."""
        folder, masks = self.folder, self.folder.survey.masks_of(self._items)
        stored = (self.trained_on.reading or {}).get("encoding")
        if folder.layout.drawings:
            return self._drawn_as_trained(has_names=bool(stored and stored.get("categories")))
        if self.trained_on.task == "instances":
            return infer_encoding(masks, masks, folder.ignore_255, False, "instances")
        if stored and not folder.merge_instances:
            encoding = MaskEncoding(**stored)
            if folder.ignore_255 is not None:
                encoding.ignores_255 = folder.ignore_255
            if not any(map(encoding.unknown_in, masks.values())):
                return encoding
        values = self.trained_on.mask_values or list(range(len(self.trained_on.classes)))
        encoding = infer_encoding(
            masks, masks, folder.ignore_255, folder.merge_instances, "classes"
        )
        if len(encoding.values) != len(values) or set(encoding.values) <= set(values):
            encoding.values = values
        encoding.check(masks)
        return encoding

    def _drawn_as_trained(self, has_names: bool) -> MaskEncoding:
        """For a model of one foreground class, every annotation is that class."""
        folder, classes = self.folder, self.trained_on.classes
        if self.trained_on.task == "instances":
            return drawn_encoding(folder.layout, self._items, None)
        if len(classes) == 2 and (folder.merge_instances or not has_names):
            return MaskEncoding([0, 1], merge_instances=True)
        return drawn_encoding(folder.layout, self._items, classes)
