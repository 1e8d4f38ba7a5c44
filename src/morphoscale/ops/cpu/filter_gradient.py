"""The gradient of a convolution for its filters, on processors that stop at AVX2.

There PyTorch's own runs at half the rate of the forward pass, and at a quarter of it if dilated.
"""

import numpy as np
import torch
from torch import Tensor

from morphoscale.ops.cpu.compiler import kernel
from morphoscale.ops.cpu.launch import launch, parts_for, pixels, share
from morphoscale.ops.cpu.simd import LANES, load, splat, store

_GROUP = 4  # input channels at a time: eight registers of sums keep both multipliers busy
_SHORTEST_ROW = 8  # below it, adding each row's sums to the total costs more than is gained
_STOPS_AT_AVX2 = torch.backends.cpu.get_cpu_capability() == "AVX2"


def beats_torch(grad: Tensor, x: Tensor) -> bool:
    fills_lanes = grad.shape[1] % LANES == 0 and x.shape[1] % _GROUP == 0
    is_long = grad.shape[-1] >= _SHORTEST_ROW
    return _STOPS_AT_AVX2 and x.dtype == torch.float32 and fills_lanes and is_long


def compute(grad: Tensor, x: Tensor, side: int, stride: int, dilation: int) -> Tensor:
    """`Σ_p grad[o, p] · x[c, stride·p + dilation·tap]` as (o, c, side, side); x is 0 outside."""
    parts = parts_for(grad)
    sums = np.zeros((parts, side, side, x.shape[1], grad.shape[1]), np.float32)
    launch(_add_rows, parts, pixels(grad), pixels(x), stride, dilation, sums)
    return torch.from_numpy(sums.sum(0)).permute(3, 2, 0, 1)


def of_volumes(grad: Tensor, x: Tensor) -> Tensor:
    """That of an undilated 3×3×3 filter at stride 1: each of its planes pairs shifted planes."""
    grad, x = (
        y.contiguous(memory_format=torch.channels_last_3d).transpose(1, 2) for y in (grad, x)
    )
    sums = x.new_zeros(grad.shape[2], x.shape[2], 3, 3, 3)
    for outputs, inputs in zip(grad, x):
        pairs = [(outputs[1:], inputs[:-1]), (outputs, inputs), (outputs[:-1], inputs[1:])]
        for plane, pair in enumerate(pairs):
            sums[:, :, plane] += compute(*pair, 3, 1, 1)
    return sums


@kernel
def _add_rows(
    part: int,
    parts: int,
    grad: np.ndarray,
    x: np.ndarray,
    stride: int,
    dilation: int,
    sums: np.ndarray,
) -> None:
    batch, rows, columns, outputs = grad.shape
    _, height, width, inputs = x.shape
    side, mine, values = sums.shape[1], sums[part], x.reshape(-1)
    for task in share(batch * rows, part, parts):
        for tap in range(side * side):
            row = task % rows * stride + (tap // side - side // 2) * dilation
            if not 0 <= row < height:
                continue
            shift = (tap % side - side // 2) * dilation
            first, end = max(-(shift // stride), 0), min(-((shift - width) // stride), columns)
            start = ((task // rows * height + row) * width + first * stride + shift) * inputs
            for o in range(0, outputs, LANES):
                for c in range(0, inputs, _GROUP):
                    s0 = s1 = s2 = s3 = splat(0, sums)
                    source, at = start + c, (task * columns + first) * outputs + o
                    for _ in range(end - first):
                        g = load(grad, at, LANES)
                        # Unsigned indices spare the check for negative ones.
                        s0 += g * values[np.uintp(source)]
                        s1 += g * values[np.uintp(source + 1)]
                        s2 += g * values[np.uintp(source + 2)]
                        s3 += g * values[np.uintp(source + 3)]
                        source += stride * inputs
                        at += outputs
                    at = (tap * inputs + c) * outputs + o
                    for row_sum in (s0, s1, s2, s3):
                        store(mine, at, LANES, load(mine, at, LANES) + row_sum)
                        at += outputs
