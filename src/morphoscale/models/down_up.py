"""The encoder-decoder of the MorphPool paper."""

from functools import partial

from torch import nn

from morphoscale.functional.checks import check_counts
from morphoscale.models.network import DenseNetwork, PoolingFor, UnpoolingFor, block
from morphoscale.nn import (
    Hourglass,
    IdentityLifting,
    MorphPool2d,
    MorphUnpool2d,
    ScaleCorrelation,
    ScaleSequential,
)
from morphoscale.nn.volumes import in_dims


class DownUp(DenseNetwork):
    """Stages of a 3×3 block and pooling, each twice as wide as the last, then the mirror image.

    Only the provenance skips from the encoder to the decoder. The defaults are the paper's.

    Args:
        in_channels: C.
        num_classes: The number of outputs for each pixel.
        pooling: Builds a `Pooling` from a number of channels.
        unpooling: Builds an `Unpooling` from a number of channels.
        width: The channels of the first stage.
        stages: The number of poolings.
        spatial_dims: 2 for images, or 3 for volumes (B,C,D,H,W).
    """

    def __init__(
        self,
        in_channels: int = 1,
        num_classes: int = 13,
        pooling: PoolingFor = MorphPool2d,
        unpooling: UnpoolingFor = MorphUnpool2d,
        width: int = 64,
        stages: int = 5,
        spatial_dims: int = 2,
    ) -> None:
        check_counts(width=width, stages=stages)
        if pooling is None or unpooling is None:
            raise ValueError("the down-up network needs a pooling and an unpooling")
        pooling, unpooling = in_dims(pooling, spatial_dims), in_dims(unpooling, spatial_dims)
        unit = partial(block, spatial_dims=spatial_dims)
        layers: list[nn.Module] = []
        for stage in reversed(range(stages)):
            wide = width * 2**stage
            middle = Hourglass(pooling(wide), ScaleSequential(*layers), unpooling(wide))
            if stage:
                layers = [*unit(wide // 2, wide), middle, *unit(wide, wide // 2)]
            else:
                first = unit(in_channels, wide)
                layers = [
                    *first,
                    middle,
                    ScaleCorrelation(wide, num_classes, spatial_dims=spatial_dims),
                ]
        super().__init__(IdentityLifting(levels=1), layers)
