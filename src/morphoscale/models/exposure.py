"""Bringing images of any gain and offset to one range."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

LEAST_SPAN = 20
"""In standard deviations of the noise, so that an empty field is not stretched into objects."""

_SAMPLES_A_SIDE = {2: 256, 3: 40}
_ROUGHNESS_OF_NOISE = 0.283  # of white Gaussian noise with a standard deviation of 1
_GRAIN_OF_NOISE = 0.459
# A pixel, its eight neighbours, and one beyond what smoothing ties to it.
_OFFSETS = [*itertools.product((0, -1, 1), repeat=2), (3, 3)]
_LOWEST, _HIGHEST = -1.0, 2.0
REACH, CONTRAST = 2, _HIGHEST - _LOWEST
"""How far `Exposure.apply` looks, and the most that its values span."""


class Window(NamedTuple):
    """The values from `low` to `low + span` become 0 to 1. Each is (B,C,1,…)."""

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

        Of a volume (B,C,D,H,W) the grid has 40³, and neighbours lie within a plane.

        It leaves out NaN, specks of one or two pixels, borders of one value, and a thousandth at
        either end, or a tenth of the objects if they are rarer than that. It is at least
        `LEAST_SPAN` noise levels wide.
        """
        samples = _sample(image)
        centres, despeckled = samples[..., 0], _despeckled(samples)
        is_valid = ~centres.isnan()
        count = is_valid.sum(2, keepdim=True)
        rising = _sorted(despeckled.where(is_valid, torch.inf))

        def at(rank: Tensor) -> Tensor:
            return rising.gather(2, rank.clamp(min=0)).where(count > 0, 0)

        tail = count // 1000
        roughness = torch.minimum((centres - despeckled).abs(), at(count - 1 - tail) - at(tail))
        noise = roughness.where(is_valid, 0).sum(2, keepdim=True) / count.clamp(min=1)
        least = noise * (LEAST_SPAN / _ROUGHNESS_OF_NOISE)
        least = least.maximum(self.least_grains * _grain(samples))
        first, last = _without_fills(at, despeckled, count, least)
        median = at((first + last + 1) // 2)
        dark = (despeckled < median - least / 2).sum(2, keepdim=True) - first
        bright = (despeckled > median + least / 2).sum(2, keepdim=True) - (count - 1 - last)
        low, high = at(first + _skipped(dark, tail)), at(last - _skipped(bright, tail))
        if self.is_joint:
            low, high = low.amin(1, keepdim=True), high.amax(1, keepdim=True)
            least, median = least.mean(1, keepdim=True), median.mean(1, keepdim=True)
        span = torch.maximum(high - low, least)
        span = span.where(span > 0, 1)
        # A window wider than the values has room to put their median at the ground's level.
        low = (median - self.ground * span).maximum(high - span).minimum(low)
        shape = (*low.shape, *[1] * (image.ndim - 3))
        return Window(low.reshape(shape), span.reshape(shape))

    def apply(self, image: Tensor, window: Window) -> Tensor:
        """The image in that window, as float32 within [−1, 2].

        NaN, and specks beyond that range, take the mean of their neighbours.
        """
        x = (image.float() - window.low) / window.span
        is_sound = (x >= _LOWEST) & (x <= _HIGHEST)
        if not torch.compiler.is_exporting() and is_sound.all():
            return x
        is_far = ~is_sound & ~x.isnan()
        is_kept = is_sound | (is_far & (_mean_3x3(is_far.float()) > 2.5 / 9))
        x = x.clamp(_LOWEST, _HIGHEST).where(is_kept, 0)
        kept_share = _mean_3x3(is_kept.float())
        filled = (_mean_3x3(x) / kept_share.clamp(min=0.1)).where(kept_share > 0, self.ground)
        return x.where(is_kept, filled)


def grain(image: Tensor) -> Tensor:
    """The deviation of the noise, (B,C,1), by the smaller half of the steps over three pixels."""
    return _grain(_sample(image))


def _grain(samples: Tensor) -> Tensor:
    steps = (samples[..., 0] - samples[..., -1]).abs()
    is_valid = ~steps.isnan()
    half = is_valid.sum(2, keepdim=True) // 2
    rising = _sorted(steps.where(is_valid, torch.inf))
    smaller = rising.where(torch.arange(rising.shape[2], device=samples.device) < half, 0)
    return smaller.sum(2, keepdim=True) / (half.clamp(min=1) * _GRAIN_OF_NOISE)


def _sample(image: Tensor) -> Tensor:
    """(B,C,N,offsets): the pixels at `_OFFSETS` from each point of a grid."""
    offsets = torch.tensor(_OFFSETS, device=image.device)
    axes = image.ndim - 2
    by_axis = [0 * offsets[:, 0], offsets[:, 0], offsets[:, 1]][-axes:]
    places: list[Any] = [
        _grid(length, own, _SAMPLES_A_SIDE[axes]).view(-1, *[1] * (axes - 1 - axis), len(offsets))
        for axis, (length, own) in enumerate(zip(image.shape[2:], by_axis))
    ]
    return image.detach()[:, :, *places].float().flatten(2, -2)


def _grid(length: int, offsets: Tensor, most: int) -> Tensor:
    """Evenly spread positions plus each offset, mirrored at the ends."""
    count = cast(int, torch.sym_min(length, most))
    at = (2 * torch.arange(count, device=offsets.device) + 1) * length // (2 * count)
    last = length - 1
    return (last - (last - (at[:, None] + offsets).abs()).abs()).clamp(min=0)


def _despeckled(samples: Tensor) -> Tensor:
    """Each pixel, clamped to all but the lowest and the highest of its eight neighbours."""
    centres, around = samples[..., :1], samples[..., 1:9]
    rising = _sorted(around.where(~around.isnan(), centres))
    return centres[..., 0].minimum(rising[..., -2]).maximum(rising[..., 1])


def _sorted(x: Tensor) -> Tensor:
    if x.is_cpu and not torch.compiler.is_compiling():
        return torch.from_numpy(np.sort(x.numpy()))  # ten times as fast
    return x.sort().values


def _without_fills(
    at: Callable[[Tensor], Tensor], values: Tensor, count: Tensor, least: Tensor
) -> tuple[Tensor, Tensor]:
    """The first and last rank of the values, less a border or a scale bar at either end.

    That is one exact value, in under half of a noisy image, and far from all the others.
    """
    lowest, highest, tail = at(count * 0), at(count - 1), count // 1000
    below, above = ((values == end).sum(2, keepdim=True) for end in (lowest, highest))
    low, high = at((below + tail).minimum(count - 1)), at(count - 1 - above - tail)
    gap = torch.maximum(high - low, least).where(least > 0, torch.inf) / 4
    is_fill_below = (low - lowest > gap) & (2 * below < count)
    is_fill_above = (highest - high > gap) & (2 * above < count)
    return below * is_fill_below, count - 1 - above * is_fill_above


def _skipped(outstanding: Tensor, tail: Tensor) -> Tensor:
    return torch.minimum(outstanding // 10, tail).where(outstanding > 0, tail)


def _mean_3x3(x: Tensor) -> Tensor:
    if x.ndim == 5:
        return _mean_3x3(x.flatten(1, 2)).unflatten(1, x.shape[1:3])
    return F.avg_pool2d(x, 3, stride=1, padding=1)
