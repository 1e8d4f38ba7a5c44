"""One-axis parabolic dilation, over a radius that each plane works out on the device."""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from morphoscale.ops.cuda.launch import BLOCK, beats, launch


def parabolic_dilation(x: Tensor, curvature: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    y, winner = torch.empty_like(x), torch.empty_like(x, dtype=torch.int32)
    low, high = x.flatten(2).aminmax(dim=2)
    reach = ((high - low) / curvature).sqrt().nan_to_num(math.inf)
    radii = (reach + 1).clamp(max=x.shape[dim] - 1).int()
    _over_planes(_dilate, dim, x, curvature.contiguous(), radii, y, winner, x.shape[1])
    return y, winner


def parabolic_dilation_backward(grad: Tensor, winner: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    grad_x, distance = torch.empty_like(grad), winner.abs()
    _over_planes(_gather, dim, grad, winner, distance.amax((2, 3)), grad_x)
    return grad_x, -(grad * distance * distance).sum((0, 2, 3))


def _over_planes(kernel: Any, dim: int, x: Tensor, *arguments: Any) -> None:
    batch, channels, height, width = x.shape
    axis = (height * width, x.shape[dim], width if dim == 2 else 1)
    programs = batch * channels * triton.cdiv(height * width, BLOCK)
    launch(kernel, programs, x, *arguments, *axis, BLOCK=BLOCK)


@triton.jit
def _locate(area: tl.tensor, length: tl.tensor, step: tl.tensor, BLOCK: tl.constexpr) -> tl.tuple:
    """This program's plane, and its pixels' addresses, places along the axis and validity."""
    blocks = (area + BLOCK - 1) // BLOCK
    plane = tl.program_id(0) // blocks
    pixel = tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)
    return plane, plane.to(tl.int64) * area + pixel, pixel // step % length, pixel < area


@triton.jit
def _dilate(
    x: tl.tensor,
    curvatures: tl.tensor,
    radii: tl.tensor,
    y: tl.tensor,
    winner: tl.tensor,
    channels: tl.tensor,
    area: tl.tensor,
    length: tl.tensor,
    step: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    plane, at, place, valid = _locate(area, length, step, BLOCK)
    curvature, radius = tl.load(curvatures + plane % channels), tl.load(radii + plane)
    best, offset = tl.load(x + at, valid), tl.zeros((BLOCK,), tl.int32)
    distance = radius * 0
    while distance < radius:
        distance += 1
        penalty = distance.to(best.dtype) * distance.to(best.dtype) * curvature
        for sign in tl.static_range(-1, 2, 2):
            source = place + sign * distance
            inside = valid & (source >= 0) & (source < length)
            value = tl.load(x + at + sign * distance * step, inside) - penalty
            wins = inside & beats(value, best)
            best, offset = tl.where(wins, value, best), tl.where(wins, sign * distance, offset)
    tl.store(y + at, best, valid)
    tl.store(winner + at, offset, valid)


@triton.jit
def _gather(
    grad: tl.tensor,
    winner: tl.tensor,
    radii: tl.tensor,
    grad_x: tl.tensor,
    area: tl.tensor,
    length: tl.tensor,
    step: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    plane, at, place, valid = _locate(area, length, step, BLOCK)
    radius = tl.load(radii + plane)
    total, offset = tl.zeros((BLOCK,), grad.dtype.element_ty), -radius
    while offset <= radius:
        inside = valid & (place - offset >= 0) & (place - offset < length)
        chose_this = inside & (tl.load(winner + at - offset * step, inside) == offset)
        total += tl.load(grad + at - offset * step, chose_this, other=0)
        offset += 1
    tl.store(grad_x + at, total, valid)
