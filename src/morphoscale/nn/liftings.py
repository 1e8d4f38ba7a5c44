"""Liftings: from an image (B,C,H,W) or a volume (B,C,D,H,W) to its `ScaleSpace`."""

import math
from collections.abc import Sequence, Sized
from fractions import Fraction

import torch
from torch import Tensor, nn

from morphoscale import functional as MF
from morphoscale.functional import ScaleSpace
from morphoscale.functional.checks import (
    check_counts,
    check_image,
    check_positive,
    checked_voxel_size,
)
from morphoscale.functional.gaussian import gaussian_radius
from morphoscale.functional.levels import axis_steps, resample

Levels = int | Sequence[float]


def _spacings(levels: Levels, subsample: bool) -> list[float]:
    if not isinstance(levels, Sequence):
        check_counts(levels=levels)
        levels = [2**k for k in range(min(levels, 16))]
    unit = 0.25 if subsample else 1
    is_rising = bool(levels) and list(levels) == sorted(set(levels))
    if not is_rising or any(d % unit or not 0 < d <= 1024 for d in levels):
        raise ValueError(f"levels must be rising multiples of {unit} up to 1024, not {levels}")
    return [float(d) for d in levels]


class Lifting(nn.Module):
    """The level of spacing d is the image filtered to the time `t = d² / 16`.

    It maps (B,C,H,W) or (B,C,D,H,W) to a `ScaleSpace`, whose later layers dilate their filters by
    d. No weight depends on the levels, so a network can train on some and predict with more.

    A subclass defines `filter`, and `radius` so that its networks can be tiled.

    Args:
        levels: A number of octaves (5 gives d = 1, 2, 4, 8, 16), or rising spacings such as
            `[1, 2, 3, 4, 6, 8]`.
        subsample: Whether a level keeps only every d-th pixel, in place of dilated filters. That
            costs 1/d² as much, and allows d in quarters, such as 1.5.
        training_levels: Replaces `levels` in training mode.
        voxel_size: One length for each axis, of which only the ratios count. Filters are round in
            those lengths, and spacings count in the finest, as `ScaleSpace` describes.
    """

    channels_per_input = 1

    def __init__(
        self,
        levels: Levels = 5,
        subsample: bool = False,
        training_levels: Levels | None = None,
        voxel_size: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        self.set_voxel_size(voxel_size)
        self.subsample = subsample
        self._spacings = self._training_spacings = _spacings(levels, subsample)
        if training_levels is not None:
            self._training_spacings = _spacings(training_levels, subsample)

    def set_voxel_size(self, voxel_size: Sequence[float] | None) -> None:
        """It is kept in units of the finest axis, and as None if all are equal."""
        lengths = checked_voxel_size(
            voxel_size, len(voxel_size) if isinstance(voxel_size, Sized) else 3
        )
        ratios = tuple(length / min(lengths) for length in lengths)
        self.voxel_size = ratios if max(ratios) > 1 else None

    def steps(self, spacing: float, image: Tensor) -> list[Fraction]:
        """Of the subsampled level of that spacing, along each axis."""
        checked_voxel_size(self.voxel_size, image.ndim - 2)
        return axis_steps(spacing, self.voxel_size, image.ndim - 2)

    @property
    def spacings(self) -> list[float]:
        return self._training_spacings if self.training else self._spacings

    def forward(self, image: Tensor) -> ScaleSpace:
        check_image(image, "image")
        if self.subsample:
            levels = self.pyramid(image, self.spacings)
        else:
            levels = [self.filter(image, d**2 / 16) for d in self.spacings]
        return self.assemble(levels, image)

    def assemble(self, levels: Sequence[Tensor], image: Tensor) -> ScaleSpace:
        """What `forward` returns, given the `levels` of `image`."""
        size = image.shape[2:] if self.subsample else None
        return ScaleSpace(levels, self.spacings, size, self.voxel_size).stacked()

    def pyramid(self, image: Tensor, spacings: Sequence[float]) -> list[Tensor]:
        """The subsampled levels of these rising `spacings`."""
        return [self.sample(image, d**2 / 16, self.steps(d, image)) for d in spacings]

    def sample(self, image: Tensor, t: float, steps: Sequence[Fraction]) -> Tensor:
        """`filter` at these steps along the axes. Define it where that can be had more cheaply."""
        return resample(self.filter(image, t), steps)

    def filter(self, image: Tensor, t: float) -> Tensor:
        """The image at the time t, at the same size."""
        raise NotImplementedError

    def radius(self, t: float, contrast: float) -> int | None:
        """How far `filter` looks in an image whose values span `contrast`, if that is known."""
        return None

    def downscale(self, image: Tensor) -> Tensor:
        """The action on images that a shift of one octave stands for."""
        return resample(image, Fraction(2))

    def extra_repr(self) -> str:
        return f"levels={self.spacings}, subsample={self.subsample}"


class IdentityLifting(Lifting):
    """Every level is the image itself.

    Args:
        levels, subsample, training_levels, voxel_size: As in `Lifting`.
    """

    def filter(self, image: Tensor, t: float) -> Tensor:
        return image

    def radius(self, t: float, contrast: float) -> int:
        return 0


class GaussianLifting(Lifting):
    """`discrete_gaussian` with variance c·t.

    Args:
        levels, subsample, training_levels, voxel_size: As in `Lifting`.
        c: A fixed factor, which is not learned.
    """

    def __init__(
        self,
        levels: Levels = 5,
        subsample: bool = False,
        training_levels: Levels | None = None,
        voxel_size: Sequence[float] | None = None,
        c: float = 1.0,
    ) -> None:
        super().__init__(levels, subsample, training_levels, voxel_size)
        check_positive(c=c)
        self.c = c

    def filter(self, image: Tensor, t: float) -> Tensor:
        return MF.discrete_gaussian(image, self.c * t, voxel_size=self.voxel_size)

    def sample(self, image: Tensor, t: float, steps: Sequence[Fraction]) -> Tensor:
        if all(step.denominator == 1 for step in steps):
            strides = [step.numerator for step in steps]
            return MF.discrete_gaussian(image, self.c * t, strides, self.voxel_size)
        return super().sample(image, t, steps)

    def radius(self, t: float, contrast: float) -> int:
        return gaussian_radius(self.c * t)


class MorphologicalLifting(Lifting):
    """A quadratic operator at the time c·t, with c > 0 learned through its logarithm.

    c suits images in about [0, 1]: multiplying the image by a acts like multiplying c by a.

    Args:
        levels, subsample, training_levels: As in `Lifting`.
        c: Its starting value.
        channels: 1 to share c, or C to learn one for each of the image's channels.
        voxel_size: As in `Lifting`.
    """

    passes = 1

    def __init__(
        self,
        levels: Levels = 5,
        subsample: bool = False,
        training_levels: Levels | None = None,
        c: float = 2.0,
        channels: int = 1,
        voxel_size: Sequence[float] | None = None,
    ) -> None:
        super().__init__(levels, subsample, training_levels, voxel_size)
        check_positive(c=c)
        self.log_c = nn.Parameter(torch.full((channels,), math.log(c)))

    @property
    def c(self) -> Tensor:
        return self.log_c.clamp(-40.0, 40.0).exp()  # positive and finite in float32

    def radius(self, t: float, contrast: float) -> int:
        return self.passes * math.ceil(math.sqrt(4 * t * self.c.max().item() * contrast))


class DilationLifting(MorphologicalLifting):
    """`quadratic_dilation`: bright objects grow with the level.

    Args:
        levels, subsample, training_levels: As in `Lifting`.
        c, channels, voxel_size: As in `MorphologicalLifting`.

    Examples:
        >>> DilationLifting(levels=4)(torch.rand(2, 3, 32, 32)).shape
        torch.Size([2, 3, 4, 32, 32])
    """

    def filter(self, image: Tensor, t: float) -> Tensor:
        return MF.quadratic_dilation(image, self.c * t, self.voxel_size)


class ErosionLifting(MorphologicalLifting):
    """`quadratic_erosion`: dark objects grow with the level.

    Args:
        levels, subsample, training_levels: As in `Lifting`.
        c, channels, voxel_size: As in `MorphologicalLifting`.
    """

    def filter(self, image: Tensor, t: float) -> Tensor:
        return MF.quadratic_erosion(image, self.c * t, self.voxel_size)


class ClosingLifting(MorphologicalLifting):
    """`quadratic_closing`: dark details vanish with the level.

    Args:
        levels, subsample, training_levels: As in `Lifting`.
        c, channels, voxel_size: As in `MorphologicalLifting`.
    """

    passes = 2

    def filter(self, image: Tensor, t: float) -> Tensor:
        return MF.quadratic_closing(image, self.c * t, self.voxel_size)


class OpeningLifting(MorphologicalLifting):
    """`quadratic_opening`: bright details vanish with the level.

    Args:
        levels, subsample, training_levels: As in `Lifting`.
        c, channels, voxel_size: As in `MorphologicalLifting`.
    """

    passes = 2

    def filter(self, image: Tensor, t: float) -> Tensor:
        return MF.quadratic_opening(image, self.c * t, self.voxel_size)


class TopHatLifting(MorphologicalLifting):
    """The white top-hat `x − opening(x)` and the black one `closing(x) − x`: 2C channels.

    A level holds the bright and the dark details smaller than its scale, whatever the background.

    Args:
        levels, subsample, training_levels: As in `Lifting`.
        c, channels, voxel_size: As in `MorphologicalLifting`.
    """

    passes = 2
    channels_per_input = 2

    def filter(self, image: Tensor, t: float) -> Tensor:
        opened, closed = (
            f(image, self.c * t, self.voxel_size)
            for f in (MF.quadratic_opening, MF.quadratic_closing)
        )
        return torch.cat([image - opened, closed - image], 1)


class SelfDualLifting(MorphologicalLifting):
    """`(dilation + erosion) / 2`. Negating the image negates it, so it favours no polarity.

    Args:
        levels, subsample, training_levels: As in `Lifting`.
        c, channels, voxel_size: As in `MorphologicalLifting`.
    """

    def filter(self, image: Tensor, t: float) -> Tensor:
        grown, shrunk = (
            f(image, self.c * t, self.voxel_size)
            for f in (MF.quadratic_dilation, MF.quadratic_erosion)
        )
        return (grown + shrunk) / 2
