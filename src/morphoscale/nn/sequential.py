"""A chain of scale layers, fused where that is faster."""

import math
from collections.abc import Sequence

from torch import Tensor, nn

from morphoscale.functional.levels import stack_levels
from morphoscale.nn import fusion
from morphoscale.nn.layers import ScaleLayer

_POINTWISE = (nn.ReLU, nn.LeakyReLU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid)


class ScaleSequential(ScaleLayer, nn.Sequential):
    """Computes what `torch.nn.Sequential` would, for modules on (B,C,S,H,W).

    Scale layers and activations pass the levels on unstacked. On the CPU, correlation, batch
    normalisation and ReLU are fused, which about halves time and memory. The inner layers' hooks
    are not called, and fused layers have no second derivative: use `torch.nn.Sequential` for those.

    >>> import torch
    >>> from morphoscale.nn import ScaleBatchNorm, ScaleCorrelation
    >>> block = ScaleSequential(ScaleCorrelation(1, 8), ScaleBatchNorm(8), nn.ReLU())
    >>> block(torch.rand(2, 1, 5, 16, 16)).shape
    torch.Size([2, 8, 5, 16, 16])
    """

    def on_levels(self, levels: list[Tensor], dilations: Sequence[int]) -> list[Tensor]:
        layers = list(self)
        while layers:
            done, levels = fusion.fuse_first(layers, levels, dilations)
            if not done:
                levels = apply_to_levels(layers[0], levels, dilations)
            layers = layers[max(done, 1) :]
        return levels

    def footprint(self, dilation: int) -> tuple[int, int, int]:
        reach, stride, period = 0, 1, 1
        for layer in self:
            if isinstance(layer, ScaleLayer):
                own_reach, own_stride, own_period = layer.footprint(dilation)
                reach += stride * own_reach
                period = math.lcm(period, stride * own_period)
                stride *= own_stride
        return reach, stride, period


def apply_to_levels(
    layer: nn.Module, levels: list[Tensor], dilations: Sequence[int]
) -> list[Tensor]:
    if isinstance(layer, ScaleLayer):
        return layer.on_levels(levels, dilations)
    if type(layer) in _POINTWISE:  # a copy, because a level may be a view of several
        return [
            layer(level.clone() if getattr(layer, "inplace", False) else level) for level in levels
        ]
    return list(layer(stack_levels(levels)).unbind(2))
