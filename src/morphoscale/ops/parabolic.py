"""Parabolic dilation, as one pass along the rows and one along the columns."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.library import custom_op

from morphoscale.ops import definitions
from morphoscale.ops.backends import backend
from morphoscale.ops.transforms import batch_as_channels, is_transformed, needs_plain_backward


def parabolic_dilation(x: Tensor, t: Tensor) -> Tensor:
    """`max_y x(p − y) − |y|² / (4t)` for x (B,C,H,W) and t (C,), both float32 or both float64."""
    if torch.compiler.is_exporting():
        return _two_passes(definitions, x, t)[0]
    if is_transformed():
        _, across, down = _forward(x.detach(), t.detach())
        x = definitions.parabolic_values(x, _curvature(t), across, 3)
        return definitions.parabolic_values(x, _curvature(t), down, 2)
    return _forward(x, t)[0]


def _curvature(t: Tensor) -> Tensor:
    """Finite even for a subnormal t, so that offset 0 costs 0 and not inf × 0."""
    return (0.25 / t).clamp(max=torch.finfo(t.dtype).max)


def _two_passes(kernels: ModuleType, x: Tensor, t: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    curvature = _curvature(t)
    x, across = kernels.parabolic_dilation(x.contiguous(), curvature, 3)
    y, down = kernels.parabolic_dilation(x, curvature, 2)
    return y, across, down


def _two_passes_back(
    kernels: ModuleType, grad: Tensor, t: Tensor, across: Tensor, down: Tensor
) -> tuple[Tensor, Tensor]:
    grad, from_columns = kernels.parabolic_dilation_backward(grad.contiguous(), down, 2)
    grad, from_rows = kernels.parabolic_dilation_backward(grad, across, 3)
    return grad, (from_columns + from_rows) / t / (-4 * t)


@custom_op("morphoscale::parabolic_dilation", mutates_args=())
def _forward(x: Tensor, t: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    if t.is_cuda:  # reading t would stall the stream
        torch._assert_async(((t > 0) & t.isfinite()).all(), "t must be positive and finite")
    elif not all(0 < time < torch.inf for time in t.tolist()):
        raise ValueError(f"t must be positive and finite, but is {t.tolist()}")
    return _two_passes(backend(x), x, t)


@_forward.register_fake
def _(x: Tensor, t: Tensor) -> tuple[Tensor, ...]:
    return tuple(x.new_empty(x.shape, dtype=kind) for kind in (x.dtype, torch.int32, torch.int32))


@custom_op("morphoscale::parabolic_dilation_backward", mutates_args=())
def _backward(grad: Tensor, t: Tensor, across: Tensor, down: Tensor) -> tuple[Tensor, Tensor]:
    return _two_passes_back(backend(grad), grad, t, across, down)


@_backward.register_fake
def _(grad: Tensor, t: Tensor, across: Tensor, down: Tensor) -> tuple[Tensor, Tensor]:
    return grad.new_empty(grad.shape), t.new_empty(t.shape)


def _remember(ctx: Any, inputs: tuple[Tensor, Tensor], output: tuple[Tensor, ...]) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(inputs[1], *output[1:])


def _gradients(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return None, None
    if needs_plain_backward():
        return _two_passes_back(definitions, grad, *ctx.saved_tensors)
    return _backward(grad, *ctx.saved_tensors)


_forward.register_autograd(_gradients, setup_context=_remember)
batch_as_channels(_forward, channel_axes=(1, 0))
