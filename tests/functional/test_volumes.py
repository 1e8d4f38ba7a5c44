import itertools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import ndimage, special

from morphoscale import functional as MF
from morphoscale import ops
from morphoscale.functional.pooling import max_unpool

GRIDS = [((2, 2, 37), (1.5,)), ((1, 2, 9, 20), (3, 0.5)), ((2, 2, 5, 18, 7), (2.5, 1, 0.7))]


def paraboloid(size, voxel_size, t):
    axes = np.meshgrid(*(np.arange(1 - n, n) * v for n, v in zip(size, voxel_size)), indexing="ij")
    return -sum(axis**2 for axis in axes) / (4 * t)


def by_scipy(x, t, voxel_size, sign):
    """Padded, so that no mirrored pixel competes."""
    h = paraboloid(x.shape, voxel_size, t)
    return sign * ndimage.grey_dilation(sign * x, structure=h, mode="constant", cval=-np.inf)


@pytest.mark.parametrize(("shape", "voxel_size"), GRIDS)
@pytest.mark.parametrize(
    ("operator", "signs"),
    [
        (MF.quadratic_dilation, [1]),
        (MF.quadratic_erosion, [-1]),
        (MF.quadratic_closing, [1, -1]),
        (MF.quadratic_opening, [-1, 1]),
    ],
)
def test_the_quadratic_operators_equal_scipys(shape, voxel_size, operator, signs):
    x, t = 5 * torch.rand(shape, dtype=torch.float64), torch.tensor([0.7, 6.0]).double()
    y = operator(x, t, voxel_size)
    for image, channel in np.ndindex(shape[:2]):
        expected = x[image, channel].numpy()
        for sign in signs:
            expected = by_scipy(expected, t[channel].item(), voxel_size, sign)
        np.testing.assert_allclose(y[image, channel], expected, atol=1e-12)


@pytest.mark.parametrize(("shape", "voxel_size"), GRIDS)
def test_the_gaussian_equals_scipys(shape, voxel_size):
    x, strides = torch.rand(shape, dtype=torch.float64), [1, 3, 2][: len(voxel_size)]
    expected = x.numpy()
    for axis, length in enumerate(voxel_size, 2):
        kernel = special.ive(np.arange(-60, 61), 2.0 / length**2)
        expected = ndimage.correlate1d(expected, kernel, axis, mode="nearest")
    expected = expected[:, :, *(slice(None, None, stride) for stride in strides)]
    np.testing.assert_allclose(
        MF.discrete_gaussian(x, 2.0, strides, voxel_size), expected, atol=1e-6
    )


@pytest.mark.parametrize("size", [(7,), (3, 4, 3)])
def test_derivatives_of_the_dilation(size):
    x = torch.rand(1, 2, *size, dtype=torch.float64, requires_grad=True)
    t = torch.tensor([3.0, 9.0], dtype=torch.float64, requires_grad=True)
    lengths = [0.5, 1.0, 2.0][: len(size)]

    def dilate(x, t):
        return MF.quadratic_dilation(x, t, lengths)

    assert torch.autograd.gradcheck(dilate, (x, t), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(dilate, (x, t))
    torch.library.opcheck(torch.ops.morphoscale.parabolic_dilation, (x, t, lengths))
    batch = torch.rand(3, *x.shape, dtype=torch.float64)
    mapped = torch.func.vmap(dilate, (0, None))(batch, t)
    torch.testing.assert_close(mapped, torch.stack([dilate(own, t) for own in batch]))


@pytest.mark.parametrize("voxel_size", [(1, 1), (1, 0, 1), (1, math.nan, 1), 2.0])
def test_a_wrong_voxel_size_is_named(voxel_size):
    for operator in (MF.quadratic_dilation, MF.discrete_gaussian):
        with pytest.raises(ValueError, match="voxel_size must be 3 positive lengths"):
            operator(torch.rand(1, 1, 3, 3, 3), 1.0, voxel_size=voxel_size)


def pool_by_loops(x, h, stride, dilation):
    """Each cell's value, and its winner's tap and voxel."""
    side, cells = len(h), {}
    for cell in itertools.product(*(range(-(-n // stride)) for n in x.shape)):
        candidates = []
        for number, tap in enumerate(np.ndindex(h.shape)):
            at = tuple(stride * c + dilation * (k - (side - 1) // 2) for c, k in zip(cell, tap))
            if all(0 <= a < n for a, n in zip(at, x.shape)):
                candidates.append((x[at] + np.flip(h)[tap], number, at))
        cells[cell] = max(candidates, key=lambda candidate: candidate[0])  # the first of equals
    return cells


@pytest.mark.parametrize(
    ("side", "stride", "dilation", "fill"), [(2, 2, 1, 3), (3, 2, 1, 5), (3, 1, 2, 3), (4, 3, 1, 6)]
)
def test_pooling_and_unpooling_follow_their_definitions(side, stride, dilation, fill):
    x = torch.randint(4, (2, 2, 5, 4, 6)).double()  # with many ties
    x[0, 0, :2] = -math.inf
    h = torch.randint(2, (2, side, side, side)).double()
    y, provenance = MF.morph_pool3d(x, h, stride, dilation)
    placed = ops.place(y, provenance.winner, [5, 4, 6], side, stride, dilation, -math.inf)
    for index in np.ndindex(2, 2):
        canvas, taken = np.full(x.shape[2:], -np.inf), np.zeros(x.shape[2:], bool)
        cells = pool_by_loops(x[index].numpy(), h[index[1]].numpy(), stride, dilation)
        for cell, (value, tap, at) in cells.items():
            assert (y[index][cell], provenance.winner[index][cell]) == (value, tap)
            canvas[at], taken[at] = max(canvas[at], value), True
        np.testing.assert_array_equal(placed[index], canvas)
        np.testing.assert_array_equal(
            max_unpool(y, provenance, 3)[index], np.where(taken, canvas, 0)
        )
    if side < 4:
        filling = torch.rand(fill, fill, fill).double()
        expected, _ = MF.morph_pool3d(placed, filling, 1, dilation)
        torch.testing.assert_close(MF.morph_unpool3d(y, provenance, filling), expected)


def test_flat_pooling_is_pytorchs_and_nan_wins():
    x = torch.randn(2, 3, 7, 6, 9)
    x[0, 1, 3, 2, 2] = math.nan
    pooled, _ = MF.morph_pool3d(x, torch.zeros(3, 3, 3))
    torch.testing.assert_close(pooled, F.max_pool3d(x, 3, 2, 1), equal_nan=True)


@pytest.mark.parametrize("dilation", [1, 2])
def test_gradients_of_pooling_and_unpooling(dilation):
    x, h, fill = (
        torch.rand(shape, dtype=torch.float64, requires_grad=True)
        for shape in [(1, 2, 4, 3, 4), (2, 3, 3, 3), (5, 5, 5)]
    )

    def there_and_back(x, h, fill):
        return MF.morph_unpool3d(*MF.morph_pool3d(x, h, 2, dilation), fill)

    assert torch.autograd.gradcheck(there_and_back, (x, h, fill), fast_mode=True)


def test_windows_that_do_not_fit_are_refused():
    x = torch.rand(1, 1, 8, 8, 8)
    with pytest.raises(ValueError, match="6×6×6 at most"):
        MF.morph_pool3d(x, torch.zeros(7, 7, 7))
    with pytest.raises(ValueError, match="use at least 5×5×5"):
        MF.morph_unpool3d(*MF.morph_pool3d(x, torch.zeros(3, 3, 3)), torch.zeros(3, 3, 3))
