"""Which module computes the ops for a tensor."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from torch import Tensor


def backend(x: Tensor) -> ModuleType:
    """A module with the functions of `definitions`. numba and Triton load on first use."""
    return _for_device(x.device.type)


@cache
def _for_device(device: str) -> ModuleType:
    has_kernels = device == "cpu" or (device == "cuda" and find_spec("triton") is not None)
    return import_module(f"morphoscale.ops.{device if has_kernels else 'definitions'}")
