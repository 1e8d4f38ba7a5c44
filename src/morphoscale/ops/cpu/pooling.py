"""Window dilation and placing on channels-last images: 16 channels at a time."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from morphoscale.ops.cpu.compiler import inline, kernel
from morphoscale.ops.cpu.launch import array, empty_image, launch, parts_for, pixels, share
from morphoscale.ops.cpu.simd import LANES, load, scratch, splat, store, total, where


def window_dilation(x: Tensor, table: Tensor, stride: int, dilation: int) -> tuple[Tensor, Tensor]:
    batch, channels, height, width = x.shape
    shape = (batch, channels, -(-height // stride), -(-width // stride))
    y, winner = empty_image(*shape, x.dtype), empty_image(*shape, torch.uint8)
    by_tap = array(table.permute(1, 2, 0).contiguous())
    taps = (0,) * len(by_tap)  # a tuple's length is known when compiling, so the loops unroll
    arguments = (pixels(x), by_tap, taps, stride, dilation, pixels(y), pixels(winner))
    launch(_dilate, parts_for(x), *arguments)
    return y, winner


def window_dilation_backward(
    grad: Tensor, winner: Tensor, size: list[int], side: int, stride: int, dilation: int
) -> tuple[Tensor, Tensor]:
    batch, channels = grad.shape[:2]
    grad_x = empty_image(batch, channels, size[0], size[1], grad.dtype)
    exact = torch.promote_types(grad.dtype, torch.float32)
    per_image = grad.new_zeros(batch, side, side, channels, dtype=exact)
    arguments = (pixels(grad), pixels(winner), stride, dilation, pixels(grad_x), array(per_image))
    launch(_scatter, parts_for(grad_x), *arguments)
    return grad_x, per_image.sum(0).permute(2, 0, 1)


def place(
    y: Tensor, winner: Tensor, size: list[int], side: int, stride: int, dilation: int, empty: float
) -> tuple[Tensor, Tensor]:
    canvas = empty_image(y.shape[0], y.shape[1], size[0], size[1], y.dtype)
    owner = torch.empty_like(canvas, dtype=torch.uint8)
    arguments = (side, stride, dilation, empty, pixels(canvas), pixels(owner))
    launch(_place, parts_for(canvas), pixels(y), pixels(winner), *arguments)
    return canvas, owner


def place_backward(
    grad: Tensor, winner: Tensor, owner: Tensor, side: int, stride: int, dilation: int
) -> Tensor:
    grad_y = torch.empty_like(winner, dtype=grad.dtype)
    arguments = (pixels(winner), pixels(owner), side, stride, dilation, pixels(grad_y))
    launch(_gather, parts_for(grad), pixels(grad), *arguments)
    return grad_y


@inline
def _window(position: int, length: int, side: int, dilation: int) -> tuple[int, int, int]:
    """Along one axis: the pixel of tap 0, and the range of the taps inside the image."""
    origin = position - dilation * ((side - 1) // 2)
    first, stop = 0, side
    while origin + first * dilation < 0:
        first += 1
    while origin + (stop - 1) * dilation >= length:
        stop -= 1
    return origin, first, stop


@inline
def _block_start(start: int, channels: int) -> int:
    """The last block overlaps the one before, because part of a vector is slow without AVX-512."""
    return max(min(start, channels - LANES), 0)


@inline
def _beats(value: Any, best: Any) -> Any:
    """Strictly greater, with NaN above everything."""
    return (value > best) | ((value != value) & (best == best))


@inline
def _best_tap(
    x: np.ndarray,
    table: np.ndarray,
    side: int,
    c: int,
    corner: int,
    dilation: int,
    taps: tuple[int, int, int, int],
    mind_nan: bool,
) -> tuple[Any, Any, Any]:
    """The largest value in a window, its tap, and a sum that is NaN if any value is."""
    _, _, width, channels = x.shape
    first_i, stop_i, first_j, stop_j = taps
    best, won = splat(-np.inf, table), splat(first_i * side + first_j, table)
    checksum = splat(0, table)
    for i in range(first_i, stop_i):  # each row by itself, so that they overlap in the processor
        row_best, row_won = splat(-np.inf, table), splat(i * side + first_j, table)
        for j in range(first_j, stop_j):
            value = load(x, (corner + (i * width + j) * dilation) * channels + c, channels - c)
            value += load(table, (i * side + j) * channels + c, channels - c)
            wins = _beats(value, row_best) if mind_nan else value > row_best
            row_best, row_won = where(wins, value, row_best), where(wins, i * side + j, row_won)
            checksum += value
        wins = _beats(row_best, best) if mind_nan else row_best > best
        best, won = where(wins, row_best, best), where(wins, row_won, won)
    return best, won, checksum


@kernel
def _dilate(
    part: int,
    parts: int,
    x: np.ndarray,
    table: np.ndarray,
    taps: tuple[int, ...],
    stride: int,
    dilation: int,
    y: np.ndarray,
    winner: np.ndarray,
) -> None:
    batch, height, width, channels = x.shape
    rows, columns, side = y.shape[1], y.shape[2], len(taps)
    for task in share(batch * rows, part, parts):
        top, first_i, stop_i = _window(task % rows * stride, height, side, dilation)
        top += task // rows * height
        for mind_nan in (False, True):  # a row is done again, slowly, only if it may hold NaN
            checksum = splat(0, table)
            for column in range(columns):
                left, first_j, stop_j = _window(column * stride, width, side, dilation)
                corner, inside = top * width + left, (first_i, stop_i, first_j, stop_j)
                is_whole = stop_i - first_i == side and stop_j - first_j == side
                for block in range(0, channels, LANES):
                    c = _block_start(block, channels)
                    if is_whole and not mind_nan:
                        whole = (0, side, 0, side)
                        found = _best_tap(x, table, side, c, corner, dilation, whole, False)
                    else:
                        found = _best_tap(x, table, side, c, corner, dilation, inside, True)
                    at = (task * columns + column) * channels + c
                    store(y, at, channels - c, found[0])
                    store(winner, at, channels - c, found[1])
                    checksum += found[2]
            if not np.isnan(total(checksum)):
                break


@kernel
def _scatter(
    part: int,
    parts: int,
    grad: np.ndarray,
    winner: np.ndarray,
    stride: int,
    dilation: int,
    grad_x: np.ndarray,
    grad_table: np.ndarray,
) -> None:
    batch, height, width, channels = grad_x.shape
    rows, columns, side = grad.shape[1], grad.shape[2], grad_table.shape[1]
    blocks = (channels + LANES - 1) // LANES
    # Sums stay at full precision, in a ring of the rows that the current windows can reach.
    ring = min(height, (side - 1) * dilation + stride)
    sums = scratch(ring * width, grad_table)
    values, taps = scratch(columns, sums), scratch(columns, sums)
    for task in share(batch * blocks, part, parts):
        image, c = task // blocks, _block_start(task % blocks * LANES, channels)
        count = channels - c
        by_tap = scratch(side * side, sums)
        written = 0
        for row in range(rows):
            for column in range(columns):
                at = ((image * rows + row) * columns + column) * channels + c
                store(values, column * LANES, LANES, load(grad, at, count))
                store(taps, column * LANES, LANES, load(winner, at, count))
            top, first_i, stop_i = _window(row * stride, height, side, dilation)
            for tap in range(first_i * side, stop_i * side):
                shift = (tap % side - (side - 1) // 2) * dilation
                start = (top + tap // side * dilation) % ring * width + shift
                first = max(0, (stride - 1 - shift) // stride)
                taken = load(by_tap, tap * LANES, LANES)
                for column in range(first, min(columns, (width - shift + stride - 1) // stride)):
                    is_tap = load(taps, column * LANES, LANES) == tap
                    value = where(is_tap, load(values, column * LANES, LANES), 0)
                    target = (start + column * stride) * LANES
                    store(sums, target, LANES, load(sums, target, LANES) + value)
                    taken += value
                store(by_tap, tap * LANES, LANES, taken)
            while written < (min(top + stride, height) if row + 1 < rows else height):
                line = written % ring * width
                for column in range(width):
                    at = ((image * height + written) * width + column) * channels + c
                    store(grad_x, at, count, load(sums, (line + column) * LANES, LANES))
                    store(sums, (line + column) * LANES, LANES, 0)
                written += 1
        for tap in range(side * side):
            at = (image * side * side + tap) * channels + c
            store(grad_table, at, count, load(by_tap, tap * LANES, LANES))


@kernel
def _claimants(
    length: int, pooled: int, side: int, stride: int, dilation: int
) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis, for each pixel: the (pooled position, tap) that can name it, and how many."""
    claims, counts = np.empty((length, side, 2), np.int64), np.zeros(length, np.int64)
    for position in range(pooled):
        origin, first, stop = _window(position * stride, length, side, dilation)
        for tap in range(first, stop):
            pixel = origin + tap * dilation
            claims[pixel, counts[pixel], 0], claims[pixel, counts[pixel], 1] = position, tap
            counts[pixel] += 1
    return claims, counts


