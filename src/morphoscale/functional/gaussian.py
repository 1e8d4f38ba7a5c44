"""The linear scale-space."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from morphoscale.functional.checks import (
    check_counts,
    check_image,
    check_positive,
    checked_voxel_size,
)

_ASYMPTOTIC_FROM = 1e4


def discrete_gaussian(
    x: Tensor, t: float, stride: int | Sequence[int] = 1, voxel_size: Sequence[float] | None = None
) -> Tensor:
    """Smooth with Lindeberg's discrete Gaussian of variance t: `e^−t·I_n(t)` along each axis.

    Borders are replicated. The kernel ends at `gaussian_radius(t)`, beyond which less than 1e-7
    of its mass lies. However large t is, time and memory are bounded by the image's size.

    Args:
        x: (B,C,L), (B,C,H,W) or (B,C,D,H,W). A side n becomes ⌈n/stride⌉, in the same dtype.
        t: The variance, a number above 0.
        stride: The step from one output pixel to the next, or one for each axis.
        voxel_size: One length for each axis, along which the variance is t / length² pixels.

    Examples:
        >>> discrete_gaussian(torch.tensor([[[[0.0, 0.0, 1.0, 0.0, 0.0]]]]), t=1.0)
        tensor([[[[0.0499, 0.2079, 0.4658, 0.2079, 0.0499]]]])
    """
    check_image(x, signals=True)
    check_positive(t=t)
    lengths = checked_voxel_size(voxel_size, x.ndim - 2)
    strides = stride if isinstance(stride, Sequence) else [stride] * len(lengths)
    if len(strides) != len(lengths):
        raise ValueError(f"stride must be one number or {len(lengths)}, not {stride}")
    y = x.to(torch.promote_types(x.dtype, torch.float32))
    for length, step in zip(lengths, strides):  # along the first axis, which then goes last
        check_counts(stride=step)
        columns = _down_columns(y.unsqueeze(-1).flatten(3), t / length**2, step)
        y = columns.reshape(*columns.shape[:3], *y.shape[3:]).movedim(2, -1).contiguous()
    return y.to(x.dtype)


def gaussian_radius(t: float) -> int:
    return math.ceil(5.5 * math.sqrt(t)) + 3


def _down_columns(x: Tensor, t: float, stride: int) -> Tensor:
    length, radius = x.shape[2], gaussian_radius(t)
    if isinstance(length, int) and length < radius:  # not a free size of an exported graph
        radius = length
    weights = _weights(t, radius)
    padded = F.pad(x, (0, 0, radius, radius), mode="replicate")
    if torch.compiler.is_exporting():  # one node for the graph; the sum is faster to run here
        kernel = x.new_tensor(weights)[:, None].repeat(x.shape[1], 1, 1, 1)
        return F.conv2d(padded, kernel, stride=(stride, 1), groups=x.shape[1])
    smooth = padded[:, :, :length:stride] * weights[0]
    for shift, weight in enumerate(weights[1:], 1):
        smooth.add_(padded[:, :, shift : shift + length : stride], alpha=weight)
    return smooth


def _weights(t: float, radius: int) -> list[float]:
    """`e^−t·I_n(t)` for n = −radius … radius, with the rest of the mass added to the two ends.

    That is exact for an image no longer than `radius`: all the taps out there read its border.
    """
    if t < _ASYMPTOTIC_FROM:
        half = _by_recurrence(t)
        inner, end = half[:radius], sum(half[radius:])
    else:
        inner = [_by_expansion(t, n) for n in range(radius)]
        end = (1 + inner[0]) / 2 - sum(inner)
    return [end, *inner[:0:-1], *inner, end]


def _by_recurrence(t: float) -> list[float]:
    """Miller's recurrence on the ratios I_n / I_(n−1), which is stable and cannot overflow."""
    radius, ratio, ratios = gaussian_radius(t), 0.0, []
    for n in range(2 * radius, 0, -1):
        ratio = 1 / (2 * n / t + ratio)
        ratios.append(ratio)
    half = [1.0]
    for ratio in ratios[::-1][:radius]:
        half.append(half[-1] * ratio)
    mass = 2 * sum(half) - 1
    return [weight / mass for weight in half]


def _by_expansion(t: float, n: int) -> float:
    """Two terms of Debye's uniform expansion, with a relative error below 0.1 / t²."""
    s = math.hypot(n, t)
    leading = math.exp(n * n / (s + t) - n * math.asinh(n / t)) / math.sqrt(2 * math.pi * s)
    return leading * (1 + (3 - 5 * (n / s) ** 2) / (24 * s))
