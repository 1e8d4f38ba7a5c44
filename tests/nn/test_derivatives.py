"""Second derivatives, forward mode and `torch.func`, against the ordinary backward pass."""

import copy
from functools import partial

import pytest
import torch
from torch import func
from torch.testing import assert_close

from morphoscale import functional as MF
from morphoscale import models, nn


def round_trip(x, h, dilation):
    y, provenance = MF.morph_pool2d(x, h[:, :3, :3], 2, dilation)
    return MF.morph_unpool2d(y, provenance, h) + MF.max_unpool2d(y, provenance)


FUNCTIONS = {
    "dilation": (MF.quadratic_dilation, (2,)),
    "opening": (MF.quadratic_opening, ()),
    "gaussian": (lambda x, gain: gain * MF.discrete_gaussian(x, 0.5, 2), ()),
    "correlation": (lambda x, w: MF.scale_correlation(x[:, None], w), (2, 1, 2, 3, 2)),
    "pooling": (partial(round_trip, dilation=1), (2, 5, 5)),
    "dilated pooling": (partial(round_trip, dilation=2), (2, 5, 5)),
}
small = {"lifting": nn.DilationLifting(2), "width": 4}
NETWORKS = {
    "segmenter": partial(models.ScaleSegmenter, **small),
    "u-net": partial(
        models.ScaleSegmenter, pooling=nn.MorphPool2d, unpooling=nn.MorphUnpool2d, **small
    ),
    "pyramid": partial(
        models.ScaleSegmenter,
        lifting=nn.GaussianLifting([1, 1.5], subsample=True),
        reduction=nn.SoftmaxReduction(),
        width=4,
    ),
    "classifier": partial(models.ScaleClassifier, 1, 3, nn.DilationCascade(2), widths=[4, 4]),
    "baseline": partial(models.UNet, width=4, poolings=1),
    "down-up": partial(models.DownUp, 1, 2, nn.StridedPool2d, nn.MaxUnpool2d, 4, 1),
}


def arguments(name, *batch):
    shapes = [(1, 2, 5, 4), FUNCTIONS[name][1]]
    return [torch.rand((*batch, *shape), dtype=torch.float64) + 0.5 for shape in shapes]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_derivatives_of_functions_match_finite_differences(name):
    function, inputs = FUNCTIONS[name][0], [x.requires_grad_() for x in arguments(name)]
    options = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("mapped", [(0, 0), (0, None), (None, 0)])
def test_vmap_of_functions_and_their_jacobians_matches_a_loop(name, mapped):
    function, batches = FUNCTIONS[name][0], arguments(name, 2)
    inputs = [x if axis == 0 else x[0] for x, axis in zip(batches, mapped)]
    values = func.vmap(function, mapped)(*inputs)
    jacobians = func.vmap(func.jacrev(function, (0, 1)), mapped)(*inputs)
    for k in range(2):
        own = tuple(x[k] if axis == 0 else x for x, axis in zip(inputs, mapped))
        assert_close(values[k], function(*own))
        assert_close([j[k] for j in jacobians], torch.autograd.functional.jacobian(function, own))


def penalty_gradients(network, x):
    x = x.clone().requires_grad_()
    y = network(x)
    [slope] = torch.autograd.grad(y.square().sum(), x, create_graph=True)
    loss = slope.square().sum() + y.sum()
    return torch.cat([g.flatten() for g in torch.autograd.grad(loss, [x, *network.parameters()])])


def distance(actual, expected):
    return ((actual - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("training", [True, False])
def test_a_gradient_penalty_through_fused_layers(name, training):
    fused, x = copy.deepcopy(NETWORKS[name]()).train(training), torch.rand(2, 1, 8, 9)
    plain = copy.deepcopy(fused).double()  # which nothing fuses
    assert distance(penalty_gradients(fused, x), penalty_gradients(plain, x.double())) < 1e-3
    assert_close(list(fused.buffers()), list(plain.buffers()), check_dtype=False, atol=1e-5, rtol=0)


@pytest.mark.parametrize(("autocast", "tolerance"), [(False, 1e-4), (True, 0.1)])
def test_a_gradient_penalty_through_a_shared_layer(autocast, tolerance):
    layers = [nn.ScaleCorrelation(4, 4), nn.ScaleBatchNorm(4), torch.nn.ReLU()] * 2
    x, results = torch.rand(2, 4, 2, 8, 9), []
    for container in (nn.ScaleSequential, torch.nn.Sequential):
        network = container(*layers)
        network.forward = torch.autocast("cpu", enabled=autocast)(network.forward)
        results.append(penalty_gradients(network, x))
    assert distance(*results) < tolerance


@pytest.mark.parametrize("name", NETWORKS)
def test_per_sample_gradients_and_forward_mode(name):
    network, images = NETWORKS[name]().eval(), torch.rand(2, 1, 1, 8, 9)
    weights = dict(network.named_parameters())

    def loss(weights, image):
        return func.functional_call(network, weights, image).square().sum()

    per_sample = func.vmap(func.grad(loss), (None, 0))(weights, images)
    for k, image in enumerate(images):
        expected = torch.autograd.grad(loss(weights, image), list(weights.values()))
        assert_close([g[k] for g in per_sample.values()], expected, atol=1e-5, rtol=1e-3)
    x, direction = images
    [slope] = torch.autograd.grad(loss(weights, x.requires_grad_()), x)
    with torch.no_grad():
        _, change = func.jvp(partial(loss, weights), (x,), (direction,))
    assert_close(change, (slope * direction).sum(), atol=1e-5, rtol=1e-3)


def test_batched_backward_passes_through_fused_layers():
    network, x = NETWORKS["classifier"](), torch.rand(2, 1, 6, 6, requires_grad=True)
    expected = torch.autograd.functional.jacobian(network, x)
    assert_close(torch.autograd.functional.jacobian(network, x, vectorize=True), expected)
    y, basis = network(x), torch.eye(6).view(6, 2, 3)
    [rows] = func.vmap(lambda v: torch.autograd.grad(y, x, v))(basis)
    assert_close(rows, expected.flatten(0, 1))


@pytest.mark.parametrize("subsample", [False, True])
def test_a_scale_space_crosses_transforms_with_its_spacings(subsample):
    lifting, layer = nn.DilationLifting([1, 3], subsample), nn.ScaleCorrelation(1, 2)
    images = torch.rand(3, 2, 1, 8, 9)
    results = func.vmap(layer)(func.vmap(lifting)(images))
    assert_close(results.tensor(), torch.stack([layer(lifting(x)).tensor() for x in images]))
    space = lifting(images[0])
    [expected] = torch.autograd.grad(layer(space).square().sum(), space)
    for same in (space, space.detach().requires_grad_(), nn.ScaleSpace.of(space)):
        slope = func.grad(lambda space: layer(space).square().sum())(same)
        assert slope.spacings == (1, 3)
        assert_close(slope, expected)
