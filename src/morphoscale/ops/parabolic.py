"""Parabolic dilation, as one pass along each axis, from the last to the first.

The kernels know planes only. The other axes of a volume are folded into its channels or its rows.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from morphoscale.ops import definitions
from morphoscale.ops.backends import backend
from morphoscale.ops.registry import op
from morphoscale.ops.transforms import batch_as_channels, is_transformed, needs_plain_backward


def parabolic_dilation(x: Tensor, t: Tensor, lengths: Sequence[float] | None = None) -> Tensor:
    """`max_y x(p − y) − |lengths·y|² / (4t)` for x (B,C,…) and t (C,), float32 or float64 alike."""
    lengths = list(lengths or [1.0] * (x.ndim - 2))
    if torch.compiler.is_exporting():
        return _passes(definitions, x, t, lengths)[0]
    if is_transformed():
        _, *winners = _forward(x.detach(), t.detach(), lengths)
        for axis in reversed(range(len(lengths))):
            planes, dim = _as_planes(x, axis)
            curvature = _curvature(t, lengths[axis], planes)
            winner = _as_planes(winners[axis], axis)[0]
            x = _restored(definitions.parabolic_values(planes, curvature, winner, dim), x)
        return x
    return _forward(x, t, lengths)[0]


def _as_planes(x: Tensor, axis: int) -> tuple[Tensor, int]:
    """x with four axes, and the one among them that is its spatial `axis`."""
    if x.ndim == 4:
        return x, 2 + axis
    if x.ndim == 3:
        return x.unsqueeze(2), 3
    if 2 + axis == x.ndim - 1:
        return x.flatten(1, -3), 3
    return x.flatten(1, 1 + axis).flatten(3), 2


def _restored(planes: Tensor, like: Tensor) -> Tensor:
    return planes if like.ndim == 4 else planes.reshape(like.shape)


def _curvature(t: Tensor, length: float, planes: Tensor) -> Tensor:
    """For each channel of `planes`. Finite even for a subnormal t, so that offset 0 costs 0."""
    curvature = (0.25 * length**2 / t).clamp(max=torch.finfo(t.dtype).max)
    if isinstance(planes.shape[1], int) and planes.shape[1] == len(t):
        return curvature
    return curvature[:, None].expand(-1, planes.shape[1] // len(t)).flatten()


def _passes(kernels: ModuleType, x: Tensor, t: Tensor, lengths: list[float]) -> list[Tensor]:
    """The result, then each axis's winning offsets."""
    x, winners = x.contiguous(), []
    for axis in reversed(range(len(lengths))):
        planes, dim = _as_planes(x, axis)
        y, winner = kernels.parabolic_dilation(planes, _curvature(t, lengths[axis], planes), dim)
        x = _restored(y, x)
        winners.append(_restored(winner, x))
    return [x, *reversed(winners)]


def _passes_back(
    kernels: ModuleType, grad: Tensor, t: Tensor, winners: list[Tensor], lengths: list[float]
) -> tuple[Tensor, Tensor]:
    grad, shares = grad.contiguous(), []
    for axis, (winner, length) in enumerate(zip(winners, lengths)):
        planes, dim = _as_planes(grad, axis)
        moved, share = kernels.parabolic_dilation_backward(planes, _as_planes(winner, axis)[0], dim)
        grad = _restored(moved, grad)
        share = share if len(share) == len(t) else share.reshape(len(t), -1).sum(1)
        shares.append(share if length == 1 else share * length**2)
    return grad, sum(shares[1:], shares[0]) / t / (-4 * t)


@op("parabolic_dilation")
def _forward(x: Tensor, t: Tensor, lengths: list[float]) -> list[Tensor]:
    if t.is_cuda:  # reading t would stall the stream
        torch._assert_async(((t > 0) & t.isfinite()).all(), "t must be positive and finite")
    elif not all(0 < time < torch.inf for time in t.tolist()):
        raise ValueError(f"t must be positive and finite, but is {t.tolist()}")
    return _passes(backend(x), x, t, lengths)


@_forward.register_fake
def _(x: Tensor, t: Tensor, lengths: list[float]) -> list[Tensor]:
    return [x.new_empty(x.shape), *(x.new_empty(x.shape, dtype=torch.int32) for _ in lengths)]


# The winners come one by one: `is_grads_batched` cannot run an op that takes a list of tensors.
@op("parabolic_dilation_backward")
def _backward(
    grad: Tensor,
    t: Tensor,
    lengths: list[float],
    first: Tensor,
    second: Tensor | None = None,
    third: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    winners = [winner for winner in (first, second, third) if winner is not None]
    return _passes_back(backend(grad), grad, t, winners, lengths)


@_backward.register_fake
def _(grad: Tensor, t: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return grad.new_empty(grad.shape), t.new_empty(t.shape)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(inputs[1], *output[1:])
    ctx.lengths = inputs[2]


def _gradients(ctx: Any, grads: list[Tensor | None]) -> tuple[Any, ...]:
    if (grad := grads[0]) is None:
        return None, None, None
    t, *winners = ctx.saved_tensors
    if needs_plain_backward():
        return *_passes_back(definitions, grad, t, winners, ctx.lengths), None
    return *_backward(grad, t, ctx.lengths, *winners), None


_forward.register_autograd(_gradients, _remember)
batch_as_channels(_forward.registered, channel_axes=(1, 0))
