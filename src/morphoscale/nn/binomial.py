"""The pyramid for photographs and other textured images."""

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor

from morphoscale.functional.levels import resample, take
from morphoscale.nn.liftings import Levels, Lifting


class BinomialLifting(Lifting):
    """Burt and Adelson's pyramid: smooth by [1, 2, 1] / 4 along each axis, then halve, and so on.

    Spacings between the octaves, and below 1, are interpolated linearly from the octave below.
    Borders are replicated. Level 2d of x is exactly level d of `downscale(x)`, for d from 1.

    Its σ is about 0.4·d. `GaussianLifting` has 0.25·d, which lets fine textures alias.

    Args:
        levels, subsample, training_levels, voxel_size: As in `Lifting`; `subsample` must be true.
    """

    def __init__(
        self,
        levels: Levels = 5,
        subsample: bool = True,
        training_levels: Levels | None = None,
        voxel_size: Sequence[float] | None = None,
    ) -> None:
        if not subsample:
            raise ValueError("a binomial pyramid is always subsampled")
        super().__init__(levels, True, training_levels, voxel_size)

    def pyramid(self, image: Tensor, spacings: Sequence[float]) -> list[Tensor]:
        levels, octaves = [], [1] * (image.ndim - 2)
        for spacing in spacings:
            steps = self.steps(spacing, image)
            for axis, step in enumerate(steps):
                while step >= 2 * octaves[axis]:
                    image, octaves[axis] = _halved(image, 2 + axis), 2 * octaves[axis]
            levels.append(resample(image, [step / octave for step, octave in zip(steps, octaves)]))
        return levels

    def downscale(self, image: Tensor) -> Tensor:
        for dim in range(2, image.ndim):
            image = _halved(image, dim)
        return image

    def radius(self, t: float, contrast: float) -> int:
        return 2 * math.ceil(math.sqrt(16 * t))


def _halved(image: Tensor, dim: int) -> Tensor:
    length = image.shape[dim]
    count = kept = (length + 1) // 2
    if torch.compiler.is_exporting():  # where no axis may have the length 1
        count = cast(int, torch.sym_max(count, 2))
    even = 2 * torch.arange(count, device=image.device).clamp(max=kept - 1)
    before, centre, after = (
        take(image, dim, (even + shift).clamp(0, length - 1)) for shift in (-1, 0, 1)
    )
    return (before + after) / 4 + centre / 2
