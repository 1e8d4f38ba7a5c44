"""What all the networks share: a lifting, a trunk of scale layers, and a reduction.

An ordinary convolutional network is the case of a single level.
"""

import math
from collections.abc import Callable
from fractions import Fraction

import torch
from torch import Tensor, nn

from morphoscale.functional import scale_correlation
from morphoscale.nn import (
    Lifting,
    MaxReduction,
    Pooling,
    Reduction,
    ScaleBatchNorm,
    ScaleCorrelation,
    ScaleSequential,
    ScaleSpace,
    Unpooling,
    WeightedReduction,
)
from morphoscale.nn.members import call, is_hooked
from morphoscale.nn.reductions import local_scale

_CLASSES_AT_ONCE = 4
_KNOWN_PACKAGES = ("morphoscale.", "torch.nn.")

PoolingFor = Callable[[int], Pooling]
UnpoolingFor = Callable[[int], Unpooling]
"""Each builds its module for a number of channels."""


def block(
    in_channels: int, out_channels: int, stride: int = 1, scale_size: int = 1, spatial_dims: int = 2
) -> list[nn.Module]:
    """3×3 correlation, batch normalisation and ReLU."""
    correlation = ScaleCorrelation(
        in_channels, out_channels, 3, scale_size, stride, bias=False, spatial_dims=spatial_dims
    )
    return [correlation, ScaleBatchNorm(out_channels), nn.ReLU()]


class Network(nn.Module):
    """The parts of a network. A subclass puts them together in `forward`.

    Args:
        lifting: From the image to its scale-space.
        layers: The modules of the trunk, each from a scale-space to another.
        reduction: Over the levels; the maximum by default.
    """

    def __init__(
        self, lifting: Lifting, layers: list[nn.Module], reduction: Reduction | None = None
    ) -> None:
        super().__init__()
        self.lifting = lifting
        self.trunk = ScaleSequential(*layers)
        self.reduction = reduction or MaxReduction()
        correlations = [layer for layer in self.modules() if isinstance(layer, ScaleCorrelation)]
        if lifting.subsample and any(layer.weight.shape[2] > 1 for layer in correlations):
            raise ValueError("subsampled levels differ in size, so scale_size must be 1")

    def scale_space(self, image: Tensor) -> ScaleSpace:
        """The trunk's output for `image`."""
        return call(self.trunk, ScaleSpace.of(self.lifting(image)))

    def levels(self, image: Tensor) -> list[Tensor]:
        """The last features of each level, before the reduction."""
        return list(self.scale_space(image).levels)


class DenseNetwork(Network):
    """A network with an output for each pixel: (B,C,H,W) to (B,classes,H,W).

    It equals `torch.nn.Sequential(lifting, *layers, reduction)`.

    Args:
        lifting, layers, reduction: As in `Network`.
    """

    def forward(self, image: Tensor) -> Tensor:
        return call(self.reduction, self.scale_space(image))

    def local_scale(self, image: Tensor) -> Tensor:
        """(B,H,W): the spacing that a `WeightedReduction` prefers at each pixel."""
        return local_scale(self.reduction, self.scale_space(image))

    def infer(self, image: Tensor, *region: slice) -> Tensor:
        """`self(image)[:, :, *region]`, made a few classes at a time where that is the same.

        Before the reduction every level has a value for each class and pixel, which for many
        classes is far more than the output itself.
        """
        *body, head = self.trunk
        if type(head) is not ScaleCorrelation or not self._gains_by_parts(head):
            return self(image)[:, :, *region]
        features = call(ScaleSequential(*body), ScaleSpace.of(self.lifting(image)))
        output = None
        for start in range(0, len(head.weight), _CLASSES_AT_ONCE):
            some = slice(start, start + _CLASSES_AT_ONCE)
            bias = None if head.bias is None else head.bias[some]
            levels = scale_correlation(features, head.weight[some], bias, head.stride)
            part = self.reduction(levels)[:, :, *region]
            if output is None:
                output = part.new_empty(len(part), len(head.weight), *part.shape[2:])
            output[:, some] = part
        assert output is not None
        return output

    def _gains_by_parts(self, head: ScaleCorrelation) -> bool:
        is_separable = head.groups == 1 and not isinstance(self.reduction, WeightedReduction)
        is_large = len(head.weight) > _CLASSES_AT_ONCE and len(self.lifting.spacings) > 1
        return is_separable and is_large and self._may_be_split(self.trunk, head)

    def has_independent_levels(self) -> bool:
        """Whether inference may take one level at a time, and that in tiles."""
        modules = list(self.trunk.modules())
        is_known = all(type(m).__module__.startswith(_KNOWN_PACKAGES) for m in modules)
        spans = [m.weight.shape[2] for m in modules if isinstance(m, ScaleCorrelation)]
        footprint = self.trunk.footprint(1)
        keeps_size = footprint is not None and footprint.stride == 1
        return is_known and keeps_size and set(spans) == {1} and self._may_be_split(*modules)

    def _may_be_split(self, *parts: nn.Module) -> bool:
        """Whether nobody could tell that `forward` was not called."""
        return (
            type(self).forward is DenseNetwork.forward
            and type(self).scale_space is Network.scale_space
            and type(self.reduction).__module__ == Reduction.__module__
            and not any(map(is_hooked, (self, self.reduction, *parts)))
            and not (torch.is_grad_enabled() or self.training)
        )

    def footprint(self, contrast: float) -> tuple[int, int] | None:
        """How far an output pixel sees, and the smallest shift that the network commutes with.

        `contrast` is the span of the image's values, on which a quadratic lifting's reach depends.
        The answer holds in evaluation mode. It is None if the reach of any part is not known.
        """
        spacings, subsample = self.lifting.spacings, self.lifting.subsample
        trunk = self.trunk.footprint(1 if subsample else int(spacings[-1]))
        radius = self.lifting.radius(spacings[-1] ** 2 / 16, contrast)
        if trunk is None or radius is None or not isinstance(self.reduction, Reduction):
            return None
        reach, _, period = trunk
        if subsample:
            reach = math.ceil((reach + 1) * spacings[-1]) + 1
            period *= math.lcm(*(Fraction(spacing).numerator for spacing in spacings))
        return reach + radius, period
