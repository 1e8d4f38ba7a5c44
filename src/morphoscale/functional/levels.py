"""A scale-space as one (B,C,S,H,W) tensor, or as a list of its (B,C,H,W) levels."""

from collections.abc import Sequence
from fractions import Fraction

import torch
from torch import Tensor

from morphoscale.functional.checks import check_tensor


def split_levels(x: Tensor) -> tuple[list[Tensor], list[int]]:
    """The levels of x, and the dilation 2^k that filters have on each."""
    check_tensor(x, "BCSHW")
    return list(x.unbind(2)), [2**k for k in range(x.shape[2])]


def stack_levels(levels: Sequence[Tensor]) -> Tensor:
    """Levels outermost in memory, each channels-last, so that a level is a free, dense view."""
    return torch.stack([level.permute(0, 2, 3, 1) for level in levels]).permute(1, 4, 0, 2, 3)


def crop(x: Tensor, size: Sequence[int]) -> Tensor:
    """The top left corner of (B,C,H,W)."""
    if torch.compiler.is_exporting():  # a view would tie the graph to the example's parity
        rows, columns = (torch.arange(n, device=x.device) for n in size)
        return x.index_select(2, rows).index_select(3, columns)
    return x[:, :, : size[0], : size[1]]


def resample(x: Tensor, step: Fraction, size: Sequence[int] | None = None) -> Tensor:
    """`x(step·p)` by linear interpolation with replicated borders, over all of x or up to `size`.

    Positions are computed in whole numbers, so a tile gives the same values as the full image.
    """
    up, down = step.denominator, step.numerator
    if up == 1 and size is None:
        return x[:, :, ::down, ::down]
    for dim in (2, 3):
        length = x.shape[dim]
        count = (length * up + down - 1) // down if size is None else size[dim - 2]
        position = torch.arange(count, device=x.device) * down
        before, after = ((position // up + shift).clamp(max=length - 1) for shift in (0, 1))
        weight = ((position % up).to(x.dtype) / up).view(-1, *[1] * (3 - dim))
        x = torch.lerp(x.index_select(dim, before), x.index_select(dim, after), weight)
    return x
