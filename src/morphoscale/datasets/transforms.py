"""Cropping, padding and rescaling samples."""

import numpy as np
import torch
import torch.nn.functional as F

from morphoscale.datasets.source import IGNORED, Sample


def window(sample: Sample, top: int, left: int, height: int, width: int) -> Sample:
    """A part of a sample. Outside it, the image repeats its border and the target is ignored."""
    image, target = sample
    rows, columns = slice(max(top, 0), top + height), slice(max(left, 0), left + width)
    margins = [
        (max(-start, 0), max(start + wanted - length, 0))
        for start, wanted, length in zip((top, left), (height, width), image.shape[1:])
    ]
    image, target = image[:, rows, columns], target[..., rows, columns] if target.ndim else target
    if image.shape[1:] != (height, width):
        image = np.pad(image, [(0, 0), *margins], mode="edge")
        if target.ndim:
            target = _pad_as_unknown(target, margins)
    return image, target


def _pad_as_unknown(target: np.ndarray, margins: list[tuple[int, int]]) -> np.ndarray:
    if target.dtype.kind == "f":
        return np.pad(target, [(0, 0)] * (target.ndim - 2) + margins)
    labels = target.astype(np.promote_types(target.dtype, np.uint8))  # a bool cannot hold it
    return np.pad(labels, margins, constant_values=IGNORED)


def centred(sample: Sample, height: int, width: int) -> Sample:
    _, rows, columns = sample[0].shape
    return window(sample, (rows - height) // 2, (columns - width) // 2, height, width)


def resize(sample: Sample, height: int, width: int) -> Sample:
    """Antialiased bilinear for the image, nearest for a mask or a depth map.

    A target of several channels is interpolated as the image is.
    """
    image, target = sample
    if image.shape[1:] == (height, width):
        return sample
    image = _interpolated(image, height, width)
    if target.ndim == 3:
        target = _interpolated(target, height, width)
    elif target.ndim:
        rows, columns = (
            ((np.arange(new) + 0.5) * old / new).astype(int)
            for new, old in zip((height, width), target.shape)
        )
        target = target[rows][:, columns]
    return image, target


def _interpolated(image: np.ndarray, height: int, width: int) -> np.ndarray:
    pixels = torch.from_numpy(np.array(image, np.float32, order="C"))[None]
    return F.interpolate(pixels, (height, width), mode="bilinear", antialias=True)[0].numpy()


def rescale(sample: Sample, factor: float) -> Sample:
    return resize(sample, *(max(round(n * factor), 1) for n in sample[0].shape[1:]))


def shrink_to(image: np.ndarray, longest_side: int | None) -> np.ndarray:
    side = max(image.shape[1:])
    if longest_side is None or side <= longest_side:
        return image
    return rescale((image, np.zeros(())), longest_side / side)[0]
