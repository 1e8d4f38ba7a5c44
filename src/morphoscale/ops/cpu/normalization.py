"""Batch normalisation and ReLU over all the levels of a scale-space, in few passes over memory.

With `gain = weight / std`, the activation is `a = max(0, gain·(z − mean) + bias)`. `affine`
stacks mean, gain and bias as (3, C). `step` keeps every step-th pixel of the activation only.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from morphoscale.ops.cpu.compiler import inline, kernel
from morphoscale.ops.cpu.launch import array, empty_image, launch, parts_for, pixels, share
from morphoscale.ops.cpu.simd import LANES, load, splat, store, where


def moments(levels: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance of each channel."""
    channels, parts = levels[0].shape[1], parts_for(levels[0])
    sums = np.zeros((parts, 2, channels))
    for z in levels:
        launch(_add_moments, parts, pixels(z), sums)
    mean, square = sums.sum(0) / (sum(z.numel() for z in levels) // channels)
    variance = np.maximum(square - mean * mean, 0)
    return torch.from_numpy(mean).float(), torch.from_numpy(variance).float()


def activate(z: Tensor, affine: Tensor, step: int) -> Tensor:
    batch, channels, height, width = z.shape
    a = empty_image(batch, channels, -(-height // step), -(-width // step), z.dtype)
    launch(_activate, parts_for(z), pixels(z), array(affine), step, pixels(a))
    return a


def gradient_sums(z: Tensor, grad: Tensor, affine: Tensor, step: int) -> Tensor:
    """Σ g and Σ g·(z − mean) as (2, C), where g is the activation's gradient behind the ReLU."""
    parts = parts_for(z)
    sums = np.zeros((parts, 2, z.shape[1]))
    launch(_add_gradient_sums, parts, pixels(z), pixels(grad), array(affine), step, sums)
    return torch.from_numpy(sums.sum(0))


def input_gradient(
    z: Tensor, grad: Tensor, affine: Tensor, correction: Tensor, step: int, reuse: bool
) -> Tensor:
    """`gain·g − correction[0] − correction[1]·(z − mean)`, in the memory of `grad` if `reuse`."""
    reuse = reuse and step == 1 and grad.dtype == z.dtype
    reuse = reuse and grad.is_contiguous(memory_format=torch.channels_last)
    out = grad if reuse else empty_image(z.shape[0], z.shape[1], z.shape[2], z.shape[3], z.dtype)
    arguments = (pixels(z), pixels(grad), array(affine), array(correction), step, pixels(out))
    launch(_input_gradient, parts_for(z), *arguments)
    return out


@inline
def _row(table: np.ndarray, row: int, c: int) -> Any:
    return load(table, row * table.shape[1] + c, table.shape[1] - c)


@inline
def _add_to_row(table: np.ndarray, row: int, c: int, value: float) -> None:
    store(table, row * table.shape[1] + c, table.shape[1] - c, _row(table, row, c) + value)


@kernel
def _add_moments(part: int, parts: int, z: np.ndarray, sums: np.ndarray) -> None:
    batch, height, width, channels = z.shape
    mine = np.zeros_like(sums[part])  # apart from the other threads' cache lines
    for row in share(batch * height, part, parts):
        for c in range(0, channels, LANES):
            count, start = channels - c, row * width * channels + c
            # Summing around a pivot keeps float32 from cancelling when the mean is large.
            pivot = load(z, start, count)
            first = second = splat(0, z)
            for column in range(width):
                value = load(z, start + column * channels, count) - pivot
                first += value
                second += value * value
            exact = splat(0, sums) + pivot
            _add_to_row(mine, 0, c, exact * width + first)
            _add_to_row(mine, 1, c, exact * (exact * width + first + first) + second)
    sums[part] += mine


@kernel
def _activate(
    part: int, parts: int, z: np.ndarray, affine: np.ndarray, step: int, a: np.ndarray
) -> None:
    batch, height, width, channels = z.shape
    rows, columns = a.shape[1], a.shape[2]
    for row in share(batch * rows, part, parts):
        source = (row // rows * height + row % rows * step) * width
        for c in range(0, channels, LANES):
            count = channels - c
            mean, gain, bias = _row(affine, 0, c), _row(affine, 1, c), _row(affine, 2, c)
            for column in range(columns):
                centred = load(z, (source + column * step) * channels + c, count) - mean
                value = centred * gain + bias
                store(a, (row * columns + column) * channels + c, count, where(value < 0, 0, value))


@kernel
def _add_gradient_sums(
    part: int,
    parts: int,
    z: np.ndarray,
    grad: np.ndarray,
    affine: np.ndarray,
    step: int,
    sums: np.ndarray,
) -> None:
    batch, height, width, channels = z.shape
    rows, columns = grad.shape[1], grad.shape[2]
    mine = np.zeros_like(sums[part])  # apart from the other threads' cache lines
    for row in share(batch * rows, part, parts):
        source = (row // rows * height + row % rows * step) * width
        for c in range(0, channels, LANES):
            count = channels - c
            mean, gain, bias = _row(affine, 0, c), _row(affine, 1, c), _row(affine, 2, c)
            plain = weighted = splat(0, z)
            for column in range(columns):
                centred = load(z, (source + column * step) * channels + c, count) - mean
                g = load(grad, (row * columns + column) * channels + c, count)
                g = where(centred * gain + bias > 0, g, 0)
                plain += g
                weighted += g * centred
            _add_to_row(mine, 0, c, plain)
            _add_to_row(mine, 1, c, weighted)
    sums[part] += mine


@kernel
def _input_gradient(
    part: int,
    parts: int,
    z: np.ndarray,
    grad: np.ndarray,
    affine: np.ndarray,
    correction: np.ndarray,
    step: int,
    out: np.ndarray,
) -> None:
    batch, height, width, channels = z.shape
    rows, columns = grad.shape[1], grad.shape[2]
    for row in share(batch * height, part, parts):
        for c in range(0, channels, LANES):
            count = channels - c
            mean, gain, bias = _row(affine, 0, c), _row(affine, 1, c), _row(affine, 2, c)
            offset, slope = 0 - _row(correction, 0, c), 0 - _row(correction, 1, c)
            source = (row // height * rows + row % height // step) * columns * channels + c
            next_kept = 0 if row % height % step == 0 else width
            for column in range(width):
                at = (row * width + column) * channels + c
                centred = load(z, at, count) - mean
                value = centred * slope + offset
                if column == next_kept:
                    value += gain * where(centred * gain + bias > 0, load(grad, source, count), 0)
                    source += channels
                    next_kept += step
                store(out, at, count, value)
