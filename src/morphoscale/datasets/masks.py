"""Telling what the values in a folder's masks mean.

A *code* is a pixel's grey value, or `COLOUR + 0xRRGGBB` if it is not grey.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from skimage import measure

from morphoscale.datasets.images import decode
from morphoscale.datasets.source import IGNORED
from morphoscale.errors import InputError

COLOUR = 1 << 32
_LARGEST_INDEX = 63  # larger values among a few are shades of grey, such as 0, 128, 255


@dataclass
class MaskFacts:
    path: Path
    shape: tuple[int, ...]
    counts: dict[int, int]
    """Pixels by code."""
    palette: dict[int, int] | None
    """The code of each index in use, for a palette file."""
    index_counts: dict[int, int] | None
    regions: int
    """Connected regions that are not of the lowest code."""


def read_codes(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """A mask's codes, and its indices if it has a palette."""
    pixels, indices, has_alpha, lossy = decode(path)
    if lossy:
        raise InputError(f"{path} is a JPEG, which blurs labels; export the masks as PNG")
    if pixels.dtype.kind == "f" and not np.array_equal(pixels, pixels.round()):
        raise _blurred(path)
    if len(pixels) > 4 or (len(pixels) == 2 and not has_alpha) or pixels.min() < 0:
        raise InputError(f"{path} is not a mask of class indices from 0, or of colours")
    codes = pixels[0].astype(np.int64) * (255 if pixels.dtype == bool else 1)
    if len(pixels) >= 3:
        grey = (pixels[0] == pixels[1]) & (pixels[0] == pixels[2])
        packed = COLOUR + (codes << 16) + (pixels[1].astype(np.int64) << 8) + pixels[2]
        codes = np.where(grey, codes, packed)
    if len(pixels) in (2, 4) and (clear := pixels[-1] == 0).any() and indices is None:
        codes = np.where(clear, 0, codes if codes[~clear].any() else 255)
    return codes, indices


def survey_mask(path: Path, merge_instances: bool) -> MaskFacts:
    codes, indices = read_codes(path)
    values, counts = np.unique(codes, return_counts=True)
    if len(values) > 4 and values[-1] > _LARGEST_INDEX and (indices is None or values[-1] < COLOUR):
        centre = codes[1:-1, 1:-1]
        inner = (centre == codes[:-2, 1:-1]) & (centre == codes[2:, 1:-1])
        inner &= (centre == codes[1:-1, :-2]) & (centre == codes[1:-1, 2:])
        # Smoothing leaves many values that occur along edges only.
        edge_only = np.setdiff1d(values, centre[inner])
        consecutive = np.array_equal(values[:-1], np.arange(len(values) - 1))
        if len(edge_only) >= max(3, len(values) / 2) and not consecutive:
            raise _blurred(path)
    palette = index_counts = None
    if indices is not None:
        used, first, uses = np.unique(indices, return_index=True, return_counts=True)
        index_counts = dict(zip(used.tolist(), uses.tolist()))
        palette = dict(zip(used.tolist(), codes.flat[first].tolist()))
    counted = len(values) > 1 and not merge_instances
    regions = int(measure.label(codes, background=values[0]).max()) if counted else 0
    return MaskFacts(
        path,
        codes.shape,
        dict(zip(values.tolist(), counts.tolist())),
        palette,
        index_counts,
        regions,
    )


def _blurred(path: Path) -> InputError:
    return InputError(
        f"{path} has blurred edges, with values between its classes; export or resize the masks "
        "without smoothing (nearest neighbour)"
    )


