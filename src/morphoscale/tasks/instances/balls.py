"""The radius of a disk, or of a ball, from its size."""

import numpy as np
from numpy.typing import ArrayLike

_UNIT_SIZE = {2: np.pi, 3: 4 * np.pi / 3}


def equivalent_radius(size: ArrayLike, axes: int) -> np.ndarray:
    return np.divide(size, _UNIT_SIZE[axes]) ** (1 / axes)
