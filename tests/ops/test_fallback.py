"""Carrying on with the definitions where the kernels cannot be trusted."""

import subprocess
import sys
from functools import cache

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

from morphoscale import functional as MF
from morphoscale import models, nn
from morphoscale.ops import backends, cpu, definitions, verification
from morphoscale.ops.cpu import fused


@pytest.fixture
def first_use(monkeypatch, tmp_path):
    """Forgets the choice of backend, here and on disk."""

    def forget():
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setattr(backends, "_for_device", cache(backends._for_device.__wrapped__))

    return forget


def test_the_variable_turns_off_kernels_and_fusion(first_use, monkeypatch, capsys):
    network = models.ScaleSegmenter(pooling=nn.MorphPool2d, unpooling=nn.MorphUnpool2d, width=4)
    x = torch.rand(2, 1, 20, 22)

    def step():
        y = network(x)
        return y, torch.autograd.grad(y.square().mean(), list(network.parameters()))

    expected = step()
    first_use()
    monkeypatch.setenv("MORPHOSCALE_NO_KERNELS", "1")
    for module in [name for name in sys.modules if name.startswith("morphoscale.ops.cpu")]:
        monkeypatch.setitem(sys.modules, module, None)
    assert_close(step(), expected, atol=1e-3, rtol=1e-3)
    [line] = capsys.readouterr().err.splitlines()
    assert "plain PyTorch" in line and "MORPHOSCALE_NO_KERNELS" in line


@pytest.mark.parametrize("value", ["", "0", "False", "no", "off"])
def test_a_value_that_says_no_leaves_the_kernels_on(value, monkeypatch):
    monkeypatch.setenv("MORPHOSCALE_NO_KERNELS", value)
    assert backends._for_device.__wrapped__(torch.device("cpu")) is cpu


def test_a_broken_numba_costs_one_line(tmp_path):
    (tmp_path / "numba.py").write_text("raise AttributeError('no private parts')")
    code = "import torch, morphoscale.models as m; m.ScaleSegmenter()(torch.rand(2, 1, 9, 9))"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    [line] = done.stderr.decode().splitlines()
    assert done.returncode == 0 and "plain PyTorch" in line and "no private parts" in line


def test_a_crash_in_the_check_is_survived_and_not_remembered(
    first_use, monkeypatch, tmp_path, capsys
):
    (tmp_path / "sitecustomize.py").write_text("import os; os.abort()")
    monkeypatch.syspath_prepend(tmp_path)
    first_use()
    assert backends.backend(torch.ones(1)) is definitions
    assert "exit status" in capsys.readouterr().err
    checks = []
    monkeypatch.setattr(backends, "_verify_elsewhere", lambda: checks.append(1))
    for _ in range(2):
        first_use()
        assert backends.backend(torch.ones(1)) is cpu
    assert len(checks) == 1


@pytest.mark.parametrize(
    ("module", "name"), [*((cpu, name) for name in cpu.__all__), (fused, "input_gradient")]
)
def test_the_check_notices_each_wrong_kernel(module, name, monkeypatch):
    right = getattr(module, name)

    def wrong(*arguments, **settings):
        result = right(*arguments, **settings)
        return (result[0] * 1.01, result[1]) if isinstance(result, tuple) else result * 1.01

    monkeypatch.setattr(module, name, wrong)
    with pytest.raises(verification.DisagreementError):
        verification.verify(torch.device("cpu"))


def test_a_gradient_that_is_zero_without_memory():
    x = torch.rand(1, 1, 4, 5, requires_grad=True)
    MF.quadratic_dilation(x, 2.0).sgn().sum().backward()
    assert not x.grad.any()


def test_tracers_still_see_one_op():
    graph = make_fx(lambda x: MF.morph_pool2d(x, torch.zeros(3, 3))[0])(torch.rand(1, 2, 5, 5))
    assert "morphoscale.window_dilation" in graph.code


@pytest.mark.parametrize("size", [(9,), (4, 5), (3, 4, 5)])
def test_a_result_can_be_changed_in_place(size):
    x = torch.rand(1, 2, *size, requires_grad=True)
    [doubled] = torch.autograd.grad(MF.quadratic_dilation(x, 2.0).mul_(2).sum(), x)
    assert_close(doubled, 2 * torch.autograd.grad(MF.quadratic_dilation(x, 2.0).sum(), x)[0])
