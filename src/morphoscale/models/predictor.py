"""A network together with its input normalisation, for images of any size."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from morphoscale.models.network import DenseNetwork, Network

TILE = 768


class Predictor(nn.Module):
    """`network((image − offset) / span)`, with one offset and span per channel."""

    offset: Tensor
    span: Tensor

    def __init__(self, network: Network, offset: Sequence[float], span: Sequence[float]) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("offset", torch.tensor(offset, dtype=torch.float32)[:, None, None])
        self.register_buffer("span", torch.tensor(span, dtype=torch.float32)[:, None, None])

    def normalize(self, image: Tensor) -> Tensor:
        return (image - self.offset) / self.span

    def forward(self, image: Tensor) -> Tensor:
        return self.network(self.normalize(image))

    def per_pixel(self, image: Tensor, as_classes: bool, **tiling: Any) -> Tensor:
        """(B,H,W), from `tiles`: each pixel's best class as uint8, or else its first output."""
        dtype = torch.uint8 if as_classes else torch.float32
        result = image.new_empty((len(image), *image.shape[2:]), dtype=dtype)
        for (rows, columns), output in self.tiles(image, **tiling):
            result[:, rows, columns] = output.max(1).indices if as_classes else output[:, 0]
        return result

    def tiles(
        self, image: Tensor, white: float = 1.0, tile: int = TILE, span: float | None = None
    ) -> Iterator[tuple[tuple[slice, slice], Tensor]]:
        """The output for `image / white` (B,C,H,W) piece by piece, each with its rows and columns.

        Tiles are aligned to the network's strides and overlap by its reach, so that the pieces
        equal the output for the whole image. `span` is its max − min, if known.
        """
        assert isinstance(self.network, DenseNetwork)
        margin = 0
        if max(image.shape[2:]) > tile:
            span = float(image.max() - image.min()) if span is None else span
            reach, period = self.network.footprint(span / white / self.span.min().item())
            margin, tile = (-(-n // period) * period for n in (reach, max(tile, reach)))
        rows, columns = (_cuts(length, tile, margin) for length in image.shape[2:])
        for row, column in itertools.product(rows, columns):
            read, keep, target = zip(row, column)
            piece = image[:, :, read[0], read[1]].to(self.span)
            yield target, self(piece / white)[:, :, keep[0], keep[1]]


def _cuts(length: int, tile: int, margin: int) -> Iterator[tuple[slice, slice, slice]]:
    """For each tile along one axis: what to read, what of that to keep, and where it goes."""
    if length <= tile + 2 * margin:
        tile = length
    for start in range(0, length, tile):
        first, stop = max(start - margin, 0), min(start + tile, length)
        yield slice(first, stop + margin), slice(start - first, stop - first), slice(start, stop)
