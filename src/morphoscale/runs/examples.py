"""A few samples with their predictions, kept in a run's folder for figures and dashboards."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from morphoscale.datasets import Description, Sample, Source, transforms
from morphoscale.datasets.pictures import overlay, save_sheet, show_target, to_rgb
from morphoscale.files import atomic
from morphoscale.training import Task
from morphoscale.training.data import stack

_LARGEST_SIDE = 640


class Example(NamedTuple):
    image: np.ndarray
    truth: np.ndarray
    prediction: np.ndarray


def save_examples(folder: Path, task: Task, source: Source) -> None:
    """`examples.npz`, keyed by `<test set or "train"> <index>`, and `predictions.png`."""
    tests = source.tests()
    chosen = {"train 0": source.train()[0]}
    for name, samples in tests.items():
        count = min(-(-5 // len(tests)), len(samples))
        for index in range(count):
            chosen[f"{name or 'test'} {index}"] = samples[index * len(samples) // count]
    examples = {}
    for name, sample in chosen.items():
        images, targets = stack([_excerpt(sample)])
        with torch.no_grad():
            prediction = task.eval().predict(images.to(task.device))[0].cpu()
        examples[name] = Example(images[0].numpy(), targets[0].numpy(), prediction.numpy())
    arrays = {
        f"{name}/{part}": value
        for name, e in examples.items()
        for part, value in e._asdict().items()
    }
    with atomic(folder / "examples.npz") as partial:
        np.savez_compressed(partial, **arrays)
    pictures = [
        picture for item in examples.items() for picture in _pictures(*item, task.description)
    ]
    save_sheet(folder / "predictions.png", pictures, columns=6)


def load_examples(folder: Path) -> dict[str, Example]:
    with np.load(folder / "examples.npz") as arrays:
        names = dict.fromkeys(key.rpartition("/")[0] for key in arrays)
        return {
            name: Example(*(arrays[f"{name}/{part}"] for part in Example._fields)) for name in names
        }


def save_data_sheet(path: Path, source: Source) -> None:
    """Training images with their masks or classes, as they were understood."""
    samples, classes = source.train(), source.describe().classes
    pictures = []
    for index in np.unique(np.linspace(0, len(samples) - 1, 18).astype(int)).tolist():
        image, target = _excerpt(samples[index])
        name = samples.keys[index][0].name
        pictures.append(
            (name, overlay(image, target))
            if target.ndim
            else (f"{classes[target]}: {name}", to_rgb(image))
        )
    save_sheet(path, pictures, columns=6)


def _excerpt(sample: Sample) -> Sample:
    return transforms.centred(sample, *(min(n, _LARGEST_SIDE) for n in sample[0].shape[1:]))


def _pictures(
    name: str, example: Example, description: Description
) -> list[tuple[str, np.ndarray]]:
    image, truth, prediction = example
    if description.task == "classification":
        true, predicted = (description.classes[index] for index in (truth, prediction))
        return [(f"{name}: {true}, predicted {predicted}", to_rgb(image))]
    return [
        (name, to_rgb(image)),
        ("truth", show_target(truth)),
        ("prediction", show_target(prediction)),
    ]
