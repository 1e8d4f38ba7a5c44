"""Scoring numbered objects against the true ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morphoscale.tasks.instances.balls import equivalent_radius

LEVELS = np.arange(50, 100, 5) / 100
"""Two objects match at a level if their IoU exceeds it. From ½ up, each has one match at most."""
_DIAMETERS = {"under_16px": (0, 16), "16_to_64px": (16, 64), "from_64px": (64, np.inf)}
_THIRDS = ("smallest_third", "middle_third", "largest_third")


class Matches(NamedTuple):
    """Of one image. Diameters are those of disks or balls of the same size, in pixels."""

    true_ious: np.ndarray
    """Of each true object with its match, or 0."""
    true_diameters: np.ndarray
    unmatched_diameters: np.ndarray
    """Of the predicted objects that match none at ½."""

    @property
    def found(self) -> int:
        return int(np.count_nonzero(self.true_ious)) + len(self.unmatched_diameters)

    def precisions(self) -> np.ndarray:
        """`TP / (TP + FP + FN)` at each of `LEVELS`; 1 if there is no object and none is found."""
        hits = (self.true_ious[:, None] > LEVELS).sum(0)
        total = len(self.true_ious) + self.found
        return hits / (total - hits) if total else np.ones(len(LEVELS))


def match(predicted: np.ndarray, truth: np.ndarray) -> Matches:
    """Both number their objects from 1. Pixels where `truth` is −1 count nowhere."""
    counts = (truth >= 0) & ((predicted > 0) | (truth > 0))
    ours, theirs = (labels[counts].astype(np.int64) for labels in (predicted, truth))
    our_areas, their_areas = (np.bincount(numbers, minlength=1) for numbers in (ours, theirs))
    pairs, shared = np.unique(theirs * len(our_areas) + ours, return_counts=True)
    theirs, ours = np.divmod(pairs, len(our_areas))
    ious = shared / (our_areas[ours] + their_areas[theirs] - shared)
    is_match = (ious > 0.5) & (ours > 0) & (theirs > 0)
    true_ious = np.zeros(len(their_areas))
    true_ious[theirs[is_match]] = ious[is_match]
    our_areas[ours[is_match]] = our_areas[0] = their_areas[0] = 0
    sizes = (areas[areas > 0] for areas in (their_areas, our_areas))
    diameters = (2 * equivalent_radius(size, truth.ndim) for size in sizes)
    return Matches(true_ious[their_areas > 0], *diameters)


def object_scores(images: Sequence[Matches]) -> dict[str, float]:
    """Means over images, but for the scores by diameter, which pool the objects of all."""
    precisions = np.array([image.precisions() for image in images])
    errors = [abs(i.found - len(i.true_ious)) / max(len(i.true_ious), 1) for i in images]
    scores = {
        "ap50": precisions[:, 0].mean(),
        "ap75": precisions[:, 5].mean(),
        "ap": precisions.mean(),
        "count_error": np.mean(errors),
    }
    ious, true, unmatched = map(np.concatenate, zip(*images))
    for name, (low, high) in _DIAMETERS.items():
        own = ious[(low <= true) & (true < high)]
        if total := len(own) + np.count_nonzero((low <= unmatched) & (unmatched < high)):
            scores[f"ap50_{name}"] = np.count_nonzero(own) / total
    sized = [
        (np.median(image.true_diameters), precision)
        for image, precision in zip(images, precisions[:, 0])
        if len(image.true_diameters)
    ]
    if len(sized) >= len(_THIRDS):
        thirds = np.array_split(np.array(sorted(sized))[:, 1], len(_THIRDS))
        scores |= {f"ap50_{name}": third.mean() for name, third in zip(_THIRDS, thirds)}
    return {name: float(value) for name, value in scores.items()}
