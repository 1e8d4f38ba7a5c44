"""The linear scale-space."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from morphoscale.functional.checks import check_counts, check_positive, check_tensor


def discrete_gaussian(x: Tensor, t: float, stride: int = 1) -> Tensor:
    """Smooth (B,C,H,W) with Lindeberg's discrete Gaussian of variance t: `e^−t·I_n(t)` per axis.

    Borders are replicated. The kernel ends at `gaussian_radius(t)`, beyond which less than 1e-7
    of its mass lies. The result is (B,C,⌈H/stride⌉,⌈W/stride⌉) in the dtype of x.

    >>> discrete_gaussian(torch.tensor([[[[0.0, 0.0, 1.0, 0.0, 0.0]]]]), t=1.0)
    tensor([[[[0.0499, 0.2079, 0.4658, 0.2079, 0.0499]]]])
    """
    check_tensor(x, "BCHW")
    check_positive(t=t)
    check_counts(stride=stride)
    weights = gaussian_weights(t)
    radius = len(weights) // 2
    y = F.pad(x.to(torch.promote_types(x.dtype, torch.float32)), (radius,) * 4, mode="replicate")
    for length in x.shape[2:]:  # down the columns, and again after a transposition
        y = _down_columns(y, weights, length, stride).transpose(2, 3).contiguous()
    return y.to(x.dtype)


def _down_columns(padded: Tensor, weights: list[float], length: int, stride: int) -> Tensor:
    if torch.compiler.is_exporting():  # one node for the graph; the sum is faster to run here
        kernel = padded.new_tensor(weights)[:, None].repeat(padded.shape[1], 1, 1, 1)
        return F.conv2d(padded, kernel, stride=(stride, 1), groups=padded.shape[1])
    smooth = padded[:, :, :length:stride] * weights[0]
    for shift, weight in enumerate(weights[1:], 1):
        smooth.add_(padded[:, :, shift : shift + length : stride], alpha=weight)
    return smooth


def gaussian_radius(t: float) -> int:
    return math.ceil(5.5 * math.sqrt(t)) + 3


def gaussian_weights(t: float) -> list[float]:
    """`e^−t·I_n(t)` for n = −radius … radius."""
    # Miller's recurrence on the ratios I_n / I_(n−1), which is stable and cannot overflow.
    radius, ratio, ratios = gaussian_radius(t), 0.0, []
    for n in range(2 * radius, 0, -1):
        ratio = 1 / (2 * n / t + ratio)
        ratios.append(ratio)
    half = [1.0]
    for ratio in ratios[::-1][:radius]:
        half.append(half[-1] * ratio)
    mass = 2 * sum(half) - 1
    return [weight / mass for weight in half[:0:-1] + half]
