"""Layers from one scale-space to another."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphoscale.functional import ScaleSpace, scale_correlation
from morphoscale.functional.checks import check_counts, check_spatial_dims
from morphoscale.functional.scale_space import Operand
from morphoscale.nn.pooling import Pooling
from morphoscale.ops.transforms import is_transformed


class Footprint(NamedTuple):
    """In input pixels: how far a layer looks, its stride, and the shifts that it commutes with."""

    reach: int = 0
    stride: int = 1
    period: int = 1


class ScaleLayer(nn.Module):
    """A module from a `ScaleSpace` to another, or from a plain (B,C,S,H,W) of octaves to another.

    A subclass defines `forward`, and `footprint` so that its networks can be tiled.

    Examples:
        >>> class Negate(ScaleLayer):
        ...     def forward(self, x):
        ...         return ScaleSpace.of(x).map(torch.neg).like(x)
        ...
        ...     def footprint(self, dilation):
        ...         return 0, 1, 1
    """

    def footprint(self, dilation: int) -> Footprint | None:
        """Reach, stride and period in evaluation mode, on a level of that `dilation`, if known."""
        return None


class ScaleCorrelation(ScaleLayer):
    """`scale_correlation` with learned filters, which each level dilates by its spacing.

    Args:
        in_channels: C.
        out_channels: O.
        kernel_size: The filters' side, or one for each spatial axis.
        scale_size: How many levels a filter spans: its own, and those above.
        stride: The step from one output pixel to the next.
        bias: Whether to learn a bias, which starts at 0.
        groups: Into how many separate blocks the channels fall, as in `torch.nn.Conv2d`.
        spatial_dims: 2 for images or 3 for volumes, where `kernel_size` is one side.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | Sequence[int] = 3,
        scale_size: int = 1,
        stride: int = 1,
        bias: bool = True,
        groups: int = 1,
        spatial_dims: int = 2,
    ) -> None:
        super().__init__()
        check_counts(
            in_channels=in_channels,
            out_channels=out_channels,
            scale_size=scale_size,
            stride=stride,
            groups=groups,
        )
        check_spatial_dims(spatial_dims)
        sides = kernel_size if isinstance(kernel_size, Sequence) else [kernel_size] * spatial_dims
        if len(sides) not in (spatial_dims, 3):
            raise ValueError(f"kernel_size must be a side, or one for each axis, not {sides}")
        for side in sides:
            check_counts(kernel_size=side)
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{in_channels} and {out_channels} channels do not both fall into {groups} groups"
            )
        self.stride, self.groups = stride, groups
        shape = (out_channels, in_channels // groups, scale_size, *sides)
        bound = 1 / math.sqrt(math.prod(shape[1:]))
        self.weight = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(out_channels)) if bias else None

    def forward(self, x: Operand) -> Operand:
        return scale_correlation(x, self.weight, self.bias, self.stride, self.groups)

    def footprint(self, dilation: int) -> Footprint:
        return Footprint(dilation * (max(self.weight.shape[3:]) // 2), self.stride, self.stride)

    def extra_repr(self) -> str:
        return f"weight={tuple(self.weight.shape)}, stride={self.stride}, groups={self.groups}"


class ScaleBatchNorm(ScaleLayer):
    """Batch normalisation whose statistics and weights are shared by all levels.

    Sharing is what keeps it equivariant, in evaluation mode. It equals `torch.nn.BatchNorm3d`.

    Args:
        channels: C.
        eps: Added to the variance.
        momentum: The share of each batch in the running statistics.
    """

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int, eps: float = 1e-5, momentum: float = 0.1) -> None:
        super().__init__()
        self.eps, self.momentum = eps, momentum
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def forward(self, x: Operand) -> Operand:
        space = ScaleSpace.of(x)
        self.check_channels(space.levels[0])
        if self.training:
            return over_all_pixels(space, self._normalize).like(x)
        return space.map(self._normalize).like(x)

    def footprint(self, dilation: int) -> Footprint:
        return Footprint()

    def check_channels(self, level: Tensor) -> None:
        if level.shape[1] != len(self.weight):
            raise ValueError(f"expected {len(self.weight)} input channels, got {level.shape[1]}")

    def _normalize(self, x: Tensor) -> Tensor:
        statistics = (self.running_mean, self.running_var)
        return F.batch_norm(
            x, *statistics, self.weight, self.bias, self.training, self.momentum, self.eps
        )


def over_all_pixels(space: ScaleSpace, normalize: Callable[[Tensor], Tensor]) -> ScaleSpace:
    """`normalize`, called once on all the pixels of all the levels, with channels on axis 1."""
    if len(space.levels) == 1:
        return space.map(normalize)
    pixels = [level.movedim(1, -1) for level in space.levels]
    rows = [level.flatten(0, -2) for level in pixels]
    results = normalize(torch.cat(rows)).split([row.shape[0] for row in rows])
    return space.with_levels([y.reshape(x.shape).movedim(-1, 1) for x, y in zip(pixels, results)])


class ScalePool(ScaleLayer):
    """A pooling module on every level, with its window dilated by the level's spacing.

    Args:
        pool: A `Pooling`, whose provenance is dropped.
    """

    def __init__(self, pool: Pooling) -> None:
        super().__init__()
        self.pool = pool

    def forward(self, x: Operand) -> Operand:
        space = ScaleSpace.of(x)
        results = [self.pool(*pair) for pair in zip(space.levels, space.dilations)]
        levels = [y if isinstance(y, Tensor) else y[0] for y in results]
        return space.with_levels(levels, self.pool.stride).like(x)

    def footprint(self, dilation: int) -> Footprint:
        stride = self.pool.stride
        return Footprint(dilation * (self.pool.kernel_size // 2), stride, stride)


class SpatialMax(ScaleLayer):
    """The maximum over the positions of each level: (B,C,S,H,W) becomes (B,C,S).

    It takes subsampled levels too. Among equal pixels, the first gets the gradient.
    """

    def forward(self, x: Operand) -> Operand:
        space = ScaleSpace.of(x)
        return ScaleSpace([_peak(level) for level in space.levels], space.spacings).like(x)


def _peak(x: Tensor) -> Tensor:
    if (x.requires_grad or is_transformed()) and not torch.compiler.is_exporting():
        planes = x.flatten(2, -2)
        return F.max_pool2d(planes, list(planes.shape[2:])).flatten(1)  # a much cheaper backward
    return x.amax(tuple(range(2, x.ndim)))
