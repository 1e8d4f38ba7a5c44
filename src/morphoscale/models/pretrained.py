"""A pretrained backbone, with a head for the task, in a `Pyramid`."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from morphoscale.functional.checks import check_counts
from morphoscale.models.backbones import Backbone
from morphoscale.models.network import PoolingFor
from morphoscale.models.pyramid import Pyramid, finest_for
from morphoscale.nn import Lifting, Reduction, WeightedReduction

_AMPLE_RADIUS = 32
_LEAK = 0.1  # with no normalisation, plain ReLUs die


class FeatureDecoder(nn.Module):
    """A backbone's feature maps, added up from the coarsest down, as in a feature pyramid network.

    Args:
        backbone: Built with `features_only=True`.
        outputs: How many for each pixel.
        width: The channels at strides from 4; a finer stage has half as many.
    """

    def __init__(self, backbone: Backbone, outputs: int, width: int) -> None:
        super().__init__()
        self.backbone, self.image_size = backbone, backbone.image_size
        stages: Any = backbone.net.feature_info
        channels, strides = stages.channels()[::-1], stages.reduction()[::-1]
        widths = [width if stride >= 4 else width // 2 for stride in strides]
        self.lateral = nn.ModuleList(nn.Conv2d(*pair, 1) for pair in zip(channels, widths))
        following = [*widths[1:], widths[-1]]
        self.merge = nn.ModuleList(
            nn.Conv2d(*pair, 3, padding=1) for pair in zip(widths, following)
        )
        # From stride 2, each pixel gets outputs of its own. Coarser ones are interpolated.
        self.subpixels = strides[-1] if strides[-1] <= 2 else 1
        self.head = nn.Conv2d(widths[-1], outputs * self.subpixels**2, 1)

    def forward(self, image: Tensor) -> Tensor:
        is_channels_last = getattr(self.backbone.net, "output_fmt", None) == "NHWC"
        x = None
        for features, lateral, merge in zip(self.backbone(image)[::-1], self.lateral, self.merge):
            own = lateral(features.permute(0, 3, 1, 2) if is_channels_last else features)
            x = own if x is None else own + F.interpolate(x, own.shape[2:], mode="bilinear")
            x = F.leaky_relu(merge(F.leaky_relu(x, _LEAK)), _LEAK)
        return F.pixel_shuffle(self.head(x), self.subpixels)


def pretrained_pyramid(
    in_channels: int,
    num_classes: int,
    per_pixel: bool,
    backbone: str = "resnet18.a1_in1k",
    weights: str | None = None,
    load_weights: bool = True,
    largest_trained: int | None = None,
    pooling: PoolingFor | None = None,
    lifting: Lifting | None = None,
    reduction: Reduction | None = None,
    strides: tuple[int, int] = (4, 32),
    width: int = 64,
    smallest: int = 64,
    largest: int = 512,
    overlap: int = 128,
    finest: float | None = None,
    smallest_radius: float | None = None,
    spatial_dims: int = 2,
) -> Pyramid:
    """A timm classifier, or its features under a `FeatureDecoder`, shared over a pyramid.

    Args:
        in_channels: C.
        num_classes: The number of outputs.
        per_pixel: Whether they are for each pixel, or for each image.
        backbone: The name of a `Backbone`.
        weights, load_weights, largest_trained, pooling: As in `Backbone`.
        lifting: As in `Pyramid`.
        reduction: `WeightedReduction()` by default.
        strides: The finest and the coarsest feature maps that the decoder reads.
        width: The decoder's channels.
        smallest, largest, overlap: As in `Pyramid`.
        finest: As in `Pyramid`. By default, the coarsest octave from 1 on which `smallest_radius`
            is still 32 pixels.
        smallest_radius: Of the objects in the training images, if it is known.
        spatial_dims: Must be 2.
    """
    if spatial_dims != 2:
        raise ValueError("the pretrained backbones take planes; for volumes, use unet_pyramid")
    check_counts(width=width)
    reduction = reduction or WeightedReduction()
    outputs = num_classes + getattr(reduction, "own_channels", 0)
    channels = in_channels * (lifting.channels_per_input if lifting else 1)
    common = (backbone, channels, weights, load_weights, largest_trained, pooling)
    network: nn.Module
    if per_pixel:
        stages = _stages(backbone, *strides)
        features = Backbone(*common, features_only=True, out_indices=stages)
        network = FeatureDecoder(features, outputs, width)
    else:
        network = Backbone(*common, num_classes=outputs)
    finest = finest_for(smallest_radius, _AMPLE_RADIUS) if finest is None else finest
    multiple = strides[1] if per_pixel else 1
    return Pyramid(network, lifting, reduction, multiple, smallest, finest, largest, overlap)


def _stages(name: str, finest: int, coarsest: int) -> list[int]:
    stages: Any = Backbone(name, 3, "none", features_only=True).net.feature_info
    chosen = [
        index
        for index, stride in zip(stages.out_indices, stages.reduction())
        if finest <= stride <= coarsest
    ]
    if not chosen:
        raise ValueError(f"{name} has the strides {stages.reduction()}, and none within `strides`")
    return chosen
