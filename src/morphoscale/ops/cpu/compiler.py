"""How kernels are compiled."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from llvmlite.binding import get_host_cpu_features
from numba import extending
from numba.core.caching import FunctionCache

intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic
"""For a function that emits LLVM itself. Callers leave out its first parameter."""


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, and keep the machine code on disk if there is a writable place."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):
        compiled._cache = _FolderCache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """A helper that is compiled into its callers."""
    return numba.njit(error_model="numpy", forceinline=True)(function)


def describe(folder: Path) -> str:
    """All that the machine code of a folder's kernels follows from."""
    features = get_host_cpu_features().flatten()
    return f"{numba.__version__} {llvmlite.__version__} {features} {_digest(folder)}"


class _FolderCache(FunctionCache):
    """numba watches a kernel's own file only, but code from the files beside it is compiled in."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = _digest(Path(inspect.getfile(function)).parent)

    def _index_key(self, signature: object, codegen: object) -> tuple[object, ...]:
        return *super()._index_key(signature, codegen), self._sources


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("[!.]*.py")))
    return hashlib.sha256(sources).hexdigest()
