"""Keeping decoded samples, so that a crop does not cost a whole file."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from morphoscale.datasets import Sample, Samples
from morphoscale.files import atomic

_LARGE_BYTES = 4 << 20


class SampleCache:
    """Small samples stay in memory, up to `free_bytes`. Large ones are mapped from `folder`.

    Several processes may share the folder. Without it, large samples count as small ones.
    """

    def __init__(self, samples: Samples, free_bytes: int = 0, folder: Path | None = None) -> None:
        self.samples, self.free_bytes, self.folder = samples, free_bytes, folder
        self._in_memory: dict[int, tuple[Sample, float]] = {}

    def __getitem__(self, index: int) -> tuple[Sample, float]:
        """As `Samples.stored` gives it."""
        if found := self._in_memory.get(index) or self._mapped(index):
            return found
        sample, white = self.samples.stored(index)
        size = sum(part.nbytes for part in sample)
        if self.folder and size >= _LARGE_BYTES:
            with suppress(OSError):  # on a full disk, files are decoded again
                self._write(index, sample, white)
        elif size <= self.free_bytes:
            self._in_memory[index] = sample, white
            self.free_bytes -= size
        return sample, white

    def _files(self, index: int) -> list[Path]:
        assert self.folder is not None
        return [self.folder / f"{index}-{part}.npy" for part in ("image", "target", "white")]

    def _write(self, index: int, sample: Sample, white: float) -> None:
        for path, array in zip(self._files(index), (*sample, np.array(white))):
            with atomic(path, is_durable=False) as partial:
                np.save(partial, array)

    def _mapped(self, index: int) -> tuple[Sample, float] | None:
        """Mapped anew for each crop, so that the pages read do not add up in this process."""
        if not (self.folder and self._files(index)[-1].exists()):
            return None
        image, target, white = (np.load(path, mmap_mode="r") for path in self._files(index))
        return (image, target), float(white)
