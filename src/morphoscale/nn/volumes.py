"""The poolings and unpoolings for (B,C,D,H,W). Each is its planar one with another axis."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from morphoscale.nn.pooling import (
    BilinearUnpool2d,
    MaxUnpool2d,
    MorphPool2d,
    MorphUnpool2d,
    StridedPool2d,
)

Builder = TypeVar("Builder", bound=Callable[..., Any] | None)


class MorphPool3d(MorphPool2d):
    """`morph_pool3d` with a structuring function of its own; replaces `torch.nn.MaxPool3d`.

    Args:
        channels, kernel_size, stride, structure, return_provenance: As in `MorphPool2d`. The side
            is 6 at most, and `structure` also gets `spatial_dims=3`.
    """

    spatial_dims = 3


class MorphUnpool3d(MorphUnpool2d):
    """`morph_unpool3d` with a structuring function of its own; replaces `torch.nn.MaxUnpool3d`.

    Args:
        channels, kernel_size, structure: As in `MorphUnpool2d`. The side is 6 at most, and
            `structure` also gets `spatial_dims=3`.
    """

    spatial_dims = 3


class StridedPool3d(StridedPool2d):
    """A zero-padded 3×3×3 convolution with stride 2.

    Args:
        channels: C, which it keeps.
    """

    spatial_dims = 3


class TrilinearUnpool3d(BilinearUnpool2d):
    """Trilinear interpolation, then a zero-padded 3×3×3 convolution.

    Args:
        channels: C, which it keeps.
    """

    spatial_dims = 3


class MaxUnpool3d(MaxUnpool2d):
    """Each value at its winner's place among zeros, then a 3×3×3 convolution.

    Args:
        channels: C, which it keeps.
    """

    spatial_dims = 3


_FOR_VOLUMES: dict[object, type] = {
    kind.__base__: kind
    for kind in (MorphPool3d, MorphUnpool3d, StridedPool3d, TrilinearUnpool3d, MaxUnpool3d)
}


def in_dims(build: Builder, spatial_dims: int) -> Builder:
    """`build`, with a planar pooling or unpooling of ours replaced for volumes."""
    if spatial_dims == 2:
        return build
    if isinstance(build, partial):
        return cast(Builder, partial(in_dims(build.func, 3), *build.args, **build.keywords))
    return cast(Builder, _FOR_VOLUMES.get(build, build))
