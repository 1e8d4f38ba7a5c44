"""Reading a mask file as codes, before it is known what they mean.

A *code* is a pixel's grey value, or `COLOUR + 0xRRGGBB` if it is not grey, or `NO_DATA`.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from skimage import measure

from morphoscale.datasets.decoding import decode, is_no_data
from morphoscale.errors import InputError

COLOUR = 1 << 32
NO_DATA = -1
LARGEST_INDEX = 63  # larger values among a few are shades of grey, such as 0, 128, 255


class MaskFacts(NamedTuple):
    """What is kept of a mask, in lists that JSON can hold."""

    shape: list[int]
    codes: list[int]
    counts: list[int]
    """Pixels for each of `codes`, which may repeat in a palette file."""
    indices: list[int] | None
    """The palette index of each in a palette file, or its category in COCO JSON."""
    regions: int
    """Connected regions that are neither of the lowest code nor 255."""
    is_deep: bool = False
    """Whether the file has more than 8 bits, as programs that number objects write."""
    position: list[Any] | None = None
    """Of a NIfTI file."""


def read_codes(path: Path, has_depth: bool = False) -> tuple[np.ndarray, np.ndarray | None]:
    """A mask's codes, and its indices if it has a palette."""
    mask = decode(path, "depth" if has_depth else None)
    pixels = mask.pixels
    if "T" in mask.placement.axes or (mask.placement.nifti is not None and len(pixels) > 1):
        raise InputError(
            f"{path} holds several masks; save one for each image, with a number for each class"
        )
    if mask.placement.nifti is not None and pixels.dtype.kind == "f":
        pixels = np.nan_to_num(pixels)  # the background, to SPM
        if np.abs(pixels - pixels.round()).max() < 0.01:  # as a scaled integer type leaves them
            pixels = pixels.round()
    if mask.is_lossy:
        kind = "lossy WebP" if path.suffix.lower() == ".webp" else "JPEG"
        raise InputError(f"{path} is a {kind}, which blurs labels; export the masks as PNG")
    # Map-making programs tag the background as no data too, so a tag of 0 says nothing.
    gaps = is_no_data(pixels[0], mask.no_data) if mask.no_data else None
    if gaps is not None:
        pixels = np.where(gaps, 0, pixels)
    if pixels.dtype.kind == "f" and not np.array_equal(pixels, pixels.round()):
        raise _blurred(path)
    if len(pixels) > 4 or (len(pixels) == 2 and not mask.has_alpha) or pixels.min() < 0:
        raise InputError(
            f"{path} is not a mask of class indices or of colours; number the classes from 0, "
            "and mark pixels to ignore with 255"
        )
    codes = pixels[0] * np.uint8(255) if pixels.dtype == bool else pixels[0]
    if codes.dtype not in (np.uint8, np.uint16):
        # In NIfTI, wide types are a habit, and no sign of numbered objects.
        is_narrow = mask.placement.nifti is not None and codes.max() < 256
        codes = codes.astype(np.uint8 if is_narrow else np.int64)
    if len(pixels) >= 3 and not (grey := (pixels[0] == pixels[1]) & (pixels[0] == pixels[2])).all():
        red, green, blue = (plane.astype(np.int64) for plane in pixels[:3])
        codes = np.where(grey, red, COLOUR + (red << 16) + (green << 8) + blue)
    if len(pixels) in (2, 4) and (clear := pixels[-1] == 0).any() and mask.indices is None:
        codes = np.where(clear, 0, codes if codes[~clear].any() else 255)
    return codes if gaps is None else np.where(gaps, NO_DATA, codes.astype(np.int64)), mask.indices


def survey_drawing(numbers: np.ndarray, categories: np.ndarray | None) -> MaskFacts:
    values, places, counts = np.unique(numbers, return_index=True, return_counts=True)
    kinds = None if categories is None else categories.ravel()[places].tolist()
    objects = int((values > 0).sum())
    return MaskFacts(list(numbers.shape), values.tolist(), counts.tolist(), kinds, objects)


def survey_mask(path: Path, codes: np.ndarray, indices: np.ndarray | None) -> MaskFacts:
    values, counts = _histogram(codes)
    if len(values) > 4 and values[-1] > LARGEST_INDEX and (indices is None or values[-1] < COLOUR):
        _refuse_blur(path, codes, values)
    objects = np.where((codes == 255) | (codes == NO_DATA), values[0], codes)
    regions = int(measure.label(objects, background=values[0]).max())
    if indices is None:
        is_deep = codes.dtype != np.uint8 and values[-1] < COLOUR and values[0] != NO_DATA
        facts = (list(codes.shape), values.tolist(), counts.tolist())
        return MaskFacts(*facts, None, regions, bool(is_deep))
    used, counts = _histogram(indices)
    code_of = np.zeros(int(used[-1]) + 1, np.int64)
    code_of[indices] = codes
    return MaskFacts(
        list(codes.shape), code_of[used].tolist(), counts.tolist(), used.tolist(), regions
    )


def _histogram(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if codes.dtype not in (np.uint8, np.uint16):
        return np.unique(codes, return_counts=True)
    counts = np.bincount(codes.ravel())
    return np.flatnonzero(counts), counts[counts > 0]


def _refuse_blur(path: Path, codes: np.ndarray, values: np.ndarray) -> None:
    """Smoothing leaves many values that occur along edges only."""
    centre = codes[1:-1, 1:-1]
    inner = (centre == codes[:-2, 1:-1]) & (centre == codes[2:, 1:-1])
    inner &= (centre == codes[1:-1, :-2]) & (centre == codes[1:-1, 2:])
    edge_only = len(values) - len(_histogram(centre[inner])[0])
    is_consecutive = np.array_equal(values[:-1], np.arange(len(values) - 1))
    if edge_only >= max(3, len(values) / 2) and not is_consecutive:
        raise _blurred(path)


def _blurred(path: Path) -> InputError:
    return InputError(
        f"{path} has blurred edges, with values between its classes; export or resize the masks "
        "without smoothing (nearest neighbour)"
    )


def looks_like_a_mask(pixels: np.ndarray) -> bool:
    """Whether an image (C,H,W) is made of flat regions with sharp edges, as no photograph is."""
    rows = pixels[:, :: pixels.shape[1] // 64 + 1]
    changes = (rows[:, :, 1:] != rows[:, :, :-1]).any(0)
    in_a_row = changes[:, 1:] & changes[:, :-1]  # a gradient or noise, and not an edge
    return bool(changes.sum() < 0.3 * changes.size and in_a_row.sum() <= changes.sum() / 3)
