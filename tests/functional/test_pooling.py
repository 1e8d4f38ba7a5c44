import itertools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch._subclasses import FakeTensorMode

from morphoscale import functional as MF


def scipy_dilation(plane, h, dilation=1):
    side = len(h)
    odd = np.full((side | 1,) * 2, -np.inf)
    odd[:side, :side] = h
    spread = np.full((dilation * (len(odd) - 1) + 1,) * 2, -np.inf)
    spread[::dilation, ::dilation] = odd
    margin = len(spread)
    padded = np.pad(plane, margin, constant_values=-np.inf)
    footprint = np.isfinite(spread)
    dilated = ndimage.grey_dilation(
        padded, footprint=footprint, structure=np.where(footprint, spread, 0)
    )
    return dilated[margin:-margin, margin:-margin]


def scipy_unpool(x, y, h, fill, stride, dilation):
    """Finds each winner by itself, so that the provenance is under test too."""
    canvas, side = np.full(x.shape, -np.inf), len(h)
    for p in np.ndindex(y.shape):
        scores = {}
        for z in np.ndindex(h.shape):
            pixel = tuple(stride * np.array(p) - dilation * (np.array(z) - side // 2))
            if all(0 <= i < n for i, n in zip(pixel, x.shape)):
                scores[pixel] = x[pixel] + h[z]
        winner = max(scores, key=scores.get)
        canvas[winner] = max(canvas[winner], y[p])
    step = math.gcd(stride, dilation)
    filled = scipy_dilation(canvas, fill, dilation)[::step, ::step]
    return filled.repeat(step, 0).repeat(step, 1)[: x.shape[0], : x.shape[1]]


@pytest.mark.parametrize("seed", range(30))
def test_pooling_and_unpooling_match_scipy(seed):
    rng = np.random.default_rng(seed)
    side, (stride, dilation) = (
        1 + seed % 5,
        [(2, 1), (1, 1), (3, 1), (2, 2), (2, 4), (1, 3)][seed % 6],
    )
    x = rng.normal(-50, 20, (2, 3, *rng.integers(1, 14, 2)))
    h, fill = (rng.normal(0, 5, (3, n, n)) for n in (side, side + 2 * stride - 2))
    y, provenance = MF.morph_pool2d(torch.tensor(x), torch.tensor(h), stride, dilation)
    restored = MF.morph_unpool2d(y, provenance, torch.tensor(fill))
    assert restored.isfinite().all()
    for b, c in np.ndindex(2, 3):
        expected = scipy_dilation(x[b, c], h[c], dilation)[::stride, ::stride]
        np.testing.assert_array_equal(y[b, c], expected)
        expected = scipy_unpool(x[b, c], expected, h[c], fill[c], stride, dilation)
        np.testing.assert_array_equal(restored[b, c], expected)


@pytest.mark.parametrize("size", [(8, 8), (7, 10), (1, 1)])
def test_flat_pooling_is_max_pooling_ties_included(size):
    x = torch.randint(-3, 0, (2, 19, *size)).float().requires_grad_()
    ours, provenance = MF.morph_pool2d(x, torch.zeros(2, 2))
    theirs, indices = F.max_pool2d(x, 2, ceil_mode=True, return_indices=True)
    assert torch.equal(ours, theirs)
    assert torch.equal(*(torch.autograd.grad(y.sum(), x)[0] for y in (ours, theirs)))
    assert torch.equal(
        MF.max_unpool2d(ours, provenance), F.max_unpool2d(theirs, indices, 2, output_size=size)
    )


@pytest.mark.parametrize(("side", "fill", "dilation"), [(3, 5, 1), (2, 3, 1), (3, 5, 2), (4, 7, 1)])
def test_gradcheck_with_overlaps_and_collisions(side, fill, dilation):
    x, h, g = (
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in [(1, 2, 7, 6), (2, side, side), (2, fill, fill)]
    )
    with torch.no_grad():
        x[..., 3, 3] = x[..., 2, 2] = 20  # each wins in several windows

    def round_trip(x, h, g):
        y, provenance = MF.morph_pool2d(x, h, 2, dilation)
        return y, MF.morph_unpool2d(y, provenance, g), MF.max_unpool2d(y, provenance)

    assert torch.autograd.gradcheck(round_trip, (x, h, g))


def test_only_the_first_of_equal_colliding_values_gets_the_gradient():
    _, provenance = MF.morph_pool2d(torch.tensor([[[[0.0, 9.0, 0.0]]]]), torch.zeros(3, 3))
    for values, expected in [([-2.0, -2.0], [3, 0]), ([-2.0, -1.0], [0, 3])]:
        y = torch.tensor([[[values]]], requires_grad=True)
        MF.morph_unpool2d(y, provenance, torch.zeros(5, 5)).sum().backward()
        assert y.grad.flatten().tolist() == expected


@pytest.mark.parametrize(
    ("side", "stride", "dilation"), [(2, 2, 1), (3, 2, 1), (3, 3, 1), (2, 2, 3)]
)
def test_a_fill_is_refused_exactly_when_some_winners_leave_a_hole(side, stride, dilation):
    length = 4 * stride
    windows = [
        {p + dilation * (tap - (side - 1) // 2) for tap in range(side)} & set(range(length))
        for p in range(0, length, stride)
    ]
    y, provenance = MF.morph_pool2d(
        torch.rand(1, 1, length, length), torch.zeros(side, side), stride, dilation
    )
    for fill in range(1, 9):
        offsets = [dilation * (z - fill // 2) for z in range(fill)]
        reached = (
            {w + z for w in winners for z in offsets} for winners in itertools.product(*windows)
        )
        if all(pixels >= set(range(length)) for pixels in reached):
            assert MF.morph_unpool2d(y, provenance, torch.zeros(fill, fill)).isfinite().all()
        else:
            with pytest.raises(ValueError, match="holes"):
                MF.morph_unpool2d(y, provenance, torch.zeros(fill, fill))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_dtype_and_memory_format_are_kept(dtype, layout):
    x, h = torch.randn(2, 5, 9, 8).to(dtype, memory_format=layout), torch.randn(5, 5, 5)
    with torch.autocast("cpu"):
        y, provenance = MF.morph_pool2d(x, h[:, :3, :3])
        restored = MF.morph_unpool2d(y, provenance, h)
    assert torch.equal(y, MF.morph_pool2d(x.float(), h[:, :3, :3])[0].to(dtype))
    assert provenance.winner.dtype == torch.uint8
    assert all(t.dtype == dtype and t.is_contiguous(memory_format=layout) for t in (y, restored))


@pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="needs a CUDA build, but no GPU")
def test_dilated_unpooling_keeps_the_dtype_under_cuda_autocast():
    torch.set_autocast_enabled("cuda", True)  # `torch.autocast` would turn itself off
    try:
        with FakeTensorMode():
            x = torch.empty(1, 2, 8, 8, dtype=torch.bfloat16, device="cuda")
            y, provenance = MF.morph_pool2d(x, x.new_zeros(3, 3), 2, 2)
            assert MF.morph_unpool2d(y, provenance, x.new_zeros(5, 5)).dtype == x.dtype
            assert MF.max_unpool2d(y, provenance).dtype == x.dtype
    finally:
        torch.set_autocast_enabled("cuda", False)


def test_compiles_to_one_graph():
    def round_trip(x, h):
        return MF.morph_unpool2d(*MF.morph_pool2d(x, h[:, :3, :3]), h)

    x, h = torch.rand(1, 2, 9, 8, requires_grad=True), torch.rand(2, 5, 5, requires_grad=True)
    results = [
        f(x, h)
        for f in (torch.compile(round_trip, fullgraph=True, backend="aot_eager"), round_trip)
    ]
    torch.testing.assert_close(*[(y, torch.autograd.grad(y.sum(), (x, h))) for y in results])


def test_bad_arguments():
    x = torch.rand(1, 2, 8, 8)
    with pytest.raises(ValueError, match=r"\(k,k\) or \(2,k,k\)"):
        MF.morph_pool2d(x, torch.zeros(3, 3, 3))
    with pytest.raises(ValueError, match="at most"):
        MF.morph_pool2d(x, torch.zeros(17, 17))
    with pytest.raises(ValueError, match="stride"):
        MF.morph_pool2d(x, torch.zeros(3, 3), stride=0)
    with pytest.raises(TypeError, match="floating-point"):
        MF.morph_pool2d(x.long(), torch.zeros(3, 3))
    with pytest.raises(ValueError, match="its provenance"):
        MF.morph_unpool2d(x, MF.morph_pool2d(x, torch.zeros(3, 3))[1], torch.zeros(5, 5))
