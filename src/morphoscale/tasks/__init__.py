"""What a network is for. A task owns its outputs, loss, decoding, metrics, drawing and saving."""

from morphoscale.datasets import Description
from morphoscale.errors import InputError
from morphoscale.tasks.classification import Classification
from morphoscale.tasks.depth import Depth
from morphoscale.tasks.instances import Instances
from morphoscale.tasks.segmentation import Segmentation
from morphoscale.tasks.task import Prediction, Task

__all__ = ["Classification", "Depth", "Instances", "Prediction", "Segmentation", "Task", "task_of"]

_TASKS = (Classification, Segmentation, Instances, Depth)


def task_of(description: Description) -> Task:
    """The task that a data set names."""
    for kind in _TASKS:
        if kind.name == description.task:
            return kind(description)
    names = ", ".join(kind.name for kind in _TASKS)
    raise InputError(f"the task {description.task!r} is unknown; choose from {names}")
