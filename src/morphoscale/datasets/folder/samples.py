"""Reading a folder's files as samples."""

from dataclasses import replace
from functools import partial

import numpy as np

from morphoscale.datasets.folder.encoding import MaskEncoding
from morphoscale.datasets.folder.reading import ItemReader
from morphoscale.datasets.intensities import model_input
from morphoscale.datasets.source import IGNORED, Description, Sample, Samples
from morphoscale.datasets.transforms import nearest, rescale, shrink_to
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

    def _stored(self, item: Item) -> tuple[Sample, float]:
        picture = self.reader.picture(item.image)
        pixels, white = model_input(picture, self.description)
        if self.encoding is None:
            return (pixels, np.array(self.description.classes.index(item.target))), white
        mask = self.encoding.targets(*self.reader.codes(item))
        if (missing := picture.missing) is not None:
            mask[missing] = -1 if self.encoding.numbers_objects else IGNORED
        return (pixels, mask), white

    def _read(self, item: Item) -> Sample:
        (pixels, target), white = self._stored(item)
        return np.divide(pixels, white, dtype=np.float32), target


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
