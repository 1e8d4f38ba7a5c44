"""Setting the thresholds on validation images."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from morphoscale.tasks.instances.matching import match
from morphoscale.tasks.instances.separating import Thresholds, separate

_CANDIDATES = {
    "seed": (0.4, 0.5, 0.6, 0.7),
    "confidence": (0.5, 0.6, 0.7, 0.8),
    "inside": (0.4, 0.5, 0.6),
}
_FEWEST_IMAGES = 3


def calibrate(images: Sequence[tuple[np.ndarray, np.ndarray]]) -> Thresholds:
    """From predicted maps with their true objects, one threshold after another.

    A value replaces the default only if it raises AP50 by more than the standard error of that
    gain, so that a few images cannot lead it astray.
    """

    @cache
    def precisions(thresholds: Thresholds) -> np.ndarray:
        found = (match(separate(maps, thresholds)[0], truth) for maps, truth in images)
        return np.array([matches.precisions()[0] for matches in found])

    def sure_gain(trial: Thresholds) -> float:
        gains = precisions(trial) - precisions(best)
        return gains.mean() - gains.std(ddof=1) / np.sqrt(len(gains))

    best = Thresholds()
    if len(images) >= _FEWEST_IMAGES:
        for name, values in _CANDIDATES.items():
            best = max([best, *(best._replace(**{name: v}) for v in values)], key=sure_gain)
    return best
