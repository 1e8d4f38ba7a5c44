"""What all the networks share: a lifting, a trunk of scale layers, and a reduction.

An ordinary convolutional network is the case of a single level.
"""

import math
from collections.abc import Callable
from fractions import Fraction

from torch import Tensor, nn

from morphoscale.functional.levels import resample, stack_levels
from morphoscale.nn import (
    Lifting,
    MaxReduction,
    Reduction,
    ScaleBatchNorm,
    ScaleCorrelation,
    ScaleSequential,
)

Sampling = Callable[[int], nn.Module]
"""Builds a pooling or unpooling module for a number of channels."""


def block(
    in_channels: int, out_channels: int, stride: int = 1, scale_size: int = 1
) -> list[nn.Module]:
    """3×3 correlation, batch normalisation and ReLU."""
    correlation = ScaleCorrelation(in_channels, out_channels, 3, scale_size, stride, bias=False)
    return [correlation, ScaleBatchNorm(out_channels), nn.ReLU()]


class Network(nn.Module):
    def __init__(
        self, lifting: Lifting, layers: list[nn.Module], reduction: Reduction | None = None
    ) -> None:
        super().__init__()
        self.lifting = lifting
        self.trunk = ScaleSequential(*layers)
        self.reduction = reduction or MaxReduction()
        correlations = [layer for layer in self.modules() if isinstance(layer, ScaleCorrelation)]
        self.mixes_levels = any(layer.weight.shape[2] > 1 for layer in correlations)
        if lifting.subsample and self.mixes_levels:
            raise ValueError("subsampled levels differ in size, so scale_size must be 1")

    def levels(self, image: Tensor) -> list[Tensor]:
        """The last features of each level, before the reduction."""
        return self.trunk.on_levels(self.lifting.lift(image), self.lifting.dilations)


class DenseNetwork(Network):
    """A network with an output for each pixel: (B,C,H,W) to (B,classes,H,W)."""

    def forward(self, image: Tensor) -> Tensor:
        levels = self.levels(image)
        if self.lifting.subsample:
            steps = [1 / Fraction(spacing) for spacing in self.lifting.spacings]
            levels = [resample(x, step, image.shape[2:]) for x, step in zip(levels, steps)]
        return levels[0] if len(levels) == 1 else self.reduction(stack_levels(levels))

    def footprint(self, contrast: float) -> tuple[int, int]:
        """How far an output pixel sees, and the smallest shift that the network commutes with.

        `contrast` is the span of the image's values, on which a quadratic lifting's reach depends.
        """
        lifting = self.lifting
        reach, _, period = self.trunk.footprint(lifting.dilations[-1])
        if lifting.subsample:
            reach = math.ceil((reach + 1) * lifting.spacings[-1]) + 1
            period *= math.lcm(*(Fraction(spacing).numerator for spacing in lifting.spacings))
        return reach + lifting.radius(lifting.spacings[-1] ** 2 / 16, contrast), period
