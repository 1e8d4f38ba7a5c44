"""Recognising runs of layers that the CPU kernels compute at once."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from morphoscale.nn.layers import ScaleBatchNorm, ScaleCorrelation

_FUSED_DTYPES = (torch.float32, torch.bfloat16)


def fuse_first(
    layers: Sequence[nn.Module], levels: list[Tensor], dilations: Sequence[int]
) -> tuple[int, list[Tensor]]:
    """Compute as many of the first layers as fuse; return how many, and the levels after them."""
    x = levels[0]
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or not x.is_cpu or not x.numel():
        return 0, levels
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
    if dtype not in _FUSED_DTYPES or x.dtype not in _FUSED_DTYPES:
        return 0, levels
    if not torch.is_grad_enabled() and (blocks := _inference_blocks(layers)):
        return _infer(blocks, levels, dilations, dtype)
    norm = _norm_and_relu(layers, training=True)
    correlation = _correlation(layers[2:] if norm else layers)
    if not (norm or correlation):
        return 0, levels
    return 2 * bool(norm) + bool(correlation), _train(norm, correlation, levels, dilations, dtype)


def _correlation(layers: Sequence[Any]) -> ScaleCorrelation | None:
    if layers and type(layers[0]) is ScaleCorrelation and layers[0].weight.dtype == torch.float32:
        depth, side = layers[0].weight.shape[2:4]
        return layers[0] if depth == 1 and side % 2 else None
    return None


def _norm_and_relu(layers: Sequence[Any], training: bool) -> ScaleBatchNorm | None:
    if [type(layer) for layer in layers[:2]] != [ScaleBatchNorm, nn.ReLU]:
        return None
    norm = layers[0]
    return norm if norm.training == training and norm.weight.dtype == torch.float32 else None


def _train(
    norm: ScaleBatchNorm | None,
    correlation: ScaleCorrelation | None,
    levels: list[Tensor],
    dilations: Sequence[int],
    dtype: torch.dtype,
) -> list[Tensor]:
    from morphoscale.ops.cpu.fused import FusedLayer, Plan

    plan = Plan(dilations, correlation.stride if correlation else 1, dtype)
    affine: tuple[Tensor | None, ...] = (None, None)
    filters: tuple[Tensor | None, ...] = (None, None)
    if correlation:
        filters = (correlation.weight.squeeze(2), correlation.bias)
    if norm:
        levels = [level.contiguous(memory_format=torch.channels_last) for level in levels]
        mean, variance = _track_statistics(norm, levels)
        plan = plan._replace(mean=mean, inverse_std=(variance + norm.eps).rsqrt())
        affine = (norm.weight, norm.bias)
    return list(FusedLayer.apply(plan, *affine, *filters, *levels))


def _track_statistics(norm: ScaleBatchNorm, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
    from morphoscale.ops.cpu.normalization import moments

    channels = len(norm.weight)
    if levels[0].shape[1] != channels:
        raise ValueError(f"expected {channels} input channels, got {levels[0].shape[1]}")
    count = sum(level.numel() for level in levels) // channels
    if count < 2:
        raise ValueError("batch normalisation needs more than one value per channel to train")
    mean, variance = moments(levels)
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(variance * (count / (count - 1)), norm.momentum)
    return mean, variance


_Block = tuple[ScaleCorrelation, ScaleBatchNorm | None]


def _inference_blocks(layers: Sequence[nn.Module]) -> list[_Block]:
    blocks = []
    while correlation := _correlation(layers):
        norm = _norm_and_relu(layers[1:], training=False)
        blocks.append((correlation, norm))
        layers = layers[3 if norm else 1 :]
    return blocks


def _infer(
    blocks: list[_Block], levels: list[Tensor], dilations: Sequence[int], dtype: torch.dtype
) -> tuple[int, list[Tensor]]:
    """One level at a time through all the blocks, with normalisation folded into the filters."""
    from morphoscale.ops.cpu.convolution import convolve

    folded = [_fold(*block) for block in blocks]
    outputs = []
    for x, dilation in zip(levels, dilations):
        step, geometries = _skip_unread_pixels([c.stride for c, _ in blocks], dilation)
        x = x[:, :, ::step, ::step]
        for (weight, bias, relu), geometry in zip(folded, geometries):
            x = convolve(x, weight, *geometry, dtype, bias, relu)
        outputs.append(x)
    return sum(3 if norm else 1 for _, norm in blocks), outputs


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
