"""A lean U-Net in a `Pyramid`, for data that no pretrained network suits."""

from functools import partial

from torch import Tensor, nn

from morphoscale.functional import Provenance
from morphoscale.functional.checks import check_counts
from morphoscale.models.network import DenseNetwork, block
from morphoscale.models.pyramid import Pyramid, finest_for
from morphoscale.nn import (
    FlatStructure,
    Hourglass,
    IdentityLifting,
    Lifting,
    MorphPool2d,
    Reduction,
    ScaleCorrelation,
    ScaleSequential,
    WeightedReduction,
)
from morphoscale.nn.pooling import enlarged
from morphoscale.nn.volumes import in_dims

_AMPLE_RADIUS = 5


def unet_pyramid(
    in_channels: int,
    num_classes: int,
    spatial_dims: int = 2,
    lifting: Lifting | None = None,
    reduction: Reduction | None = None,
    width: int = 16,
    poolings: int = 2,
    smallest: int = 16,
    largest: int = 80,
    finest_alone: float = 0.0,
    finest: float | None = None,
    smallest_radius: float | None = None,
) -> Pyramid:
    """A U-Net on each level. Tiles overlap by its reach, so they equal the whole.

    It has two convolutions at full resolution where `UNet` has five, which halves its cost.

    Args:
        in_channels, num_classes, spatial_dims: As in `UNet`.
        lifting: As in `Pyramid`.
        reduction: `WeightedReduction()` by default.
        width, poolings: As in `UNet`.
        smallest, largest, finest_alone: As in `Pyramid`.
        finest: As in `Pyramid`. By default, the coarsest octave from 1 on which `smallest_radius`
            is still 5 pixels.
        smallest_radius: Of the objects in the training images, if it is known.
    """
    check_counts(width=width, poolings=poolings)
    reduction = reduction or WeightedReduction()
    channels = in_channels * (lifting.channels_per_input if lifting else 1)
    outputs = num_classes + getattr(reduction, "own_channels", 0)
    network = _lean_unet(channels, outputs, width, poolings, spatial_dims)
    footprint = network.footprint(contrast=1)
    assert footprint is not None
    reach, period = footprint
    finest = finest_for(smallest_radius, _AMPLE_RADIUS) if finest is None else finest
    return Pyramid(
        network,
        lifting,
        reduction,
        period,
        smallest,
        finest,
        largest,
        reach,
        finest_alone=finest_alone,
    )


def _lean_unet(inputs: int, outputs: int, width: int, poolings: int, axes: int) -> DenseNetwork:
    unit = partial(block, spatial_dims=axes)
    pool = partial(in_dims(MorphPool2d, axes), kernel_size=2, structure=FlatStructure)

    def below(wide: int, layers: list[nn.Module]) -> list[nn.Module]:
        inner = Hourglass(pool(wide), ScaleSequential(*layers), _Enlarging(), skip=True)
        return [inner, *unit(2 * wide, wide)]

    layers: list[nn.Module] = []
    for depth in reversed(range(poolings)):
        narrow, wide = width * 2**depth, width * 2 ** (depth + 1)
        middle = below(wide, layers) if layers else []
        layers = [*unit(narrow, wide), *unit(wide, wide), *middle, *unit(wide, narrow)]
    head = ScaleCorrelation(width, outputs, kernel_size=1, spatial_dims=axes)
    return DenseNetwork(IdentityLifting(1), [*unit(inputs, width), *below(width, layers), head])


class _Enlarging(nn.Module):
    kernel_size = 3  # the next pooled pixel, beyond what an hourglass counts for its window

    def forward(self, y: Tensor, provenance: Provenance) -> Tensor:
        return enlarged(y, provenance)
