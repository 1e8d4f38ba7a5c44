"""The kernels against their definitions. Without a GPU, Triton's run in its interpreter."""

import math
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from morphoscale import functional as MF
from morphoscale import models
from morphoscale.ops import definitions
from morphoscale.ops.pooling import _last as channels_last

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter's, on NaN
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


@pytest.fixture(params=["cpu", "cuda"])
def call(request, three_parts):
    """Calls a backend's function and its definition, compares, and returns the definition's."""
    if request.param == "cuda":
        pytest.importorskip("triton")
    backend = import_module(f"morphoscale.ops.{request.param}")
    device = request.param if torch.cuda.is_available() else "cpu"

    def call(name, *arguments, exact=True):
        moved = [a.to(device) if isinstance(a, torch.Tensor) else a for a in arguments]
        expected = getattr(definitions, name)(*arguments)
        tolerance = 0 if exact else 1e-2 if arguments[0].itemsize == 2 else 1e-4
        actual = getattr(backend, name)(*moved)
        assert_close(
            actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True, check_device=False
        )
        return expected

    return call


def awkward(shape, dtype, special):
    """Few distinct values, so that ties abound."""
    x = torch.randint(-4, 4, shape).to(dtype)
    for value in (-math.inf, math.inf, math.nan)[:special]:
        x[torch.rand(shape) < (0.4 if value < 0 else 0.02)] = value
    return x


@pytest.mark.parametrize("special", range(4))
@pytest.mark.parametrize(
    ("shape", "dim", "dtype", "curvature"),
    [
        ((2, 2, 19, 35), 2, torch.float32, [0.25, 2.0]),
        ((1, 2, 18, 21), 3, torch.float64, [1 / 64, 16.0]),
        ((1, 1, 2, 190), 3, torch.float32, [2.0**-14]),
        ((1, 1, 1, 1), 2, torch.float32, [1.0]),
    ],
)
def test_parabolic_dilation(call, shape, dim, dtype, curvature, special):
    x = awkward(shape, dtype, special)
    _, winner = call("parabolic_dilation", x, torch.tensor(curvature, dtype=dtype), dim)
    call("parabolic_dilation_backward", torch.randint_like(x, 3), winner, dim, exact=False)


@pytest.mark.parametrize("special", [0, 3])
@pytest.mark.parametrize(
    ("shape", "side", "stride", "dilation", "dtype"),
    [
        ((2, 19, 9, 8), 3, 2, 1, torch.float32),
        ((1, 35, 6, 7), 5, 1, 1, torch.float16),
        ((2, 3, 11, 9), 2, 2, 3, torch.float64),
        ((1, 16, 13, 5), 4, 3, 2, torch.float32),
        ((1, 2, 9, 9), 1, 4, 1, torch.float32),
        ((3, 1, 1, 2), 3, 2, 8, torch.float32),
    ],
)
def test_pooling(call, shape, side, stride, dilation, dtype, special):
    x = channels_last(awkward(shape, dtype, special))
    table = torch.randint(2, (shape[1], side, side)).to(torch.promote_types(dtype, torch.float32))
    table[-1, 0, 0] += math.inf if special else 0  # it must not reach in from outside the image
    y, winner = map(channels_last, call("window_dilation", x, table, stride, dilation))
    size, window = list(shape[2:]), (side, stride, dilation)
    call("window_dilation_backward", torch.randn_like(y), winner, size, *window, exact=False)
    values = channels_last(awkward(y.shape, dtype, special))
    _, owner = call("place", values, winner, size, *window, -math.inf)
    call("place_backward", torch.randn_like(x), winner, channels_last(owner), *window)


@pytest.mark.parametrize("device", DEVICES)
def test_opcheck(device):
    def leaf(*shape):
        return (torch.rand(shape, device=device) + 0.1).requires_grad_()

    ops, x = torch.ops.morphoscale, leaf(2, 3, 7, 6)
    y, provenance = MF.morph_pool2d(x.detach(), torch.zeros(3, 3))
    torch.library.opcheck(ops.parabolic_dilation, (x.transpose(2, 3), leaf(3), [1.0, 1.0]))
    torch.library.opcheck(ops.window_dilation, (x, leaf(3, 3, 3), 2, 1))
    torch.library.opcheck(ops.place, (y.requires_grad_(), provenance.winner, [7, 6], 3, 2, 1, 0.0))


def test_threads_without_openmp_agree(three_parts, monkeypatch):
    x = torch.rand(5, 2, 20, 20)
    expected = MF.quadratic_dilation(x, 9.0)
    monkeypatch.setattr("morphoscale.ops.cpu.openmp.ENTRY_POINTS", ())
    assert torch.equal(MF.quadratic_dilation(x, 9.0), expected)


def test_kernels_leave_threads_and_forked_workers_alone(three_parts):
    x = torch.rand(4, 1, 30, 30)
    expected = MF.quadratic_dilation(x, 2.0)
    loader = torch.utils.data.DataLoader(
        x,
        4,
        num_workers=1,
        collate_fn=lambda images: MF.quadratic_dilation(torch.stack(images), 2.0),
        timeout=60,
    )
    assert torch.equal(next(iter(loader)), expected)
    assert torch.get_num_threads() == 3


def test_triton_kernels_compile_for_ampere_and_hopper(tmp_path):
    pytest.importorskip("triton")
    script = Path(__file__).with_name("compile_triton.py")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("sm_80") == done.stdout.count("sm_90") == 7


@needs_gpu
@pytest.mark.parametrize("network", [models.ScaleSegmenter, models.ScaleClassifier, models.DownUp])
def test_outputs_and_gradients_on_the_gpu_match_the_cpu_without_synchronising(network):
    network, x = network().double(), torch.rand(2, 1, 40, 40, dtype=torch.float64)

    def step(x):
        y = network(x)
        return y, torch.autograd.grad(y.square().mean(), [x, *network.parameters()])

    expected = step(x.requires_grad_())
    network, x = network.cuda(), x.detach().cuda().requires_grad_()
    step(x)  # compiles
    torch.cuda.set_sync_debug_mode("error")
    try:
        actual = step(x)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_close(actual, expected, check_device=False)
