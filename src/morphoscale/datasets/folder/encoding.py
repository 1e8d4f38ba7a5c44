"""Telling what the codes in a folder's masks mean."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from skimage import measure

from morphoscale.datasets.folder.masks import COLOUR, LARGEST_INDEX, NO_DATA, MaskFacts
from morphoscale.datasets.folder.numbering import are_numbered
from morphoscale.datasets.source import IGNORED
from morphoscale.errors import InputError

Masks = Mapping[str, MaskFacts]
"""By the file's path."""

_VISIBLE_STEP = 24  # greys that people paint with are at least this far apart


@dataclass
class MaskEncoding:
    values: list[int]
    """The code, or the palette index, of each class."""
    by_palette_index: bool = False
    ignores_255: bool = False
    merge_instances: bool = False
    numbers_objects: bool = False
    """Whether each value above 0 is an object, and not a class."""
    by_regions: bool = False
    """Whether the objects share one value, and each connected region is one."""
    parts_binary_masks: bool = False
    """Whether that also holds for any mask of one value among the numbered ones."""
    categories: list[str] | None = None
    """The name of each class, if COCO JSON gives them."""

    @property
    def names(self) -> list[str]:
        return self.categories or [
            f"#{value - COLOUR:06x}" if value >= COLOUR else str(value) for value in self.values
        ]

    def targets(self, codes: np.ndarray, indices: np.ndarray | None) -> np.ndarray:
        """Class indices as uint8, or objects numbered from 1 as int32, with −1 for no data."""
        values = indices if self.by_palette_index and indices is not None else codes
        if self.numbers_objects:
            is_binary = self.by_regions or (self.parts_binary_masks and _is_binary(values))
            return _numbered(values, is_binary)
        if values.dtype in (np.uint8, np.uint16):
            return self._classes(np.arange(int(values.max()) + 1))[values]
        return self._classes(values)

    def count(self, masks: Masks) -> Counter[int]:
        """Pixels by class index."""
        by_value, by_class = Counter[int](), Counter[int]()
        for mask in masks.values():
            for value, pixels in zip(self._stored(mask), mask.counts):
                by_value[value] += pixels
        for index, pixels in zip(self._classes(np.array(list(by_value))), by_value.values()):
            by_class[int(index)] += pixels
        return by_class

    def values_in(self, mask: MaskFacts) -> set[int]:
        return set(self._stored(mask)) - {NO_DATA, 255 if self.ignores_255 else NO_DATA}

    def unknown_in(self, mask: MaskFacts) -> set[int]:
        return set() if self._takes_any_value else self.values_in(mask).difference(self.values)

    def check(self, masks: Masks) -> None:
        for path, mask in masks.items():
            if unknown := self.unknown_in(mask):
                raise InputError(
                    f"{path} holds {', '.join(MaskEncoding(sorted(unknown)[:5]).names)}, but the "
                    f"classes are {', '.join(self.names)}; correct the mask, or train on that "
                    "class too"
                )

    @property
    def _takes_any_value(self) -> bool:
        return self.merge_instances or self.numbers_objects

    def _stored(self, mask: MaskFacts) -> list[int]:
        return mask.indices if self.by_palette_index and mask.indices else mask.codes

    def _classes(self, values: np.ndarray) -> np.ndarray:
        if self._takes_any_value:
            classes: np.ndarray = values > 0
        else:
            order = np.argsort(self.values)
            classes = order.take(np.searchsorted(self.values, values, sorter=order), mode="clip")
        is_ignored = (values == NO_DATA) | (self.ignores_255 & (values == 255))
        return np.where(is_ignored, IGNORED, classes).astype(np.uint8)


def _is_binary(codes: np.ndarray) -> bool:
    """A single object has a low number, and seldom more than two pieces."""
    marked = codes[codes > 0]
    if not marked.size or marked.min() != marked.max():
        return False
    return bool(marked[0] in (255, 65535) or measure.label(codes > 0).max() > 2)


def _numbered(codes: np.ndarray, by_regions: bool) -> np.ndarray:
    if by_regions:
        numbers = measure.label(codes.clip(0), connectivity=1)
    else:
        numbers = np.zeros(codes.shape, np.int32)
        numbers[codes > 0] = np.unique(codes[codes > 0], return_inverse=True)[1] + 1
    numbers[codes == NO_DATA] = -1
    return numbers.astype(np.int32, copy=False)


