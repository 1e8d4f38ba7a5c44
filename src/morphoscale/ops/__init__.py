"""`torch.library` custom ops.

Each op states its shapes and gradients once and leaves the arithmetic to a backend: numba on the
CPU (`cpu`), Triton on CUDA (`cuda`) and plain PyTorch elsewhere (`definitions`).
"""

from morphoscale.ops.parabolic import parabolic_dilation
from morphoscale.ops.volume_convolution import conv3d
from morphoscale.ops.windows import place, window_dilation

__all__ = ["conv3d", "parabolic_dilation", "place", "window_dilation"]
