"""Using a trained run: on arrays, on files, on other test sets, and outside morphoscale."""

from morphoscale.deploy.model import TrainedModel, load_run

__all__ = ["TrainedModel", "load_run"]
