"""Checking each sample as it is read, so that a wrong one is named and never trained on."""

import numpy as np

from morphoscale.datasets import Sample, Samples
from morphoscale.errors import InputError
from morphoscale.tasks import Task


class CheckedSamples(Samples):
    """The same samples, with their targets in the task's own type."""

    def __init__(self, samples: Samples, task: Task) -> None:
        super().__init__(self._read, range(len(samples)))
        self.samples, self.task = samples, task

    def _read(self, index: int) -> Sample:
        return self._checked(self.samples[index], index, may_differ=True)

    def stored(self, index: int) -> tuple[Sample, float]:
        sample, white = self.samples.stored(index)
        return self._checked(sample, index), white

    def _checked(self, sample: Sample, index: int, may_differ: bool = False) -> Sample:
        image, target = sample[0], np.asarray(sample[1])
        name, channels = f"data: {self.samples.name(index)}", self.task.description.channels
        if not isinstance(image, np.ndarray):
            raise InputError(f"{name} must have a NumPy array as its image, not {type(image)}")
        axes = "DHW"[-self.task.description.spatial_dims :]
        if image.ndim != 1 + len(axes) or len(image) != channels:
            raise InputError(
                f"{name} has an image of shape {image.shape}, not ({channels},{','.join(axes)}); a "
                "Description gives the channels by an offset and a span for each, as in [0, 0, 0] "
                "and [1, 1, 1], and volumes by spatial_dims=3"
            )
        expected = image.shape[1:] if self.task.per_pixel else ()
        if target.shape != expected and not (may_differ and target.ndim == len(expected) == 3):
            raise InputError(f"{name} has a target of shape {target.shape}, not {expected}")
        return image, self.task.checked(target, name)
