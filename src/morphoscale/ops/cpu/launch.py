"""Compiling kernels, and running them on PyTorch's threads.

A kernel is serial and starts with `(part, parts)`: it does its `share` of the work. numba's own
`parallel=True` would load a second OpenMP, which kills forked loader workers.
"""

import ctypes
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

_SMALLEST_PARALLEL_JOB = 1 << 15
_TeamTask = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, and keep the machine code on disk if there is a writable place."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


@kernel
def share(count: int, part: int, parts: int) -> range:
    return range(count * part // parts, count * (part + 1) // parts)


def parts_for(x: Tensor) -> int:
    return torch.get_num_threads() if x.numel() >= _SMALLEST_PARALLEL_JOB else 1


def array(x: Tensor) -> np.ndarray:
    """The memory of x. numba has no 16-bit floats: `simd` reads these integer types as them."""
    stand_in = {torch.bfloat16: torch.uint16, torch.float16: torch.int16, torch.bool: torch.uint8}
    return x.detach().view(stand_in.get(x.dtype, x.dtype)).numpy()


def pixels(x: Tensor) -> np.ndarray:
    """A (B,C,H,W) tensor as a contiguous (B,H,W,C) array: its own memory if channels-last."""
    return array(x.permute(0, 2, 3, 1).contiguous())


def empty_image(batch: int, channels: int, height: int, width: int, dtype: torch.dtype) -> Tensor:
    return torch.empty(batch, height, width, channels, dtype=dtype, device="cpu").permute(
        0, 3, 1, 2
    )


def launch(function: Callable[..., None], parts: int, *arguments: Any) -> None:
    """Call `function(part, parts, *arguments)` for every part, side by side."""
    if parts == 1:
        function(0, 1, *arguments)
    elif (openmp := _torch_openmp()) is None:
        pool = _thread_pool(os.getpid(), parts)
        list(pool.map(lambda part: function(part, parts, *arguments), range(parts)))
    else:
        _launch_on_team(openmp, function, parts, arguments)


def _launch_on_team(
    openmp: ctypes.CDLL, function: Callable[..., None], parts: int, arguments: tuple[Any, ...]
) -> None:
    """PyTorch's idle OpenMP threads spin, so threads of our own would fight them for cores."""
    waiting = iter(range(parts))
    errors: list[BaseException] = []
    started: list[bool] = []

    def work(_: int) -> None:
        try:
            started.append(True)
            for part in waiting:
                function(part, parts, *arguments)
        except BaseException as error:  # nothing can be raised through C
            errors.append(error)

    openmp.GOMP_parallel(_TeamTask(work), None, parts, 0)
    if errors:
        raise errors[0]
    if not started:  # a signal's handler raised on entering `work`, and ctypes swallowed it
        raise KeyboardInterrupt


@cache
def _torch_openmp() -> ctypes.CDLL | None:
    with suppress(OSError):
        library = ctypes.CDLL(torch._C.__file__)
        if hasattr(library, "GOMP_parallel"):
            return library
    return None


@cache
def _thread_pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One pool for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(threads)
