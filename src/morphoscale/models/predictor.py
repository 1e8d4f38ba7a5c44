"""A network together with its input normalisation, for images of any size."""

import itertools
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from morphoscale.models import exposure as exposures
from morphoscale.models.exposure import Exposure
from morphoscale.models.level_tiles import CACHED_SIDE, Region, dense_pieces, pyramid_pieces
from morphoscale.models.network import DenseNetwork
from morphoscale.models.pyramid import Pyramid
from morphoscale.nn import ScaleCorrelation, ScaleSpace
from morphoscale.nn.members import call
from morphoscale.nn.reductions import local_scale

TILE = 768


class Predictor(nn.Module):
    """`network((exposure(image) − offset) / span)`. Pixels with no data (NaN) become 0.

    Args:
        network: From (B,C,H,W) to outputs for each image or for each pixel.
        offset, span: One number for each channel.
        exposure: Brings each image to one range. Without it, 1 is white in the images.
        spatial_dims: 2 for images, or 3 for volumes (B,C,D,H,W).
    """

    offset: Tensor
    span: Tensor

    def __init__(
        self,
        network: nn.Module,
        offset: Sequence[float],
        span: Sequence[float],
        exposure: Exposure | None = None,
        spatial_dims: int = 2,
    ) -> None:
        super().__init__()
        self.network, self.exposure = network, exposure
        shape = (-1, *[1] * spatial_dims)
        self.register_buffer("offset", torch.tensor(offset, dtype=torch.float32).view(shape))
        self.register_buffer("span", torch.tensor(span, dtype=torch.float32).view(shape))

    def forward(self, image: Tensor) -> Tensor:
        return self.network(self.normalize(image))

    def normalize(self, image: Tensor) -> Tensor:
        """What the network sees of whole images."""
        return self.standardize(self.exposure(image) if self.exposure else image)

    def standardize(self, exposed: Tensor) -> Tensor:
        """What it sees of crops, which were exposed as the whole of their image would be."""
        x = (exposed - self.offset) / self.span
        return x.where(~x.isnan(), 0)

    def tiles(
        self, image: Tensor, white: float = 1.0, tile: int = TILE, scales: bool = False
    ) -> Iterator[tuple[Region, Tensor]]:
        """The output for `image / white` (B,C,H,W) piece by piece, each with its place.

        Tiles are aligned to the network's strides and overlap by its reach, so that the pieces
        equal the output for the whole image. A network of unknown reach gets the whole at once.
        A `Pyramid` overlaps by what it states. The image may have any dtype, and lie on any device.
        With `scales`, the output is the local scale (B,1,H,W). A volume's tiles are cubes of about
        `tile`² voxels.
        """
        tile = tile if image.ndim == 4 else round(tile ** (2 / 3))
        if isinstance(self.network, Pyramid) and max(image.shape[2:]) > tile:
            yield from self._pyramid_tiles(self.network, image, white, tile, scales)
            return
        is_large = max(image.shape[2:]) > min(tile, 1.5 * CACHED_SIDE[image.ndim - 2])
        by_level = (
            is_large
            and self.span.is_cpu
            and isinstance(self.network, DenseNetwork)
            and self.network.has_independent_levels()
        )
        for region, x, kept in self._pieces(image, white, *self._tiling(image, white, tile)):
            if by_level:
                yield from self._strips(region, x, kept, scales)
            else:
                yield region, self._output(x, kept, scales)

    def _strips(
        self, region: Region, x: Tensor, kept: Region, scales: bool
    ) -> Iterator[tuple[Region, Tensor]]:
        assert isinstance(self.network, DenseNetwork)
        *_, head = (m for m in self.network.modules() if isinstance(m, ScaleCorrelation))
        shift = region[0].start - kept[0].start
        for (rows, *_), space in dense_pieces(self.network, x, kept, len(head.weight)):
            place = (slice(rows.start + shift, rows.stop + shift), *region[1:])
            yield place, self._reduced(space, scales)

    def _reduced(self, space: ScaleSpace, scales: bool) -> Tensor:
        assert isinstance(self.network, DenseNetwork | Pyramid)
        if scales:
            return local_scale(self.network.reduction, space)[:, None]
        return call(self.network.reduction, space)

    def _pyramid_tiles(
        self, pyramid: Pyramid, image: Tensor, white: float, tile: int, scales: bool
    ) -> Iterator[tuple[Region, Tensor]]:
        whole = self.span.new_empty(image.shape)
        for region, x, kept in self._pieces(image, white, tile, exposures.REACH):
            whole[:, :, *region] = x[:, :, *kept]
        for region, space in pyramid_pieces(pyramid, whole, tile):
            yield region, self._reduced(space, scales)

    def _pieces(
        self, image: Tensor, white: float, tile: int, margin: int
    ) -> Iterator[tuple[Region, Tensor, Region]]:
        """Where each tile goes, what the network sees of it with its margin, and what to keep."""
        window = self.exposure.measure(image) if self.exposure else None
        for cuts in itertools.product(*(_cuts(n, tile, margin) for n in image.shape[2:])):
            read, keep, target = zip(*cuts)
            piece = image[:, :, *read].to(self.span)
            if self.exposure and window:
                piece = self.exposure.apply(piece, window.to(piece.device))
            else:
                piece = piece / white
            yield target, self.standardize(piece), keep

    def _output(self, x: Tensor, kept: Region, scales: bool) -> Tensor:
        if scales:
            assert isinstance(self.network, DenseNetwork | Pyramid)
            return self.network.local_scale(x)[:, None, *kept]
        if isinstance(self.network, DenseNetwork):
            return self.network.infer(x, *kept)
        return self.network(x)[:, :, *kept]

    def _tiling(self, image: Tensor, white: float, tile: int) -> tuple[int, int]:
        side = max(image.shape[2:])
        if side <= tile or not isinstance(self.network, DenseNetwork):
            return side, 0
        if (footprint := self.network.footprint(self._contrast(image, white))) is None:
            return side, 0
        reach, period = footprint
        reach += exposures.REACH if self.exposure else 0
        return -(-max(tile, reach) // period) * period, -(-reach // period) * period

    def _contrast(self, image: Tensor, white: float) -> float:
        """The span of the values that the network will see, found in bands to spare memory."""
        if self.exposure:
            return exposures.CONTRAST / self.span.min().item()
        bands = (self.standardize(band.to(self.span) / white) for band in image.split(16, 2))
        extremes = [float(extreme) for band in bands for extreme in band.aminmax()]
        return max(extremes) - min(extremes)


def _cuts(length: int, tile: int, margin: int) -> Iterator[tuple[slice, slice, slice]]:
    """For each tile along one axis: what to read, what of that to keep, and where it goes."""
    if length <= tile + 2 * margin:
        tile = length
    for start in range(0, length, tile):
        first, stop = max(start - margin, 0), min(start + tile, length)
        yield slice(first, stop + margin), slice(start - first, stop - first), slice(start, stop)
