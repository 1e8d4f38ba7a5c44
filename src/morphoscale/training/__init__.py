"""The Lightning module, batches, recipes and callbacks."""

from morphoscale.training.data import DataModule
from morphoscale.training.learner import Learner
from morphoscale.training.recipe import Recipe

__all__ = ["DataModule", "Learner", "Recipe"]
