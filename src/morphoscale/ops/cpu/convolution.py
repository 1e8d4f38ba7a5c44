"""The dilated convolution of one level, forward and backward.

PyTorch's kernels fill their vector lanes with channels on both sides, so they crawl on a first
layer with one input or a last one with three outputs. Three kernels here cover such *thin* 3×3
layers. Everything else goes to PyTorch, except the filter gradients that it is slow at.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from morphoscale.ops.cpu import filter_gradient
from morphoscale.ops.cpu.compiler import kernel
from morphoscale.ops.cpu.launch import array, empty_image, launch, parts_for, pixels, share
from morphoscale.ops.cpu.simd import LANES, load, scratch, splat, store, total, where
from morphoscale.ops.tiny_inputs import is_tiny

_THIN = 3


def convolve(
    x: Tensor,
    weight: Tensor,
    stride: int,
    dilation: int,
    dtype: torch.dtype,
    bias: Tensor | None,
    relu: bool = False,
) -> Tensor:
    """Zero-padded cross-correlation with an odd, square `weight`, as a channels-last `dtype`."""
    if x.shape[1] != weight.shape[1]:
        raise ValueError(f"expected {weight.shape[1]} input channels, got {x.shape[1]}")
    if _is_thin(weight, stride) and weight.shape[1] <= _THIN:
        return _widen(_padded(x, dilation), weight, bias, dilation, relu, dtype)
    if _is_thin(weight, stride):
        y = _narrow(x, weight, bias, dilation).to(dtype)
    else:
        x, weight = _for_torch(x, dtype), _for_torch(weight, dtype)
        bias = None if bias is None else bias.to(dtype)
        y = F.conv2d(x, weight, bias, stride, dilation * (weight.shape[2] // 2), dilation)
    return y.relu_() if relu else y


def convolve_backward(
    grad: Tensor, x: Tensor, weight: Tensor, stride: int, dilation: int, for_x: bool
) -> tuple[Tensor | None, Tensor]:
    """The gradients of `convolve` for x (if asked) and for the weight."""
    if not _is_thin(weight, stride):
        padding = dilation * (weight.shape[2] // 2)
        dtype = grad.dtype
        exact = torch.float32 if is_tiny(x) else dtype
        grad, x, weight = (_for_torch(tensor, exact) for tensor in (grad, x, weight))
        geometry = ([stride] * 2, [padding] * 2, [dilation] * 2, False, [0, 0], 1)
        ours = filter_gradient.beats_torch(grad, x)
        grad_x, grad_weight, _ = torch.ops.aten.convolution_backward(
            grad, x, weight, None, *geometry, [for_x, not ours, False]
        )
        if ours:
            grad_weight = filter_gradient.compute(grad, x, weight.shape[2], stride, dilation)
        return grad_x.to(dtype) if for_x else None, grad_weight
    adjoint = weight.transpose(0, 1).flip(2, 3)
    if weight.shape[1] <= _THIN:
        grad_x = _narrow(grad, adjoint, None, dilation) if for_x else None
        return grad_x, _pair(_padded(x, dilation), grad, dilation)
    thin = _padded(grad, dilation)
    grad_x = _widen(thin, adjoint, None, dilation, False, x.dtype) if for_x else None
    return grad_x, _pair(thin, x, dilation).transpose(0, 1).flip(2, 3)


def _is_thin(weight: Tensor, stride: int) -> bool:
    return stride == 1 and weight.shape[2] == 3 and min(weight.shape[:2]) <= _THIN


def _for_torch(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype).contiguous(memory_format=torch.channels_last)


def _padded(thin: Tensor, dilation: int) -> np.ndarray:
    return array(F.pad(thin.float(), (dilation,) * 4).contiguous())


def _bias_of(weight: Tensor, bias: Tensor | None) -> np.ndarray:
    return array(weight.new_zeros(len(weight)) if bias is None else bias.contiguous())


def _widen(
    thin: np.ndarray,
    weight: Tensor,
    bias: Tensor | None,
    dilation: int,
    relu: bool,
    dtype: torch.dtype,
) -> Tensor:
    height, width = (n - 2 * dilation for n in thin.shape[2:])
    wide = empty_image(len(thin), len(weight), height, width, dtype)
    taps = array(weight.permute(1, 2, 3, 0).contiguous())
    floor = 0.0 if relu else -np.inf
    arguments = (thin, taps, _bias_of(weight, bias), dilation, floor, pixels(wide))
    launch(_widen_rows, parts_for(wide), *arguments)
    return wide


def _narrow(wide: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    thin = empty_image(len(wide), len(weight), wide.shape[2], wide.shape[3], torch.float32)
    arguments = (pixels(wide), pixels(weight), _bias_of(weight, bias), dilation, pixels(thin))
    launch(_narrow_rows, parts_for(wide), *arguments)
    return thin


def _pair(thin: np.ndarray, wide: Tensor, dilation: int) -> Tensor:
    """`Σ_p wide[o, p] · thin[c, p + tap]` as (o, c, 3, 3)."""
    parts = parts_for(wide)
    sums = np.zeros((parts, thin.shape[1], 3, 3, wide.shape[1]), np.float32)
    launch(_pair_rows, parts, thin, pixels(wide), dilation, sums)
    return torch.from_numpy(sums.sum(0)).permute(3, 0, 1, 2)


@kernel
def _widen_rows(
    part: int,
    parts: int,
    thin: np.ndarray,
    taps: np.ndarray,
    bias: np.ndarray,
    dilation: int,
    floor: float,
    wide: np.ndarray,
) -> None:
    batch, height, width, channels = wide.shape
    line = scratch(width, taps)
    for task in share(batch * height, part, parts):
        for c in range(0, channels, LANES):
            count, start = channels - c, load(bias, c, channels - c)
            for x in range(width):
                store(line, x * LANES, LANES, start)
            for source in range(thin.shape[1]):
                for i in range(3):
                    row = thin[task // height, source, task % height + i * dilation]
                    middle, right = row[dilation:], row[2 * dilation :]
                    at = (source * 3 + i) * 3 * channels + c
                    w0, w1 = load(taps, at, count), load(taps, at + channels, count)
                    w2 = load(taps, at + 2 * channels, count)
                    for x in range(width):
                        value = load(line, x * LANES, LANES) + w0 * row[x]
                        store(line, x * LANES, LANES, value + w1 * middle[x] + w2 * right[x])
            for x in range(width):
                value = load(line, x * LANES, LANES)
                at = (task * width + x) * channels + c
                store(wide, at, count, where(floor > value, floor, value))


@kernel
def _narrow_rows(
    part: int,
    parts: int,
    wide: np.ndarray,
    taps: np.ndarray,
    bias: np.ndarray,
    dilation: int,
    thin: np.ndarray,
) -> None:
    batch, height, width, channels = wide.shape
    line = scratch(width, taps)
    reach = dilation * channels
    for task in share(batch * height, part, parts):
        for target in range(len(taps)):
            for i in range(3):
                if not 0 <= task % height + (i - 1) * dilation < height:
                    continue
                for c in range(0, channels, LANES):
                    count, at = channels - c, (target * 3 + i) * 3 * channels + c
                    w0, w1 = load(taps, at, count), load(taps, at + channels, count)
                    w2 = load(taps, at + 2 * channels, count)
                    start = (task + (i - 1) * dilation) * width * channels + c
                    for x in range(width):
                        at = start + x * channels
                        value = load(line, x * LANES, LANES) + w1 * load(wide, at, count)
                        if x >= dilation:
                            value += w0 * load(wide, at - reach, count)
                        if x + dilation < width:
                            value += w2 * load(wide, at + reach, count)
                        store(line, x * LANES, LANES, value)
            row = thin[task // height, task % height]
            for x in range(width):
                row[x, target] = total(load(line, x * LANES, LANES)) + bias[target]
                store(line, x * LANES, LANES, 0)


@kernel
def _pair_rows(
    part: int, parts: int, thin: np.ndarray, wide: np.ndarray, dilation: int, sums: np.ndarray
) -> None:
    batch, height, width, channels = wide.shape
    mine = np.zeros_like(sums[part])  # apart from the other threads' cache lines
    for task in share(batch * height, part, parts):
        for c in range(0, channels, LANES):
            count = channels - c
            for source in range(thin.shape[1]):
                for i in range(3):
                    row = thin[task // height, source, task % height + i * dilation]
                    middle, right = row[dilation:], row[2 * dilation :]
                    s0 = s1 = s2 = splat(0, sums)
                    for x in range(width):
                        value = load(wide, (task * width + x) * channels + c, count)
                        s0 += value * row[x]
                        s1 += value * middle[x]
                        s2 += value * right[x]
                    at = (source * 3 + i) * 3 * channels + c
                    for tap_sum in (s0, s1, s2):
                        store(mine, at, count, load(mine, at, count) + tap_sum)
                        at += channels
    sums[part] = mine
