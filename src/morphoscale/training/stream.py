"""Augmented training samples. Each follows from (seed, position), so a run can resume anywhere."""

from functools import lru_cache

import numpy as np
from scipy import ndimage
from torch.utils.data import Dataset

from morphoscale.datasets import Sample, transforms
from morphoscale.datasets.intensities import as_tensor
from morphoscale.models.exposure import LEAST_SPAN, Exposure, Window
from morphoscale.training.cache import SampleCache
from morphoscale.training.recipe import Recipe

_OWN_WINDOW_SHARE, _EMPTY_FIELD_SHARE = 0.15, 0.04


class Stream(Dataset[Sample]):
    """The endless sequence of training samples, shuffled anew in each epoch.

    With an `exposure`, each crop comes exposed as its whole image is, give or take.
    """

    def __init__(
        self, cache: SampleCache, recipe: Recipe, seed: int, exposure: Exposure | None = None
    ) -> None:
        self.cache, self.recipe, self.seed, self.exposure = cache, recipe, seed, exposure
        self._windows: dict[int, Window] = {}

    def __getitem__(self, position: int) -> Sample:
        count = len(self.cache.samples)
        epoch, place = divmod(position, count)
        index = int(_order(self.seed, epoch, count)[place])
        rng = np.random.default_rng([self.seed, epoch, index, 1])
        whole, white = self.cache[index]
        side = self._side(position // self.recipe.batch_size)
        size = (side, side) if side else whole[0].shape[1:]
        image, target = self._crop(whole, size, rng)
        if self.exposure and target.ndim and rng.random() < _EMPTY_FIELD_SHARE:
            image = self.exposure(as_tensor(_empty_field(image.shape, rng)))[0].numpy()
            target = np.zeros_like(target)
        elif self.exposure:
            image = self._exposed(image, target, self._window(index, whole[0]), rng)
        elif white != 1:
            image = np.divide(image, white, dtype=np.float32)
        image, target = transforms.resize((image, target), *size)
        if self.recipe.flip and rng.random() < 0.5:
            image, target = image[..., ::-1], target[:, ::-1] if target.ndim else target
        return _vary(image, self.exposure, rng) if self.exposure else image, target

    def _side(self, step: int) -> int | None:
        if not self.recipe.centre_crop:
            return self.recipe.crop
        rng = np.random.default_rng([self.seed, step, 0, 2])
        return planned_side(np.exp(rng.uniform(*np.log(self.recipe.centre_crop))))

    def _crop(self, sample: Sample, size: tuple[int, ...], rng: np.random.Generator) -> Sample:
        """What becomes `size` after a random rescaling."""
        factor = 2 ** rng.uniform(-self.recipe.scale_jitter, self.recipe.scale_jitter)
        read = [max(round(n / factor), 1) for n in size]
        if not self.recipe.crop:
            return transforms.centred(sample, *read)
        room = [n - r for n, r in zip(sample[0].shape[1:], read)]
        top, left = (int(rng.integers(min(n, 0), max(n, 0) + 1)) for n in room)
        return transforms.window(sample, top, left, *read)

    def _window(self, index: int, whole: np.ndarray) -> Window:
        assert self.exposure is not None
        if index not in self._windows:
            self._windows[index] = self.exposure.measure(as_tensor(whole))
        return self._windows[index]

    def _exposed(
        self, crop: np.ndarray, target: np.ndarray, window: Window, rng: np.random.Generator
    ) -> np.ndarray:
        """Now and then a crop of mostly background is exposed alone, as an empty field would be."""
        assert self.exposure is not None
        image = as_tensor(crop)
        if rng.random() < _OWN_WINDOW_SHARE and target.ndim and (target == 0).mean() > 0.5:
            window = self.exposure.measure(image)
        return self.exposure.apply(image, window)[0].numpy()


def planned_side(side: float) -> int:
    """A multiple of four, because each new size costs PyTorch a set of convolution plans."""
    return max(4 * round(side / 4), 4)


def _vary(image: np.ndarray, exposure: Exposure, rng: np.random.Generator) -> np.ndarray:
    """Changes of contrast, level and shading, and on half the samples the noise of a dim image."""
    shape = (1 if exposure.is_joint else len(image), 1, 1)
    contrast = 2 ** rng.uniform(-0.5, 0.5, shape)
    level = exposure.ground + rng.uniform(-0.1, 0.1, shape)
    image = (image - exposure.ground) * contrast.astype(np.float32) + level.astype(np.float32)
    image += 0.05 * _shading(image.shape, rng)
    if rng.random() < 0.5:
        image += rng.uniform(0, 1.3 / LEAST_SPAN) * _noise(image.shape, rng)
    return image


def _empty_field(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Noise under uneven light, which few training sets show."""
    return _noise(shape, rng) + rng.uniform(0, 8) * _shading(shape, rng)


def _shading(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """A tilt and a curve along each axis, each of up to 1 at the borders."""
    down, across = (
        rng.uniform(-1, 1) * x + rng.uniform(-0.5, 0.5) * (2 * x**2 - 1)
        for x in (np.linspace(-1, 1, n, dtype=np.float32) for n in shape[1:])
    )
    return down[:, None] + across


def _noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """With a deviation of 1. More often than not it is smoothed, as by demosaicing or resizing."""
    white = rng.standard_normal(shape, np.float32)
    noise = ndimage.gaussian_filter(white, max(rng.uniform(-1.5, 2), 0), axes=(1, 2))
    return noise / max(noise.std(), 1e-6)


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)
