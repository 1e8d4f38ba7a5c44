"""Going around a fault of oneDNN in bfloat16.

On inputs of very few pixels, as coarse levels are, its gradient for the filters reads
uninitialised memory. Those are convolved in float32.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_LONGEST_SIDE = {2: 1, 3: 4}  # by the number of axes; the fault was seen up to 1 and 2


def is_tiny(x: Tensor) -> bool:
    return min(x.shape[2:]) <= _LONGEST_SIDE[x.ndim - 2]


def guarded(convolve: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`convolve(x, weight, bias, …)`, with the right gradient on tiny inputs."""

    def call(x: Tensor, weight: Tensor, bias: Tensor | None, *geometry: Any) -> Tensor:
        if torch.compiler.is_exporting() or not (_trains_in_bfloat16(x, weight) and is_tiny(x)):
            return convolve(x, weight, bias, *geometry)
        with torch.autocast("cpu", enabled=False):
            bias = None if bias is None else bias.float()
            return convolve(x.float(), weight.float(), bias, *geometry).bfloat16()

    return call


def _trains_in_bfloat16(x: Tensor, weight: Tensor) -> bool:
    is_cast = torch.is_autocast_enabled("cpu") and x.dtype != torch.float64
    dtype = torch.get_autocast_dtype("cpu") if is_cast else x.dtype
    return x.is_cpu and dtype == torch.bfloat16 and weight.requires_grad
