from functools import partial

import pytest
import torch
import torch.nn.functional as F

from morphoscale import models, nn
from morphoscale.equivariance import equivariance_error
from morphoscale.models import Predictor, Pyramid


@pytest.mark.parametrize("cascade", [nn.GaussianCascade, nn.DilationCascade])
@pytest.mark.parametrize("subsample", [False, True])
def test_a_cascade_networks_features_are_equivariant(cascade, subsample):
    network = models.ScaleSegmenter(2, 3, cascade(3, subsample), width=4, spatial_dims=3)
    features = torch.nn.Sequential(network.lifting, network.trunk)
    assert equivariance_error(features, torch.rand(1, 2, 12, 17, 14)) < 1e-5
    inexact = torch.nn.Sequential(nn.DilationLifting(3, subsample), network.trunk)
    assert equivariance_error(inexact, torch.rand(1, 2, 12, 17, 14)) > 1e-4


def test_the_dilation_cascade_is_round():
    x = torch.zeros(1, 1, 3, 3, 3)
    x[0, 0, 1, 1, 1] = 10
    level = nn.DilationCascade(2, t=0.5)(x).levels[1][0, 0]
    assert [level[at].item() for at in [(0, 1, 1), (1, 1, 0), (0, 0, 1), (0, 0, 0)]] == [
        *(9.5, 9.5, 9, 8.5)
    ]


@pytest.mark.parametrize("lifting", [nn.BinomialLifting, nn.GaussianLifting, nn.DilationLifting])
def test_a_coarse_axis_waits_for_the_others(lifting):
    space = lifting([0.5, 1, 2, 4, 8], True, voxel_size=(2, 0.5, 0.5))(torch.rand(1, 1, 8, 32, 32))
    sizes = [tuple(level.shape[2:]) for level in space.relu().levels]
    assert sizes == [(16, 64, 64), (8, 32, 32), (8, 16, 16), (8, 8, 8), (4, 4, 4)]
    ramp = torch.arange(8.0).view(1, 1, 8, 1, 1).expand(1, 1, 8, 32, 32)
    levels = nn.IdentityLifting(4, True, voxel_size=(4, 1, 1))(ramp).aligned()
    torch.testing.assert_close(levels[:, :, :, :7], ramp[:, :, None, :7].expand(1, 1, 4, 7, 32, 32))


def test_a_coarse_axis_is_dilated_later():
    layer, x = nn.ScaleCorrelation(1, 2, spatial_dims=3), torch.rand(1, 1, 9, 12, 12)
    levels = layer(nn.IdentityLifting(3, voxel_size=(2, 1, 1))(x)).levels
    for level, gaps in zip(levels, [(1, 1, 1), (1, 2, 2), (2, 4, 4)]):
        expected = F.conv3d(x, layer.weight[:, :, 0], layer.bias, 1, gaps, gaps)
        torch.testing.assert_close(level, expected)


def test_a_planar_layer_says_how_to_take_volumes():
    with pytest.raises(ValueError, match="spatial_dims=3"):
        models.UNet()(torch.rand(1, 1, 8, 8, 8))


PARABOLIC = partial(nn.MorphPool2d, structure=nn.ParabolicStructure)
DENSE = {
    "segmenter": partial(models.ScaleSegmenter, lifting=nn.TopHatLifting(2), width=4),
    "pooled": partial(
        models.ScaleSegmenter,
        lifting=nn.GaussianLifting(2),
        pooling=PARABOLIC,
        unpooling=nn.MorphUnpool2d,
        width=4,
    ),
    "unet": partial(models.UNet, width=4, poolings=1),
    "down_up": partial(
        models.DownUp, pooling=nn.MorphPool2d, unpooling=nn.MaxUnpool2d, width=4, stages=1
    ),
    "pyramid": partial(
        models.unet_pyramid,
        lifting=nn.BinomialLifting([1, 1.5, 4], voxel_size=(1, 2, 1)),
        width=4,
        poolings=1,
        smallest=4,
    ),
}


@pytest.mark.parametrize("name", DENSE)
def test_dense_models_learn_and_tile_exactly(name):
    network, x = DENSE[name](1, 3, spatial_dims=3), torch.rand(1, 1, 170, 4, 5)
    network(x).square().mean().backward()
    assert all(weight.grad is not None for weight in network.parameters())
    predictor = Predictor(network, [0], [1], spatial_dims=3).eval()
    with torch.no_grad():
        whole, tiled = predictor(x), torch.zeros(1, 3, 170, 4, 5)
        pieces = list(predictor.tiles(x, tile=64))
    for region, piece in pieces:
        tiled[:, :, *region] = piece
    assert len(pieces) > 1
    torch.testing.assert_close(tiled, whole)


def test_classifiers_take_volumes():
    from monai.networks.nets import BasicUNet

    x = torch.rand(2, 1, 12, 10, 9)
    assert models.ScaleClassifier(lifting=nn.ClosingLifting(2), spatial_dims=3)(x).shape == (2, 10)
    foreign = Pyramid(BasicUNet(3, 1, 2, [2] * 6), smallest=32).eval()
    assert foreign(x).shape == (2, 2, 12, 10, 9)
