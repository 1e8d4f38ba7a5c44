"""numba kernels, with the signatures of `morphoscale.ops.definitions`."""

from morphoscale.ops.cpu.parabolic import parabolic_dilation, parabolic_dilation_backward
from morphoscale.ops.cpu.pooling import (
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
