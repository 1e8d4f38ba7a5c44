"""Parabolic dilation, as one pass along the rows and one along the columns."""

from typing import Any

import torch
from torch import Tensor
from torch.library import custom_op

from morphoscale.ops import definitions
from morphoscale.ops.backends import backend


def parabolic_dilation(x: Tensor, t: Tensor) -> Tensor:
    """`max_y x(p − y) − |y|² / (4t)` for x (B,C,H,W) and t (C,), both float32 or both float64."""
    if torch.compiler.is_exporting():
        return _two_passes(definitions, x, t)[0]
    return _forward(x, t)[0]


def _two_passes(kernels: Any, x: Tensor, t: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    # Finite even for a subnormal t, so that offset 0 costs 0 and not inf × 0.
    curvature = (0.25 / t).clamp(max=torch.finfo(t.dtype).max)
    x, across = kernels.parabolic_dilation(x.contiguous(), curvature, 3)
    y, down = kernels.parabolic_dilation(x, curvature, 2)
    return y, across, down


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
    one_pass = backend(grad).parabolic_dilation_backward
    grad, from_columns = one_pass(grad.contiguous(), down, 2)
    grad, from_rows = one_pass(grad, across, 3)
    return grad, (from_columns + from_rows) / t / (-4 * t)


@_backward.register_fake
def _(grad: Tensor, t: Tensor, across: Tensor, down: Tensor) -> tuple[Tensor, Tensor]:
    return grad.new_empty(grad.shape), t.new_empty(t.shape)


def _remember(ctx: Any, inputs: tuple[Tensor, Tensor], output: tuple[Tensor, ...]) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(inputs[1], *output[1:])


def _gradients(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    return (None, None) if grad is None else _backward(grad, *ctx.saved_tensors)


_forward.register_autograd(_gradients, setup_context=_remember)
