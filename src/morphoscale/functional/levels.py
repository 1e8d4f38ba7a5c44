"""Laying out and resampling levels (B,C,…), with any number of spatial axes."""

import math
from collections.abc import Sequence
from fractions import Fraction

import torch
from torch import Tensor

LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}
"""`F.interpolate`'s mode for a number of axes."""

Steps = Fraction | Sequence[Fraction]
"""For all axes, or for each."""


def axis_steps(spacing: float, voxel_size: Sequence[float] | None, axes: int) -> list[Fraction]:
    """How many pixels apart a level's samples lie along each axis.

    An axis that is already coarse keeps all its pixels until the finest has caught up with it, to
    the nearest octave.
    """
    step = Fraction(spacing)
    if voxel_size is None or spacing <= 1:
        return [step] * axes
    return [max(step / lead, Fraction(1)) for lead in axis_leads(voxel_size)]


def axis_leads(voxel_size: Sequence[float]) -> list[int]:
    """How much coarser each axis is than the finest, as a power of two."""
    return [2 ** round(math.log2(length / min(voxel_size))) for length in voxel_size]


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


def resample(x: Tensor, step: Steps, size: Sequence[int] | None = None) -> Tensor:
    """`x(step·p)` by linear interpolation with replicated borders, over all of x or up to `size`.

    Positions are computed in whole numbers, so a tile gives the same values as the full image.
    """
    steps = step if isinstance(step, Sequence) else [step] * (x.ndim - 2)
    if size is None and all(step.denominator == 1 for step in steps):
        return x[:, :, *(slice(None, None, step.numerator) for step in steps)]
    if size is not None and all(step == 1 for step in steps) and not torch.compiler.is_exporting():
        return crop(x, size)
    axes = list(enumerate(steps, 2))
    # The last axis is the slow one, so it is done where x is smallest.
    for dim, step in axes[::-1] if steps[-1] < 1 else axes:
        length, up, down = x.shape[dim], step.denominator, step.numerator
        count = (length * up + down - 1) // down if size is None else size[dim - 2]
        position = torch.arange(count, device=x.device) * down
        before, after = ((position // up + shift).clamp(max=length - 1) for shift in (0, 1))
        weight = ((position % up).to(x.dtype) / up).view(-1, *[1] * (x.ndim - 1 - dim))
        x = torch.lerp(take(x, dim, before), take(x, dim, after), weight)
    return x
