"""Handing tensors to kernels, and running those on PyTorch's threads.

A kernel is serial and starts with `(part, parts)`: it does its `share` of the work. numba's own
`parallel=True` would load a second OpenMP, which kills forked loader workers.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from morphoscale.ops.cpu import openmp
from morphoscale.ops.cpu.compiler import kernel

_SMALLEST_PARALLEL_JOB = 1 << 15
_STAND_INS = {torch.bfloat16: torch.uint16, torch.float16: torch.int16}


@kernel
def share(count: int, part: int, parts: int) -> range:
    return range(count * part // parts, count * (part + 1) // parts)


def parts_for(x: Tensor) -> int:
    return torch.get_num_threads() if x.numel() >= _SMALLEST_PARALLEL_JOB else 1


def array(x: Tensor) -> np.ndarray:
    """The memory of x. numba has no 16-bit floats: `simd` reads two integer types as them."""
    if x.requires_grad:
        x = x.detach()
    return (x.view(_STAND_INS[x.dtype]) if x.itemsize == 2 else x).numpy()


def pixels(x: Tensor) -> np.ndarray:
    """A (B,C,H,W) tensor as a contiguous (B,H,W,C) array: its own memory if channels-last."""
    return array(x.contiguous(memory_format=torch.channels_last)).transpose(0, 2, 3, 1)


def empty_image(batch: int, channels: int, height: int, width: int, dtype: torch.dtype) -> Tensor:
    shape = (batch, channels, height, width)
    return torch.empty(shape, dtype=dtype, device="cpu", memory_format=torch.channels_last)


def launch(function: Any, parts: int, *arguments: Any) -> None:
    """Call the kernel `function(part, parts, *arguments)` for every part, side by side."""
    if parts == 1:
        function(0, 1, *arguments)
    elif openmp.ENTRY_POINTS:
        openmp.run(function, parts, arguments)
    else:
        pool = _thread_pool(os.getpid(), parts)
        list(pool.map(lambda part: function(part, parts, *arguments), range(parts)))


@cache
def _thread_pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One pool for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(threads)
