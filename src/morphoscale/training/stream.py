"""Augmented training samples. Each follows from (seed, position), so a run can resume anywhere."""

from functools import lru_cache

import numpy as np
from torch.utils.data import Dataset

from morphoscale.datasets import Sample, transforms
from morphoscale.datasets.intensities import as_tensor
from morphoscale.models.exposure import Exposure, Window
from morphoscale.training import lighting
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
        image, target = self._framed(index, self._side(position // self.recipe.batch_size), rng)
        if self.recipe.flip and rng.random() < 0.5:
            image, target = image[..., ::-1], target[..., ::-1] if target.ndim else target
        if self.recipe.turn:
            is_square = not self.recipe.crop or image.shape[-1] == image.shape[-2]
            turns = int(rng.integers(4)) * (1 if is_square else 2)  # crops must stay alike
            image, target = (np.rot90(x, turns, (-2, -1)) if x.ndim else x for x in (image, target))
        if self.recipe.blur and rng.random() < self.recipe.blur:
            image = lighting.blurred(image, rng)
        return lighting.vary(image, self.exposure, rng) if self.exposure else image, target

    def _framed(self, index: int, side: int | None, rng: np.random.Generator) -> Sample:
        """A crop at its final size, in the range that the network takes."""
        whole, white = self.cache[index]
        size = (side,) * (whole[0].ndim - 1) if side else whole[0].shape[1:]
        crop = self._lit(index, self._crop(whole, size, rng), white, whole[0], rng)
        return transforms.resize(crop, *size)

    def _lit(
        self, index: int, crop: Sample, white: float, whole: np.ndarray, rng: np.random.Generator
    ) -> Sample:
        image, target = crop
        if self.exposure and target.ndim and rng.random() < _EMPTY_FIELD_SHARE:
            field = as_tensor(lighting.empty_field(image.shape, rng))
            return self.exposure(field)[0].numpy(), self._emptied(target)
        if self.exposure:
            return self._exposed(image, target, self._window(index, whole), rng), target
        return image if white == 1 else np.divide(image, white, dtype=np.float32), target

    def _background(self, target: np.ndarray) -> np.ndarray:
        return target == 0

    def _emptied(self, target: np.ndarray) -> np.ndarray:
        return np.zeros_like(target)

    def _side(self, step: int) -> int | None:
        if not self.recipe.centre_crop:
            return self.recipe.crop
        rng = np.random.default_rng([self.seed, step, 0, 2])
        return planned_side(np.exp(rng.uniform(*np.log(self.recipe.centre_crop))))

    def _crop(self, sample: Sample, size: tuple[int, ...], rng: np.random.Generator) -> Sample:
        """What becomes `size` after a random rescaling."""
        factor = self.recipe.jitter(rng)
        read = [max(round(n / factor), 1) for n in size]
        room = [n - r for n, r in zip(sample[0].shape[1:], read)]
        if self.recipe.crop:
            corner = [int(rng.integers(min(n, 0), max(n, 0) + 1)) for n in room]
        else:
            corner = [n // 2 for n in room]
        if not (self.recipe.tilt or self.recipe.shift):
            return transforms.window(sample, corner, read)
        degrees = self.recipe.tilt * rng.uniform(-1, 1)
        moved = corner + self.recipe.shift * rng.uniform(-1, 1, 2)
        return transforms.tilted_window(sample[0], moved, read, degrees), sample[1]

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
        is_chosen = rng.random() < _OWN_WINDOW_SHARE
        if is_chosen and target.ndim and self._background(target).mean() > 0.5:
            window = self.exposure.measure(image)
        return self.exposure.apply(image, window)[0].numpy()


def planned_side(side: float) -> int:
    """A multiple of four, because each new size costs PyTorch a set of convolution plans."""
    return max(4 * round(side / 4), 4)


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)
