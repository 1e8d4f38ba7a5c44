"""A file with more axes than its model: a time series, or a stack for a model of planes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from morphoscale.datasets import Description
from morphoscale.datasets.images import Picture
from morphoscale.errors import InputError
from morphoscale.tasks import Prediction, Task
from morphoscale.tasks.task import Row

_COLUMNS = {"T": "frame", "Z": "plane"}


def with_time(picture: Picture, description: Description) -> Picture:
    """For a model of one channel, the fourth axis of a NIfTI file is time."""
    placement = picture.placement
    if placement.nifti is None or len(picture.pixels) == 1 or description.channels > 1:
        return picture
    placement = placement._replace(axes="T" + placement.axes)
    return picture._replace(pixels=picture.pixels[None], placement=placement)


def frame_axes(picture: Picture, description: Description) -> str:
    """Those that the model does not take at once."""
    axes = picture.placement.axes
    if description.spatial_dims == 3 and "Z" not in axes:
        raise InputError(f"{picture.name} has no depth, and the model was trained on volumes")
    return axes[: -description.spatial_dims]


def predict_each(
    picture: Picture, description: Description, predict: Callable[[Picture], Prediction]
) -> Prediction:
    """One prediction, with the frames' axes before the others. Objects are numbered throughout."""
    axes = frame_axes(picture, description)
    if not axes:
        return predict(picture)
    counts = picture.pixels.shape[1 : 1 + len(axes)]
    joined: dict[str, np.ndarray] = {}
    confidences, objects = [], 0
    for index, frame in _frames(picture, axes):
        prediction = predict(frame)
        if prediction.confidences is not None:
            prediction.target[prediction.target > 0] += objects
            confidences.append(prediction.confidences)
            objects += len(prediction.confidences)
        for name in ("target", "probabilities", "scales"):
            if (own := getattr(prediction, name)) is not None:
                if name not in joined:
                    joined[name] = np.empty((*counts, *own.shape), own.dtype)
                joined[name][index] = own
    if "probabilities" in joined:
        joined["probabilities"] = np.moveaxis(joined["probabilities"], len(axes), 0)
    return Prediction(**joined, confidences=np.concatenate(confidences) if confidences else None)


def table_rows(task: Task, picture: Picture, prediction: Prediction) -> list[Row]:
    """With the frame and the plane of each, from 0."""
    axes, rows = frame_axes(picture, task.description), []
    for index, frame in _frames(picture, axes):
        shares = prediction.probabilities
        own = prediction._replace(
            target=prediction.target[index],
            probabilities=None if shares is None else shares[:, *index],
        )
        place: Row = {_COLUMNS[axis]: at for axis, at in zip(axes, index)}
        rows += [row | place for row in task.rows(frame, own)]
    return rows


def _frames(picture: Picture, axes: str) -> Iterator[tuple[Any, Picture]]:
    placement = picture.placement._replace(axes=picture.placement.axes[len(axes) :])
    for index in np.ndindex(picture.pixels.shape[1 : 1 + len(axes)]):
        yield index, picture._replace(pixels=picture.pixels[:, *index], placement=placement)
