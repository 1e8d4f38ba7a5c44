"""The locally scale-invariant segmenter of Sangalli et al."""

from functools import partial

from morphoscale.models.network import DenseNetwork, PoolingFor, UnpoolingFor, block
from morphoscale.nn import (
    DilationLifting,
    Hourglass,
    Lifting,
    Reduction,
    ScaleCorrelation,
    ScaleSequential,
)
from morphoscale.nn.volumes import in_dims


class ScaleSegmenter(DenseNetwork):
    """Lifting, six 3×3 scale cross-correlations, and a reduction over levels.

    The defaults are the paper's. With `pooling` and `unpooling`, the four middle layers run at
    ½, ¼, ½ and full resolution.

    Args:
        in_channels: C.
        num_classes: The number of outputs for each pixel.
        lifting: `DilationLifting()` by default.
        pooling: Builds a `Pooling` from a number of channels.
        unpooling: Builds an `Unpooling` from a number of channels.
        reduction: Over the levels; the maximum by default.
        width: The channels of each hidden layer.
        scale_size: How many levels a filter spans.
        skip: Whether features also go around each pooling, as in a U-Net.
        spatial_dims: 2 for images, or 3 for volumes (B,C,D,H,W).

    Examples:
        >>> import torch
        >>> ScaleSegmenter()(torch.rand(2, 1, 40, 40)).shape
        torch.Size([2, 3, 40, 40])
    """

    def __init__(
        self,
        in_channels: int = 1,
        num_classes: int = 3,
        lifting: Lifting | None = None,
        pooling: PoolingFor | None = None,
        unpooling: UnpoolingFor | None = None,
        reduction: Reduction | None = None,
        width: int = 16,
        scale_size: int = 1,
        skip: bool = False,
        spatial_dims: int = 2,
    ) -> None:
        lifting = lifting or DilationLifting()
        stage = partial(block, out_channels=width, scale_size=scale_size, spatial_dims=spatial_dims)
        pooling, unpooling = in_dims(pooling, spatial_dims), in_dims(unpooling, spatial_dims)
        layers = stage(in_channels * lifting.channels_per_input)
        if pooling and unpooling:
            joined = 2 * width if skip else width
            inner = Hourglass(
                pooling(width), ScaleSequential(*stage(width)), unpooling(width), skip
            )
            middle = ScaleSequential(*stage(width), inner, *stage(joined))
            layers += [Hourglass(pooling(width), middle, unpooling(width), skip), *stage(joined)]
        elif pooling or unpooling or skip:
            raise ValueError("pooling and unpooling go together, and skip needs both")
        else:
            layers += [layer for _ in range(4) for layer in stage(width)]
        outputs = num_classes + getattr(reduction, "own_channels", 0)
        layers.append(ScaleCorrelation(width, outputs, 3, scale_size, spatial_dims=spatial_dims))
        super().__init__(lifting, layers, reduction)
