"""The encoder-decoder of the MorphPool paper."""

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
    """

    def __init__(
        self,
        in_channels: int = 1,
        num_classes: int = 13,
        pooling: PoolingFor = MorphPool2d,
        unpooling: UnpoolingFor = MorphUnpool2d,
        width: int = 64,
        stages: int = 5,
    ) -> None:
        check_counts(width=width, stages=stages)
        if pooling is None or unpooling is None:
            raise ValueError("the down-up network needs a pooling and an unpooling")
        layers: list[nn.Module] = []
        for stage in reversed(range(stages)):
            wide = width * 2**stage
            middle = Hourglass(pooling(wide), ScaleSequential(*layers), unpooling(wide))
            if stage:
                layers = [*block(wide // 2, wide), middle, *block(wide, wide // 2)]
            else:
                layers = [*block(in_channels, wide), middle, ScaleCorrelation(wide, num_classes)]
        super().__init__(IdentityLifting(levels=1), layers)
