"""Triton kernels, with the signatures of `morphoscale.ops.definitions`.

Each thread computes one output by gathering, so there are no atomics and results are deterministic.
Nothing here reads a value back to the host.
"""

from morphoscale.ops.cuda.parabolic import parabolic_dilation, parabolic_dilation_backward
from morphoscale.ops.cuda.pooling import (
    place,
    place_backward,
    window_dilation,
    window_dilation_backward,
)

__all__ = [
    "parabolic_dilation",
    "parabolic_dilation_backward",
    "place",
    "place_backward",
    "window_dilation",
    "window_dilation_backward",
]
