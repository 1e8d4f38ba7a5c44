"""The fused CPU path against the same layers in `torch.nn.Sequential`."""

import copy

import pytest
import torch
from torch import nn

from morphoscale.nn import ScaleBatchNorm, ScaleCorrelation, ScaleSequential

NETWORKS = {
    "thin ends": ([1, 16, 16, 3], [1, 1, 1], 3),
    "strides": ([3, 20, 7, 33, 5], [1, 2, 1, 2], 3),
    "thin middle": ([2, 3, 2, 18], [2, 1, 3], 3),
    "five by five": ([5, 16, 4], [1, 2], 5),
    "one by one": ([4, 48, 16], [2, 1], 1),
    "wide": ([16, 64, 32, 80], [1, 2, 1], 3),
}


def twins(name):
    widths, strides, side = NETWORKS[name]
    layers = []
    for inputs, outputs, stride in zip(widths, widths[1:], strides):
        norm = ScaleBatchNorm(outputs)
        for tensor in (norm.weight, norm.running_mean):
            nn.init.normal_(tensor)
        nn.init.uniform_(norm.bias, 0.1, 1)  # no layer is dead
        correlation = ScaleCorrelation(inputs, outputs, side, stride=stride)
        nn.init.normal_(correlation.bias)
        layers += [correlation, norm, nn.ReLU()]
    layers = layers[:-2] if name == "thin ends" else layers
    x = torch.rand(3, widths[0], 3, 11, 18)  # small, so that no unit sits on a ReLU's kink
    return ScaleSequential(*layers), nn.Sequential(*copy.deepcopy(layers)).double(), x


def step(network, x):
    x = x.clone().requires_grad_()
    y = network(x)
    (y.float() * torch.linspace(-1, 2, y.numel()).view(y.shape)).square().sum().backward()
    weights = [p.grad for p in network.parameters()]
    return y, x.grad, torch.cat([g.flatten() for g in weights]), torch.cat(list(network.buffers()))


def distance(actual, expected):
    return ((actual - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("training", [True, False])
def test_outputs_gradients_and_statistics(name, training, three_parts):
    fused, plain, x = twins(name)
    for actual, expected in zip(
        step(fused.train(training), x), step(plain.train(training), x.double())
    ):
        assert distance(actual, expected) < 2e-4


@pytest.mark.parametrize("name", NETWORKS)
def test_bfloat16_is_as_close_as_pytorch_gets(name):
    fused, plain, x = twins(name)
    x = torch.rand(*x.shape[:3], 29, 38)  # large, so that rounding errors average out
    exact = step(copy.deepcopy(plain), x.double())
    with torch.autocast("cpu"):
        ours, theirs = step(fused, x), step(plain.float(), x)
    assert ours[0].dtype == torch.bfloat16
    for actual, peer, expected in zip(ours, theirs, exact):
        assert distance(actual, expected) < 2 * distance(peer, expected) + 1e-3


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("autocast", "tolerance"), [(False, 1e-5), (True, 2e-2)])
def test_inference(name, autocast, tolerance):
    fused, plain, x = twins(name)
    with torch.no_grad(), torch.autocast("cpu", enabled=autocast):
        assert distance(fused.eval()(x), plain.eval()(x.double())) < tolerance


def test_normalisation_is_batchnorm3d_even_far_from_zero():
    x = torch.randn(2, 5, 3, 9, 40) + 1000
    oracle = nn.BatchNorm3d(5).double()
    expected = oracle(x.double()).relu().float()
    for container in (ScaleSequential, nn.Sequential):
        network = container(ScaleBatchNorm(5), nn.ReLU())
        torch.testing.assert_close(network(x), expected, atol=2e-3, rtol=0)
        torch.testing.assert_close(
            network[0].running_var, oracle.running_var.float(), atol=1e-3, rtol=0
        )


def test_other_modules_see_the_whole_scale_space():
    layers = [ScaleCorrelation(2, 4, 2, 2), ScaleBatchNorm(4), nn.SiLU(True), nn.GroupNorm(2, 4)]
    x = torch.rand(2, 2, 3, 8, 8)
    torch.testing.assert_close(ScaleSequential(*layers)(x), nn.Sequential(*layers)(x))


@pytest.mark.parametrize("container", [ScaleSequential, nn.Sequential])
def test_a_wrong_channel_count_is_named(container):
    with pytest.raises(ValueError, match="expected 16 input channels, got 8"):
        container(ScaleBatchNorm(16), nn.ReLU())(torch.rand(1, 8, 2, 4, 4))
    mismatched = container(ScaleCorrelation(1, 8), ScaleCorrelation(16, 3))
    with torch.no_grad(), pytest.raises(ValueError, match="expected 16 input channels, got 8"):
        mismatched(torch.rand(1, 1, 2, 4, 4))
