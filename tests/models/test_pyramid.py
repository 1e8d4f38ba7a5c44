import copy
from fractions import Fraction

import numpy as np
import pytest
import torch
import torchvision
from scipy import ndimage
from torch import nn

from morphoscale import nn as mnn
from morphoscale.functional.levels import resample
from morphoscale.models import (
    Predictor,
    Pyramid,
    ScaleClassifier,
    ScaleSegmenter,
    UNet,
    level_tiles,
    pretrained_pyramid,
)


def monai_unet(outputs=3):
    from monai.networks.nets import UNet

    return UNet(2, 3, outputs, channels=(4, 8, 8), strides=(2, 2))


def small_dense(outputs=3):
    """It looks 6 pixels to each side, and gives half the resolution."""
    return nn.Sequential(
        nn.Conv2d(1, 4, 5, 2, 2), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, outputs, 3, padding=1)
    )


def test_binomial_levels_match_scipy():
    image = torch.rand(1, 1, 37, 50, dtype=torch.float64)
    expected = image[0, 0].numpy()
    for level in mnn.BinomialLifting(4)(image).levels:
        np.testing.assert_allclose(level[0, 0], expected)
        expected = ndimage.correlate(expected, np.outer(*[[1, 2, 1]] * 2) / 16, mode="nearest")
        expected = expected[::2, ::2]


@pytest.mark.parametrize("build", [lambda: torchvision.models.resnet18(num_classes=4), monai_unet])
@pytest.mark.parametrize("lifting", [mnn.BinomialLifting(4), mnn.DilationCascade(4)])
@torch.no_grad()
def test_halving_the_image_shifts_the_levels_by_one_octave(build, lifting):
    pyramid, image = Pyramid(build(), lifting, smallest=16).eval(), torch.rand(2, 3, 135, 90)
    levels, of_half = pyramid.levels(image), pyramid.levels(lifting.downscale(image))
    assert (len(levels), len(of_half)) == (4, 3)
    for level, unshifted, shifted in zip(of_half, levels, levels[1:]):
        torch.testing.assert_close(level, shifted)
        assert level.shape != unshifted.shape or not torch.allclose(level, unshifted)


@pytest.mark.parametrize(
    "build, shape",
    [
        (lambda: torchvision.models.squeezenet1_1(num_classes=3), (2, 3)),
        (lambda: torchvision.models.VisionTransformer(32, 8, 1, 1, 8, 8, num_classes=3), (2, 3)),
        (
            lambda: torchvision.models.segmentation.lraspp_mobilenet_v3_large(
                num_classes=3, weights_backbone=None
            ),
            (2, 3, 45, 131),
        ),
        (monai_unet, (2, 3, 45, 131)),
    ],
)
def test_foreign_networks_train_at_an_awkward_size(build, shape):
    network = build()
    output = Pyramid(network)(torch.rand(2, 3, 45, 131))
    assert output.shape == shape
    output.square().sum().backward()
    assert all(weight.grad is not None for weight in network.parameters())


def test_a_dense_network_of_one_size_is_put_together_from_windows():
    image = torch.rand(1, 2, 21, 40)
    pyramid = Pyramid(nn.Identity(), mnn.IdentityLifting(1), window=16)
    torch.testing.assert_close(pyramid(image), image)


@pytest.mark.parametrize("build", [small_dense, lambda: UNet(1, 3, width=4, poolings=1)])
def test_training_normalises_every_level_as_evaluation_would(build):
    network, image = build(), torch.rand(4, 1, 64, 64)
    for module in network.modules():
        if hasattr(module, "momentum"):
            module.momentum = 1.0
    pyramid = Pyramid(network, mnn.BinomialLifting(3), multiple=2, smallest=8)
    alone = copy.deepcopy(network)
    trained = pyramid.levels(image)
    alone(image)
    for shared, own in zip(network.buffers(), alone.buffers()):
        if shared.is_floating_point():
            torch.testing.assert_close(shared, own)
    for level, evaluated in zip(trained, pyramid.eval().levels(image), strict=True):
        torch.testing.assert_close(level, evaluated, atol=2e-3, rtol=2e-3)


def test_shared_statistics_are_differentiated():
    network = nn.Sequential(nn.BatchNorm2d(1), nn.Conv2d(1, 2, 1)).double()
    pyramid = Pyramid(network, mnn.BinomialLifting(2), mnn.WeightedReduction(), 1, 1)
    assert torch.autograd.gradcheck(pyramid, torch.rand(2, 1, 4, 4).double().requires_grad_())


@pytest.mark.parametrize(
    "side, spacings",
    [(10, [0.5]), (63, [0.5]), (64, [0.5, 1]), (256, [0.5, 1, 2, 4]), (257, [1, 2, 4])],
)
def test_levels_that_cannot_matter_are_left_out(side, spacings):
    assert Pyramid(nn.Identity()).eval().spacings_for((8, side)) == spacings


def test_weighted_reduction_and_local_scale_follow_their_formulas():
    values, weights = torch.tensor([1.0, 5.0]), torch.tensor([1.0, 3.0]).log()
    levels = [torch.stack(pair)[None] for pair in zip(values, weights)]
    space, reduction = mnn.ScaleSpace(levels, [1, 16]), mnn.WeightedReduction()
    assert reduction(space).item() == pytest.approx(1 / 4 + 5 * 3 / 4)
    assert mnn.reductions.local_scale(reduction, space).item() == pytest.approx(16 ** (3 / 4))


