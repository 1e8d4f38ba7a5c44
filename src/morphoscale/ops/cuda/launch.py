"""What the Triton kernels share."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

BLOCK = 512


def launch(kernel: Any, programs: int, first: Tensor, *arguments: Any, **constants: int) -> None:
    if programs:
        with torch.cuda.device_of(first):
            # Unfused, a difference of a product rounds as it does in the definitions.
            kernel[(programs,)](first, *arguments, **constants, enable_fp_fusion=False)


@triton.jit
def beats(value: tl.tensor, best: tl.tensor) -> tl.tensor:
    """Strictly greater, with NaN above everything."""
    return (value > best) | ((value != value) & (best == best))


@triton.jit
def widened(value: tl.tensor) -> tl.tensor:
    """At least float32."""
    if value.dtype != tl.float64:
        value = value.to(tl.float32)
    return value
