"""Learning the usual intensities of training images, and reading other images by them."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from morphoscale.datasets import nifti
from morphoscale.datasets.images import Picture, calibrated, match_channels
from morphoscale.datasets.source import Description
from morphoscale.datasets.transforms import interpolated, shrink_to
from morphoscale.datasets.voxels import size_on_grid

if TYPE_CHECKING:
    from torch import Tensor

    from morphoscale.models.exposure import Exposure


def as_tensor(pixels: np.ndarray) -> "Tensor":
    """(C,H,W) as a batch of one, to be read only: it is seldom a copy."""
    import torch

    if any(stride < 0 for stride in pixels.strides) or not pixels.dtype.isnative:
        pixels = pixels.astype(pixels.dtype.newbyteorder("="), order="C")
    with warnings.catch_warnings(action="ignore"):
        return torch.from_numpy(pixels)[None]


def model_input(
    picture: Picture, description: Description, white: float | None = None
) -> tuple[np.ndarray, float]:
    """The pixels with the model's channels and grid, no larger than it takes, and their white."""
    exposure, longest_side = description.exposure, description.longest_side
    pixels, white = (
        (picture.pixels, 1.0) if exposure else calibrated(picture, description.white, white)
    )
    if description.needs_affine:
        nifti.require_affine(picture.position, picture.name)
    if description.voxel_size:
        own = picture.placement.voxel_size()
        size = size_on_grid(pixels.shape[1:], own, description.voxel_size, picture.name)
        pixels = interpolated(pixels, size)
    if longest_side and max(pixels.shape[1:]) > longest_side:
        # Shrinking would smear hot pixels and gaps, so they are mended first.
        image = exposure(as_tensor(pixels))[0].numpy() if exposure else pixels / np.float32(white)
        pixels, white = shrink_to(image, longest_side), 1.0
    return match_channels(pixels, description.channels, picture.name), white


def with_usual_range(
    description: Description, pictures: Iterable[Picture], pixels_each: int
) -> Description:
    """For absolute intensities: all but a thousandth at either end, unless objects are rarer."""
    whole = replace(description, longest_side=None)
    values = np.concatenate(
        [_some_pixels(*model_input(picture, whole), pixels_each) for picture in pictures], 1
    )
    values = values[:, ~np.isnan(values).any(0)]
    if not values.size:
        return description
    low, high = np.quantile(values, [0.001, 0.999], axis=1)
    high = np.where(high > low, high, values.max(1))
    span = np.where(high > low, high - low, 1)
    return replace(description, offset=low.tolist(), span=span.tolist())


def _some_pixels(pixels: np.ndarray, white: float, count: int) -> np.ndarray:
    places: Any = (
        np.random.default_rng(axis).integers(pixels.shape[axis], size=count)
        for axis in range(1, pixels.ndim)
    )
    return pixels[:, *places].astype(np.float32) / white


def usual_exposure(
    samples: Iterable[tuple[Picture, np.ndarray | None]], is_joint: bool
) -> "Exposure":
    """For relative intensities, from images with their masks, if they have any.

    The ground is the median level of class 0. A window may be half as narrow, in grains, as those
    of the grainiest tenth of the images.
    """
    from morphoscale.models.exposure import LEAST_SPAN, Exposure, grain

    grounds, grains = [], []
    for picture, mask in samples:
        image, step = as_tensor(picture.pixels), max(picture.pixels.shape[1:]) // 256 + 1
        low, span = (part[0].numpy() for part in Exposure(0.5, is_joint, 0).measure(image))
        some = [slice(None, None, step)] * (picture.pixels.ndim - 1)
        exposed = (picture.pixels[:, *some] - low) / span
        ground = exposed if mask is None else exposed[:, mask[*some] == 0]
        if (measured := ground[~np.isnan(ground)]).size:
            grounds.append(np.median(measured))
        grains.append((grain(image).flatten().numpy() / span.ravel()).max())
    least_grains = 1 / max(2 * float(np.quantile(grains, 0.9)), 1 / LEAST_SPAN)
    usual_ground = float(np.median(grounds or [0]).clip(0, 1))
    return Exposure(round(usual_ground, 3), is_joint, round(least_grains, 1))


def far_from_training(pixels: np.ndarray, white: float, description: Description) -> str | None:
    """For absolute intensities: what is wrong, if they lie half the trained range outside it."""
    if description.exposure:
        return None
    values = _some_pixels(pixels, white, min(pixels[0].size, 5000))
    values = values[:, ~np.isnan(values).any(0)]
    for channel, offset, span in zip(values, description.offset, description.span):
        low, high = np.quantile(channel, [0.005, 0.995]) if channel.size else (offset, offset)
        if low < offset - span / 2 or high > offset + 1.5 * span:
            return (
                f"has values from {low * white:.4g} to {high * white:.4g}, far from the "
                f"{offset * white:.4g} to {(offset + span) * white:.4g} of training"
            )
    return None
