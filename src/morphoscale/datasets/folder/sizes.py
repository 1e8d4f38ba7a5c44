"""How large the objects in masks are."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from morphoscale.datasets.source import IGNORED

_SMALL = 0.05


def radii_of_classes(masks: Iterable[np.ndarray]) -> list[float] | None:
    """A small and the median radius, over the masks, of the class whose median is least."""
    by_class = defaultdict(list)
    for mask in masks:
        for label, radius in _radii(mask).items():
            if label != IGNORED:
                by_class[label].append(radius)
    return _summary(min(by_class.values(), key=np.median, default=[]))


def radii_of_objects(masks: Iterable[np.ndarray]) -> list[float] | None:
    """A small and the median radius of all the numbered objects."""
    return _summary([r for mask in masks for label, r in _radii(mask.clip(0)).items() if label])


def _radii(mask: np.ndarray) -> dict[int, float]:
    """`2 · area / perimeter` of each value: a disk's radius, or a line's width."""
    areas = np.bincount(mask.ravel())
    sides = np.zeros(len(areas))
    for before, after in ((mask[:-1], mask[1:]), (mask[:, :-1], mask[:, 1:])):
        differs = before != after
        for values in (before, after):
            sides += np.bincount(values[differs], minlength=len(areas))
    perimeters = sides * np.pi / 4  # the sides of pixels make a slanted edge longer
    return {int(label): 2 * areas[label] / perimeters[label] for label in np.flatnonzero(sides)}


def _summary(radii: list[float]) -> list[float] | None:
    return np.quantile(radii, [_SMALL, 0.5]).round(1).tolist() if radii else None
