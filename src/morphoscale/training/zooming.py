"""Crops that show objects at the size which the network is to work at."""

import numpy as np

from morphoscale.datasets import Description, Sample, Samples, transforms
from morphoscale.errors import InputError
from morphoscale.tasks.instances import maps
from morphoscale.training.cache import SampleCache
from morphoscale.training.recipe import Recipe
from morphoscale.training.stream import Stream

_LARGEST_ZOOM = 8
_OVERSAMPLING = 3  # to shrink further, pixels are skipped, so that a crop's cost is bounded
_UNSUITED_SHARE, _UNSUITED_OCTAVES = 0.25, 4
_OWN_SIZE_RADIUS = 8


def check_framing(recipe: Recipe, description: Description) -> None:
    if recipe.object_radius and description.task == "classification":
        raise InputError("recipe.object_radius needs masks to measure; set it to null")
    if (recipe.object_radius or description.task == "instances") and not recipe.crop:
        raise InputError("objects are trained on in crops; set recipe.crop, such as 128")


class ZoomedStream(Stream):
    """Each crop is magnified so that the usual object has `recipe.object_radius`, give or take."""

    def __init__(
        self, cache: SampleCache, recipe: Recipe, seed: int, description: Description
    ) -> None:
        super().__init__(cache, recipe, seed, description.exposure)
        self.usual_radius = description.radii[1] if description.radii else None

    def _framed(self, index: int, side: int | None, rng: np.random.Generator) -> Sample:
        assert side is not None
        (image, target), white = self.cache[index]
        zoom, centre = self._view(index, target, rng)
        zoom = min(zoom, _LARGEST_ZOOM)
        box = _box(centre, side / zoom, image.shape[1:])
        step = max(int(1 / (zoom * _OVERSAMPLING)), 1)
        rows, columns = (slice(part.start, part.stop, step) for part in box)
        size = [min(max(round((part.stop - part.start) * zoom), 1), side) for part in box]
        read = image[:, rows, columns], target[..., rows, columns]
        part = self._lit(index, read, white, image, rng)
        part = self._finished(transforms.resize(part, *size), zoom)
        top, left = (-int(rng.integers(side - length + 1)) for length in size)
        return transforms.window(part, top, left, side, side)

    def _view(
        self, index: int, target: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, np.ndarray]:
        """The zoom, and where to look."""
        return self._zoom(self.usual_radius, rng), rng.uniform(0, target.shape[-2:])

    def _zoom(self, radius: float | None, rng: np.random.Generator) -> float:
        wanted, jitter = self.recipe.object_radius, self.recipe.scale_jitter
        return (wanted / radius if wanted and radius else 1) * 2 ** rng.uniform(-jitter, jitter)

    def _finished(self, sample: Sample, zoom: float) -> Sample:
        return sample


class ObjectStream(ZoomedStream):
    """Each crop is one level around one object, mostly the level that suits that object.

    Its cache holds `MappedSamples`.
    """

    def __init__(
        self, cache: SampleCache, recipe: Recipe, seed: int, description: Description
    ) -> None:
        super().__init__(cache, recipe, seed, description)
        self._objects: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def _view(
        self, index: int, target: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, np.ndarray]:
        if index not in self._objects:
            self._objects[index] = maps.centres_and_radii(target)
        centres, radii = self._objects[index]
        if not len(radii):
            return super()._view(index, target, rng)
        chosen = rng.integers(len(radii))
        zoom, centre = self._zoom(radii[chosen], rng), centres[chosen]
        if self.recipe.object_radius and rng.random() < _UNSUITED_SHARE:
            # Finer than the image's own pixels, a level only ever meets small objects.
            coarse = self.recipe.object_radius / radii[chosen] / 4
            fine = min(coarse * 4 * 2**_UNSUITED_OCTAVES, max(2, 8 * coarse))
            zoom = np.exp(rng.uniform(np.log(coarse), np.log(fine)))
            centre = rng.uniform(0, target.shape[1:])
        assert self.recipe.crop is not None
        return zoom, centre + rng.uniform(-0.4, 0.4, 2) * self.recipe.crop / zoom

    def _finished(self, sample: Sample, zoom: float) -> Sample:
        suited = self.recipe.object_radius or _OWN_SIZE_RADIUS
        return sample[0], maps.as_targets(sample[1].astype(np.float32), zoom, suited)

    def _background(self, target: np.ndarray) -> np.ndarray:
        return target[maps.INSIDE] == 0

    def _emptied(self, target: np.ndarray) -> np.ndarray:
        return maps.object_maps(np.zeros(target.shape[1:], np.int32))


class MappedSamples(Samples):
    """The same samples, with `object_maps` in place of their numbered objects."""

    def __init__(self, samples: Samples) -> None:
        super().__init__(samples.__getitem__, range(len(samples)))
        self.samples = samples

    def stored(self, index: int) -> tuple[Sample, float]:
        (image, labels), white = self.samples.stored(index)
        return (image, maps.object_maps(labels)), white


def _box(centre: np.ndarray, side: float, size: tuple[int, ...]) -> list[slice]:
    """A square around `centre`, moved into the image, and cut to it."""
    lengths = [min(max(round(side), 1), length) for length in size]
    starts = np.clip(centre - side / 2, 0, np.subtract(size, lengths)).astype(int).tolist()
    return [slice(start, start + length) for start, length in zip(starts, lengths)]
