"""A network on a large image, with each level tiled by its own reach."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial

import torch
from torch import Tensor

from morphoscale.functional.levels import axis_steps, resample
from morphoscale.models.network import DenseNetwork
from morphoscale.models.pyramid import Pyramid
from morphoscale.nn import ScaleSpace
from morphoscale.nn.members import call

Region = tuple[slice, ...]
Pieces = Iterator[tuple[Region, ScaleSpace]]
"""Places, each with the network's output on all levels, at the size of the place."""

CACHED_SIDE = {2: 256, 3: 48}
"""Of a tile whose features stay in the processor's cache, by the number of axes."""
_SIDE_IN_MARGINS = 16  # so that margins add at most a quarter to a plane
_VALUES_IN_A_STRIP, _FEWEST_ROWS = 1 << 22, 8
_MANY_OUTPUTS = 16


def pyramid_pieces(pyramid: Pyramid, image: Tensor, tile: int) -> Pieces:
    """`pyramid.scale_space(image)`, tile by tile."""
    size = image.shape[2:]
    spacings = pyramid.spacings_for(size)
    unit = pyramid.window or pyramid.multiple
    margin = 0 if pyramid.window else pyramid.overlap
    levels = [
        _Level(pyramid.on_level, x, pyramid.lifting.steps(d, image), _all(size), tile, margin, unit)
        for x, d in zip(pyramid.lifting.pyramid(image, spacings), spacings)
    ]
    for region in regions(size, tile):
        yield region, ScaleSpace([level.aligned(region) for level in levels], spacings)


def dense_pieces(network: DenseNetwork, image: Tensor, kept: Region, outputs: int) -> Pieces:
    """`network.scale_space(image)` within `kept`, in strips. Its levels must be independent."""
    space, axes = ScaleSpace.of(network.lifting(image)), image.ndim - 2
    side = round(CACHED_SIDE[axes] / max(outputs / _MANY_OUTPUTS, 1) ** (1 / axes))
    levels = []
    for x, spacing, dilation in zip(space.levels, space.spacings, space.dilations):
        footprint = network.trunk.footprint(dilation)
        assert footprint is not None
        margin, _, unit = footprint
        steps = axis_steps(spacing if space.subsampled else 1, space.voxel_size, axes)
        run = partial(_trunk_on_level, network, space, spacing)
        levels.append(
            _Level(run, x, steps, kept, max(side, _SIDE_IN_MARGINS * margin), margin, unit)
        )
    rows, *others = kept
    row_values = len(image) * outputs * len(levels) * math.prod(p.stop - p.start for p in others)
    height = max(_VALUES_IN_A_STRIP // max(row_values, 1), _FEWEST_ROWS)
    for top in range(rows.start, rows.stop, height):
        strip = (slice(top, min(top + height, rows.stop)), *others)
        yield strip, ScaleSpace([level.aligned(strip) for level in levels], space.spacings)


def _trunk_on_level(network: DenseNetwork, like: ScaleSpace, spacing: float, x: Tensor) -> Tensor:
    alone = ScaleSpace([x], [spacing], like.subsampled_from, like.voxel_size)
    return ScaleSpace.of(call(network.trunk, alone)).levels[0]


def regions(size: tuple[int, ...], tile: int) -> Iterator[Region]:
    """Tiles that cover `size`, row by row."""
    cuts = ([slice(start, min(start + tile, n)) for start in range(0, n, tile)] for n in size)
    return itertools.product(*cuts)


def _all(size: Sequence[int]) -> Region:
    return tuple(slice(0, length) for length in size)


class _Level:
    """`run(x)`, made in tiles when first read. Regions are asked for in reading order.

    Args:
        steps: How far apart the pixels of x lie in the image, along each axis.
        within: The part of the image that will be asked for.
        tile, margin: About how much of a tile is kept, and how much more it must see.
        unit: Tiles start at its multiples, so that strides fall as on the whole of x.
    """

    def __init__(
        self,
        run: Callable[[Tensor], Tensor],
        x: Tensor,
        steps: Sequence[Fraction],
        within: Region,
        tile: int,
        margin: int,
        unit: int,
    ) -> None:
        self.run, self.x, self.steps, self.within = run, x, steps, within
        self.margin = math.ceil(margin / unit) * unit
        self.cuts = [_cuts(part, tile, self.margin, unit) for part in self._sources(within)]
        self._made: dict[tuple[range, ...], Tensor] = {}

    def aligned(self, region: Region) -> Tensor:
        """The output on a region of the image, interpolated as the whole level would be."""
        read = self._sources(region)
        origins = [int(part.start * step) for part, step in zip(read, self.steps)]
        size = [part.stop - origin for part, origin in zip(region, origins)]
        skipped = (slice(part.start - origin, None) for part, origin in zip(region, origins))
        enlarged = resample(self._joined(read, ()), [1 / step for step in self.steps], size)
        self._forget_before(region)
        return enlarged[:, :, *skipped]

    def _forget_before(self, region: Region) -> None:
        """A later region lies beyond this one along some axis, so it needs a tile that does."""
        beyond = self._sources(tuple(slice(part.stop, part.stop + 1) for part in region))
        axes = [axis for axis, part in enumerate(region) if part.stop < self.within[axis].stop]
        self._made = {
            at: y
            for at, y in self._made.items()
            if any(at[axis].stop > beyond[axis].start for axis in axes)
        }

    def _sources(self, region: Region) -> Region:
        """The pixels of x around a region, from one that is a pixel of the image too."""
        return tuple(
            slice(
                part.start // step.numerator * step.denominator,
                min(math.ceil((part.stop - 1) / step) + 1, length),
            )
            for part, step, length in zip(region, self.steps, self.x.shape[2:])
        )

    def _joined(self, read: Region, tile: tuple[range, ...]) -> Tensor:
        if (axis := len(tile)) < len(read):
            wanted = read[axis]
            cuts = [c for c in self.cuts[axis] if c.start < wanted.stop and wanted.start < c.stop]
            parts = [self._joined(read, (*tile, cut)) for cut in cuts]
            return torch.cat(parts, 2 + axis) if len(parts) > 1 else parts[0]
        if tile not in self._made:
            self._made[tile] = self._computed(tile)
        part = (slice(max(p.start - c.start, 0), p.stop - c.start) for p, c in zip(read, tile))
        return self._made[tile][:, :, *part]

    def _computed(self, tile: tuple[range, ...]) -> Tensor:
        read = [slice(max(cut.start - self.margin, 0), cut.stop + self.margin) for cut in tile]
        kept = (slice(cut.start - at.start, cut.stop - at.start) for cut, at in zip(tile, read))
        y = self.run(self.x[:, :, *read])[:, :, *kept]
        return y.clone(memory_format=torch.contiguous_format)


def _cuts(part: slice, tile: int, margin: int, unit: int) -> list[range]:
    """Equal tiles along one axis. None is added where the margins would cover it anyway."""
    first = part.start // unit * unit
    count = max(math.ceil((part.stop - first - 2 * margin) / tile), 1)
    side = math.ceil((part.stop - first) / count / unit) * unit
    return [range(start, start + side) for start in range(first, part.stop, side)]