@dataclass
class MaskEncoding:
    values: list[int]
    """The code, or the palette index, of each class."""
    by_palette_index: bool = False
    ignores_255: bool = False
    merge_instances: bool = False

    @property
    def names(self) -> list[str]:
        return [
            f"#{value - COLOUR:06x}" if value >= COLOUR else str(value) for value in self.values
        ]

    def read(self, path: Path) -> np.ndarray:
        """Class indices as uint8."""
        codes, indices = read_codes(path)
        return self._classes(indices if self.by_palette_index and indices is not None else codes)

    def count(self, mask: MaskFacts) -> Counter[int]:
        """Pixels by class index."""
        by_value, by_class = self._counts(mask), Counter[int]()
        for index, pixels in zip(
            self._classes(np.array(list(by_value))).tolist(), by_value.values()
        ):
            by_class[index] += pixels
        return by_class

    def values_in(self, mask: MaskFacts) -> set[int]:
        return set(self._counts(mask)) - ({255} if self.ignores_255 else set())

    def check(self, mask: MaskFacts) -> None:
        unknown = set() if self.merge_instances else self.values_in(mask) - set(self.values)
        if unknown:
            raise InputError(
                f"{mask.path} holds {', '.join(MaskEncoding(sorted(unknown)[:5]).names)}, but the "
                f"classes are {', '.join(self.names)}; correct the mask, or train on that class too"
            )

    def _counts(self, mask: MaskFacts) -> dict[int, int]:
        return mask.index_counts if self.by_palette_index and mask.index_counts else mask.counts

    def _classes(self, values: np.ndarray) -> np.ndarray:
        classes = values > 0 if self.merge_instances else np.searchsorted(self.values, values)
        return np.where(self.ignores_255 & (values == 255), IGNORED, classes).astype(np.uint8)


def infer_encoding(
    masks: Sequence[MaskFacts], ignore_255: bool | None, merge_instances: bool
) -> MaskEncoding:
    """One reading for all the masks of a data set."""
    encoding = MaskEncoding([0, 1], _palettes_agree(masks), False, merge_instances)
    if merge_instances:
        encoding.ignores_255 = bool(ignore_255)
        return encoding
    per_file = [encoding.values_in(mask) for mask in masks]
    values = set().union(*per_file)
    _refuse_instances(masks, per_file, values)
    others = values - {255}
    are_indices = bool(others) and (
        0 < max(others) <= _LARGEST_INDEX or max(others) < 2 * len(others) > 2
    )
    if ignore_255 is None and are_indices and 255 in values and others <= {0, 1}:
        _refuse_two_conventions(masks, per_file)
    encoding.ignores_255 = are_indices if ignore_255 is None else ignore_255
    values = others if encoding.ignores_255 else values
    keeps_indices = are_indices and 255 not in values
    encoding.values = list(range(max(values) + 1)) if keeps_indices else sorted(values)
    return encoding


def _palettes_agree(masks: Sequence[MaskFacts]) -> bool:
    """Editors renumber palettes file by file; then the colours are the classes, not the indices."""
    pairs = {pair for mask in masks for pair in (mask.palette or {}).items()}
    one_colour_each = len(pairs) == len(dict(pairs))
    renumbered = any(code == 0 for index, code in pairs if index) and dict(pairs).get(0, 0) != 0
    plain = {code for mask in masks if mask.palette is None for code in mask.counts}
    colours_elsewhere = bool((plain - {0}) & {code for index, code in pairs if index != code})
    return one_colour_each and not renumbered and not colours_elsewhere


def _refuse_instances(
    masks: Sequence[MaskFacts], per_file: list[set[int]], values: set[int]
) -> None:
    """Instance ids name one region each, and count up in every file or rarely come back."""
    objects = [len(found) - 1 for found in per_file]
    one_region_each = sum(mask.regions for mask in masks) <= 1.2 * sum(objects)
    count_up = all(found == set(range(len(found))) for found in per_file)
    count_up = count_up and max(objects) >= (5 if len(set(objects)) > 1 else 20)
    rarely_return = len(values) > max(20, sum(objects) / 2)
    if len(values - {255}) > IGNORED or (one_region_each and (count_up or rarely_return)):
        fullest = masks[int(np.argmax(objects))]
        raise InputError(
            f"{fullest.path} seems to number its {max(objects)} objects instead of their classes; "
            "add data.merge_instances=true to make them all one class"
        )


def _refuse_two_conventions(masks: Sequence[MaskFacts], per_file: list[set[int]]) -> None:
    if not any({1, 255} <= found for found in per_file):
        one, other = (
            next(m.path for m, found in zip(masks, per_file) if v in found) for v in (1, 255)
        )
        raise InputError(
            f"{one} marks objects with 1 and {other} with 255; save all masks alike, or add "
            "data.ignore_255=true if 255 marks pixels to ignore"
        )
