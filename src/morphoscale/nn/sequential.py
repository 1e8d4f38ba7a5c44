"""A chain of scale layers, fused where that is faster."""

from typing import Any

from torch import nn

from morphoscale.functional import ScaleSpace
from morphoscale.nn import fusion
from morphoscale.nn.layers import Footprint, ScaleLayer
from morphoscale.nn.members import call, footprint_of_chain, is_hooked


class ScaleSequential(ScaleLayer, nn.Sequential):
    """Computes what `torch.nn.Sequential` would, hooks and higher derivatives included.

    Scale layers and activations hand the levels on without stacking them. On the CPU, correlation,
    batch normalisation and ReLU are fused, which about halves time and memory. A layer with a hook
    is not fused, and nothing is under `torch.func`.

    Args:
        layers: The modules, in order, or an `OrderedDict` of them.

    Examples:
        >>> import torch
        >>> from morphoscale.nn import ScaleBatchNorm, ScaleCorrelation
        >>> block = ScaleSequential(ScaleCorrelation(1, 8), ScaleBatchNorm(8), nn.ReLU())
        >>> block(torch.rand(2, 1, 5, 16, 16)).shape
        torch.Size([2, 8, 5, 16, 16])
    """

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__(*layers)

    def forward(self, x: Any) -> Any:
        layers = list(self)
        fusable = [None if is_hooked(layer) else layer for layer in layers]
        y, done = x, 0
        while done < len(layers):
            count, y = fusion.fuse_first(fusable[done:], y) or (1, call(layers[done], y))
            done += count
        return y.like(x) if isinstance(y, ScaleSpace) else y

    def footprint(self, dilation: int) -> Footprint | None:
        return footprint_of_chain(self, dilation)
