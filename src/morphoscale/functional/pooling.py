"""Morphological pooling and unpooling."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from morphoscale import ops
from morphoscale.functional.checks import check_counts, check_tensor
from morphoscale.functional.levels import crop

LARGEST_SIDE = 16  # a winner is one byte


class Provenance(NamedTuple):
    """Where each pooled value came from.

    Args:
        winner: uint8, shaped as the pooled tensor: each winner's place in its window, in reading
            order.
        size: Height and width before pooling.
        side: The window's side, in taps.
        stride: The step from one window to the next.
        dilation: The step from one tap to the next.
    """

    winner: Tensor
    size: tuple[int, int]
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

    >>> y, provenance = morph_pool2d(torch.tensor([[[[1.0, 5.0, 2.0, 3.0]]]]), torch.zeros(2, 2))
    >>> y
    tensor([[[[5., 3.]]]])
    >>> morph_unpool2d(y, provenance, torch.zeros(3, 3))
    tensor([[[[5., 5., 5., 3.]]]])
    """
    check_tensor(x, "BCHW")
    check_counts(stride=stride, dilation=dilation)
    y, winner = ops.window_dilation(x, _table(h, x), stride, dilation)
    size = (x.shape[2], x.shape[3])
    return _in_format_of(x, y), Provenance(winner, size, h.shape[-1], stride, dilation)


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
    canvas, step = _place(y, provenance, -math.inf)
    table = _table(h, y)
    _refuse_holes(provenance, h.shape[-1])
    filled, _ = ops.window_dilation(canvas, table, 1, provenance.dilation // step)
    return _in_format_of(y, _repeat(filled, step, provenance.size))


def max_unpool2d(y: Tensor, provenance: Provenance) -> Tensor:
    """`morph_unpool2d` with zeros for the empty pixels and no fill.

    Unlike PyTorch's, it is deterministic and has the right gradient when windows overlap.

    Args:
        y: (B,C,h,w), as pooled. The result has its dtype, and the size before pooling.
        provenance: From the pooling.
    """
    canvas, step = _place(y, provenance, 0.0)
    return _in_format_of(y, _repeat(canvas, step, provenance.size))


def _table(h: Tensor, x: Tensor) -> Tensor:
    """h for each channel, mirrored so that it lies as the window does in the image."""
    check_tensor(h, "kk" if getattr(h, "ndim", 0) == 2 else "Ckk", "h")
    channels, side = x.shape[1], h.shape[-1]
    if h.shape[-2] != side or h.shape[:-2] not in ((), (1,), (channels,)):
        raise ValueError(f"h must have shape (k,k) or ({channels},k,k), not {tuple(h.shape)}")
    if side > LARGEST_SIDE:
        raise ValueError(f"h may be {LARGEST_SIDE}×{LARGEST_SIDE} at most, not {side}×{side}")
    exact = torch.promote_types(x.dtype, torch.float32)
    return h.to(x.device, exact).flip(-2, -1).expand(channels, side, side)


def _place(y: Tensor, provenance: Provenance, empty: float) -> tuple[Tensor, int]:
    """The canvas on the lattice that winners can lie on, and that lattice's step."""
    check_tensor(y, "BCHW", "y")
    winner, size, side, stride, dilation = provenance
    if y.shape != winner.shape:
        raise ValueError(f"y has shape {tuple(y.shape)}, its provenance {tuple(winner.shape)}")
    pooled = [(n + stride - 1) // stride for n in size]
    if not torch.compiler.is_compiling() and pooled != list(y.shape[2:]):
        raise ValueError(f"an image of size {size} does not pool to {tuple(y.shape[2:])}")
    step = math.gcd(stride, dilation)
    lattice = [(n + step - 1) // step for n in size]
    return ops.place(y, winner, lattice, side, stride // step, dilation // step, empty), step


def _repeat(x: Tensor, step: int, size: tuple[int, int]) -> Tensor:
    if step == 1:
        return x
    repeated = F.interpolate(x, size=(x.shape[2] * step, x.shape[3] * step))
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
        enough = [f"{n}×{n}" for n in range(fill, LARGEST_SIDE + 1) if covers(n)]
        raise ValueError(
            f"a {fill}×{fill} fill can leave holes after {side}×{side} pooling with stride "
            f"{provenance.stride} and dilation {provenance.dilation}; "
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
