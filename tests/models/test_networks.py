import subprocess
import sys
from functools import partial

import pytest
import torch

from morphoscale import functional as MF
from morphoscale import models, nn
from morphoscale.equivariance import downscale, equivariance_error, layerwise_errors


def sampling(structure):
    return {
        "pooling": partial(nn.MorphPool2d, structure=structure),
        "unpooling": partial(nn.MorphUnpool2d, structure=structure),
    }


def shaken(network):
    """In evaluation mode, with no parameter at a special value."""
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network.eval()


def size(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_extra_parameters_at_the_papers_widths():
    structures = (nn.FlatStructure, nn.ParabolicStructure, nn.GeneralStructure)
    sizes = [size(models.DownUp(**sampling(structure))) for structure in structures]
    assert [n - sizes[0] for n in sizes] == [0, 3968, 67456]


def test_the_cnns_lack_only_the_liftings_parameter():
    assert size(models.cnn(1, 3, per_pixel=True)) == size(models.ScaleSegmenter()) - 1
    assert size(models.cnn(1, 10, per_pixel=False)) == size(models.ScaleClassifier()) - 1


@pytest.mark.parametrize(
    ("lifting", "operator"),
    [
        (nn.DilationLifting, lambda x, t: MF.quadratic_dilation(x, 2 * t)),
        (nn.ErosionLifting, lambda x, t: MF.quadratic_erosion(x, 2 * t)),
        (nn.ClosingLifting, lambda x, t: MF.quadratic_closing(x, 2 * t)),
        (nn.OpeningLifting, lambda x, t: MF.quadratic_opening(x, 2 * t)),
        (nn.GaussianLifting, MF.discrete_gaussian),
        (nn.IdentityLifting, lambda x, t: x),
    ],
)
def test_level_k_is_at_time_4_to_the_k_over_16(lifting, operator):
    x = torch.rand(2, 3, 21, 18)
    expected = [operator(x, 4**k / 16) for k in range(4)]
    torch.testing.assert_close(list(lifting(levels=4)(x).unbind(2)), expected)
    subsampled = [level[..., :: 2**k, :: 2**k] for k, level in enumerate(expected)]
    torch.testing.assert_close(list(lifting(levels=4, subsample=True)(x).levels), subsampled)


def test_c_is_learned_and_stays_positive():
    lifting = nn.DilationLifting(channels=2)
    lifting(torch.rand(1, 2, 16, 16)).sum().backward()
    torch.optim.SGD(lifting.parameters(), lr=1e6).step()
    assert ((lifting.c > 0) & (lifting.c < 1e-3)).all()


def test_training_levels_apply_in_training_only():
    lifting, x = nn.GaussianLifting([1, 2, 3, 4], training_levels=[2, 3]), torch.rand(1, 1, 9, 9)
    assert torch.equal(lifting.train()(x), lifting.eval()(x)[:, :, 1:3])


def test_only_the_identity_among_the_papers_liftings_is_exact():
    x = torch.rand(1, 1, 64, 64)
    assert equivariance_error(nn.IdentityLifting(), x) == 0
    assert equivariance_error(nn.DilationLifting(), x) > 0.1
    assert equivariance_error(nn.GaussianLifting(), x) > 0.05


class Features(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, image):
        return self.network.scale_space(image)


@pytest.mark.parametrize("cascade", [nn.GaussianCascade, nn.DilationCascade])
@pytest.mark.parametrize(
    "network",
    [
        models.ScaleSegmenter,
        models.ScaleClassifier,
        partial(models.ScaleClassifier, pooling=nn.MorphPool2d),
    ],
)
def test_a_cascade_network_is_exactly_equivariant(cascade, network):
    x, features = torch.rand(2, 1, 75, 64), Features(shaken(network(lifting=cascade())).train())
    assert equivariance_error(features, x) < 1e-5
    assert features.training
    assert max(layerwise_errors(features.network, x).values()) < 1e-5
    assert max(layerwise_errors(network(lifting=cascade(subsample=True)), x).values()) < 1e-5
    assert max(layerwise_errors(network(), x).values()) > 0.1


def test_filters_across_levels_spoil_only_the_top():
    network = torch.nn.Sequential(nn.DilationCascade(), nn.ScaleCorrelation(1, 4, scale_size=2))
    x = torch.rand(1, 1, 64, 64)
    assert (
        equivariance_error(network, x, ignore_top=1) < 1e-6 < 0.01 < equivariance_error(network, x)
    )


@pytest.mark.parametrize(
    "pool", [nn.MorphPool2d, partial(nn.MorphPool2d, kernel_size=2), nn.StridedPool2d]
)
def test_pooling_a_scale_space_is_equivariant(pool):
    assert equivariance_error(shaken(nn.ScalePool(pool(3))), torch.randn(2, 3, 4, 37, 40)) < 1e-6


def test_unpooling_is_equivariant_on_kept_pixels_above_level_0():
    layer = shaken(nn.Hourglass(nn.MorphPool2d(3), nn.ScaleSequential(), nn.MorphUnpool2d(3)))
    x = torch.randn(1, 3, 4, 48, 40)
    assert torch.equal(downscale(layer(downscale(x))), downscale(downscale(layer(x))))


@pytest.mark.parametrize(
    "reduction", [nn.MaxReduction, nn.MeanReduction, nn.LogSumExpReduction, nn.SoftmaxReduction]
)
def test_reductions_ignore_the_order_of_levels(reduction):
    x, reduce = torch.randn(8, 2, 4, 3, 3), shaken(reduction(dropout=0.75))
    torch.testing.assert_close(reduce(x), reduce(x.roll(1, 2)))
    assert (x.mean(2) - 1e-6 <= reduce(x)).all() or reduction is nn.SoftmaxReduction
    survivors = torch.isclose(reduce.train()(x)[:, :, None], x).all(1).flatten(2).all(2)
    assert (survivors.sum(1) == 1).all() and survivors.any(0).sum() > 1


DENSE = {
    "dilation": models.ScaleSegmenter,
    "closing": partial(models.ScaleSegmenter, lifting=nn.ClosingLifting(3, c=30)),
    "gaussian": partial(models.ScaleSegmenter, lifting=nn.GaussianLifting(3), scale_size=2),
    "cascade": partial(models.ScaleSegmenter, lifting=nn.DilationCascade(3)),
    "subsampled": partial(models.ScaleSegmenter, lifting=nn.GaussianLifting([0.75, 1.5, 4], True)),
    "pooled": partial(
        models.ScaleSegmenter,
        lifting=nn.DilationLifting(2),
        skip=True,
        **sampling(nn.GeneralStructure),
    ),
    "cnn": partial(models.cnn, 1, 3, True),
    "unet": models.UNet,
    "morph": partial(models.DownUp, width=4, stages=4),
    "linear": partial(models.DownUp, 1, 3, nn.StridedPool2d, nn.BilinearUnpool2d, 4, 4),
    "standard": partial(
        models.DownUp, 1, 3, partial(nn.MorphPool2d, kernel_size=2), nn.MaxUnpool2d, 4, 4
    ),
}


@pytest.mark.parametrize("name", DENSE)
@torch.no_grad()
def test_tiles_equal_the_whole(name):
    predictor = models.Predictor(shaken(DENSE[name]()), [0.1], [0.5]).double()
    x = torch.rand(1, 1, 21, 523).pow(8) * 3
    for image in (x, x.mT):
        whole, pieces = predictor(image.double()), list(predictor.tiles(image, tile=50))
        assert len(pieces) > 1
        tiled = torch.full_like(whole, torch.nan)
        for (rows, columns), piece in pieces:
            tiled[:, :, rows, columns] = piece
        torch.testing.assert_close(tiled, whole)


def test_a_network_compiles_to_one_graph():
    network, x = models.ScaleSegmenter(lifting=nn.DilationLifting(2)), torch.rand(2, 1, 16, 16)
    compiled = torch.compile(network, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(x), network(x), atol=1e-4, rtol=0)


def test_the_library_imports_nothing_heavy():
    code = "import sys, morphoscale.equivariance; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "hydra", "pytorch_lightning", "wandb", "morphoscale.ops.cuda"} & set(
        loaded
    )


@pytest.mark.parametrize("subsample", [False, True])
def test_c_multiplies_the_gaussians_variance(subsample):
    impulse = torch.zeros(1, 1, 65, 65)
    impulse[..., 32, 32] = 1
    lifting = nn.GaussianLifting([4], subsample, c=8)
    profile = lifting(impulse).levels[0].sum((0, 1, 2))
    offsets = torch.linspace(-32, 32, len(profile))
    assert (profile * offsets**2).sum() / profile.sum() == pytest.approx(8, rel=0.01)
    assert lifting.radius(1, 1) >= 5 * 8**0.5
