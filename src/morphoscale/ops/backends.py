"""Which module computes the ops for a tensor."""

import logging
import os
import shutil
import sysconfig
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from torch import Tensor

from morphoscale.ops import definitions


def backend(x: Tensor) -> ModuleType:
    """A module with the functions of `definitions`. numba and Triton load on first use."""
    return _for_device(x.device.type)


@cache
def _for_device(device: str) -> ModuleType:
    if device not in ("cpu", "cuda"):
        return definitions
    if device == "cuda" and (obstacle := _obstacle_to_triton()):
        logging.getLogger(__name__).warning(
            "morphoscale runs its morphology in plain PyTorch, which is slower: %s", obstacle
        )
        return definitions
    return import_module(f"morphoscale.ops.{device}")


def _obstacle_to_triton() -> str | None:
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
    except Exception as error:  # of many types, from the compiler, the linker or the driver
        return f"Triton did not start ({type(error).__name__}: {' '.join(str(error).split())})"
    return None
