"""Random changes of light, noise and sharpness."""

from functools import reduce

import numpy as np
from scipy import ndimage

from morphoscale.datasets import transforms
from morphoscale.models.exposure import LEAST_SPAN, Exposure


def vary(image: np.ndarray, exposure: Exposure, rng: np.random.Generator) -> np.ndarray:
    """Changes of contrast, level and shading, and on half the samples the noise of a dim image."""
    shape = (1 if exposure.is_joint else len(image), *[1] * (image.ndim - 1))
    contrast = 2 ** rng.uniform(-0.5, 0.5, shape)
    level = exposure.ground + rng.uniform(-0.1, 0.1, shape)
    image = (image - exposure.ground) * contrast.astype(np.float32) + level.astype(np.float32)
    image += 0.05 * _shading(image.shape, rng)
    if rng.random() < 0.5:
        image += rng.uniform(0, 1.3 / LEAST_SPAN) * _noise(image.shape, rng)
    return image


def empty_field(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Noise under uneven light, which few training sets show."""
    return _noise(shape, rng) + rng.uniform(0, 8) * _shading(shape, rng)


def _shading(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """A tilt and a curve along each axis, each of up to 1 at the borders."""
    curves = (
        rng.uniform(-1, 1) * x + rng.uniform(-0.5, 0.5) * (2 * x**2 - 1)
        for x in (np.linspace(-1, 1, n, dtype=np.float32) for n in shape[1:])
    )
    return reduce(np.add.outer, curves)


def _noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """With a deviation of 1. More often than not it is smoothed, as by demosaicing or resizing."""
    white = rng.standard_normal(shape, np.float32)
    noise = ndimage.gaussian_filter(white, max(rng.uniform(-1.5, 2), 0), axes=(-2, -1))
    return noise / max(noise.std(), 1e-6)


def blurred(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As if enlarged from an image up to four times as small, or from slices that much thicker."""
    size, factor = image.shape[1:], 2 ** rng.uniform(-2, 0)
    small = list(size)
    for axis in range(2) if len(size) == 2 else [int(rng.integers(3))]:
        small[axis] = max(round(size[axis] * factor), 1)
    return transforms.interpolated(transforms.interpolated(image, small), size)
