"""Lightning modules, the data module, metrics and callbacks."""

from morphoscale.training.data import DataModule
from morphoscale.training.recipe import Recipe
from morphoscale.training.tasks import Classification, DepthRegression, Segmentation, Task, task_for

__all__ = [
    "Classification",
    "DataModule",
    "DepthRegression",
    "Recipe",
    "Segmentation",
    "Task",
    "task_for",
]
