"""Laying out and resampling levels (B,C,…), with any number of spatial axes."""

import math
from collections.abc import Sequence
from fractions import Fraction

import torch
from torch import Tensor


def stack_levels(levels: Sequence[Tensor]) -> Tensor:
    """(B,C,S,…) with levels outermost in memory, each channels-last: a level is a dense view."""
    stacked = torch.stack([level.permute(0, *range(2, level.ndim), 1) for level in levels])
    return stacked.permute(1, stacked.ndim - 1, 0, *range(2, stacked.ndim - 1))


def pack_levels(levels: Sequence[Tensor]) -> Tensor:
    """Levels of any sizes as (B,C,N,1,…,1): all their N pixels in a row, where S would be."""
    row = torch.cat([level.flatten(2).transpose(1, 2) for level in levels], 1).transpose(1, 2)
    return row[(..., *[None] * (levels[0].ndim - 2))]


def unpack_levels(x: Tensor, sizes: Sequence[Sequence[int]]) -> list[Tensor]:
    """The inverse of `pack_levels`. Each level is dense and channels-last."""
    rows = x.flatten(2).transpose(1, 2).split([math.prod(size) for size in sizes], 1)
    return [row.contiguous().unflatten(1, size).movedim(-1, 1) for row, size in zip(rows, sizes)]


def crop(x: Tensor, size: Sequence[int]) -> Tensor:
    """The first `size` pixels along each spatial axis."""
    for dim, length in enumerate(size, 2):
        if torch.compiler.is_exporting():  # a view would tie the graph to the example's parity
            x = x.index_select(dim, torch.arange(length, device=x.device))
        elif length < x.shape[dim]:
            x = x.narrow(dim, 0, length)
    return x


def take(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """`x.index_select(dim, index)`, which on the last axis is ten times as slow as `gather`."""
    if dim < x.ndim - 1 or torch.compiler.is_exporting():
        return x.index_select(dim, index)
    return x.gather(dim, index.expand(*x.shape[:-1], -1))


def resample(x: Tensor, step: Fraction, size: Sequence[int] | None = None) -> Tensor:
    """`x(step·p)` by linear interpolation with replicated borders, over all of x or up to `size`.

    Positions are computed in whole numbers, so a tile gives the same values as the full image.
    """
    up, down = step.denominator, step.numerator
    if up == 1 and size is None:
        return x[(slice(None),) * 2 + (slice(None, None, down),) * (x.ndim - 2)]
    if step == 1 and size is not None and not torch.compiler.is_exporting():
        return crop(x, size)
    for dim in range(2, x.ndim):
        length = x.shape[dim]
        count = (length * up + down - 1) // down if size is None else size[dim - 2]
        position = torch.arange(count, device=x.device) * down
        before, after = ((position // up + shift).clamp(max=length - 1) for shift in (0, 1))
        weight = ((position % up).to(x.dtype) / up).view(-1, *[1] * (x.ndim - 1 - dim))
        x = torch.lerp(take(x, dim, before), take(x, dim, after), weight)
    return x
