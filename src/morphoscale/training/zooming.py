"""Crops that show objects at the size which the network is to work at."""

from math import prod
from typing import Any

import numpy as np

from morphoscale.datasets import IGNORED, Description, Sample, Samples, transforms
from morphoscale.errors import InputError
from morphoscale.functional.levels import axis_leads
from morphoscale.tasks.instances import maps
from morphoscale.training.cache import SampleCache
from morphoscale.training.recipe import Recipe
from morphoscale.training.stream import Stream

_LARGEST_ZOOM = 8
_OVERSAMPLING = 3  # to shrink further, pixels are skipped, so that a crop's cost is bounded
_UNSUITED_SHARE, _UNSUITED_OCTAVES = 0.25, 4
_OWN_SIZE_RADIUS = 8
_MARKED_SHARE, _MARKED_POINTS = 0.5, 500
_CROP_UNIT = 8


def check_framing(recipe: Recipe, description: Description) -> None:
    if recipe.object_radius and description.task == "classification":
        raise InputError("recipe.object_radius needs masks to measure; set it to null")
    has_classes_of_images = description.task == "classification" and description.spatial_dims == 2
    if (recipe.tilt or recipe.shift) and not has_classes_of_images:
        raise InputError("recipe.tilt and recipe.shift are for classes of images; set them to 0")
    if (recipe.object_radius or description.task == "instances") and not recipe.crop:
        raise InputError("objects are trained on in crops; set recipe.crop, such as 128")


def crop_size(side: int, description: Description) -> list[int]:
    """A square; or as cubic in space as a usual volume allows, with side³ voxels at most."""
    if not (usual := description.usual_size):
        return [side] * description.spatial_dims
    size, lengths = [_CROP_UNIT] * 3, description.voxel_size or [1] * 3

    def may_grow(axis: int) -> bool:
        grown = size[axis] + _CROP_UNIT
        return grown <= usual[axis] and prod(size) // size[axis] * grown <= side**3

    while axes := list(filter(may_grow, range(3))):
        size[min(axes, key=lambda axis: size[axis] * lengths[axis])] += _CROP_UNIT
    return size


class ZoomedStream(Stream):
    """Each crop is magnified so that the usual object has `recipe.object_radius`, give or take.

    A volume is not enlarged for that, and half of its crops show something marked.
    """

    def __init__(
        self, cache: SampleCache, recipe: Recipe, seed: int, description: Description
    ) -> None:
        super().__init__(cache, recipe, seed, description.exposure)
        self.usual_radius = description.radii[1] if description.radii else None
        assert recipe.crop is not None
        self.size = crop_size(recipe.crop, description)
        self._leads = np.array(axis_leads(description.voxel_size or [1] * description.spatial_dims))
        self._marked: dict[int, np.ndarray] = {}

    def _framed(self, index: int, side: int | None, rng: np.random.Generator) -> Sample:
        (image, target), white = self.cache[index]
        zoom, centre = self._view(index, target, rng)
        zoom = min(zoom, _LARGEST_ZOOM)
        wanted, zooms = self.size, self._by_axis(zoom)
        box = _box(centre, wanted / zooms, image.shape[1:])
        steps = (max(int(1 / (own * _OVERSAMPLING)), 1) for own in zooms)
        some: list[Any] = [slice(part.start, part.stop, step) for part, step in zip(box, steps)]
        covered = np.array([part.stop - part.start for part in box]) * zooms
        size = covered.round().clip(1, wanted).astype(int).tolist()
        part = self._lit(index, (image[:, *some], target[..., *some]), white, image, rng)
        part = self._finished(transforms.resize(part, *size), zoom)
        corner = [-int(rng.integers(whole - length + 1)) for whole, length in zip(wanted, size)]
        return transforms.window(part, corner, wanted)

    def _by_axis(self, zoom: float) -> np.ndarray:
        """As on a pyramid's levels, a coarse axis is the last to shrink."""
        return np.minimum(zoom * self._leads, max(zoom, 1))

    def _view(
        self, index: int, target: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, np.ndarray]:
        """The zoom, and where to look."""
        size, radius = target.shape[-len(self._leads) :], self.usual_radius
        if len(size) == 2:
            return self._zoom(radius, rng), rng.uniform(0, size)
        zoom = self._zoom(radius and max(radius, self.recipe.object_radius or 0), rng)
        if len(points := self._marked_points(index, target)) and rng.random() < _MARKED_SHARE:
            return zoom, rng.choice(points)
        return zoom, rng.uniform(0, size)

    def _marked_points(self, index: int, target: np.ndarray) -> np.ndarray:
        if index not in self._marked:
            is_marked = ~self._background(target)
            marked = np.flatnonzero(
                is_marked & (target != IGNORED) if target.ndim == 3 else is_marked
            )
            some = marked[:: len(marked) // _MARKED_POINTS + 1]
            self._marked[index] = np.stack(np.unravel_index(some, is_marked.shape), 1)
        return self._marked[index]

    def _zoom(self, radius: float | None, rng: np.random.Generator) -> float:
        wanted = self.recipe.object_radius
        return (wanted / radius if wanted and radius else 1) * self.recipe.jitter(rng)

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
        reach = self.size / self._by_axis(zoom)
        return zoom, centre + rng.uniform(-0.4, 0.4, len(centre)) * reach

    def _finished(self, sample: Sample, zoom: float) -> Sample:
        suited = self.recipe.object_radius or _OWN_SIZE_RADIUS
        return sample[0], maps.as_targets(sample[1].astype(np.float32), zoom, suited)

    def _background(self, target: np.ndarray) -> np.ndarray:
        return target[maps.INSIDE] == 0

    def _emptied(self, target: np.ndarray) -> np.ndarray:
        return maps.object_maps(np.zeros(target.shape[1:], np.int32))


class MappedSamples(Samples):
    """The same samples, with `object_maps` in place of their numbered objects."""

    def __init__(self, samples: Samples, description: Description) -> None:
        super().__init__(samples.__getitem__, range(len(samples)))
        self.samples, self.voxel_size = samples, description.voxel_size

    def stored(self, index: int) -> tuple[Sample, float]:
        (image, labels), white = self.samples.stored(index)
        return (image, maps.object_maps(labels, self.voxel_size)), white


def _box(centre: np.ndarray, sides: np.ndarray, size: tuple[int, ...]) -> list[slice]:
    """A box around `centre`, moved into the image, and cut to it."""
    lengths = [min(max(round(side), 1), length) for side, length in zip(sides, size)]
    starts = np.clip(centre - sides / 2, 0, np.subtract(size, lengths)).astype(int).tolist()
    return [slice(start, start + length) for start, length in zip(starts, lengths)]
