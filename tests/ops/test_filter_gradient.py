import pytest
import torch
import torch.nn.functional as F

from morphoscale import nn, ops
from morphoscale.ops.cpu import filter_gradient
from morphoscale.ops.cpu.convolution import convolve_backward


def gradients(outputs, inputs, side, stride, dilation, size):
    """Whole numbers, so that every order of summation gives the same float."""
    generator = torch.Generator().manual_seed(0)
    x = torch.randint(-4, 5, (3, inputs, *size), generator=generator).float().requires_grad_()
    weight = torch.randint(-4, 5, (outputs, inputs, side, side), generator=generator).float()
    y = F.conv2d(x, weight.requires_grad_(), None, stride, dilation * (side // 2), dilation)
    grad = torch.randint(-4, 5, y.shape, generator=generator).float()
    return grad, x.detach(), weight.detach(), torch.autograd.grad(y, (x, weight), grad)


@pytest.mark.parametrize("size", [(1, 1), (9, 4), (31, 46)])
@pytest.mark.parametrize("side, stride", [(1, 1), (3, 1), (3, 2), (5, 3)])
@pytest.mark.parametrize("dilation", [1, 2, 7, 64])
def test_kernel_equals_autograd(size, side, stride, dilation):
    grad, x, _, (_, expected) = gradients(32, 12, side, stride, dilation, size)
    assert torch.equal(filter_gradient.compute(grad, x, side, stride, dilation), expected)


@pytest.mark.parametrize("outputs, inputs", [(16, 16), (24, 16), (16, 6)])
@pytest.mark.parametrize("for_x", [True, False])
def test_any_width_is_right_on_avx2(monkeypatch, outputs, inputs, for_x):
    monkeypatch.setattr(filter_gradient, "_STOPS_AT_AVX2", True)
    grad, x, weight, (expected_x, expected) = gradients(outputs, inputs, 3, 1, 2, (20, 20))
    grad_x, grad_weight = convolve_backward(grad, x, weight, 1, 2, for_x)
    assert torch.equal(grad_weight, expected)
    assert torch.equal(grad_x, expected_x) if for_x else grad_x is None


@pytest.mark.parametrize("shape", [(1, 8, 1, 3, 9), (2, 4, 5, 6, 11), (1, 3, 4, 4, 4)])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last_3d])
def test_volumes_equal_pytorch_to_the_second_derivative(monkeypatch, shape, layout):
    monkeypatch.setattr(filter_gradient, "_STOPS_AT_AVX2", True)
    x = torch.randint(-2, 3, shape).float().contiguous(memory_format=layout)
    weight, bias = torch.randint(-2, 3, (16, shape[1], 3, 3, 3)), torch.randint(-2, 3, (16,))
    leaves = [leaf.float().requires_grad_() for leaf in (x, weight, bias)]
    upstream = torch.randint(-2, 3, (shape[0], 16, *shape[2:])).float()

    def results(convolve):
        y = convolve(*leaves, 1, [1, 1, 1], [1, 1, 1])
        first = torch.autograd.grad(y, leaves, upstream, retain_graph=True)
        [slope] = torch.autograd.grad(y, leaves[0], upstream, create_graph=True)
        return y, *first, *torch.autograd.grad(slope.sum(), leaves[1])

    assert all(map(torch.equal, results(ops.conv3d), results(F.conv3d)))


@pytest.mark.parametrize("size, stride", [((1, 1), 2), ((1, 1, 1), 2), ((2, 2, 2), 1)])
@pytest.mark.parametrize("inputs", [1, 16, 32])
@pytest.mark.parametrize("container", [torch.nn.Sequential, nn.ScaleSequential])
def test_tiny_levels_have_the_right_filter_gradient_in_bfloat16(size, stride, inputs, container):
    x = torch.randint(-2, 3, (4, inputs, 1, *size)).float()
    layer = nn.ScaleCorrelation(inputs, 16, stride=stride, spatial_dims=len(size))
    [expected] = torch.autograd.grad(layer(x).sum(), layer.weight)
    with torch.autocast("cpu"):
        y = container(layer)(x)
    torch.full((300_000,), torch.nan)  # freed at once, for a fault to read
    assert torch.equal(torch.autograd.grad(y.sum(), layer.weight)[0], expected)
