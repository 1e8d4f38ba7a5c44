"""Reading a folder's files as samples."""

from dataclasses import replace
from functools import partial

import numpy as np

from morphoscale.datasets.folder.encoding import MaskEncoding
from morphoscale.datasets.folder.reading import ItemReader
from morphoscale.datasets.images import Picture
from morphoscale.datasets.intensities import model_input
from morphoscale.datasets.placement import Placement
from morphoscale.datasets.source import IGNORED, Description, Sample, Samples
from morphoscale.datasets.transforms import interpolated, nearest, rescale, shrink_to
from morphoscale.datasets.voxels import size_on_grid
from morphoscale.errors import InputError
from morphoscale.layout import Item


class FileSamples(Samples):
    """A folder's items, read as described. With no `encoding`, their targets are classes.

    A volume lies on the model's grid. Its mask does so as `stored`, and otherwise keeps its own.
    """

    def __init__(
        self,
        reader: ItemReader,
        items: list[Item],
        description: Description,
        encoding: MaskEncoding | None,
    ) -> None:
        super().__init__(self._read, items)
        self.reader, self.description, self.encoding = reader, description, encoding

    def stored(self, index: int) -> tuple[Sample, float]:
        (pixels, target), white = self._stored(self.keys[index])
        return (pixels, nearest(target, pixels.shape[1:])), white

    def name(self, index: int) -> str:
        return self.keys[index].image

    def _picture(self, item: Item) -> Picture:
        return self.reader.picture(item.image)

    def _stored(self, item: Item) -> tuple[Sample, float]:
        picture = self._picture(item)
        pixels, white = model_input(picture, self.description)
        if self.encoding is None:
            return (pixels, np.array(self.description.classes.index(item.target))), white
        mask = nearest(self.encoding.targets(*self.reader.codes(item)), picture.pixels.shape[1:])
        if (missing := picture.missing) is not None:
            mask[missing] = -1 if self.encoding.numbers_objects else IGNORED
        return (pixels, mask), white

    def _read(self, item: Item) -> Sample:
        (pixels, target), white = self._stored(item)
        return np.divide(pixels, white, dtype=np.float32), target


class ResampledSamples(FileSamples):
    """The same volumes, as if scanned at another voxel size and saved with a true header."""

    def __init__(self, samples: FileSamples, voxel_size: list[float]) -> None:
        super().__init__(samples.reader, list(samples.keys), samples.description, samples.encoding)
        self.voxel_size = voxel_size

    def _picture(self, item: Item) -> Picture:
        picture = super()._picture(item)
        size, own = picture.pixels.shape[1:], picture.placement.voxel_size()
        if own is None or len(size) != 3:
            raise InputError(f"data.test_voxel_sizes: {picture.name} is no volume of a known size")
        resized = size_on_grid(size, own, self.voxel_size, picture.name)
        placement = Placement.of_voxels((np.multiply(own, size) / resized).tolist())
        return picture._replace(pixels=interpolated(picture.pixels, resized), placement=placement)


def rescaled(samples: Samples, factor: float) -> Samples:
    """The samples at another magnification. A file is rescaled before it is shrunk to classify."""
    longest_side = None
    if isinstance(samples, FileSamples):
        longest_side = samples.description.longest_side
        unshrunk = replace(samples.description, longest_side=None)
        whole = FileSamples(samples.reader, list(samples.keys), unshrunk, samples.encoding)
        samples = samples if factor == 1 else whole
    return Samples(partial(_rescaled, samples, factor, longest_side), range(len(samples)))


def _rescaled(samples: Samples, factor: float, longest_side: int | None, index: int) -> Sample:
    image, target = rescale(samples[index], factor)
    return shrink_to(image, longest_side), target
