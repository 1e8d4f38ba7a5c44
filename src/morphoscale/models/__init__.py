"""Networks. Each takes images (B,C,H,W) in about [0, 1] and returns logits."""

from morphoscale.models.baselines import UNet, cnn
from morphoscale.models.classifier import ScaleClassifier
from morphoscale.models.down_up import DownUp
from morphoscale.models.from_scratch import unet_pyramid
from morphoscale.models.network import DenseNetwork, Network
from morphoscale.models.predictor import Predictor
from morphoscale.models.pretrained import pretrained_pyramid
from morphoscale.models.pyramid import Pyramid
from morphoscale.models.segmenter import ScaleSegmenter

__all__ = [
    "DenseNetwork",
    "DownUp",
    "Network",
    "Predictor",
    "Pyramid",
    "ScaleClassifier",
    "ScaleSegmenter",
    "UNet",
    "cnn",
    "pretrained_pyramid",
    "unet_pyramid",
]
