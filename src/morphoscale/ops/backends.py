"""Which module computes the ops for a tensor."""

import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import zlib
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
from torch import Tensor

from morphoscale.ops import definitions
from morphoscale.remembering import remembered

NO_KERNELS = "MORPHOSCALE_NO_KERNELS"
"""The environment variable that, at 1, leaves all arithmetic to the definitions."""
_LONGEST_CHECK = 900  # seconds; under emulation, compiling takes minutes


def backend(x: Tensor) -> ModuleType:
    """A module with the functions of `definitions`. numba and Triton load on first use."""
    return _for_device(x.device)


def has_kernels(x: Tensor) -> bool:
    return backend(x) is not definitions


@cache
def _for_device(device: torch.device) -> ModuleType:
    if device.type not in ("cpu", "cuda"):
        return definitions
    if obstacle := _obstacle(device):
        cause = textwrap.shorten(obstacle, 300)
        # Not through logging, which the commands keep off the terminal.
        print(f"morphoscale runs in plain PyTorch, which is slower: {cause}", file=sys.stderr)
        return definitions
    return import_module(f"morphoscale.ops.{device.type}")


def _obstacle(device: torch.device) -> str | None:
    if os.environ.get(NO_KERNELS, "").lower() not in ("", "0", "false", "no", "off"):
        return f"{NO_KERNELS} is set"
    return _obstacle_to_numba() if device.type == "cpu" else _obstacle_to_triton(device)


def _obstacle_to_numba() -> str | None:
    """A pass is remembered until the kernels, a library or the processor changes."""
    try:
        from morphoscale.ops.cpu import compiler

        folder = Path(compiler.__file__).parent
        stamp = f"{torch.__version__} {np.__version__} {compiler.describe(folder)}"
        topic = f"kernels-{zlib.crc32(stamp.encode()):08x}"  # a cluster's nodes share one cache
        remembered(folder, topic, {"passed": stamp}, lambda _: _verify_elsewhere())
    except ChildProcessError as error:
        return f"its kernels failed their check ({error})"
    except Exception as error:  # a release of numba may break its private parts in any way
        return f"its kernels did not load ({type(error).__name__}: {error})"
    return None


def _verify_elsewhere() -> None:
    """In a process of its own, because a wrong kernel is as likely to crash as to raise."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "morphoscale.ops.verification"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=_LONGEST_CHECK,
    )
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        is_told = done.returncode == 1
        raise ChildProcessError(last_line if is_told else f"exit status {done.returncode}")


def _obstacle_to_triton(device: torch.device) -> str | None:
    """Triton builds a C extension on first use."""
    if find_spec("triton") is None:
        return "Triton is not installed"
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        return f"Triton needs a C compiler, and {' or '.join(compilers)} was not found"
    if not Path(sysconfig.get_path("include"), "Python.h").is_file():
        return "Triton needs Python.h, which comes with Python's development package"
    try:
        import_module("triton.runtime").driver.active.get_current_target()
        import_module("morphoscale.ops.verification").verify(device)
    except Exception as error:  # of many types, from the compiler, the linker or the driver
        return f"Triton did not start ({type(error).__name__}: {error})"
    return None
