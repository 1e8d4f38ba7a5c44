"""Batches for training, validation and testing."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Sampler

from morphoscale.datasets import Sample, Samples, Source, transforms
from morphoscale.errors import InputError
from morphoscale.tasks import Instances, task_of
from morphoscale.training.cache import SampleCache
from morphoscale.training.checking import CheckedSamples
from morphoscale.training.recipe import Recipe
from morphoscale.training.stream import Stream
from morphoscale.training.zooming import MappedSamples, ObjectStream, ZoomedStream, check_framing

Batch = tuple[Tensor, Tensor]
_CACHE_BYTES = 1 << 30
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_TEST_BATCH, _GPU_TEST_BATCH = (200_000, 32), (2_000_000, 256)  # most pixels, and most samples


class _Positions(Sampler[list[int]]):
    """This rank's part of each step's batch, from the step that the trainer is at."""

    def __init__(
        self, steps: int, size: int, rank: int, ranks: int, now: Callable[[], int]
    ) -> None:
        self.steps, self.size, self.rank, self.ranks, self.now = steps, size, rank, ranks, now

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[list[int]]:
        for step in range(self.now(), self.steps):
            yield list(range(step * self.size + self.rank, (step + 1) * self.size, self.ranks))


def stack(samples: list[Sample]) -> Batch:
    """One batch, with smaller samples padded to the size of the largest."""
    size = tuple(map(max, zip(*(image.shape[1:] for image, _ in samples))))
    padded = (s if s[0].shape[1:] == size else transforms.centred(s, *size) for s in samples)
    images, targets = zip(*padded)
    return torch.from_numpy(np.stack(images, dtype=np.float32)), torch.from_numpy(np.stack(targets))


def _stack_by_size(samples: list[Sample]) -> list[Batch]:
    """Padding would change a test score, so each run of equal sizes is a batch of its own."""
    runs = groupby(samples, lambda sample: (sample[0].shape, sample[1].shape))
    return [stack(list(run)) for _, run in runs]


class DataModule(LightningDataModule):
    """Training is one pass over `steps` batches. Use it with `use_distributed_sampler=False`.

    Large images are kept decoded in the folder `scratch`, which is the caller's to remove.
    """

    def __init__(
        self,
        source: Source,
        recipe: Recipe | None = None,
        workers: int = 0,
        tests: dict[str, Samples] | None = None,
        scratch: Path | None = None,
    ) -> None:
        super().__init__()
        self.source, self.recipe, self.workers = source, recipe, workers
        self.tests, self.scratch = tests or source.tests(), scratch

    def train_dataloader(self) -> DataLoader[Any]:
        assert self.trainer is not None and self.recipe is not None
        trainer, size, samples = self.trainer, self.recipe.batch_size, self.source.train()
        if size % trainer.world_size:
            raise InputError(
                f"recipe.batch_size={size} does not divide among {trainer.world_size} devices"
            )
        steps = self.recipe.total_steps(len(samples))
        is_reread = steps * size > len(samples)
        cache_bytes = is_reread * _CACHE_BYTES // max(self.workers, 1)
        positions = _Positions(
            steps, size, trainer.global_rank, trainer.world_size, lambda: trainer.global_step
        )
        cached = partial(
            SampleCache, free_bytes=cache_bytes, folder=self.scratch if is_reread else None
        )
        stream = self._stream(self._checked(samples), cached)
        return self._loader(stream, batch_sampler=positions, collate_fn=stack)

    def _stream(self, samples: Samples, cached: Callable[[Samples], SampleCache]) -> Stream:
        assert self.recipe is not None
        recipe, seed, description = self.recipe, self.source.seed, self.source.describe()
        check_framing(recipe, description)
        if description.task == Instances.name:
            return ObjectStream(
                cached(MappedSamples(samples, description)), recipe, seed, description
            )
        if recipe.object_radius or (recipe.crop and description.spatial_dims == 3):
            return ZoomedStream(cached(samples), recipe, seed, description)
        return Stream(cached(samples), recipe, seed, description.exposure)

    def val_dataloader(self) -> list[DataLoader[Any]]:
        """Every rank validates on everything, which keeps them in step."""
        samples = self.source.validation()
        return [self._evaluation(samples, 0, 1)] if samples else []

    def test_dataloader(self) -> list[DataLoader[Any]]:
        """Ranks share the samples with no padding, so each is counted once."""
        assert self.trainer is not None
        rank, ranks = self.trainer.global_rank, self.trainer.world_size
        return [self._evaluation(samples, rank, ranks) for samples in self.tests.values()]

    def _checked(self, samples: Samples) -> Samples:
        return CheckedSamples(samples, task_of(self.source.describe()))

    def _evaluation(self, samples: Samples, rank: int, ranks: int) -> DataLoader[Any]:
        samples = self._checked(samples)
        pixels, most = _GPU_TEST_BATCH if self._is_on_gpu else _TEST_BATCH
        size = min(max(pixels // samples[0][0][0].size, 1), most)
        starts = range(0, len(samples), size)
        batches = [list(range(start, min(start + size, len(samples)))) for start in starts]
        # A rank with no batch would leave Lightning's loop early, so it gets an empty one.
        return self._loader(
            samples, batch_sampler=batches[rank::ranks] or [[]], collate_fn=_stack_by_size
        )

    @property
    def _is_on_gpu(self) -> bool:
        assert self.trainer is not None
        return self.trainer.strategy.root_device.type == "cuda"

    def _loader(self, dataset: Any, **settings: Any) -> DataLoader[Any]:
        return DataLoader(
            dataset,
            num_workers=self.workers,
            pin_memory=self._is_on_gpu,
            # Named, because joblib's workers default to a method that loaders cannot use.
            multiprocessing_context=_START_METHOD if self.workers else None,
            **settings,
        )
