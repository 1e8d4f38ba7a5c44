"""The pyramid for photographs and other textured images."""

import math
from collections.abc import Sequence
from fractions import Fraction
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
        levels, subsample, training_levels: As in `Lifting`, but `subsample` must be true.
    """

    def __init__(
        self, levels: Levels = 5, subsample: bool = True, training_levels: Levels | None = None
    ) -> None:
        if not subsample:
            raise ValueError("a binomial pyramid is always subsampled")
        super().__init__(levels, True, training_levels)

    def pyramid(self, image: Tensor, spacings: Sequence[float]) -> list[Tensor]:
        levels, octave = [], 1
        for spacing in spacings:
            while spacing >= 2 * octave:
                image, octave = self.downscale(image), 2 * octave
            levels.append(resample(image, Fraction(spacing) / octave))
        return levels

    def downscale(self, image: Tensor) -> Tensor:
        for dim in range(2, image.ndim):
            length = image.shape[dim]
            count = kept = (length + 1) // 2
            if torch.compiler.is_exporting():  # where no axis may have the length 1
                count = cast(int, torch.sym_max(count, 2))
            even = 2 * torch.arange(count, device=image.device).clamp(max=kept - 1)
            before, centre, after = (
                take(image, dim, (even + shift).clamp(0, length - 1)) for shift in (-1, 0, 1)
            )
            image = (before + after) / 4 + centre / 2
        return image

    def radius(self, t: float, contrast: float) -> int:
        return 2 * math.ceil(math.sqrt(16 * t))
