"""One way into every layer: any container, any spacings, hooks, and other people's modules."""

import copy
from functools import partial

import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch.testing import assert_close

from morphoscale import functional as MF
from morphoscale import models, nn

LIFTINGS = {
    "octaves": partial(nn.DilationLifting, 3),
    "between octaves": partial(nn.DilationLifting, [1, 2, 3, 4, 6, 8]),
    "subsampled": partial(nn.GaussianLifting, [0.75, 1.5, 2, 4], subsample=True),
    "cascade": partial(nn.DilationCascade, 3, subsample=True),
}
POOLED = {"pooling": nn.MorphPool2d, "unpooling": nn.MorphUnpool2d, "skip": True}


@pytest.fixture(params=LIFTINGS)
def lifting(request):
    return LIFTINGS[request.param]()


class Residual(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.ScaleCorrelation(4, 4)

    def forward(self, x):
        y = self.layer(x)
        y += x
        y.mul_(0.5)
        return torch.cat([y, x], 1)


class ThroughImages(torch.nn.Module):
    """Its reshaping loses the spacings."""

    def forward(self, x):
        return x.flatten(1, 2).neg().unflatten(1, x.shape[1:3])


def outputs_and_gradients(network, x):
    torch.manual_seed(1)
    y = network(x)
    return y, torch.autograd.grad(y.square().mean(), list(network.parameters()))


@pytest.mark.parametrize("options", [{}, POOLED])
def test_torch_sequential_equals_the_segmenter(lifting, options):
    model, x = models.ScaleSegmenter(lifting=lifting, width=4, **options), torch.rand(2, 1, 21, 18)
    for container in (torch.nn.Sequential, nn.ScaleSequential):
        chain = container(lifting, *model.trunk, model.reduction)
        assert type(chain(x)) is torch.Tensor
        assert_close(*(outputs_and_gradients(f, x) for f in (chain, model)), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("pooling", [nn.StridedPool2d, nn.MorphPool2d])
def test_torch_sequential_equals_the_classifier(lifting, pooling):
    model = models.ScaleClassifier(1, 3, lifting, pooling, widths=[4, 4, 4]).eval()
    chain = torch.nn.Sequential(
        lifting, *model.trunk, nn.SpatialMax(), model.reduction, model.dense
    )
    x = torch.rand(2, 1, 21, 18)
    assert_close(chain(x), model(x))


def test_filters_are_dilated_by_the_spacings():
    lifting, layer = LIFTINGS["between octaves"](), nn.ScaleCorrelation(1, 2)
    space = lifting(torch.rand(1, 1, 20, 20))
    expected = [
        F.conv2d(level, layer.weight[:, :, 0], None, 1, d, d)
        for level, d in zip(space.levels, [1, 2, 3, 4, 6, 8])
    ]
    for f in (layer, nn.ScaleSequential(layer)):
        assert_close(f(space), torch.stack(expected, 2))
        assert type(f(space.tensor())) is torch.Tensor
    assert_close(nn.ScaleSequential(ThroughImages(), layer)(space), -torch.stack(expected, 2))


def test_a_strided_trunk_is_reduced_on_its_own_grid(lifting):
    layers = [nn.ScaleCorrelation(1, 2, stride=2), nn.ScalePool(nn.MorphPool2d(2))]
    assert models.DenseNetwork(lifting, layers)(torch.rand(1, 1, 21, 16)).shape == (1, 2, 6, 4)


def test_foreign_modules_between_layers(lifting):
    layers = [
        *(nn.ScaleCorrelation(1, 4), torch.nn.BatchNorm3d(4), torch.nn.ReLU(inplace=True)),
        *(Residual(), torch.nn.GroupNorm(2, 8), torch.nn.PReLU(8), torch.nn.Dropout3d(0.2)),
        *(torch.nn.Conv3d(8, 4, 1), torch.nn.Dropout(), torch.nn.SiLU(inplace=True)),
        nn.ScaleCorrelation(4, 2),
    ]
    model, x = models.DenseNetwork(lifting, layers), torch.rand(2, 1, 13, 10)
    chain = torch.nn.Sequential(lifting, *layers, model.reduction)
    assert_close(*(outputs_and_gradients(f, x) for f in (chain, model)), atol=1e-4, rtol=1e-3)


def test_foreign_normalisation_shares_its_statistics_over_the_levels(lifting):
    space = lifting(torch.rand(2, 3, 13, 10))
    assert_close(torch.nn.BatchNorm3d(3)(space).levels, nn.ScaleBatchNorm(3)(space).levels)


def test_an_in_place_activation_leaves_the_image_alone():
    x = -torch.ones(1, 1, 4, 4)
    models.DenseNetwork(nn.IdentityLifting(1), [torch.nn.ReLU(inplace=True)])(x)
    assert (x == -1).all()


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("kind", ["forward_hook", "forward_pre_hook", "full_backward_hook"])
def test_every_hook_runs_once(lifting, kind, training):
    model = models.ScaleSegmenter(lifting=lifting, width=4, **POOLED).train(training)
    x, calls = torch.rand(2, 1, 12, 12, requires_grad=True), []
    expected = outputs_and_gradients(copy.deepcopy(model), x)
    kinds = (nn.ScaleLayer, nn.Lifting, nn.Reduction, torch.nn.ReLU)
    hooked = [module for module in model.modules() if isinstance(module, kinds)]
    for module in hooked:
        getattr(module, f"register_{kind}")(lambda module, *_: calls.append(module))
    y = model(x)
    y.square().mean().backward()
    assert sorted(map(id, calls)) == sorted(map(id, hooked))
    assert_close((y, [p.grad for p in model.parameters()]), expected, atol=1e-4, rtol=1e-3)


@torch.no_grad()
@pytest.mark.parametrize("index", range(3))
def test_a_hook_can_replace_the_output_of_a_layer_that_would_fuse(index):
    layers = [nn.ScaleCorrelation(1, 4), nn.ScaleBatchNorm(4), torch.nn.ReLU()]
    layers[index].register_forward_hook(lambda module, inputs, output: 1 - output)
    x = torch.rand(1, 1, 2, 8, 8)
    assert_close(nn.ScaleSequential(*layers).eval()(x), torch.nn.Sequential(*layers)(x))


def test_global_hooks_run():
    block, calls = nn.ScaleSequential(nn.ScaleBatchNorm(1), torch.nn.ReLU()), []
    with torch.nn.modules.module.register_module_forward_hook(lambda m, *_: calls.append(m)):
        block(torch.rand(1, 1, 2, 4, 4))
    assert calls == [*block, block]


def test_reach_is_unknown_beyond_the_modules_we_know():
    class Unbounded(nn.Lifting):
        def filter(self, image, t):
            return image - image.mean()

    class Unmeasured(nn.ScaleLayer):
        pass

    def footprint(*layers, lifting=nn.IdentityLifting):
        layers = [nn.ScaleCorrelation(1, 4, (1, 5)), *layers]
        return models.DenseNetwork(lifting([1, 3]), layers).footprint(1.0)

    known = (torch.nn.BatchNorm3d(4), torch.nn.Dropout(), torch.nn.ELU())
    assert footprint(*known) == (6, 1)
    assert footprint(torch.nn.Sequential(nn.ScaleCorrelation(4, 4))) == (9, 1)
    assert footprint(lifting=Unbounded) is None
    for layer in (
        torch.nn.GroupNorm(2, 4),
        torch.nn.BatchNorm3d(4, track_running_stats=False),
        Unmeasured(),
        nn.Hourglass(nn.MorphPool2d(4), nn.ScaleSequential(Residual()), nn.MorphUnpool2d(4)),
    ):
        assert footprint(layer) is None


def test_a_flat_morph_pool_stands_in_for_a_resnets_max_pool():
    resnet = torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1] * 4, 2).eval()
    x = torch.rand(1, 3, 37, 32)
    expected = resnet(x)
    resnet.maxpool = nn.MorphPool2d(64, structure=nn.FlatStructure, return_provenance=False)
    assert_close(resnet(x), expected)


