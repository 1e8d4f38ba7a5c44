"""A dense `Pyramid` on a large image, with each level tiled by its own overlap."""

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction

import torch
from torch import Tensor

from morphoscale.functional.levels import resample
from morphoscale.models.pyramid import Pyramid
from morphoscale.nn import ScaleSpace

Region = tuple[slice, ...]


def spaces_by_tile(
    pyramid: Pyramid, image: Tensor, tile: int
) -> Iterator[tuple[Region, ScaleSpace]]:
    """`pyramid.scale_space(image)` piece by piece, with the levels at the size of the piece."""
    size = image.shape[2:]
    spacings = pyramid.spacings_for(size)
    levels = pyramid.lifting.pyramid(image, spacings)
    bands = [_Bands(pyramid, level, tile) for level in levels]
    steps = [pyramid.lifting.steps(spacing, image) for spacing in spacings]
    for region in regions(size, tile):
        pieces = [_aligned(*pair, region) for pair in zip(bands, steps)]
        yield region, ScaleSpace(pieces, spacings)


def regions(size: tuple[int, ...], tile: int) -> Iterator[Region]:
    """Tiles that cover `size`, row by row."""
    cuts = ([slice(start, min(start + tile, n)) for start in range(0, n, tile)] for n in size)
    return itertools.product(*cuts)


class _Bands:
    """A level's output, made when it is first read. Rows above the last request are forgotten."""

    def __init__(self, pyramid: Pyramid, level: Tensor, tile: int) -> None:
        self.pyramid, self.level = pyramid, level
        unit = pyramid.window or pyramid.multiple  # so that strides fall as on the whole level
        self.margin = 0 if pyramid.window else math.ceil(pyramid.overlap / unit) * unit
        tile = math.ceil(tile / unit) * unit
        self.sides = [n if n <= tile + 2 * self.margin else tile for n in level.shape[2:]]
        self._made: dict[tuple[int, ...], Tensor] = {}

    def __getitem__(self, region: Region) -> Tensor:
        spans = [
            range(part.start // side * side, part.stop, side)
            for part, side in zip(region, self.sides)
        ]
        self._made = {at: y for at, y in self._made.items() if at[0] >= spans[0].start}
        return self._joined(region, spans, ())

    def _joined(self, region: Region, spans: list[range], corner: tuple[int, ...]) -> Tensor:
        if (axis := len(corner)) < len(spans):
            parts = [self._joined(region, spans, (*corner, start)) for start in spans[axis]]
            return torch.cat(parts, 2 + axis)
        if corner not in self._made:
            self._made[corner] = self._tile(corner)
        within = (slice(max(p.start - at, 0), p.stop - at) for p, at in zip(region, corner))
        return self._made[corner][:, :, *within]

    def _tile(self, corner: tuple[int, ...]) -> Tensor:
        read = [
            slice(max(at - self.margin, 0), at + side + self.margin)
            for at, side in zip(corner, self.sides)
        ]
        kept = (
            slice(at - part.start, at - part.start + side)
            for at, side, part in zip(corner, self.sides, read)
        )
        return self.pyramid.on_level(self.level[:, :, *read])[:, :, *kept].clone()


def _aligned(bands: _Bands, steps: list[Fraction], region: Region) -> Tensor:
    """A level's output on a region of the image, interpolated as the whole level would be."""
    read, origins = [], []
    for part, step, length in zip(region, steps, bands.level.shape[2:]):
        periods = part.start // step.numerator  # there, a pixel of the level is one of the image
        stop = min(math.floor((part.stop - 1) / step) + 2, length)
        read.append(slice(periods * step.denominator, stop))
        origins.append(periods * step.numerator)
    size = [part.stop - origin for part, origin in zip(region, origins)]
    skipped = (slice(part.start - origin, None) for part, origin in zip(region, origins))
    return resample(bands[tuple(read)], [1 / step for step in steps], size)[:, :, *skipped]
