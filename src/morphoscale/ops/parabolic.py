"""Parabolic dilation along one axis."""

from typing import Any

import torch
from torch import Tensor
from torch.library import custom_op

from morphoscale.ops import definitions
from morphoscale.ops.backends import backend


def parabolic_dilation(x: Tensor, t: Tensor, dim: int) -> Tensor:
    """`max_d x[i + d] − d² / (4t)` along `dim` (2 or 3), for x (B,C,H,W) and t (C,).

    Both are float32 or both float64.
    """
    if torch.compiler.is_exporting():
        return definitions.parabolic_dilation(x, _curvature(t), dim)[0]
    return _forward(x, t, dim)[0]


def _curvature(t: Tensor) -> Tensor:
    # Finite even for a subnormal t, so that offset 0 costs 0 and not inf × 0.
    return (0.25 / t).clamp(max=torch.finfo(t.dtype).max)


@custom_op("morphoscale::parabolic_dilation", mutates_args=())
def _forward(x: Tensor, t: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    valid = ((t > 0) & t.isfinite()).all()
    if t.is_cuda:  # reading the answer would stall the stream
        torch._assert_async(valid, "t must be positive and finite")
    elif not valid:
        raise ValueError(f"t must be positive and finite, but is {t.tolist()}")
    return backend(x).parabolic_dilation(x.contiguous(), _curvature(t), dim)


@_forward.register_fake
def _(x: Tensor, t: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), x.new_empty(x.shape, dtype=torch.int32)


@custom_op("morphoscale::parabolic_dilation_backward", mutates_args=())
def _backward(grad: Tensor, winner: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    return backend(grad).parabolic_dilation_backward(grad.contiguous(), winner, dim)


@_backward.register_fake
def _(grad: Tensor, winner: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    return grad.new_empty(grad.shape), grad.new_empty(grad.shape[1])


def _remember(ctx: Any, inputs: tuple[Tensor, Tensor, int], output: tuple[Tensor, Tensor]) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(inputs[1], output[1])
    ctx.dim = inputs[2]


def _gradients(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return None, None, None
    t, winner = ctx.saved_tensors
    grad_x, grad_curvature = _backward(grad, winner, ctx.dim)
    return grad_x, -grad_curvature / t / (4 * t), None


_forward.register_autograd(_gradients, setup_context=_remember)
