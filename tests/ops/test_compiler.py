"""What the kernels need of the machine, and of numba's cache."""

import importlib
import sys

import numpy as np
import pytest
import torch

from morphoscale.ops import backends, definitions
from morphoscale.ops.cpu import compiler, openmp
from morphoscale.ops.cpu.simd import LANES, load, store

KERNEL = """
from helper import amount
from morphoscale.ops.cpu.compiler import kernel

@kernel
def answer():
    return amount()
"""
HELPER = """
from morphoscale.ops.cpu.compiler import inline

@inline
def amount():
    return {}
"""


@pytest.fixture
def start_with(tmp_path, monkeypatch):
    """As a new process would: a kernel's answer for a helper's amount, and the cache's hits."""
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "cached.py").write_text(KERNEL)

    def start(amount):
        (tmp_path / "helper.py").write_text(HELPER.format(amount))
        compiler._digest.cache_clear()
        answer = importlib.import_module("cached").answer
        result = answer(), sum(answer.stats.cache_hits.values())
        del sys.modules["cached"], sys.modules["helper"]
        return result

    return start


def test_a_change_in_a_neighbouring_file_recompiles(start_with):
    assert [start_with(amount) for amount in (1, 1, 20)] == [(1, 0), (1, 1), (20, 0)]


def test_a_process_never_loads_code_that_was_compiled_for_something_else(start_with, monkeypatch):
    """One process is about to store its code when another starts; or it is killed just then."""
    assert start_with(1) == (1, 0)
    monkeypatch.setattr("numba.__version__", "an upgrade")
    with monkeypatch.context() as unsaved:
        unsaved.setattr("numba.core.caching.IndexDataCacheFile._save_data", lambda *_: None)
        assert start_with(20) == (20, 0)
    assert start_with(20) == (20, 0)


def test_float16_converts_exactly_on_x86_without_f16c(monkeypatch):
    nehalem = ("x86_64-unknown-linux-gnu", "nehalem", "+sse4.2,-f16c")
    monkeypatch.setattr("numba.core.codegen.CPUCodegen.magic_tuple", lambda self: nehalem)

    @compiler.inline
    def convert(source, target):
        for i in range(0, len(source), LANES):
            store(target, i, LANES, load(source, i, LANES))

    bits = np.arange(1 << 16).astype(np.int16)
    wide = np.empty(len(bits), np.float32)
    convert(bits, wide)
    np.testing.assert_array_equal(wide, bits.view(np.float16))
    finite = np.unique(wide[np.isfinite(wide)])
    ties = np.append((finite[1:] + finite[:-1]) / 2, np.float32([-65520, 65520]))
    values = np.concatenate([wide, ties, np.nextafter(ties, 0), 1.001 * ties, 1e30 * ties])
    values = np.resize(values, LANES * (len(values) // LANES + 1))
    narrow = np.empty(len(values), np.int16)
    convert(values, narrow)
    np.testing.assert_array_equal(narrow.view(np.float16), torch.tensor(values).half())
    assert not any("x half>" in code for code in convert.inspect_llvm().values())


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere PyTorch may have another OpenMP")
def test_kernels_run_on_pytorchs_openmp_team():
    assert torch.backends.openmp.is_available()
    assert len(openmp.ENTRY_POINTS) == 3 and all(openmp.ENTRY_POINTS)


@pytest.mark.parametrize("missing", ["C compiler", "Python.h", "did not start", "not installed"])
def test_a_gpu_without_a_working_triton_runs_the_definitions(
    missing, tmp_path, monkeypatch, capsys
):
    runtime = pytest.importorskip("triton.runtime")
    if missing != "Python.h":
        (tmp_path / "Python.h").touch()
    monkeypatch.setattr("sysconfig.get_path", lambda name: str(tmp_path))
    monkeypatch.setenv("CC", str(tmp_path / "cc") if missing == "C compiler" else sys.executable)
    monkeypatch.setattr(runtime, "driver", None)
    if missing == "not installed":
        monkeypatch.setattr(backends, "find_spec", lambda name: None)
    assert backends._for_device.__wrapped__(torch.device("cuda")) is definitions
    [line] = capsys.readouterr().err.splitlines()
    assert "plain PyTorch" in line and missing in line
