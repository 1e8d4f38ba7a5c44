"""Recognising runs of layers that the CPU kernels compute at once."""

import math
from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphoscale.functional import ScaleSpace, scale_correlation
from morphoscale.nn.layers import ScaleBatchNorm, ScaleCorrelation, over_all_pixels
from morphoscale.nn.sharing import is_sharing
from morphoscale.ops.backends import has_kernels
from morphoscale.ops.transforms import is_transformed

_FUSED_DTYPES = (torch.float32, torch.bfloat16)
_Layers = Sequence[nn.Module | None]
"""None stands for a layer that must be called."""


def fuse_first(layers: _Layers, x: Tensor | ScaleSpace) -> tuple[int, ScaleSpace] | None:
    """Compute as many of the first layers as fuse, if any; return how many, and their result."""
    if torch.compiler.is_exporting():
        return _folded_for_export(layers, x)
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or is_transformed():
        return None
    if type(layers[0]) not in (ScaleCorrelation, ScaleBatchNorm) or is_sharing():
        return None
    space = ScaleSpace.of(x)
    level = space.levels[0]
    if not level.is_cpu or level.ndim != 4 or not level.numel() or space.voxel_size:
        return None
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else level.dtype
    if dtype not in _FUSED_DTYPES or level.dtype not in _FUSED_DTYPES:
        return None
    if not has_kernels(level):
        return None
    if not torch.is_grad_enabled() and (blocks := _inference_blocks(layers)):
        return sum(3 if norm else 1 for _, norm in blocks), _infer(blocks, space, dtype)
    norm = _norm_and_relu(layers, training=True)
    correlation = _correlation(layers[2:] if norm else layers)
    if not (norm or correlation):
        return None
    return 2 * bool(norm) + bool(correlation), _train(norm, correlation, space, dtype)


def _folded_for_export(layers: _Layers, x: Tensor | ScaleSpace) -> tuple[int, ScaleSpace] | None:
    """Exporting takes tens of milliseconds for each node, and normalising needs many."""
    correlation, norm = _correlation(layers), _norm_and_relu(layers[1:], training=False)
    if not (correlation and norm):
        return None
    weight, bias, _ = _fold(correlation, norm)
    space = scale_correlation(ScaleSpace.of(x), weight.unsqueeze(2), bias, correlation.stride)
    return 3, space.map(torch.relu)


def _correlation(layers: _Layers) -> ScaleCorrelation | None:
    layer = layers[0] if layers else None
    if type(layer) is not ScaleCorrelation or layer.weight.dtype != torch.float32:
        return None
    if layer.weight.ndim != 5:
        return None
    depth, height, width = layer.weight.shape[2:]
    return layer if depth == 1 and layer.groups == 1 and height == width and height % 2 else None


def _norm_and_relu(layers: _Layers, training: bool) -> ScaleBatchNorm | None:
    if len(layers) < 2 or type(layers[1]) is not nn.ReLU:
        return None
    norm = layers[0]
    if type(norm) is not ScaleBatchNorm:
        return None
    return norm if norm.training == training and norm.weight.dtype == torch.float32 else None


def _train(
    norm: ScaleBatchNorm | None,
    correlation: ScaleCorrelation | None,
    space: ScaleSpace,
    dtype: torch.dtype,
) -> ScaleSpace:
    from morphoscale.ops.cpu.fused import FusedLayer, Plan

    levels, dilations = list(space.levels), space.dilations
    stride = correlation.stride if correlation else 1
    definition = partial(_unfused, dilations, stride, norm.eps if norm else 0, dtype)
    plan = Plan(definition, dilations, stride, dtype)
    affine: tuple[Tensor | None, ...] = (None, None)
    filters: tuple[Tensor | None, ...] = (None, None)
    if correlation:
        filters = (correlation.weight.squeeze(2), correlation.bias)
    if norm:
        levels = [level.contiguous(memory_format=torch.channels_last) for level in levels]
        mean, variance = _track_statistics(norm, levels)
        plan = plan._replace(mean=mean, inverse_std=(variance + norm.eps).rsqrt())
        affine = (norm.weight, norm.bias)
    return space.with_levels(FusedLayer.apply(plan, *affine, *filters, *levels), stride)


def _unfused(
    dilations: Sequence[int],
    stride: int,
    eps: float,
    dtype: torch.dtype,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    *levels: Tensor,
) -> Sequence[Tensor]:
    """What `FusedLayer` computes, for the derivatives that its kernels lack."""
    space = ScaleSpace(levels, dilations)
    if norm_weight is not None:
        space = over_all_pixels(
            space, lambda x: F.batch_norm(x, None, None, norm_weight, norm_bias, True, eps=eps)
        ).map(torch.relu)
    if weight is not None:
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            space = scale_correlation(space, weight.unsqueeze(2), bias, stride)
    return space.levels


def _track_statistics(norm: ScaleBatchNorm, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
    from morphoscale.ops.cpu.normalization import moments

    norm.check_channels(levels[0])
    count = sum(level.numel() for level in levels) // len(norm.weight)
    if count < 2:
        raise ValueError("batch normalisation needs more than one value per channel to train")
    mean, variance = moments(levels)
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(variance * (count / (count - 1)), norm.momentum)
    return mean, variance


_Block = tuple[ScaleCorrelation, ScaleBatchNorm | None]


def _inference_blocks(layers: _Layers) -> list[_Block]:
    blocks = []
    while correlation := _correlation(layers):
        norm = _norm_and_relu(layers[1:], training=False)
        blocks.append((correlation, norm))
        layers = layers[3 if norm else 1 :]
    return blocks


def _infer(blocks: list[_Block], space: ScaleSpace, dtype: torch.dtype) -> ScaleSpace:
    """One level at a time through all the blocks, with normalisation folded into the filters."""
    from morphoscale.ops.cpu.convolution import convolve

    folded = [_fold(*block) for block in blocks]
    strides = [correlation.stride for correlation, _ in blocks]
    outputs = []
    for x, dilation in zip(space.levels, space.dilations):
        step, geometries = _skip_unread_pixels(strides, dilation)
        x = x[:, :, ::step, ::step]
        for (weight, bias, relu), geometry in zip(folded, geometries):
            x = convolve(x, weight, *geometry, dtype, bias, relu)
        outputs.append(x)
    return space.with_levels(outputs, math.prod(strides))


def _fold(
    correlation: ScaleCorrelation, norm: ScaleBatchNorm | None
) -> tuple[Tensor, Tensor | None, bool]:
    weight, bias = correlation.weight.squeeze(2), correlation.bias
    if norm is None:
        return weight, bias, False
    gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
    shift = -norm.running_mean if bias is None else bias - norm.running_mean
    return weight * gain[:, None, None, None], norm.bias + gain * shift, True


def _skip_unread_pixels(strides: list[int], dilation: int) -> tuple[int, list[tuple[int, int]]]:
    """Move strides as early as they go: an even dilation before stride 2 reads even pixels only.

    Returns the subsampling of the input, and each correlation's new stride and dilation.
    """
    step, geometries = 1, []
    for stride in reversed(strides):
        wanted = stride * step
        step = math.gcd(wanted, dilation)
        geometries.append((wanted // step, dilation // step))
    return step, geometries[::-1]
