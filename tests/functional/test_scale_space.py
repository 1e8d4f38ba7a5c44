"""A scale-space against the plain tensor that it stands for."""

import copy
import io

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils import _pytree as pytree

from morphoscale import nn
from morphoscale.equivariance import downscale, equivariance_error

SPACINGS = (1, 2, 3, 4)


def lifted(subsample=False, spacings=SPACINGS):
    return nn.DilationLifting(spacings, subsample)(torch.rand(2, 4, 12, 9))


@pytest.fixture(params=["stacked", "apart"])
def form(request):
    return nn.ScaleSpace.of if request.param == "apart" else lambda space: space


def doubled_in_place(x):
    y = x.clone()
    y *= 2
    y.sub_(1)
    y[:, 0] = 3
    F.relu(y, inplace=True)
    return y


POINTWISE = [
    lambda x: 1 - 2 * x**2 / (x + 1),
    lambda x: torch.where(x > 0.5, x, -x).abs(),
    lambda x: torch.cat([x, x.exp()], dim=1),
    lambda x: x.chunk(2, 1)[1].softmax(1),
    lambda x: x[:1, 1:3].double(),
    lambda x: F.gelu(x) * x.mean(1, keepdim=True),
    lambda x: x.max(1, keepdim=True).values,
    doubled_in_place,
]


@pytest.mark.parametrize("subsample", [False, True])
@pytest.mark.parametrize("function", POINTWISE)
def test_pointwise_functions_keep_the_spacings(function, subsample, form):
    space = form(lifted(subsample))
    result = function(space)
    assert result.spacings == SPACINGS and result.subsampled == subsample
    assert_close(result.levels, [function(level) for level in space.levels])


def test_a_lifting_returns_what_can_be_used_as_its_tensor():
    space = lifted()
    plain = torch.stack(space.levels, 2)
    assert isinstance(space, torch.Tensor) and space.shape == (2, 4, 4, 12, 9)
    assert_close(space, plain)
    np.testing.assert_array_equal(space.detach().numpy(), plain.detach().numpy())
    for function in (torch.sum, lambda x: x.amax(2), lambda x: x[0, :, 1], lambda x: x.flatten(2)):
        assert type(function(space)) is torch.Tensor
        assert_close(function(space), function(plain))
    assert "spacings=(1.0, 2.0, 3.0, 4.0)" in repr(space)


@pytest.mark.parametrize("subsample", [False, True])
def test_autograd_sees_one_tensor(subsample):
    class Reversal(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.view_as(x))
        backward = staticmethod(lambda ctx, grad: -grad)

    space, layer, seen = lifted(subsample), nn.ScaleCorrelation(4, 1), []
    [expected] = torch.autograd.grad(layer(space).sum(), space)
    space.retain_grad()
    space.register_hook(seen.append)
    layer(pytree.tree_map(torch.clone, Reversal.apply(space))).sum().backward()
    assert_close([space.grad, *seen], [-expected, -expected])


@pytest.mark.parametrize("subsample", [False, True])
def test_copies_keep_the_spacings(subsample):
    space, file = lifted(subsample).detach(), io.BytesIO()
    torch.save(space, file)
    file.seek(0)
    for twin in (torch.load(file), copy.deepcopy(space), pytree.tree_map(torch.clone, space)):
        assert twin.spacings == SPACINGS
        assert_close(twin, space)
        assert_close(twin.levels, space.levels)


def test_a_slice_of_the_levels_has_their_spacings(form):
    space = form(lifted())
    assert space[:, :, 1:3].spacings == (2, 3)
    assert space[:, :, [3, 0, 1, 2]].spacings == (4, 1, 2, 3)
    assert space[..., 1:, :, :].spacings == (2, 3, 4)
    assert space[..., ::2, ::2].spacings == SPACINGS
    assert form(lifted(spacings=4))[:, :, 1:, ::2, ::2].spacings == (1, 2, 4)
    assert form(lifted(spacings=4))[:, :, 1:][..., ::2, ::2].spacings == (1, 2, 4)


