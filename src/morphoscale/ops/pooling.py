"""Strided window dilation, and putting pooled values back where they came from.

`definitions` explains taps and tables. Tensors of the ops are channels-last.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from morphoscale.ops import definitions
from morphoscale.ops.backends import backend
from morphoscale.ops.registry import op
from morphoscale.ops.transforms import batch_as_channels, is_transformed, needs_plain_backward


def window_dilation(x: Tensor, table: Tensor, stride: int, dilation: int) -> tuple[Tensor, Tensor]:
    """The maximum of pixel + table over each window, and the winning taps as uint8."""
    if torch.compiler.is_exporting():
        return definitions.window_dilation(x, table, stride, dilation)
    if is_transformed():
        _, winner = _dilate(x.detach(), table.detach(), stride, dilation)
        return definitions.window_values(x, table, winner, stride, dilation), winner
    return _dilate(x, table, stride, dilation)


def place(
    y: Tensor, winner: Tensor, size: list[int], side: int, stride: int, dilation: int, empty: float
) -> Tensor:
    """A canvas of `empty` with each value of y at the pixel that its winning tap names."""
    window = (side, stride, dilation)
    if torch.compiler.is_exporting():
        return definitions.canvas(y, definitions.winning_pixels(winner, size, *window), size, empty)
    if is_transformed():
        _, owner = _place(y.detach(), winner, size, *window, empty)
        return definitions.place_values(y, winner, owner, *window, empty)
    return _place(y, winner, size, *window, empty)[0]


def _last(x: Tensor) -> Tensor:
    strides = _strides(x.shape)  # exactly these, also along axes of length 1
    if x.stride() == strides:
        return x
    return x.permute(0, 2, 3, 1).contiguous().as_strided(x.shape, strides)


def _like(x: Tensor, size: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    shape = (*x.shape[:2], *size)
    return x.new_empty_strided(shape, _strides(shape), dtype=dtype)


def _strides(shape: Sequence[int]) -> tuple[int, ...]:
    _, channels, height, width = shape
    return height * width * channels, 1, width * channels, channels


@op("window_dilation")
def _dilate(x: Tensor, table: Tensor, stride: int, dilation: int) -> tuple[Tensor, Tensor]:
    y, winner = backend(x).window_dilation(_last(x), table, stride, dilation)
    return _last(y), _last(winner)


@_dilate.register_fake
def _(x: Tensor, table: Tensor, stride: int, dilation: int) -> tuple[Tensor, Tensor]:
    size = [(n + stride - 1) // stride for n in x.shape[2:]]
    return _like(x, size), _like(x, size, torch.uint8)


@op("window_dilation_backward")
def _dilate_backward(
    grad: Tensor, winner: Tensor, size: list[int], side: int, stride: int, dilation: int
) -> tuple[Tensor, Tensor]:
    grad_x, grad_table = backend(grad).window_dilation_backward(
        _last(grad), winner, size, side, stride, dilation
    )
    return _last(grad_x), grad_table.contiguous()


@_dilate_backward.register_fake
def _(
    grad: Tensor, winner: Tensor, size: list[int], side: int, stride: int, dilation: int
) -> tuple[Tensor, Tensor]:
    exact = torch.promote_types(grad.dtype, torch.float32)
    return _like(grad, size), grad.new_empty(grad.shape[1], side, side, dtype=exact)


def _remember_dilation(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, table, stride, dilation = inputs
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(output[1])
    ctx.geometry = (list(x.shape[2:]), table.shape[-1], stride, dilation)


def _dilation_gradients(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return (None,) * 4
    backward = definitions.window_dilation_backward if needs_plain_backward() else _dilate_backward
    return *backward(grad, *ctx.saved_tensors, *ctx.geometry), None, None


_dilate.register_autograd(_dilation_gradients, _remember_dilation)
batch_as_channels(_dilate.registered, channel_axes=(1, 0))


@op("place")
def _place(
    y: Tensor, winner: Tensor, size: list[int], side: int, stride: int, dilation: int, empty: float
) -> tuple[Tensor, Tensor]:
    canvas, owner = backend(y).place(_last(y), _last(winner), size, side, stride, dilation, empty)
    return _last(canvas), _last(owner)


@_place.register_fake
def _(
    y: Tensor, winner: Tensor, size: list[int], side: int, stride: int, dilation: int, empty: float
) -> tuple[Tensor, Tensor]:
    return _like(y, size), _like(y, size, torch.uint8)


@op("place_backward")
def _place_backward(
    grad: Tensor, winner: Tensor, owner: Tensor, side: int, stride: int, dilation: int
) -> Tensor:
    kernel = backend(grad).place_backward
    return _last(kernel(_last(grad), _last(winner), owner, side, stride, dilation))


@_place_backward.register_fake
def _(grad: Tensor, winner: Tensor, owner: Tensor, side: int, stride: int, dilation: int) -> Tensor:
    return _like(grad, winner.shape[2:])


def _remember_placing(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(inputs[1], output[1])
    ctx.geometry = inputs[3:6]


def _placing_gradients(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return (None,) * 7
    backward = definitions.place_backward if needs_plain_backward() else _place_backward
    return backward(grad, *ctx.saved_tensors, *ctx.geometry), *[None] * 6


_place.register_autograd(_placing_gradients, _remember_placing)
batch_as_channels(_place.registered, channel_axes=(1, 1))
