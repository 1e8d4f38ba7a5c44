"""A few samples with their predictions, kept in a run's folder for figures and dashboards."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from morphoscale.datasets import Description, Sample, Samples, Source, transforms
from morphoscale.datasets.intensities import as_tensor
from morphoscale.datasets.pictures import save_sheet
from morphoscale.datasets.sections import as_sections, fullest_point
from morphoscale.datasets.source import spread
from morphoscale.files import atomic
from morphoscale.models import Predictor
from morphoscale.runs.checkpoints import KEY, read_checkpoint
from morphoscale.tasks import Task, task_of

_LARGEST_SIDE = {2: 640, 3: 96}


class Example(NamedTuple):
    image: np.ndarray
    truth: np.ndarray
    prediction: np.ndarray


def save_examples(folder: Path, predictor: Predictor, source: Source, task: Task) -> None:
    """`examples.npz`, keyed by `<test set or "train"> <index>`, and `predictions.png`."""
    tests = source.tests()
    chosen = {"train 0": (source.train(), 0)}
    for name, samples in tests.items():
        count = min(-(-5 // len(tests)), len(samples))
        for index in range(count):
            chosen[f"{name or 'test'} {index}"] = samples, index * len(samples) // count
    examples = {}
    for name, (samples, index) in chosen.items():
        image, truth = _excerpt(samples, index)
        with torch.no_grad():
            predicted = task.predict(predictor.eval(), as_tensor(image)).target
        examples[name] = Example(
            *as_sections(image, [truth, predicted], task.description.voxel_size)
        )
    arrays = {
        f"{name}/{part}": value
        for name, example in examples.items()
        for part, value in example._asdict().items()
    }
    with atomic(folder / "examples.npz") as partial:
        np.savez_compressed(partial, **arrays)
    drawn = (task.draw_prediction(name, *example) for name, example in examples.items())
    save_sheet(
        folder / "predictions.png", list(chain.from_iterable(drawn)), task.description.spatial_dims
    )


def load_examples(folder: Path) -> dict[str, Example]:
    with np.load(folder / "examples.npz") as arrays:
        names = dict.fromkeys(key.rpartition("/")[0] for key in arrays)
        return {
            name: Example(*(arrays[f"{name}/{part}"] for part in Example._fields)) for name in names
        }


def stored_task(checkpoint: Path) -> Task:
    """The task that draws a run's examples. No model is built."""
    return task_of(Description(**read_checkpoint(checkpoint)[KEY]["description"]))


def save_data_sheet(path: Path, source: Source) -> None:
    """Training images with their masks or classes, as they were understood."""
    samples, task = source.train(), task_of(source.describe())
    pictures = []
    for index in spread(len(samples), 18):
        image, target = _excerpt(samples, index)
        planes = as_sections(image, [target], task.description.voxel_size)
        pictures.append(task.draw_sample(Path(samples.name(index)).name, *planes))
    save_sheet(path, pictures, task.description.spatial_dims)


def _excerpt(samples: Samples, index: int) -> Sample:
    sample, white = samples.stored(index)
    whole = np.array(sample[0].shape[1:])
    size = whole.clip(max=_LARGEST_SIDE[len(whole)])
    corner = (whole - size) // 2
    if sample[1].ndim == 3:  # what is marked in a scan may lie far from its centre
        corner = (fullest_point(sample[1]) - size // 2).clip(0, whole - size)
    image, target = transforms.window(sample, corner.tolist(), size.tolist())
    return np.divide(image, white, dtype=np.float32), np.array(target)
