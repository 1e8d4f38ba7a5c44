"""How kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba import extending

intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic
"""For a function that emits LLVM itself. Callers leave out its first parameter."""


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, and keep the machine code on disk if there is a writable place."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """A helper that is compiled into its callers."""
    return numba.njit(error_model="numpy", forceinline=True)(function)
