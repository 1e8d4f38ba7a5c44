"""One-axis parabolic dilation: 16 lines at a time, each in its own lane."""

import math

import numpy as np
import torch
from torch import Tensor

from morphoscale.ops.cpu.compiler import kernel
from morphoscale.ops.cpu.launch import array, launch, parts_for, share
from morphoscale.ops.cpu.simd import LANES, load, scratch, splat, store, total, where

# Past this radius the lower envelope, whose cost does not depend on it, beats trying every offset.
_LARGEST_WINDOW_RADIUS = 160


def parabolic_dilation(x: Tensor, curvature: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    y, winner = torch.empty_like(x), torch.empty_like(x, dtype=torch.int32)
    arguments = (array(x), array(curvature.contiguous()), dim == 2, array(y), array(winner))
    launch(_dilate, parts_for(x), *arguments)
    return y, winner


def parabolic_dilation_backward(grad: Tensor, winner: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    grad_x = torch.empty_like(grad)
    per_plane = grad.new_empty(grad.shape[:2])
    step = grad.shape[3] if dim == 2 else 1
    arguments = (array(grad), array(winner), step, array(grad_x), array(per_plane))
    launch(_scatter, parts_for(grad), *arguments)
    return grad_x, per_plane.sum(0)


@kernel
def _dilate(
    part: int,
    parts: int,
    x: np.ndarray,
    curvature: np.ndarray,
    vertical: bool,
    y: np.ndarray,
    winner: np.ndarray,
) -> None:
    batch, channels, height, width = x.shape
    length, lines = (height, width) if vertical else (width, height)
    strips = (lines + LANES - 1) // LANES
    margin = min(length, _LARGEST_WINDOW_RADIUS)
    padded = scratch(length + 2 * margin, x)
    padded[:] = -np.inf
    strip = padded[margin : margin + length]
    best, offsets = scratch(length, x), scratch(length, winner)
    for task in share(batch * channels * strips, part, parts):
        plane, first = task // strips, task % strips * LANES
        image, channel = plane // channels, plane % channels
        count = min(LANES, lines - first)
        corner = plane * height * width + first
        if vertical:
            for i in range(length):
                store(strip, i * LANES, LANES, load(x, corner + i * width, count))
        else:
            for lane in range(count):
                row = x[image, channel, first + lane]
                for i in range(length):
                    strip[i, lane] = row[i]

        radius = _radius(strip, count, curvature[channel])
        if 0 <= radius <= _LARGEST_WINDOW_RADIUS:
            _try_offsets(padded, margin, radius, curvature[channel], best, offsets)
        else:
            for lane in range(count):
                _envelope(strip[:, lane], curvature[channel], best[:, lane], offsets[:, lane])

        if vertical:
            for i in range(length):
                store(y, corner + i * width, count, load(best, i * LANES, LANES))
                store(winner, corner + i * width, count, load(offsets, i * LANES, LANES))
        else:
            for lane in range(count):
                row, won = y[image, channel, first + lane], winner[image, channel, first + lane]
                for i in range(length):
                    row[i], won[i] = best[i, lane], offsets[i, lane]


@kernel
def _radius(strip: np.ndarray, count: int, curvature: float) -> int:
    """No offset beyond this can win in the first `count` lines; −1 if they hold NaN."""
    low = high = load(strip, 0, count)
    nans = splat(0, strip)
    for i in range(len(strip)):
        value = load(strip, i * LANES, count)
        low, high = where(low > value, value, low), where(value > high, value, high)
        nans = where(value != value, 1, nans)
    if total(nans) > 0:
        return -1
    contrasts = np.empty(LANES, strip.dtype)
    store(contrasts, 0, LANES, where(high > low, high - low, 0))
    contrast = np.float64(contrasts.max())
    return int(min(math.sqrt(contrast / curvature) * 1.000001, len(strip) - 1)) if contrast else 0


@kernel
def _try_offsets(
    padded: np.ndarray,
    margin: int,
    radius: int,
    curvature: float,
    best: np.ndarray,
    offsets: np.ndarray,
) -> None:
    for i in range(len(best)):
        centre = (margin + i) * LANES
        top = load(padded, centre, LANES)
        offset = distance = splat(0, padded)
        for d in range(1, radius + 1):
            distance = distance + 1
            penalty = distance * distance * curvature
            before = load(padded, centre - d * LANES, LANES) - penalty
            after = load(padded, centre + d * LANES, LANES) - penalty
            value = where(after > before, after, before)
            offset = where(value > top, where(after > before, distance, 0 - distance), offset)
            top = where(value > top, value, top)
        store(best, i * LANES, LANES, top)
        store(offsets, i * LANES, LANES, offset)


@kernel
def _envelope(line: np.ndarray, curvature: float, best: np.ndarray, offsets: np.ndarray) -> None:
    """Felzenszwalb and Huttenlocher's envelope of parabolas, for one line."""
    length = len(line)
    peaks, starts = np.empty(length, np.int64), np.empty(length, np.float64)
    has_nan = np.isnan(line).any()
    absorbed = has_nan or (line == np.inf).any()
    count = 0
    for j in range(length):
        value = np.float64(line[j])
        if absorbed:  # only the NaNs, or failing those the infinities, compete: by distance
            if not (np.isnan(value) if has_nan else value == np.inf):
                continue
        elif value == -np.inf:
            continue
        start = -np.inf
        while count:
            peak = peaks[count - 1]
            drop = 0.0 if absorbed else line[peak] - value
            start = (j + peak) / 2 + (drop / (2 * curvature * (j - peak)) if drop else 0.0)
            if start >= starts[count - 1]:
                break
            count -= 1
        peaks[count], starts[count] = j, start
        count += 1

    k = 0
    for i in range(length):
        while k + 1 < count and (
            starts[k + 1] < i or (starts[k + 1] == i and abs(peaks[k + 1] - i) < abs(peaks[k] - i))
        ):
            k += 1
        offsets[i] = peaks[k] - i if count else 0
        distance = line.dtype.type(offsets[i])
        best[i] = line[i + offsets[i]] - (0 if absorbed else distance * distance * curvature)


@kernel
def _scatter(
    part: int,
    parts: int,
    grad: np.ndarray,
    winner: np.ndarray,
    step: int,
    grad_x: np.ndarray,
    grad_curvature: np.ndarray,
) -> None:
    batch, channels, height, width = grad.shape
    area = height * width
    for plane in share(batch * channels, part, parts):
        index = plane // channels, plane % channels
        source, offsets, target = grad[index].ravel(), winner[index].ravel(), grad_x[index].ravel()
        target[:] = 0
        for i in range(area):
            target[np.uint64(i + offsets[i] * step)] += source[i]
        weighted = splat(0, np.empty(0, np.float64))
        for i in range(0, area, LANES):
            offset = load(offsets, i, area - i)
            weighted += load(source, i, area - i) * offset * offset
        grad_curvature[index] = -total(weighted)