@kernel
def _place(
    part: int,
    parts: int,
    y: np.ndarray,
    winner: np.ndarray,
    side: int,
    stride: int,
    dilation: int,
    empty: float,
    canvas: np.ndarray,
    owner: np.ndarray,
) -> None:
    batch, height, width, channels = canvas.shape
    rows, columns = y.shape[1], y.shape[2]
    above, above_counts = _claimants(height, rows, side, stride, dilation)
    beside, beside_counts = _claimants(width, columns, side, stride, dilation)
    for task in share(batch * height, part, parts):
        image, row = task // height, task % height
        for block in range(0, channels, LANES):
            c = _block_start(block, channels)
            count = channels - c
            for column in range(width):
                best, won = splat(empty, y), splat(-1, y)
                for i in range(above_counts[row]):
                    line = (image * rows + above[row, i, 0]) * columns
                    for j in range(beside_counts[column]):
                        at = (line + beside[column, j, 0]) * channels + c
                        tap = above[row, i, 1] * side + beside[column, j, 1]
                        value = load(y, at, count)
                        beats = _beats(value, best)
                        wins = (load(winner, at, count) == tap) & (beats | (won == -1))
                        best, won = where(wins, value, best), where(wins, tap, won)
                at = (task * width + column) * channels + c
                store(canvas, at, count, best)
                store(owner, at, count, where(won > 0, won, 0))


@kernel
def _gather(
    part: int,
    parts: int,
    grad: np.ndarray,
    winner: np.ndarray,
    owner: np.ndarray,
    side: int,
    stride: int,
    dilation: int,
    grad_y: np.ndarray,
) -> None:
    batch, height, width, channels = grad.shape
    rows, columns = winner.shape[1], winner.shape[2]
    for task in share(batch * rows, part, parts):
        top, first_i, stop_i = _window(task % rows * stride, height, side, dilation)
        top += task // rows * height
        for column in range(columns):
            left, first_j, stop_j = _window(column * stride, width, side, dilation)
            for block in range(0, channels, LANES):
                c = _block_start(block, channels)
                count, at = channels - c, (task * columns + column) * channels + c
                won, found, claimed = load(winner, at, count), splat(0, grad), splat(0, winner)
                for i in range(first_i, stop_i):
                    for j in range(first_j, stop_j):
                        pixel = ((top + i * dilation) * width + left + j * dilation) * channels + c
                        here = won == i * side + j
                        found = where(here, load(grad, pixel, count), found)
                        claimed = where(here, load(owner, pixel, count), claimed)
                store(grad_y, at, count, where(claimed == won, found, 0))
