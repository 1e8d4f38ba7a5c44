"""Networks that know nothing of scale."""

from functools import partial

from torch import nn

from morphoscale.functional.checks import check_counts
from morphoscale.models.classifier import ScaleClassifier
from morphoscale.models.network import DenseNetwork, Network, block
from morphoscale.models.segmenter import ScaleSegmenter
from morphoscale.nn import (
    BilinearUnpool2d,
    FlatStructure,
    Hourglass,
    IdentityLifting,
    MorphPool2d,
    ScaleCorrelation,
    ScaleSequential,
)
from morphoscale.nn.volumes import in_dims


def cnn(in_channels: int, num_classes: int, per_pixel: bool, spatial_dims: int = 2) -> Network:
    """The paper's segmenter or classifier on the image alone: the same filters, on one level.

    Args:
        in_channels: C.
        num_classes: The number of logits.
        per_pixel: Whether there are logits for each pixel (the segmenter) or for each image (the
            classifier). The filters are 3×3 either way.
        spatial_dims: 2 for images, or 3 for volumes (B,C,D,H,W).
    """
    network = ScaleSegmenter if per_pixel else ScaleClassifier
    return network(in_channels, num_classes, IdentityLifting(levels=1), spatial_dims=spatial_dims)


class UNet(DenseNetwork):
    """A U-Net with batch normalisation, zero padding, 2×2 max pooling and bilinear upsampling.

    Args:
        in_channels: C.
        num_classes: The number of outputs for each pixel.
        width: The channels at full resolution, which each pooling doubles.
        poolings: How many times the resolution is halved.
        spatial_dims: 2 for images, or 3 for volumes (B,C,D,H,W).
    """

    def __init__(
        self,
        in_channels: int = 1,
        num_classes: int = 3,
        width: int = 16,
        poolings: int = 3,
        spatial_dims: int = 2,
    ) -> None:
        check_counts(width=width, poolings=poolings)
        pool = partial(in_dims(MorphPool2d, spatial_dims), kernel_size=2, structure=FlatStructure)
        unpool = in_dims(BilinearUnpool2d, spatial_dims)
        unit = partial(block, spatial_dims=spatial_dims)
        wide = width * 2**poolings
        layers: list[nn.Module] = [*unit(wide // 2, wide), *unit(wide, wide // 2)]
        for depth in reversed(range(poolings)):
            wide = width * 2**depth
            inputs, outputs = (wide // 2, wide // 2) if depth else (in_channels, wide)
            middle = Hourglass(pool(wide), ScaleSequential(*layers), unpool(wide), True)
            down = [*unit(inputs, wide), *unit(wide, wide)]
            layers = [*down, middle, *unit(2 * wide, wide), *unit(wide, outputs)]
        layers.append(
            ScaleCorrelation(width, num_classes, kernel_size=1, spatial_dims=spatial_dims)
        )
        super().__init__(IdentityLifting(levels=1), layers)
