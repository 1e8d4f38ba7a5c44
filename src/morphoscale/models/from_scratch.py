"""Our U-Net in a `Pyramid`, for data that no pretrained network suits."""

from morphoscale.models.baselines import UNet
from morphoscale.models.pyramid import Pyramid, finest_for
from morphoscale.nn import Lifting, Reduction, WeightedReduction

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
    finest: float | None = None,
    smallest_radius: float | None = None,
) -> Pyramid:
    """A `UNet` on each level. Tiles overlap by its reach, so they equal the whole.

    Args:
        in_channels, num_classes, spatial_dims: As in `UNet`.
        lifting: As in `Pyramid`.
        reduction: `WeightedReduction()` by default.
        width, poolings: As in `UNet`.
        smallest, largest: As in `Pyramid`.
        finest: As in `Pyramid`. By default, the coarsest octave from 1 on which `smallest_radius`
            is still 5 pixels.
        smallest_radius: Of the objects in the training images, if it is known.
    """
    reduction = reduction or WeightedReduction()
    outputs = num_classes + getattr(reduction, "own_channels", 0)
    channels = in_channels * (lifting.channels_per_input if lifting else 1)
    network = UNet(channels, outputs, width, poolings, spatial_dims)
    footprint = network.footprint(contrast=1)
    assert footprint is not None
    reach, period = footprint
    finest = finest_for(smallest_radius, _AMPLE_RADIUS) if finest is None else finest
    return Pyramid(network, lifting, reduction, period, smallest, finest, largest, reach)
