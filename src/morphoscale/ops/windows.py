"""Window dilation and placing for images and for volumes.

A volume's window is a pile of planar ones, so it runs on the same kernels, one plane of taps at a
time. Its taps are numbered in reading order too.
"""

import math

import torch
from torch import Tensor

from morphoscale.ops import pooling
from morphoscale.ops.definitions import beats


def window_dilation(x: Tensor, table: Tensor, stride: int, dilation: int) -> tuple[Tensor, Tensor]:
    """The maximum of pixel + table over each window, and the winning taps as uint8."""
    if x.ndim == 4:
        return pooling.window_dilation(x, table, stride, dilation)
    side, depth = table.shape[-1], x.shape[2]
    centres = torch.arange(0, depth, stride, device=x.device)
    for plane in range(side):
        source = centres + _shift(plane, side, dilation)
        values, taps = pooling.window_dilation(
            _as_batch(x, source.clamp(0, depth - 1)), table[:, plane], stride, dilation
        )
        values, taps = _as_volume(values, x), _as_volume(taps, x) + plane * side**2
        if plane == 0:
            best, winner = values, taps
            continue
        is_first = (source >= 0) & (source < dilation)  # the earlier planes all lay outside
        wins = (beats(values, best) | is_first[:, None, None]) & _is_inside(source, depth)
        best, winner = values.where(wins, best), taps.where(wins, winner)
    return best, winner


def place(
    y: Tensor, winner: Tensor, size: list[int], side: int, stride: int, dilation: int, empty: float
) -> Tensor:
    """A canvas of `empty` with each value of y at the pixel that its winning tap names."""
    if y.ndim == 4:
        return pooling.place(y, winner, size, side, stride, dilation, empty)
    taps, planes = _as_batch(winner % side**2), winner // side**2
    rows = torch.arange(size[0], device=y.device)

    def placed(values: Tensor, plane: int) -> Tensor:
        own = _as_batch(values.where(planes == plane, -math.inf))
        canvas = pooling.place(own, taps, size[1:], side, stride, dilation, -math.inf)
        centres = rows - _shift(plane, side, dilation)
        has_cell = _is_inside(centres, stride * y.shape[2]) & (centres % stride == 0)[:, None, None]
        cells = (centres // stride).clamp(0, y.shape[2] - 1)
        return _planes(_as_volume(canvas, y), cells).movedim(-1, 1).where(has_cell, -math.inf)

    def largest(values: Tensor) -> Tensor:
        best = placed(values, side - 1)  # the last tap belongs to the first cell in reading order
        for plane in reversed(range(side - 1)):
            canvas = placed(values, plane)
            best = canvas.where(beats(canvas, best), best)
        return best

    if empty == -math.inf:
        return largest(y)
    return largest(y).where(largest(torch.zeros_like(y)) == 0, empty)


def _shift(plane: int, side: int, dilation: int) -> int:
    return dilation * (plane - (side - 1) // 2)


def _is_inside(index: Tensor, length: int) -> Tensor:
    return ((index >= 0) & (index < length))[:, None, None]


def _planes(volume: Tensor, index: Tensor | None) -> Tensor:
    """(B,D,H,W,C), in which choosing planes keeps the channels last in memory."""
    last = volume.movedim(1, -1)
    return last if index is None else last.index_select(1, index)


def _as_batch(volume: Tensor, index: Tensor | None = None) -> Tensor:
    return _planes(volume, index).flatten(0, 1).movedim(-1, 1)


def _as_volume(batch: Tensor, like: Tensor) -> Tensor:
    depth = batch.shape[0] // torch.sym_max(like.shape[0], 1)
    return batch.unflatten(0, (like.shape[0], depth)).transpose(1, 2)
