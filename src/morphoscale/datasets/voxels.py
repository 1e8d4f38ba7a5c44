"""The grid that a model of volumes works on."""

from collections.abc import Sequence
from math import prod

import numpy as np

from morphoscale.datasets.decoding import MOST_PIXELS
from morphoscale.errors import InputError

_PLAUSIBLE_FACTOR, _TOLERANCE = 8, 0.02


def usual_voxel_size(sizes: Sequence[Sequence[float] | None]) -> list[float] | None:
    """The median along each axis, of the files that give one."""
    known = [size for size in sizes if size]
    return np.quantile(known, 0.5, axis=0, method="lower").tolist() if known else None


def is_implausible(own: Sequence[float] | None, wanted: Sequence[float] | None) -> bool:
    """Whether two voxel sizes differ more than eightfold, so that a unit is wrong or missing."""
    if own is None or wanted is None:
        return False
    return not 1 / _PLAUSIBLE_FACTOR <= min(own) / min(wanted) <= _PLAUSIBLE_FACTOR


def size_on_grid(
    size: Sequence[int], own: Sequence[float] | None, wanted: Sequence[float] | None, name: str
) -> list[int]:
    """Of a volume with voxels of size `own`, once they have the size `wanted`.

    Of implausible ones, only the shape is matched.
    """
    if own is None or wanted is None:
        return list(size)
    factors = np.divide(own, wanted)
    if is_implausible(own, wanted):
        factors /= min(own) / min(wanted)
    resized = [
        n if abs(factor - 1) < _TOLERANCE else max(round(n * factor), 1)
        for n, factor in zip(size, factors.tolist())
    ]
    if prod(resized) > MOST_PIXELS:
        raise InputError(
            f"{name} would have {prod(resized):,} voxels at the model's voxel size, and the limit "
            f"is {MOST_PIXELS:,}; cut it into parts, or correct its voxel size"
        )
    return resized
