"""Setting the thresholds on validation images."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from morphoscale.tasks.instances.matching import match
from morphoscale.tasks.instances.separating import Hills, Thresholds, find_hills, join_hills

_CANDIDATES = {
    "confidence": (0.25, 0.35, 0.45, 0.55, 0.65),
    "saddle": (0.6, 0.7, 0.8, 0.85, 0.9),
    "inside": (0.4, 0.5, 0.6),
}
_FEWEST_IMAGES = 3


def calibrate(images: Sequence[tuple[np.ndarray, np.ndarray]]) -> Thresholds:
    """From predicted maps with their true objects, one threshold after another.

    A value replaces the default only if it raises AP50 by more than the standard error of that
    gain, so that a few images cannot lead it astray.
    """

    @lru_cache(maxsize=1)
    def hills(inside: float) -> list[Hills]:
        return [find_hills(maps, inside) for maps, _ in images]

    @cache
    def precisions(thresholds: Thresholds) -> np.ndarray:
        found = (join_hills(own, thresholds)[0][own.labels] for own in hills(thresholds.inside))
        return np.array(
            [match(own, truth).precisions()[0] for own, (_, truth) in zip(found, images)]
        )

    def sure_gain(trial: Thresholds) -> float:
        gains = precisions(trial) - precisions(best)
        return gains.mean() - gains.std(ddof=1) / np.sqrt(len(gains))

    best = Thresholds()
    if len(images) >= _FEWEST_IMAGES:
        for name, values in _CANDIDATES.items():
            best = max([best, *(best._replace(**{name: v}) for v in values)], key=sure_gain)
    return best
