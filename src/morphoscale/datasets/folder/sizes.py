"""How large the objects in masks are."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from morphoscale.datasets.source import IGNORED

_SMALL = 0.05
_STAIRS = {2: 4 / np.pi, 3: 1.5}  # by how much the sides of pixels lengthen a round surface


def radii_of_classes(
    masks: Iterable[np.ndarray], voxel_size: Sequence[float] | None = None
) -> list[float] | None:
    """A small and the median radius, over the masks, of the class whose median is least."""
    by_class = defaultdict(list)
    for mask in masks:
        for label, radius in _radii(mask, voxel_size).items():
            if label != IGNORED:
                by_class[label].append(radius)
    return _summary(min(by_class.values(), key=np.median, default=[]))


def radii_of_objects(
    masks: Iterable[np.ndarray], voxel_size: Sequence[float] | None = None
) -> list[float] | None:
    """A small and the median radius of all the numbered objects."""
    each = (_radii(mask.clip(0), voxel_size) for mask in masks)
    return _summary([radius for radii in each for label, radius in radii.items() if label])


def _radii(mask: np.ndarray, voxel_size: Sequence[float] | None) -> dict[int, float]:
    """`axes · size / surface` of each value, in the finest pixels: a ball's radius."""
    lengths = np.array(voxel_size or [1] * mask.ndim)
    count = int(mask.max()) + 1
    slabs = np.array_split(mask, mask.size // 2**24 + 1)  # counting widens them to 64 bits
    sizes = sum(np.bincount(slab.ravel(), minlength=count) for slab in slabs)
    surfaces = np.zeros(count)
    for axis, length in enumerate(lengths / lengths.min()):
        along = np.moveaxis(mask, axis, 0)
        differs = along[:-1] != along[1:]
        for values in (along[:-1], along[1:]):
            surfaces += np.bincount(values[differs], minlength=count) / length
    radii = mask.ndim * _STAIRS[mask.ndim] * sizes / surfaces.clip(1e-9)
    return {int(label): radii[label] for label in np.flatnonzero(surfaces)}


def _summary(radii: list[float]) -> list[float] | None:
    return np.quantile(radii, [_SMALL, 0.5]).round(1).tolist() if radii else None