def test_a_pooling_without_provenance_serves_where_none_is_needed():
    pool, x = nn.MorphPool2d(2, return_provenance=False), torch.rand(2, 2, 1, 8, 8)
    expected, _ = MF.morph_pool2d(x[:, :, 0], torch.zeros(3, 3))
    assert_close(nn.ScalePool(pool)(x)[:, :, 0], expected)
    with pytest.raises(ValueError, match="return_provenance=True"):
        nn.Hourglass(pool, nn.ScaleSequential(), nn.MorphUnpool2d(2))(x)


@pytest.mark.parametrize("subsample", [False, True])
def test_a_chain_with_foreign_modules_compiles_and_exports(subsample):
    lifting = nn.IdentityLifting([1, 3], subsample)
    layers = [nn.ScaleCorrelation(1, 4), torch.nn.ReLU(True), Residual(), torch.nn.GroupNorm(2, 8)]
    chain, x = torch.nn.Sequential(lifting, *layers, nn.MaxReduction()), torch.rand(2, 1, 8, 8)
    assert_close(torch.compile(chain, fullgraph=True, backend="eager")(x), chain(x))
    assert_close(torch.export.export(chain, (x,)).module()(x), chain(x))


def test_a_compiled_layer_takes_a_scale_space_and_heeds_its_spacings():
    layer, x = nn.ScaleCorrelation(1, 2), torch.rand(1, 1, 8, 8)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for spacings in ((1, 2), (1, 3)):
        space = nn.IdentityLifting(spacings)(x)
        assert compiled(space).spacings == spacings
        assert_close(compiled(space), layer(space))
