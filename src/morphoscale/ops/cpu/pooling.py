"""Window dilation and placing on channels-last images: 16 channels at a time."""

import numpy as np
import torch
from torch import Tensor

from morphoscale.ops.cpu.launch import array, empty_image, kernel, launch, parts_for, pixels, share
from morphoscale.ops.cpu.simd import LANES, load, splat, store, where


def window_dilation(x: Tensor, table: Tensor, stride: int, dilation: int) -> tuple[Tensor, Tensor]:
    batch, channels, height, width = x.shape
    shape = (batch, channels, -(-height // stride), -(-width // stride))
    y, winner = empty_image(*shape, x.dtype), empty_image(*shape, torch.uint8)
    by_tap = array(table.permute(1, 2, 0).contiguous())
    launch(_dilate, parts_for(x), pixels(x), by_tap, stride, dilation, pixels(y), pixels(winner))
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
    kept = torch.zeros_like(winner, dtype=torch.bool)
    arguments = (side, stride, dilation, empty, pixels(canvas), pixels(kept))
    launch(_place, parts_for(canvas), pixels(y), pixels(winner), *arguments)
    return canvas, kept


def place_backward(
    grad: Tensor, winner: Tensor, kept: Tensor, side: int, stride: int, dilation: int
) -> Tensor:
    grad_y = torch.empty_like(winner, dtype=grad.dtype)
    arguments = (pixels(winner), pixels(kept), side, stride, dilation, pixels(grad_y))
    launch(_gather, parts_for(grad), pixels(grad), *arguments)
    return grad_y


@kernel
def _window(position: int, length: int, side: int, dilation: int) -> tuple[int, int, int]:
    """Along one axis: the pixel of tap 0, and the range of the taps inside the image."""
    origin = position - dilation * ((side - 1) // 2)
    first, stop = 0, side
    while origin + first * dilation < 0:
        first += 1
    while origin + (stop - 1) * dilation >= length:
        stop -= 1
    return origin, first, stop


@kernel
def _dilate(
    part: int,
    parts: int,
    x: np.ndarray,
    table: np.ndarray,
    stride: int,
    dilation: int,
    y: np.ndarray,
    winner: np.ndarray,
) -> None:
    batch, height, width, channels = x.shape
    rows, columns, side = y.shape[1], y.shape[2], len(table)
    for task in share(batch * rows, part, parts):
        top, first_i, stop_i = _window(task % rows * stride, height, side, dilation)
        top += task // rows * height
        for column in range(columns):
            left, first_j, stop_j = _window(column * stride, width, side, dilation)
            for c in range(0, channels, LANES):
                count = channels - c
                best, won = splat(-np.inf, table), splat(first_i * side + first_j, table)
                for i in range(first_i, stop_i):
                    pixel = ((top + i * dilation) * width + left) * channels + c
                    tap = splat(i * side + first_j, table)
                    for j in range(first_j, stop_j):
                        value = load(x, pixel + j * dilation * channels, count)
                        value += load(table, (i * side + j) * channels + c, count)
                        wins = (value > best) | ((value != value) & (best == best))
                        best, won = where(wins, value, best), where(wins, tap, won)
                        tap = tap + 1
                at = (task * columns + column) * channels + c
                store(y, at, count, best)
                store(winner, at, count, won)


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
    sums = np.zeros((ring, width, LANES), grad_table.dtype)
    for task in share(batch * blocks, part, parts):
        image, c = task // blocks, task % blocks * LANES
        count = channels - c
        by_tap = np.zeros((side * side, LANES), grad_table.dtype)
        written = 0
        for row in range(rows):
            top, first_i, stop_i = _window(row * stride, height, side, dilation)
            for i in range(first_i, stop_i):
                line = (top + i * dilation) % ring * width
                for j in range(side):
                    shift = (j - (side - 1) // 2) * dilation
                    first = max(0, (stride - 1 - shift) // stride)
                    stop = min(columns, (width - shift + stride - 1) // stride)
                    tap, taken = splat(i * side + j, sums), splat(0, sums)
                    for column in range(first, stop):
                        at = ((image * rows + row) * columns + column) * channels + c
                        value = where(load(winner, at, count) == tap, load(grad, at, count), 0)
                        target = (line + column * stride + shift) * LANES
                        store(sums, target, LANES, load(sums, target, LANES) + value)
                        taken += value
                    slot = (i * side + j) * LANES
                    store(by_tap, slot, LANES, load(by_tap, slot, LANES) + taken)
            while written < (min(top + stride, height) if row + 1 < rows else height):
                line = written % ring * width
                for column in range(width):
                    at = ((image * height + written) * width + column) * channels + c
                    store(grad_x, at, count, load(sums, (line + column) * LANES, LANES))
                    store(sums, (line + column) * LANES, LANES, 0)
                written += 1
        for slot in range(side * side):
            at = (image * side * side + slot) * channels + c
            store(grad_table, at, count, load(by_tap, slot * LANES, LANES))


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
    kept: np.ndarray,
) -> None:
    batch, height, width, channels = canvas.shape
    rows, columns = y.shape[1], y.shape[2]
    above, above_counts = _claimants(height, rows, side, stride, dilation)
    beside, beside_counts = _claimants(width, columns, side, stride, dilation)
    blocks = (channels + LANES - 1) // LANES
    for task in share(batch * blocks, part, parts):
        image, c = task // blocks, task % blocks * LANES
        count = channels - c
        for row in range(height):
            for column in range(width):
                best, owner = splat(empty, y), splat(-1, y)
                for marking in (False, True):  # find the owner, then tell it
                    for i in range(above_counts[row]):
                        line = (image * rows + above[row, i, 0]) * columns
                        for j in range(beside_counts[column]):
                            at = (line + beside[column, j, 0]) * channels + c
                            tap = above[row, i, 1] * side + beside[column, j, 1]
                            if marking:
                                mark = where(owner == tap, 1, load(kept, at, count))
                                store(kept, at, count, mark)
                                continue
                            value = load(y, at, count)
                            beats = (value > best) | ((value != value) & (best == best))
                            wins = (load(winner, at, count) == tap) & (beats | (owner == -1))
                            best, owner = where(wins, value, best), where(wins, tap, owner)
                store(canvas, ((image * height + row) * width + column) * channels + c, count, best)


@kernel
def _gather(
    part: int,
    parts: int,
    grad: np.ndarray,
    winner: np.ndarray,
    kept: np.ndarray,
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
            for c in range(0, channels, LANES):
                count, at = channels - c, (task * columns + column) * channels + c
                won = where(load(kept, at, count) > 0, load(winner, at, count), -1)
                found = splat(0, grad)
                for i in range(first_i, stop_i):
                    pixel = ((top + i * dilation) * width + left) * channels + c
                    for j in range(first_j, stop_j):
                        value = load(grad, pixel + j * dilation * channels, count)
                        found = where(won == i * side + j, value, found)
                store(grad_y, at, count, found)
