"""Window dilation and placing on channels-last images.

`shape` is (channels, height, width, pooled rows, pooled columns).
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from morphoscale.ops.cuda.launch import BLOCK, beats, launch, widened

_PIXELS, _CHANNELS = 128, 32  # the tile over which a program sums the table's gradient


def window_dilation(x: Tensor, table: Tensor, stride: int, dilation: int) -> tuple[Tensor, Tensor]:
    size = [triton.cdiv(n, stride) for n in x.shape[2:]]
    y, winner = _empty(x, size, x.dtype), _empty(x, size, torch.uint8)
    by_tap = table.permute(1, 2, 0).contiguous()
    _for_each(y, _dilate, (x, by_tap, winner), x, y, table.shape[-1], stride, dilation)
    return y, winner


def window_dilation_backward(
    grad: Tensor, winner: Tensor, size: list[int], side: int, stride: int, dilation: int
) -> tuple[Tensor, Tensor]:
    grad_x = _empty(grad, size, grad.dtype)
    _for_each(grad_x, _collect, (grad, winner), grad_x, grad, side, stride, dilation)
    channels, exact = grad.shape[1], torch.promote_types(grad.dtype, torch.float32)
    pixels = grad.numel() // channels
    sums = grad.new_empty(triton.cdiv(pixels, _PIXELS), side, side, channels, dtype=exact)
    programs = len(sums) * triton.cdiv(channels, _CHANNELS)
    tile = {"TAPS": side * side, "PIXELS": _PIXELS, "CHANNELS": _CHANNELS}
    launch(_sum_by_tap, programs, grad, winner, sums, pixels, channels, **tile)
    return grad_x, sums.sum(0).permute(2, 0, 1)


def place(
    y: Tensor, winner: Tensor, size: list[int], side: int, stride: int, dilation: int, empty: float
) -> tuple[Tensor, Tensor]:
    canvas, owner = _empty(y, size, y.dtype), _empty(y, size, torch.uint8)
    _for_each(canvas, _place, (y, winner, owner, empty), canvas, y, side, stride, dilation)
    return canvas, owner


def place_backward(
    grad: Tensor, winner: Tensor, owner: Tensor, side: int, stride: int, dilation: int
) -> Tensor:
    grad_y = _empty(grad, list(winner.shape[2:]), grad.dtype)
    _for_each(grad_y, _take_back, (grad, winner, owner), grad, grad_y, side, stride, dilation)
    return grad_y


def _empty(like: Tensor, size: list[int], dtype: torch.dtype) -> Tensor:
    return like.new_empty((len(like), *size, like.shape[1]), dtype=dtype).permute(0, 3, 1, 2)


def _for_each(
    out: Tensor,
    kernel: Any,
    arguments: tuple[Any, ...],
    full: Tensor,
    pooled: Tensor,
    side: int,
    stride: int,
    dilation: int,
) -> None:
    shape = (*full.shape[1:], *pooled.shape[2:])
    window = {"SIDE": side, "STRIDE": stride, "BLOCK": BLOCK}
    programs = triton.cdiv(out.numel(), BLOCK)
    launch(kernel, programs, out, *arguments, out.numel(), shape, dilation, **window)


@triton.jit
def _locate(
    count: tl.tensor, channels: tl.tensor, height: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr
) -> tl.tuple:
    """This program's addresses, their validity, and their (image, row, column, channel)."""
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    pixel = at // channels
    line = pixel // width
    row, column = (line % height).to(tl.int32), (pixel % width).to(tl.int32)
    return at, at < count, (line // height, row, column, (at % channels).to(tl.int32))


@triton.jit
def _tap_pixel(
    cell: tl.tuple,
    tap: tl.tensor,
    shape: tl.tuple,
    dilation: tl.tensor,
    SIDE: tl.constexpr,
    STRIDE: tl.constexpr,
) -> tl.tuple:
    """The address of a pooled cell's tap in the full image, and whether it lies inside."""
    row = cell[1] * STRIDE + (tap // SIDE - (SIDE - 1) // 2) * dilation
    column = cell[2] * STRIDE + (tap % SIDE - (SIDE - 1) // 2) * dilation
    inside = (row >= 0) & (row < shape[1]) & (column >= 0) & (column < shape[2])
    return ((cell[0] * shape[1] + row) * shape[2] + column) * shape[0] + cell[3], inside


@triton.jit
def _claimant(
    winner: tl.tensor,
    pixel: tl.tuple,
    valid: tl.tensor,
    tap: tl.tensor,
    shape: tl.tuple,
    dilation: tl.tensor,
    SIDE: tl.constexpr,
    STRIDE: tl.constexpr,
) -> tl.tuple:
    """The address of the pooled cell that has this pixel as that tap, and whether the tap won."""
    row = pixel[1] - (tap // SIDE - (SIDE - 1) // 2) * dilation
    column = pixel[2] - (tap % SIDE - (SIDE - 1) // 2) * dilation
    exists = valid & (row >= 0) & (row % STRIDE == 0) & (row < shape[3] * STRIDE)
    exists = exists & (column >= 0) & (column % STRIDE == 0) & (column < shape[4] * STRIDE)
    at = ((pixel[0] * shape[3] + row // STRIDE) * shape[4] + column // STRIDE) * shape[0] + pixel[3]
    return at, exists & (tl.load(winner + at, exists).to(tl.int32) == tap)


@triton.jit
def _dilate(
    y: tl.tensor,
    x: tl.tensor,
    table: tl.tensor,
    winner: tl.tensor,
    count: tl.tensor,
    shape: tl.tuple,
    dilation: tl.tensor,
    SIDE: tl.constexpr,
    STRIDE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    at, valid, cell = _locate(count, shape[0], shape[3], shape[4], BLOCK)
    best, won = tl.zeros((BLOCK,), table.dtype.element_ty), tl.full((BLOCK,), -1, tl.int32)
    for tap in range(SIDE * SIDE):
        source, inside = _tap_pixel(cell, tap, shape, dilation, SIDE, STRIDE)
        value = widened(tl.load(x + source, valid & inside))
        value += tl.load(table + tap * shape[0] + cell[3])
        wins = inside & ((won < 0) | beats(value, best))
        best, won = tl.where(wins, value, best), tl.where(wins, tap, won)
    tl.store(y + at, best, valid)
    tl.store(winner + at, won, valid)


@triton.jit
def _collect(
    grad_x: tl.tensor,
    grad: tl.tensor,
    winner: tl.tensor,
    count: tl.tensor,
    shape: tl.tuple,
    dilation: tl.tensor,
    SIDE: tl.constexpr,
    STRIDE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    at, valid, pixel = _locate(count, shape[0], shape[1], shape[2], BLOCK)
    total = widened(tl.zeros((BLOCK,), grad.dtype.element_ty))
    for tap in range(SIDE * SIDE):
        source, claims = _claimant(winner, pixel, valid, tap, shape, dilation, SIDE, STRIDE)
        total += widened(tl.load(grad + source, claims, other=0))
    tl.store(grad_x + at, total, valid)


@triton.jit
def _sum_by_tap(
    grad: tl.tensor,
    winner: tl.tensor,
    sums: tl.tensor,
    pixels: tl.tensor,
    channels: tl.tensor,
    TAPS: tl.constexpr,
    PIXELS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    blocks = (channels + CHANNELS - 1) // CHANNELS
    tile = (tl.program_id(0) // blocks).to(tl.int64)
    channel = tl.program_id(0) % blocks * CHANNELS + tl.arange(0, CHANNELS)
    pixel = tile * PIXELS + tl.arange(0, PIXELS)
    at = pixel[:, None] * channels + channel[None, :]
    valid = (pixel[:, None] < pixels) & (channel[None, :] < channels)
    values = widened(tl.load(grad + at, valid, other=0))
    won = tl.load(winner + at, valid).to(tl.int32)
    for tap in range(TAPS):
        total = tl.sum(tl.where(won == tap, values, 0), 0)
        tl.store(sums + (tile * TAPS + tap) * channels + channel, total, channel < channels)


@triton.jit
def _place(
    canvas: tl.tensor,
    y: tl.tensor,
    winner: tl.tensor,
    owner: tl.tensor,
    empty: tl.tensor,
    count: tl.tensor,
    shape: tl.tuple,
    dilation: tl.tensor,
    SIDE: tl.constexpr,
    STRIDE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    at, valid, pixel = _locate(count, shape[0], shape[1], shape[2], BLOCK)
    best = widened(tl.zeros((BLOCK,), y.dtype.element_ty)) + empty
    won = tl.full((BLOCK,), -1, tl.int32)
    for order in range(SIDE * SIDE):
        tap = SIDE * SIDE - 1 - order  # the last tap belongs to the first cell in reading order
        source, claims = _claimant(winner, pixel, valid, tap, shape, dilation, SIDE, STRIDE)
        value = widened(tl.load(y + source, claims))
        wins = claims & ((won < 0) | beats(value, best))
        best, won = tl.where(wins, value, best), tl.where(wins, tap, won)
    tl.store(canvas + at, best, valid)
    tl.store(owner + at, tl.maximum(won, 0), valid)


@triton.jit
def _take_back(
    grad_y: tl.tensor,
    grad: tl.tensor,
    winner: tl.tensor,
    owner: tl.tensor,
    count: tl.tensor,
    shape: tl.tuple,
    dilation: tl.tensor,
    SIDE: tl.constexpr,
    STRIDE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    at, valid, cell = _locate(count, shape[0], shape[3], shape[4], BLOCK)
    tap = tl.load(winner + at, valid).to(tl.int32)
    source, _ = _tap_pixel(cell, tap, shape, dilation, SIDE, STRIDE)
    owns = valid & (tl.load(owner + source, valid).to(tl.int32) == tap)
    tl.store(grad_y + at, tl.load(grad + source, owns, other=0), valid)