@torch.no_grad()
def test_our_own_networks_take_the_weighted_reduction():
    image, parts = torch.rand(1, 1, 20, 24), (mnn.BinomialLifting(3),)
    segmenter = ScaleSegmenter(1, 6, *parts, reduction=mnn.WeightedReduction()).eval()
    assert segmenter(image).shape == (1, 6, 20, 24)
    torch.testing.assert_close(segmenter.infer(image, slice(None), slice(None)), segmenter(image))
    assert 1 < segmenter.local_scale(image).min() <= segmenter.local_scale(image).max() < 4
    assert ScaleClassifier(1, 6, *parts, reduction=mnn.WeightedReduction())(image).shape == (1, 6)


@pytest.mark.parametrize("scales", [False, True])
@torch.no_grad()
def test_tiles_equal_the_whole_when_the_overlap_covers_the_reach(scales):
    lifting = mnn.BinomialLifting([0.5, 0.75, 1, 1.5, 2, 3, 4, 8])
    pyramid = Pyramid(small_dense(), lifting, mnn.WeightedReduction(), 2, 8, overlap=8)
    predictor, image = Predictor(pyramid, [0], [1]).eval(), torch.rand(1, 1, 101, 150)
    whole = pyramid.local_scale(image)[:, None] if scales else predictor(image)
    tiled = torch.full_like(whole, torch.nan)
    for region, piece in predictor.tiles(image, tile=22, scales=scales):
        tiled[:, :, *region] = piece
    torch.testing.assert_close(tiled, whole)


@torch.no_grad()
def test_an_exported_pyramid_chooses_its_levels_by_the_size_that_it_meets():
    lifting = mnn.BinomialLifting([0.5, 1, 2, 4])
    pyramid = Pyramid(small_dense(), lifting, mnn.WeightedReduction(), 4, 16, largest=64).eval()
    free = torch.export.Dim.DYNAMIC
    program = torch.export.export(
        pyramid, (torch.rand(2, 1, 40, 44),), dynamic_shapes=({0: free, 2: free, 3: free},)
    ).module()
    for size in [(7, 6), (20, 31), (33, 9), (70, 90)]:
        image = torch.rand(1, 1, *size)
        torch.testing.assert_close(program(image), pyramid(image))


@pytest.fixture(scope="module")
def weights_file(tmp_path_factory):
    import timm

    path = tmp_path_factory.mktemp("weights") / "weights.pt"
    torch.save(timm.create_model("test_resnet").state_dict(), path)
    return path


@pytest.mark.parametrize("channels, per_pixel", [(1, True), (3, False), (5, True)])
def test_a_backbone_takes_its_weights_from_a_file(weights_file, channels, per_pixel):
    pyramid = pretrained_pyramid(channels, 2, per_pixel, "test_resnet", str(weights_file))
    stored, own = torch.load(weights_file), pyramid.state_dict()
    [name] = [name for name in own if name.endswith("net.layer2.0.conv1.weight")]
    assert torch.equal(own[name], stored["layer2.0.conv1.weight"])
    means = {name: x.clone() for name, x in own.items() if name.endswith("running_mean")}
    output = pyramid(torch.rand(2, channels, 70, 130))
    assert output.shape == ((2, 2, 70, 130) if per_pixel else (2, 2))
    assert all(torch.equal(own[name], before) for name, before in means.items())


def test_the_levels_count_as_one_batch():
    norm = torch.nn.BatchNorm2d(1, momentum=None)
    for value in (0.0, 10.0):
        Pyramid(norm)(torch.full((2, 1, 256, 256), value))
    assert (norm.running_mean.item(), norm.num_batches_tracked) == (5, 2)


def test_a_network_that_cuts_its_border_off_is_refused():
    with pytest.raises(ValueError, match="128 pixels into 112"):
        Pyramid(torch.nn.Conv2d(1, 1, 17), mnn.IdentityLifting(1))(torch.rand(1, 1, 128, 128))


def test_a_backbone_takes_a_lifting_that_doubles_the_channels():
    lifting = mnn.TopHatLifting(2)
    pyramid = pretrained_pyramid(3, 5, False, "test_resnet", "none", lifting=lifting)
    assert pyramid(torch.rand(2, 3, 70, 70)).shape == (2, 5)


def test_shared_statistics_have_derivatives_of_any_order():
    norm = torch.nn.BatchNorm2d(2, track_running_stats=False).double()
    pyramid = Pyramid(norm, mnn.BinomialLifting(2), multiple=1, smallest=1)
    x = torch.rand(2, 2, 4, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(pyramid, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(pyramid, x)


def test_some_training_steps_use_the_finest_level_alone():
    pyramid = Pyramid(torch.nn.Identity(), mnn.BinomialLifting(2), smallest=1, finest_alone=0.7)
    image = torch.rand(1, 1, 8, 8)
    assert 55 < [len(pyramid.levels(image)) for _ in range(100)].count(1) < 85
    assert {len(pyramid.eval().levels(image)) for _ in range(10)} == {2}


@pytest.mark.parametrize("step", [Fraction(1, 2), Fraction(1), Fraction(3, 2), Fraction(4)])
def test_a_tile_is_made_once_and_kept_only_while_it_is_needed(step):
    size, made, most_kept = (90, 70), [], 0

    def run(x):
        made.append(x.flatten()[0].item())
        return x

    x = resample(torch.arange(90.0 * 70).view(1, 1, *size), step)
    level = level_tiles._Level(run, x, [step] * 2, (slice(0, 90), slice(0, 70)), 8, 0, 1)
    for region in level_tiles.regions(size, 11):
        level.aligned(region)
        most_kept = max(most_kept, len(level._made))
    assert len(made) == len(level.cuts[0]) * len(level.cuts[1])
    assert not level._made and most_kept <= 2 * len(level.cuts[1])
