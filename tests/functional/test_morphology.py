import math

import numpy as np
import pytest
import torch
from scipy import ndimage, special

from morphoscale import functional as MF

OPERATORS = [
    MF.quadratic_dilation,
    MF.quadratic_erosion,
    MF.quadratic_opening,
    MF.quadratic_closing,
]


def scipy_dilation(plane, t):
    rows, columns = (np.arange(1 - n, n) ** 2 for n in plane.shape)
    structure = -(rows[:, None] + columns) / (4 * t)
    return ndimage.grey_dilation(plane, structure=structure, mode="constant", cval=-np.inf)


def scipy_erosion(plane, t):
    return -scipy_dilation(-plane, t)


@pytest.mark.parametrize("seed", range(24))
def test_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    low, high = [(0, 1), (0, 65535), (-5000, -10), (-1e-3, 1e-3)][seed % 4]
    size = (2, 300) if seed % 6 == 0 else rng.integers(1, 24, 2)
    x, t = rng.uniform(low, high, (2, 2, *size)), 10 ** rng.uniform(-2, 4, 2)
    oracles = [
        scipy_dilation,
        scipy_erosion,
        lambda plane, t: scipy_dilation(scipy_erosion(plane, t), t),
        lambda plane, t: scipy_erosion(scipy_dilation(plane, t), t),
    ]
    for operator, oracle in zip(OPERATORS, oracles):
        expected = np.array([[oracle(*pair) for pair in zip(image, t)] for image in x])
        for dtype, tolerance in [(torch.float64, 1e-12), (torch.float32, 1e-6)]:
            actual = operator(torch.tensor(x, dtype=dtype), torch.tensor(t))
            np.testing.assert_allclose(actual, expected, atol=tolerance * max(-low, high), rtol=0)


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("t", [0.7, [0.4, 30.0]])
def test_gradcheck(operator, t):
    x = torch.rand(1, 2, 5, 6, dtype=torch.float64, requires_grad=True)
    t = torch.tensor(t, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(operator, (x, t))


@pytest.mark.parametrize("t", [0.25, 4.0, 1024.0])
def test_adjunction_and_idempotence(t):
    # Whole values and t a power of two keep the arithmetic exact.
    f = torch.randint(-20, 20, (60, 1, 7, 9)).double()
    g = MF.quadratic_dilation(f, t)
    g[::2, 0, 3, 4] -= 1
    dilated_below = (MF.quadratic_dilation(f, t) <= g).flatten(1).all(1)
    below_eroded = (f <= MF.quadratic_erosion(g, t)).flatten(1).all(1)
    assert torch.equal(dilated_below, below_eroded)
    assert dilated_below.sum() == 30
    opened, closed = MF.quadratic_opening(f, t), MF.quadratic_closing(f, t)
    assert (opened <= f).all() and (f <= closed).all()
    assert torch.equal(MF.quadratic_opening(opened, t), opened)
    assert torch.equal(MF.quadratic_closing(closed, t), closed)


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_rounds_once_and_autocast_changes_nothing(operator, dtype):
    x = torch.rand(2, 3, 20, 30).to(dtype).transpose(2, 3)[:, :, ::2]
    expected = operator(x.float().contiguous(), 3.0)
    assert torch.equal(operator(x, 3.0), expected.to(dtype))
    with torch.autocast("cpu", dtype):
        assert torch.equal(operator(x.float(), 3.0), expected)


def test_infinities_and_nan():
    x = torch.full((4, 1, 5, 7), -math.inf)
    x[1:, 0, 2, 3] = 1
    x[2:, 0, 0, 0] = math.inf
    x[3, 0, 4, 4] = math.nan
    y = MF.quadratic_dilation(x, 0.25)[:, 0]
    distance = (torch.arange(5)[:, None] - 2) ** 2 + (torch.arange(7) - 3) ** 2
    assert (y[0] == -math.inf).all() and (y[2] == math.inf).all() and y[3].isnan().all()
    assert torch.equal(y[1], 1.0 - distance)


@pytest.mark.parametrize("t", [1e-300, 1e300])
def test_extreme_times(t):
    x = torch.rand(1, 1, 6, 200)
    assert torch.equal(MF.quadratic_dilation(x, t), x if t < 1 else x.max().expand_as(x))


def test_compiles_to_one_graph():
    x, t = torch.rand(1, 2, 9, 8, requires_grad=True), torch.tensor(1.5, requires_grad=True)
    compiled = torch.compile(MF.quadratic_closing, fullgraph=True, backend="aot_eager")
    results = [f(x, t) for f in (compiled, MF.quadratic_closing)]
    torch.testing.assert_close(*[(y, torch.autograd.grad(y.sum(), (x, t))) for y in results])


@pytest.mark.parametrize(
    ("x", "t", "error", "message"),
    [
        (torch.ones(1, 1, 3, 3, dtype=torch.uint8), 1.0, TypeError, "floating-point"),
        (torch.ones(3, 3), 1.0, ValueError, r"shape .*\(B,C,H,W\)"),
        (torch.ones(1, 2, 3, 3), torch.ones(3), ValueError, r"shape \(\) or \(2,\)"),
        (torch.ones(1, 1, 3, 3), 0.0, ValueError, "positive"),
        (torch.ones(1, 1, 3, 3), math.nan, ValueError, "positive"),
        (torch.ones(1, 2, 3, 3), torch.tensor([1.0, -1.0]), ValueError, "positive"),
    ],
)
def test_bad_arguments(x, t, error, message):
    with pytest.raises(error, match=message):
        MF.quadratic_dilation(x, t)


@pytest.mark.parametrize("t", [1 / 64, 1.0, 16.0, 900.0])
def test_gaussian_matches_scipy(t):
    x = torch.rand(1, 2, 13, 20, dtype=torch.float64)
    expected = x.numpy()
    for axis in (2, 3):
        expected = ndimage.correlate1d(
            expected, special.ive(range(-400, 401), t), axis, mode="nearest"
        )
    np.testing.assert_allclose(MF.discrete_gaussian(x, t), expected, atol=2e-7)
    np.testing.assert_allclose(MF.discrete_gaussian(x, t, 3), expected[..., ::3, ::3], atol=2e-7)


@pytest.mark.parametrize(
    ("t", "length"), [(9999.0, 30), (1e4, 30), (1e4, 700), (1e9, 20), (3.0, 1)]
)
def test_a_gaussian_wider_than_the_image_puts_its_tails_on_the_borders(t, length):
    x = torch.rand(1, 1, length, 1, dtype=torch.float64)
    offsets = np.arange(-6 * int(t**0.5) - 20, 6 * int(t**0.5) + 21)
    weights, line = special.ive(offsets, t), x.flatten().numpy()
    expected = [weights @ line[(i + offsets).clip(0, length - 1)] for i in range(length)]
    np.testing.assert_allclose(MF.discrete_gaussian(x, t).flatten(), expected, atol=1e-7)


@pytest.mark.parametrize("t", [1e18, 1e300, 1.7e308])
def test_an_endless_gaussian_averages_the_corners(t):
    x = torch.rand(1, 1, 20, 20)
    torch.testing.assert_close(MF.discrete_gaussian(x, t), x[..., ::19, ::19].mean().expand_as(x))
