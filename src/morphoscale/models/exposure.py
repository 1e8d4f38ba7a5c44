"""Bringing images of any gain and offset to one range."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

LEAST_SPAN = 20
"""In standard deviations of the noise, so that an empty field is not stretched into objects."""

_SAMPLES_A_SIDE = 256
_ROUGHNESS_OF_NOISE = 0.283  # of white Gaussian noise with a standard deviation of 1
_GRAIN_OF_NOISE = 0.459
_GRAIN_DISTANCE = 3
_LOWEST, _HIGHEST = -1.0, 2.0
REACH, CONTRAST = 2, _HIGHEST - _LOWEST
"""How far `Exposure.apply` looks, and the most that its values span."""


class Window(NamedTuple):
    """The values from `low` to `low + span` become 0 to 1. Each is (B,C,1,1)."""

    low: Tensor
    span: Tensor

    def to(self, device: torch.device) -> "Window":
        return Window(self.low.to(device), self.span.to(device))


@dataclass(frozen=True)
class Exposure:
    """Maps `a·image + b`, for any a > 0 and b, to the same values in about [0, 1].

    Args:
        ground: The level that the background has in most images. An empty field is put there, and
            so is a wide region with no data.
        is_joint: Whether all channels share one window, which keeps the colours of a photograph.
        least_grains: The narrowest window, in units of `grain`. It keeps smoothed noise from being
            stretched, and must be lower for images that are textured all over.
    """

    ground: float = 0.0
    is_joint: bool = False
    least_grains: float = LEAST_SPAN

    def __call__(self, image: Tensor) -> Tensor:
        return self.apply(image, self.measure(image))

    def measure(self, image: Tensor) -> Window:
        """The window of each image (B,C,H,W) of any dtype, from a grid of at most 256² pixels.

        It leaves out NaN, specks of one or two pixels, and a thousandth at either end, or a tenth
        of the objects if they are rarer than that. It is at least `LEAST_SPAN` noise levels wide.
        """
        centres, despeckled = _sample(image.detach())
        is_valid = ~centres.isnan()
        count = is_valid.sum(2, keepdim=True)
        rising = _sorted(despeckled.where(is_valid, torch.inf))

        def at(rank: Tensor) -> Tensor:
            return rising.gather(2, rank.clamp(min=0)).where(count > 0, 0)

        tail, median = count // 1000, at(count // 2)
        roughness = torch.minimum((centres - despeckled).abs(), at(count - 1 - tail) - at(tail))
        noise = roughness.where(is_valid, 0).sum(2, keepdim=True) / count.clamp(min=1)
        least = noise * (LEAST_SPAN / _ROUGHNESS_OF_NOISE)
        least = least.maximum(self.least_grains * grain(image))
        dark, bright = (
            (sign * (despeckled - median) > least / 2).sum(2, keepdim=True) for sign in (-1, 1)
        )
        low, high = at(_skipped(dark, tail)), at(count - 1 - _skipped(bright, tail))
        if self.is_joint:
            low, high = low.amin(1, keepdim=True), high.amax(1, keepdim=True)
            least, median = least.mean(1, keepdim=True), median.mean(1, keepdim=True)
        span = torch.maximum(high - low, least)
        span = span.where(span > 0, 1)
        # A window wider than the values has room to put their median at the ground's level.
        low = (median - self.ground * span).maximum(high - span).minimum(low)
        return Window(low[..., None], span[..., None])

    def apply(self, image: Tensor, window: Window) -> Tensor:
        """The image in that window, as float32 within [−1, 2].

        NaN, and specks beyond that range, take the mean of their neighbours.
        """
        x = (image.float() - window.low) / window.span
        is_sound = (x >= _LOWEST) & (x <= _HIGHEST)
        if not torch.compiler.is_exporting() and is_sound.all():
            return x
        is_far = ~is_sound & ~x.isnan()
        is_kept = is_sound | (is_far & (_sum_3x3(is_far.float()) > 2))
        x = x.clamp(_LOWEST, _HIGHEST).where(is_kept, 0)
        neighbours = _sum_3x3(is_kept.float())
        filled = (_sum_3x3(x) / neighbours.clamp(min=1)).where(neighbours > 0, self.ground)
        return x.where(is_kept, filled)


def grain(image: Tensor) -> Tensor:
    """The deviation of the noise, (B,C,1), by the smaller half of the steps over three pixels."""
    rows, columns = (_grid(n, _GRAIN_DISTANCE, image.device) for n in image.shape[2:])
    here, there = (_pick(image.detach(), rows[i], columns[i]) for i in (0, 2))
    steps = (here - there).abs()
    half = (~steps.isnan()).sum(2, keepdim=True) // 2
    rising = _sorted(steps.where(~steps.isnan(), torch.inf))
    smaller = rising.where(torch.arange(rising.shape[2], device=image.device) < half, 0)
    return smaller.sum(2, keepdim=True) / (half.clamp(min=1) * _GRAIN_OF_NOISE)


def _pick(image: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return image.index_select(2, rows).index_select(3, columns).float().flatten(2)


def _sample(image: Tensor) -> tuple[Tensor, Tensor]:
    """Pixels on a grid as (B,C,N), and each clamped to all but its most extreme neighbours."""
    rows, columns = (_grid(length, 1, image.device) for length in image.shape[2:])
    centres, *neighbours = (_pick(image, row, column) for row in rows for column in columns)
    top = second_top = torch.full_like(centres, -torch.inf)
    bottom = second_bottom = torch.full_like(centres, torch.inf)
    for neighbour in neighbours:
        if image.is_floating_point():
            neighbour = neighbour.where(~neighbour.isnan(), centres)
        second_top, top = second_top.maximum(top.minimum(neighbour)), top.maximum(neighbour)
        second_bottom = second_bottom.minimum(bottom.maximum(neighbour))
        bottom = bottom.minimum(neighbour)
    return centres, centres.minimum(second_top).maximum(second_bottom)


def _grid(length: int, distance: int, device: torch.device) -> list[Tensor]:
    """Evenly spread positions, those before them and those after them, mirrored at the ends."""
    count: int = torch.sym_min(length, _SAMPLES_A_SIDE)
    at = (2 * torch.arange(count, device=device) + 1) * length // (2 * count)
    last = length - 1
    return [
        at,
        (at - distance).abs().clamp(max=last),
        (last - (last - at - distance).abs()).clamp(min=0),
    ]


def _sorted(x: Tensor) -> Tensor:
    if x.is_cpu and not torch.compiler.is_compiling():
        return torch.from_numpy(np.sort(x.numpy()))  # ten times as fast
    return x.sort().values


def _skipped(outstanding: Tensor, tail: Tensor) -> Tensor:
    return torch.minimum(outstanding // 10, tail).where(outstanding > 0, tail)


def _sum_3x3(x: Tensor) -> Tensor:
    x = F.pad(x, (1, 1, 1, 1))
    x = x[:, :, :-2] + x[:, :, 1:-1] + x[:, :, 2:]
    return x[..., :-2] + x[..., 1:-1] + x[..., 2:]
