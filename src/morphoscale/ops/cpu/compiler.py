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
from numba.core.caching import FunctionCache, IndexDataCacheFile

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
        sources = _digest(Path(inspect.getfile(function)).parent)
        stamp = (numba.__version__, llvmlite.__version__, sources)
        self._cache_file = _FileForEachKey(self.cache_path, self._impl.filename_base, stamp)


class _FileForEachKey(IndexDataCacheFile):
    """Names a file by all that its code follows from, and keeps no index.

    numba numbers its files and lists one before writing it. Of processes that start together,
    one could thus load code for other types or an earlier version.
    """

    def save(self, key: object, data: object) -> None:
        self._save_data(self._name_of(key), data)

    def load(self, key: object) -> object:
        with suppress(OSError):
            return self._load_data(self._name_of(key))
        return None

    def _name_of(self, key: object) -> str:
        digest = hashlib.sha256(repr((key, self._source_stamp)).encode()).digest()
        return str(self._data_name(int.from_bytes(digest[:8])))


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("[!.]*.py")))
    return hashlib.sha256(sources).hexdigest()
