"""Morphological pooling and unpooling."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from morphoscale import ops
from morphoscale.functional.checks import check_counts, check_tensor
from morphoscale.functional.levels import crop

_AXES = {2: "BCHW", 3: "BCDHW"}
_LARGEST_SIDE = {2: 16, 3: 6}  # a winner is one byte


class Provenance(NamedTuple):
    """Where each pooled value came from.

    Args:
        winner: uint8, shaped as the pooled tensor: each winner's place in its window, in reading
            order.
        size: The sides before pooling.
        side: The window's side, in taps.
        stride: The step from one window to the next.
        dilation: The step from one tap to the next.
    """

    winner: Tensor
    size: tuple[int, ...]
    side: int
    stride: int
    dilation: int


def morph_pool2d(
    x: Tensor, h: Tensor, stride: int = 2, dilation: int = 1
) -> tuple[Tensor, Provenance]:
    """`y(p) = max_z x(stride·p − dilation·z) + h(z)`, and each winner's place.

    Only pixels inside the image compete. NaN wins, and a tie goes to the first pixel in reading
    order, so a flat 2×2 window is `max_pool2d(x, 2, ceil_mode=True)`. Gradients flow to the winner
    and to its h(z).

    Args:
        x: (B,C,H,W). y is (B,C,⌈H/stride⌉,⌈W/stride⌉), in the same dtype and memory format.
        h: The structuring function, (k,k) or (C,k,k) with k ≤ 16. `[k//2, k//2]` is z = 0.
        stride: The step from one window to the next.
        dilation: The step from one tap to the next.

    Examples:
        >>> x = torch.tensor([[[[1.0, 5.0, 2.0, 3.0]]]])
        >>> y, provenance = morph_pool2d(x, torch.zeros(2, 2))
        >>> y
        tensor([[[[5., 3.]]]])
        >>> morph_unpool2d(y, provenance, torch.zeros(3, 3))
        tensor([[[[5., 5., 5., 3.]]]])
    """
    return morph_pool(x, h, stride, dilation, 2)


def morph_pool3d(
    x: Tensor, h: Tensor, stride: int = 2, dilation: int = 1
) -> tuple[Tensor, Provenance]:
    """`morph_pool2d` for volumes, with the same borders and ties.

    Args:
        x: (B,C,D,H,W). In y, each side n is ⌈n/stride⌉.
        h: The structuring function, (k,k,k) or (C,k,k,k) with k ≤ 6.
        stride: The step from one window to the next.
        dilation: The step from one tap to the next.
    """
    return morph_pool(x, h, stride, dilation, 3)


def morph_unpool2d(y: Tensor, provenance: Provenance, h: Tensor) -> Tensor:
    """Put each value back at its winner's place on a canvas of −∞, then dilate by h at stride 1.

    Ties and NaN are as in `morph_pool2d`. Where values collide, the larger one (among equals, the
    first in reading order) stays, and it alone gets the gradient. A fill that could leave a pixel
    at −∞ is refused: at stride 2, side 2k − 1 is enough for k ≥ 2.

    If stride and dilation share a factor g, only every g-th pixel can be reached. The others take
    the value of the nearest such pixel above and to the left.

    Args:
        y: (B,C,h,w), as pooled. The result has its dtype, and the size before pooling.
        provenance: From the pooling.
        h: The fill, (k,k) or (C,k,k) with k ≤ 16. It is dilated as the pooling window was.
    """
    return morph_unpool(y, provenance, h, 2)


def morph_unpool3d(y: Tensor, provenance: Provenance, h: Tensor) -> Tensor:
    """`morph_unpool2d` for volumes, with the same ties, collisions and limits on the fill.

    Args:
        y: (B,C,d,h,w), as pooled. The result has its dtype, and the size before pooling.
        provenance: From `morph_pool3d`.
        h: The fill, (k,k,k) or (C,k,k,k) with k ≤ 6.
    """
    return morph_unpool(y, provenance, h, 3)


def max_unpool2d(y: Tensor, provenance: Provenance) -> Tensor:
    """`morph_unpool2d` with zeros for the empty pixels and no fill.

    Unlike PyTorch's, it is deterministic and has the right gradient when windows overlap.

    Args:
        y: (B,C,h,w), as pooled. The result has its dtype, and the size before pooling.
        provenance: From the pooling.
    """
    return max_unpool(y, provenance, 2)


def morph_pool(
    x: Tensor, h: Tensor, stride: int, dilation: int, axes: int
) -> tuple[Tensor, Provenance]:
    check_tensor(x, _AXES[axes])
    check_counts(stride=stride, dilation=dilation)
    y, winner = ops.window_dilation(x, _table(h, x), stride, dilation)
    size = tuple(x.shape[2:])
    return _in_format_of(x, y), Provenance(winner, size, h.shape[-1], stride, dilation)


def morph_unpool(y: Tensor, provenance: Provenance, h: Tensor, axes: int) -> Tensor:
    check_tensor(y, _AXES[axes], "y")
    canvas, step = _place(y, provenance, -math.inf)
    table = _table(h, y)
    _refuse_holes(provenance, h.shape[-1])
    filled, _ = ops.window_dilation(canvas, table, 1, provenance.dilation // step)
    return _in_format_of(y, _repeat(filled, step, provenance.size))


def max_unpool(y: Tensor, provenance: Provenance, axes: int) -> Tensor:
    check_tensor(y, _AXES[axes], "y")
    canvas, step = _place(y, provenance, 0.0)
    return _in_format_of(y, _repeat(canvas, step, provenance.size))


def _table(h: Tensor, x: Tensor) -> Tensor:
    """h for each channel, mirrored so that it lies as the window does in the image."""
    axes = x.ndim - 2
    check_tensor(h, "k" * axes if getattr(h, "ndim", 0) == axes else "C" + "k" * axes, "h")
    channels, side, largest = x.shape[1], h.shape[-1], _LARGEST_SIDE[axes]
    if h.shape[-axes:] != (side,) * axes or h.shape[:-axes] not in ((), (1,), (channels,)):
        sides = ",".join("k" * axes)
        raise ValueError(
            f"h must have shape ({sides}) or ({channels},{sides}), not {tuple(h.shape)}"
        )
    if side > largest:
        raise ValueError(f"h may be {_cube(largest, axes)} at most, not {_cube(side, axes)}")
    exact = torch.promote_types(x.dtype, torch.float32)
    return h.to(x.device, exact).flip(list(range(-axes, 0))).expand(channels, *[side] * axes)


def _cube(side: int, axes: int) -> str:
    return "×".join([str(side)] * axes)


def _place(y: Tensor, provenance: Provenance, empty: float) -> tuple[Tensor, int]:
    """The canvas on the lattice that winners can lie on, and that lattice's step."""
    winner, size, side, stride, dilation = provenance
    if y.shape != winner.shape:
        raise ValueError(f"y has shape {tuple(y.shape)}, its provenance {tuple(winner.shape)}")
    pooled = [(n + stride - 1) // stride for n in size]
    if not torch.compiler.is_compiling() and pooled != list(y.shape[2:]):
        raise ValueError(f"an image of size {size} does not pool to {tuple(y.shape[2:])}")
    step = math.gcd(stride, dilation)
    lattice = [(n + step - 1) // step for n in size]
    return ops.place(y, winner, lattice, side, stride // step, dilation // step, empty), step


def _repeat(x: Tensor, step: int, size: tuple[int, ...]) -> Tensor:
    if step == 1:
        return x
    repeated = F.interpolate(x, size=[n * step for n in x.shape[2:]])
    return crop(repeated, size).to(x.dtype)  # CUDA's autocast interpolates in float32


def _in_format_of(x: Tensor, y: Tensor) -> Tensor:
    return y if torch.compiler.is_exporting() or x.stride(1) == 1 else y.contiguous()


def _refuse_holes(provenance: Provenance, fill: int) -> None:
    _, size, side, stride, dilation = provenance
    step = math.gcd(stride, dilation)
    stride, dilation = stride // step, dilation // step
    if min(stride, dilation) == 1:  # one answer for all sizes, that of the worst
        lengths, dilation = [2 * side * stride], 1
    else:
        lengths = [(n + step - 1) // step for n in size]

    def covers(fill: int) -> bool:
        return all(_always_covered(length, side, stride, dilation, fill) for length in lengths)

    if not covers(fill):
        axes = len(size)
        enough = [_cube(n, axes) for n in range(fill, _LARGEST_SIDE[axes] + 1) if covers(n)]
        raise ValueError(
            f"a {_cube(fill, axes)} fill can leave holes after {_cube(side, axes)} pooling with "
            f"stride {provenance.stride} and dilation {provenance.dilation}; "
            + (f"use at least {enough[0]}" if enough else "no fill is large enough")
        )


def _always_covered(length: int, side: int, stride: int, dilation: int, fill: int) -> bool:
    """Whether, along one axis, each pixel has a window that reaches it wherever its winner is."""
    covered: set[int] = set()
    for centre in range(0, length, stride):
        window = [centre + dilation * (tap - (side - 1) // 2) for tap in range(side)]
        places = [pixel for pixel in window if 0 <= pixel < length]
        first, last = places[-1] - dilation * (fill // 2), places[0] + dilation * ((fill - 1) // 2)
        covered.update(range(first, last + 1, dilation))
    return all(pixel in covered for pixel in range(length))