def infer_encoding(
    defining: Masks, every: Masks, ignore_255: bool | None, merge_instances: bool, task: str | None
) -> MaskEncoding:
    """One reading for every mask of a data set, with the classes that the defining ones hold."""
    encoding = MaskEncoding([0, 1], _palettes_agree(every), False, merge_instances)
    if merge_instances:
        encoding.ignores_255 = bool(ignore_255)
        return encoding
    found = {path: encoding.values_in(mask) for path, mask in every.items()}
    values = set().union(*(found[path] for path in defining))
    are_classes = task == "classes"
    if task == "instances" or (not are_classes and are_numbered(defining, found)):
        if ignore_255:
            raise InputError("data.ignore_255 is for classes; among objects, 255 is a number too")
        encoding.numbers_objects, encoding.by_regions = True, len(values - {0}) == 1
        encoding.parts_binary_masks = True
        return encoding
    refuse_too_many(values)
    has_palette = encoding.by_palette_index and any(mask.indices for mask in defining.values())
    are_indices = _are_indices(sorted(values - {255}), has_palette)
    if all(len(mask.shape) == 3 for mask in defining.values()):  # an atlas's numbers have gaps
        are_indices = are_indices and max(values - {255}) < 2 * len(values)
    if ignore_255 is None:
        ignore_255 = are_indices and any(255 in own for own in found.values())
        if ignore_255 and values <= {0, 1, 255}:
            _refuse_two_conventions(found, {1}, {255})
    if not (are_indices or are_classes):
        indices = {value for value in values if 0 < value < _VISIBLE_STEP}
        _refuse_two_conventions(found, indices, {v for v in values if LARGEST_INDEX < v < COLOUR})
    values -= {255} if ignore_255 else set()
    keeps_indices = are_indices and 255 not in values
    encoding.values = list(range(max(values) + 1)) if keeps_indices else sorted(values)
    encoding.ignores_255 = ignore_255
    refuse_too_many(set(encoding.values))
    return encoding


def _are_indices(values: list[int], has_palette: bool) -> bool:
    """As opposed to shades of grey, or colours."""
    if not values or values[-1] == 0:
        return False
    is_dense = values[-1] < 2 * len(values)
    smallest_step = min(np.diff(sorted({0, *values})))
    return is_dense or (
        values[-1] <= LARGEST_INDEX and (has_palette or smallest_step < _VISIBLE_STEP)
    )


def _palettes_agree(masks: Masks) -> bool:
    """Editors renumber palettes file by file; then the colours are the classes, not the indices."""
    pairs = {pair for mask in masks.values() for pair in zip(mask.indices or [], mask.codes)}
    one_colour_each = len(pairs) == len(dict(pairs))
    renumbered = any(code == 0 for index, code in pairs if index) and dict(pairs).get(0, 0) != 0
    plain = {code for mask in masks.values() if mask.indices is None for code in mask.codes}
    colours_elsewhere = bool((plain - {0}) & {code for index, code in pairs if index != code})
    return one_colour_each and not renumbered and not colours_elsewhere


def refuse_too_many(values: set[int]) -> None:
    if len(values) > IGNORED:
        raise InputError(
            f"the masks hold {len(values)} classes, and the limit is {IGNORED}; if these values "
            "number objects, add data.task=instances, or data.merge_instances=true to make them "
            "all one class"
        )


def _refuse_two_conventions(found: dict[str, set[int]], small: set[int], large: set[int]) -> None:
    """Raise if some masks have the small values and others the large ones, but none has both."""
    if not (small and large) or any(own & small and own & large for own in found.values()):
        return
    one, other = (next(path for path in found if found[path] & side) for side in (small, large))
    ignoring = ", or data.ignore_255=true if 255 marks pixels to ignore" if large == {255} else ""
    raise InputError(
        f"{one} marks objects with {min(found[one] & small)} and {other} with "
        f"{min(found[other] & large)}; save all masks alike, or add data.merge_instances=true if "
        f"all are one class{ignoring}"
    )
