from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from morphoscale import functional as MF
from morphoscale.equivariance import equivariance_error
from morphoscale.nn import ScaleCorrelation, ScaleSequential

SHAPES = [
    *[(1, 3, 3, 1, 1), (2, 3, 3, 2, 1), (3, 1, 1, 1, 1), (2, 2, 2, 1, 1), (5, 5, 5, 3, 1)],
    *[(1, 1, 5, 1, 1), (2, 3, 2, 2, 2), (1, 4, 3, 1, 4), (1, 3, 3, 1, 2)],
]


def equation_7(x, weight, bias, stride):
    _, _, levels, height, width = x.shape
    out = np.zeros((len(x), len(weight), levels, -(-height // stride), -(-width // stride)))
    for k, i, j in np.ndindex(out.shape[2:]):
        for step, u, v in np.ndindex(weight.shape[2:]):
            row = stride * i + 2**k * (u - weight.shape[3] // 2)
            column = stride * j + 2**k * (v - weight.shape[4] // 2)
            if k + step < levels and 0 <= row < height and 0 <= column < width:
                out[:, :, k, i, j] += x[:, :, k + step, row, column] @ weight[:, :, step, u, v].T
    return out + bias[:, None, None, None]


@pytest.mark.parametrize(("depth", "height", "width", "stride", "groups"), SHAPES)
def test_matches_the_sum_and_is_equivariant(depth, height, width, stride, groups):
    layer = ScaleCorrelation(4, 8, (height, width), depth, stride, groups=groups)
    nn.init.normal_(layer.bias)
    x, (weight, bias) = torch.randn(2, 4, 4, 11, 9), (p.data.double() for p in layer.parameters())
    blocks = zip(x.double().chunk(groups, 1), weight.chunk(groups), bias.chunk(groups))
    expected = np.hstack([equation_7(*(t.numpy() for t in block), stride) for block in blocks])
    correlate = partial(
        MF.scale_correlation, weight=weight, bias=bias, stride=stride, groups=groups
    )
    np.testing.assert_allclose(correlate(x.double()), expected, atol=1e-12)
    np.testing.assert_allclose(ScaleSequential(layer)(x).detach(), expected, atol=1e-5)
    assert equivariance_error(correlate, x.double()) < 1e-14


def test_the_check_fails_on_an_ordinary_convolution():
    convolution = nn.Conv3d(3, 2, (1, 3, 3), padding=(0, 1, 1))
    assert equivariance_error(convolution, torch.randn(2, 3, 4, 16, 16)) > 0.3


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"\(B,C,S,H,W\)"):
        MF.scale_correlation(torch.rand(1, 1, 8, 8), torch.rand(1, 1, 1, 3, 3))
    with pytest.raises(ValueError, match="expected 2 input channels, got 1"):
        MF.scale_correlation(torch.rand(1, 1, 2, 8, 8), torch.rand(1, 2, 1, 3, 3))
    with pytest.raises(ValueError, match="do not both fall into 3 groups"):
        ScaleCorrelation(6, 4, groups=3)
    with pytest.raises(ValueError, match="kernel_size must be a whole number"):
        ScaleCorrelation(1, 1, (3, 0))
