"""Disks and stars, each rescaled by a factor of its own (Sangalli et al., section 5.2)."""

import math
from functools import partial
from pathlib import Path

import numpy as np
from skimage import draw

from morphoscale.datasets.source import Description, Sample, Samples, Source, check_sizes
from morphoscale.errors import InputError
from morphoscale.fingerprints import digest

DISK, STAR = 1, 2
RADIUS = {DISK: 12.0, STAR: 15.0}
_TRIES = 30
_TRAIN, _VALIDATION, _TEST = range(3)
_OCTAVES = {"1": 0, "0.5-2": 1, "0.25-4": 2}


def draw_scene(
    rng: np.random.Generator,
    octaves: int = 0,
    size: int = 224,
    log_uniform: bool = False,
    gap: float | None = 2,
) -> np.ndarray:
    """The labels of 6 to 12 shapes, with factors uniform on [2^−octaves, 2^octaves].

    The largest is placed first. Each lies wholly inside the image with its bounding circle `gap`
    pixels from the others, or is dropped after 30 tries. With no `gap`, it may cover larger ones.
    """
    count = rng.integers(6, 13)
    kinds = rng.choice([DISK, STAR], count).tolist()
    if log_uniform:
        factors = 2.0 ** rng.uniform(-octaves, octaves, count)
    else:
        factors = rng.uniform(2.0**-octaves, 2.0**octaves, count)
    radii = [RADIUS[kind] * factor for kind, factor in zip(kinds, factors.tolist())]
    labels = np.zeros((size, size), np.uint8)
    placed: list[tuple[list[float], float]] = []
    for radius, kind in sorted(zip(radii, kinds), reverse=True):
        if 2 * radius > size - 1:
            continue
        for centre in rng.uniform(radius, size - 1 - radius, (_TRIES, 2)).tolist():
            if gap is None or all(
                math.dist(centre, other) >= radius + reach + gap for other, reach in placed
            ):
                placed.append((centre, radius))
                pixels = (
                    draw.disk(centre, radius) if kind == DISK else draw_star(centre, radius, rng)
                )
                labels[pixels] = kind
                break
    return labels


def draw_star(
    centre: list[float], radius: float, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """The rows and columns of a five-pointed star, at a random angle."""
    angles = rng.uniform(0, 2 * np.pi) + np.arange(10) * np.pi / 5
    radii = np.tile([radius, radius / 2], 5)
    return draw.polygon(centre[0] + radii * np.sin(angles), centre[1] + radii * np.cos(angles))


class Shapes(Source):
    """Training scenes at one scale, and test sets with factors in {1}, [½, 2] and [¼, 4].

    Each seed has scenes of its own. `test_side` and `log_uniform` change the test sets only.
    Shapes lie `gap` pixels apart or more; with None they may overlap.
    """

    boundary_f1 = False

    def __init__(
        self,
        directory: str | Path = "data",
        seed: int = 0,
        holdout: bool = False,
        train_size: int = 10_000,
        validation_size: int = 16,
        test_size: int = 500,
        test_side: int = 224,
        log_uniform: bool = False,
        gap: float | None = 2,
    ) -> None:
        super().__init__(directory, seed, holdout)
        check_sizes(train_size=train_size, validation_size=validation_size, test_size=test_size)
        if not (isinstance(test_side, int) and 32 <= test_side <= 4096):
            raise InputError(f"data.test_side must be from 32 to 4096, not {test_side!r}")
        if gap is not None and not (isinstance(gap, int | float) and gap >= 0):
            raise InputError(f"data.gap must be pixels from 0, or null to overlap, not {gap!r}")
        self.train_size, self.validation_size, self.gap = train_size, validation_size, gap
        self.test_size, self.test_side, self.log_uniform = test_size, test_side, log_uniform

    def describe(self) -> Description:
        return Description("segmentation", ["background", "disk", "star"], "generated shapes")

    def fingerprint(self) -> str:
        return digest(draw_scene(np.random.default_rng(i), i).tobytes() for i in range(3))

    def train(self) -> Samples:
        return Samples(partial(self._scene, _TRAIN, 0, 224), range(self.train_size))

    def validation(self) -> Samples:
        return Samples(partial(self._scene, _VALIDATION, 0, 224), range(self.validation_size))

    def tests(self) -> dict[str, Samples]:
        scene = partial(self._scene, _VALIDATION if self.holdout else _TEST)
        keys = range(self.test_size)
        return {
            name: Samples(partial(scene, i, self.test_side), keys) for name, i in _OCTAVES.items()
        }

    def _scene(self, split: int, octaves: int, size: int, index: int) -> Sample:
        rng = np.random.default_rng([self.seed, split, octaves, index])
        labels = draw_scene(rng, octaves, size, self.log_uniform and octaves > 0, self.gap)
        return (labels > 0)[None], labels
