"""Liftings that are exactly equivariant on the grid."""

import math
from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

from morphoscale.functional import ScaleSpace
from morphoscale.functional.checks import check_image
from morphoscale.functional.pooling import morph_pool
from morphoscale.nn.liftings import Lifting
from morphoscale.nn.structures import ParabolicStructure


class Cascade(Lifting):
    """Level 0 is the image, and level k+1 is level k filtered by a 3×3 operator B dilated by 2^k.

    Level k of `downscale(x)`, which is B followed by subsampling, is level k+1 of x at 2p. That
    holds for a volume too, whose voxels count as cubes.
    """

    def __init__(self, levels: int = 5, subsample: bool = False) -> None:
        if not isinstance(levels, int):
            raise ValueError(f"a cascade has one level per octave; give their number, not {levels}")
        super().__init__(levels, subsample)

    def set_voxel_size(self, voxel_size: Sequence[float] | None) -> None:
        self.voxel_size = None

    def step(self, image: Tensor, stride: int, dilation: int) -> Tensor:
        """B."""
        raise NotImplementedError

    def forward(self, image: Tensor) -> ScaleSpace:
        check_image(image, "image")
        if self.subsample:
            return self.assemble(self.pyramid(image, self.spacings), image)
        levels = [image]
        for spacing in self.spacings[:-1]:
            levels.append(self.step(levels[-1], 1, int(spacing)))
        return self.assemble(levels, image)

    def pyramid(self, image: Tensor, spacings: Sequence[float]) -> list[Tensor]:
        levels = {1: image}
        while (coarsest := max(levels)) < spacings[-1]:
            levels[2 * coarsest] = self.downscale(levels[coarsest])
        return [levels[int(spacing)] for spacing in spacings]

    def downscale(self, image: Tensor) -> Tensor:
        return self.step(image, 2, 1)

    def radius(self, t: float, contrast: float) -> int:
        return round(math.sqrt(16 * t)) - 1


class GaussianCascade(Cascade):
    """B is the binomial filter [1, 2, 1] / 4 along each axis, with zeros outside the image.

    Args:
        levels: The number of octaves.
        subsample: As in `Lifting`.
    """

    def step(self, image: Tensor, stride: int, dilation: int) -> Tensor:
        x = F.pad(image, (dilation,) * (2 * (image.ndim - 2)))
        for length in image.shape[2:]:
            before, centre, after = (
                x[:, :, start : start + length : stride] for start in (0, dilation, 2 * dilation)
            )
            x = ((before + after) / 4 + centre / 2).movedim(2, -1)
        return x


class DilationCascade(Cascade):
    """B is a 3×3 parabolic dilation with a learned t, so `downscale` is parabolic MorphPool.

    Args:
        levels: The number of octaves.
        subsample: As in `Lifting`.
        t: Its starting value.
    """

    def __init__(self, levels: int = 5, subsample: bool = False, t: float = 0.5) -> None:
        super().__init__(levels, subsample)
        self.structure = ParabolicStructure(1, 3, t)

    def step(self, image: Tensor, stride: int, dilation: int) -> Tensor:
        h, axes = self.structure(), image.ndim - 2
        if axes == 3:  # a paraboloid is the sum of its sections
            h = h[:, None] + h[:, :, 1, None, None]
        return morph_pool(image, h, stride, dilation, axes)[0]
