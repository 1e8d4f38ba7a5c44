import numpy as np
import pytest
import torch
from torch import nn

from morphoscale import functional as MF
from morphoscale.equivariance import equivariance_error

SHAPES = [(1, 3, 1), (2, 3, 2), (3, 1, 1), (2, 2, 1), (5, 5, 3)]


def equation_7(x, weight, bias, stride):
    _, _, levels, height, width = x.shape
    out = np.zeros((len(x), len(weight), levels, -(-height // stride), -(-width // stride)))
    for k, i, j in np.ndindex(out.shape[2:]):
        for step, u, v in np.ndindex(weight.shape[2:]):
            row, column = (
                stride * p + 2**k * (y - weight.shape[3] // 2) for p, y in [(i, u), (j, v)]
            )
            if k + step < levels and 0 <= row < height and 0 <= column < width:
                out[:, :, k, i, j] += x[:, :, k + step, row, column] @ weight[:, :, step, u, v].T
    return out + bias[:, None, None, None]


@pytest.mark.parametrize(("depth", "side", "stride"), SHAPES)
def test_matches_the_sum_and_is_equivariant(depth, side, stride):
    x, weight, bias = (
        torch.randn(shape, dtype=torch.float64)
        for shape in [(2, 3, 4, 11, 9), (2, 3, depth, side, side), (2,)]
    )
    expected = equation_7(x.numpy(), weight.numpy(), bias.numpy(), stride)
    np.testing.assert_allclose(MF.scale_correlation(x, weight, bias, stride), expected, atol=1e-12)
    assert equivariance_error(lambda x: MF.scale_correlation(x, weight, bias, stride), x) < 1e-14


def test_the_check_fails_on_an_ordinary_convolution():
    convolution = nn.Conv3d(3, 2, (1, 3, 3), padding=(0, 1, 1))
    assert equivariance_error(convolution, torch.randn(2, 3, 4, 16, 16)) > 0.3


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"\(B,C,S,H,W\)"):
        MF.scale_correlation(torch.rand(1, 1, 8, 8), torch.rand(1, 1, 1, 3, 3))
    with pytest.raises(ValueError, match="expected 2 input channels, got 1"):
        MF.scale_correlation(torch.rand(1, 1, 2, 8, 8), torch.rand(1, 2, 1, 3, 3))
