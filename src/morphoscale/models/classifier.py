"""The scale-invariant classifier of Sangalli et al."""

from collections.abc import Sequence

from torch import Tensor, nn

from morphoscale.models.network import Network, PoolingFor, block
from morphoscale.nn import DilationLifting, Lifting, Reduction, ScalePool, SpatialMax, StridedPool2d
from morphoscale.nn.members import call
from morphoscale.nn.volumes import in_dims


class ScaleClassifier(Network):
    """Lifting, 3×3 blocks, a maximum over positions, a reduction over levels, a dense layer.

    (B,C,H,W) becomes (B,classes). The defaults are the paper's.

    Args:
        in_channels: C.
        num_classes: The number of logits.
        lifting: `DilationLifting()` by default.
        pooling: How every second block halves the resolution: by its own stride (`StridedPool2d`),
            by the `Pooling` that this builds from a number of channels, or not at all (None).
        reduction: Over the levels; the maximum by default.
        widths: The channels of each block.
        scale_size: How many levels a filter spans.
        spatial_dims: 2 for images, or 3 for volumes (B,C,D,H,W).

    Examples:
        >>> import torch
        >>> ScaleClassifier()(torch.rand(2, 1, 40, 40)).shape
        torch.Size([2, 10])
    """

    def __init__(
        self,
        in_channels: int = 1,
        num_classes: int = 10,
        lifting: Lifting | None = None,
        pooling: PoolingFor | None = StridedPool2d,
        reduction: Reduction | None = None,
        widths: Sequence[int] = (16, 16, 32, 32, 64),
        scale_size: int = 1,
        spatial_dims: int = 2,
    ) -> None:
        lifting, pooling = lifting or DilationLifting(), in_dims(pooling, spatial_dims)
        inputs = [in_channels * lifting.channels_per_input, *widths]
        layers: list[nn.Module] = []
        for index, width in enumerate(widths):
            pool = pooling(width) if pooling and index % 2 else None
            strided = isinstance(pool, StridedPool2d)
            layers += block(inputs[index], width, 2 if strided else 1, scale_size, spatial_dims)
            if pool and not strided:
                layers.append(ScalePool(pool))
        super().__init__(lifting, layers, reduction)
        self.peak = SpatialMax()
        self.dense = nn.Linear(widths[-1] - getattr(reduction, "own_channels", 0), num_classes)

    def features(self, image: Tensor) -> Tensor:
        """The pooled features (B,widths[-1]) that the dense layer reads."""
        return call(self.reduction, call(self.peak, self.scale_space(image)))

    def forward(self, image: Tensor) -> Tensor:
        return self.dense(self.features(image))
