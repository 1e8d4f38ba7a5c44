"""Cropping, padding and rescaling samples, with any number of spatial axes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from morphoscale.datasets.source import IGNORED, Sample


def window(sample: Sample, corner: Sequence[int], size: Sequence[int]) -> Sample:
    """A part of a sample. Outside it, the image repeats its border and the target is ignored."""
    image, target = sample
    box: list[Any] = [slice(max(start, 0), start + length) for start, length in zip(corner, size)]
    margins = [
        (max(-start, 0), max(start + wanted - length, 0))
        for start, wanted, length in zip(corner, size, image.shape[1:])
    ]
    image, target = image[:, *box], target[..., *box] if target.ndim else target
    if image.shape[1:] != tuple(size):
        image = np.pad(image, [(0, 0), *margins], mode="edge")
        if target.ndim:
            target = _pad_as_unknown(target, margins)
    return image, target


def _pad_as_unknown(target: np.ndarray, margins: list[tuple[int, int]]) -> np.ndarray:
    if target.dtype.kind == "f":
        return np.pad(target, [(0, 0)] * (target.ndim - len(margins)) + margins)
    labels = target.astype(np.promote_types(target.dtype, np.uint8))  # a bool cannot hold it
    return np.pad(labels, margins, constant_values=IGNORED)


def centred(sample: Sample, *size: int) -> Sample:
    return window(sample, [(n - wanted) // 2 for n, wanted in zip(sample[0].shape[1:], size)], size)


def tilted_window(
    image: np.ndarray, corner: np.ndarray, size: Sequence[int], degrees: float
) -> np.ndarray:
    """A `window` of (C,H,W) at any position, turned about its own centre, and interpolated."""
    from scipy.ndimage import affine_transform

    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    turn, middle = np.array([[cos, sin], [-sin, cos]]), (np.array(size) - 1) / 2
    offset = corner + middle - turn @ middle
    result = np.empty((len(image), *size), np.float32)
    for plane, output in zip(np.asarray(image, np.float32), result):
        affine_transform(plane, turn, offset, output=output, order=1, mode="nearest")
    return result


def resize(sample: Sample, *size: int) -> Sample:
    """Antialiased and linear for the image, nearest for a mask or a depth map.

    A target of several channels is interpolated as the image is.
    """
    image, target = sample
    if target.ndim == image.ndim:
        target = interpolated(target, size)
    elif target.ndim:
        target = nearest(target, size)
    return interpolated(image, size), target


def interpolated(image: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """(C,…) at that size, as float32 unless it has that size already."""
    if image.shape[1:] == tuple(size):
        return image
    pixels = np.array(image, np.float32, order="C")
    # PyTorch antialiases planes only, so depth is a pass of its own.
    pixels = _planes_at(pixels.reshape(-1, *image.shape[-2:]), size[-2:])
    if len(size) == 3:
        columns = pixels.reshape(len(image), image.shape[1], -1)
        pixels = _planes_at(columns, (size[0], columns.shape[2]))
    return pixels.reshape(len(image), *size)


def _planes_at(planes: np.ndarray, size: Sequence[int]) -> np.ndarray:
    from torch import from_numpy
    from torch.nn.functional import interpolate

    if planes.shape[1:] == tuple(size):
        return planes
    batch = from_numpy(planes)[None]
    return interpolate(batch, list(size), mode="bilinear", antialias=True)[0].numpy()


def nearest(values: np.ndarray, size: Sequence[int]) -> np.ndarray:
    for axis, (old, new) in enumerate(zip(values.shape, size)):
        if old != new:
            values = values.take(((np.arange(new) + 0.5) * old / new).astype(int), axis)
    return values


def smoothly_resized(labels: np.ndarray, weights: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Classes on another grid: each voxel gets the one whose interpolated weight is largest."""
    if labels.shape == tuple(size):
        return labels
    best, most = np.zeros(size, labels.dtype), np.zeros(size, np.float32)
    for label in np.unique(labels):
        share = interpolated(weights[None] * (labels == label), size)[0]
        best[share > most] = label
        np.maximum(most, share, out=most)
        del share  # before the next is made
    return best


def rescale(sample: Sample, factor: float) -> Sample:
    """A volume's test mask has a grid of its own, so each part is rescaled from its own size."""
    image, target = sample

    def scaled(size: Sequence[int]) -> list[int]:
        return [max(round(n * factor), 1) for n in size]

    target = nearest(target, scaled(target.shape)) if target.ndim else target
    return interpolated(image, scaled(image.shape[1:])), target


def shrink_to(image: np.ndarray, longest_side: int | None) -> np.ndarray:
    side = max(image.shape[1:])
    if longest_side is None or side <= longest_side:
        return image
    return rescale((image, np.zeros(())), longest_side / side)[0]