def test_a_difference_of_levels_has_the_finer_spacings(form):
    space = form(lifted())
    assert (space[:, :, 1:] - space[:, :, :-1]).spacings == (1, 2, 3)
    assert (space[:, :, :1] - space).spacings == SPACINGS


@pytest.mark.parametrize(
    "function",
    [
        torch.nn.Conv3d(4, 4, (1, 3, 3), padding=(0, 1, 1)),
        lambda x: x.softmax(2),
        lambda x: x.amax(dim=(-2, -1)),
        lambda x: x[:, :, 0],
    ],
)
def test_subsampled_levels_refuse_what_needs_a_grid(function, form):
    with pytest.raises(ValueError, match="subsampled; apply it to each"):
        function(form(lifted(subsample=True)))


def test_bad_values():
    with pytest.raises(ValueError, match="1 levels and 2 spacings"):
        nn.ScaleSpace([torch.rand(1, 1, 4, 4)], [1, 2])
    with pytest.raises(ValueError, match="whole unless subsampled"):
        nn.ScaleCorrelation(1, 1)(nn.ScaleSpace([torch.rand(1, 1, 4, 4)], [1.5]))
    with pytest.raises(ValueError, match="scale_size must be 1"):
        nn.ScaleCorrelation(4, 1, scale_size=2)(lifted(subsample=True))


@pytest.mark.parametrize("size", [(9,), (5, 9, 7)])
def test_the_value_and_the_reductions_take_any_number_of_axes(size):
    ramp = sum(torch.meshgrid(*map(torch.arange, size), indexing="ij")).float()[None, None]
    coarse = ramp[(..., *[slice(None, None, 2)] * len(size))]
    space = nn.ScaleSpace([ramp, coarse], [1, 2], subsampled_from=size).stacked()
    assert_close(nn.MeanReduction()(2 * space), 2 * ramp)


@pytest.mark.parametrize("subsample", [False, True])
def test_equivariance_pairs_levels_by_their_spacings(subsample):
    lifting = nn.IdentityLifting([1, 2, 3, 4, 6, 8], subsample)
    network = torch.nn.Sequential(lifting, nn.ScaleCorrelation(1, 2), torch.nn.ReLU())
    x = torch.rand(1, 1, 45, 50)
    assert downscale(lifting(x)).spacings == (1, 2, 3, 4)
    assert equivariance_error(network, x) < 1e-6
    assert equivariance_error(network[1:], lifting(x)) < 1e-6
    network[0] = nn.DilationLifting([1, 2, 3, 4, 6, 8], subsample)
    assert equivariance_error(network, x) > 0.1


def test_equivariance_needs_no_float64_on_the_device():
    class OnMPS(torch.Tensor):
        def cpu(self):
            return self.as_subclass(torch.Tensor)

        def double(self):
            raise TypeError("MPS has no float64")

    assert equivariance_error(torch.relu, torch.randn(1, 1, 8, 8).as_subclass(OnMPS)) == 0


@pytest.mark.parametrize(
    ("function", "spacings"),
    [
        (lambda x: torch.cat([x[:, :, :1], x[:, :, 2:]], 2), (1, 3, 4)),
        (lambda x: x.narrow(2, 1, 2), (2, 3)),
        (lambda x: x.split(2, dim=-3)[1], (3, 4)),
        (lambda x: x.flip(2), (4, 3, 2, 1)),
        (lambda x: torch.roll(x, 1, dims=2), (4, 1, 2, 3)),
    ],
)
def test_spacings_move_with_their_levels(function, spacings, form):
    space = form(lifted())
    moved = function(space)
    assert moved.spacings == spacings
    assert_close(moved.levels, [space.levels[SPACINGS.index(d)] for d in spacings])
