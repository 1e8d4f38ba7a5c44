"""Testing a trained run again."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from morphoscale.datasets import Folder, Sample, Samples, transforms
from morphoscale.equivariance import layerwise_errors
from morphoscale.errors import InputError
from morphoscale.runs import machine
from morphoscale.runs.build import build_source
from morphoscale.runs.checkpoints import TrainedRun, refuse_foreign_code
from morphoscale.training import DataModule, task_for
from morphoscale.training.callbacks import Progress
from morphoscale.training.data import stack

_MAIN_METRIC = {"classification": "accuracy", "segmentation": "iou", "depth": "rms"}


class Evaluation:
    """`config` is the run's own, with any other data or machine settings put in."""

    def __init__(self, run: TrainedRun, config: dict[str, Any]) -> None:
        refuse_foreign_code({"_target_": config["data"]["_target_"]}, run.folder)
        self.run, self.config, self.source = run, config, build_source(config)
        source, trained_on = self.source, run.description
        source.require()
        if source.is_classification() != (trained_on.task == "classification"):
            raise InputError(
                f"{run.folder} is a {trained_on.task} model, which this data does not suit"
            )
        # The same files split as before; any other folder is test data throughout.
        if isinstance(source, Folder) and source.fingerprint() != run.fingerprint:
            source.read_as(trained_on, str(source.root.resolve()) == run.config["data"].get("root"))
        given = source.describe()
        expected, found = ((d.task, d.channels, len(d.classes)) for d in (trained_on, given))
        if expected != found:
            raise InputError(
                f"the model has (task, channels, classes) = {expected}, the data {found}"
            )
        self.task = task_for(run.predictor, trained_on)
        self.trainer = machine.build_trainer(config, callbacks=[Progress()])

    def scores(self, tests: dict[str, Samples] | None = None) -> dict[str, float]:
        data = DataModule(self.source, None, machine.workers(self.config, self.trainer), tests)
        self.trainer.test(self.task, datamodule=data, verbose=False)
        return self.task.scores

    def scores_by_scale(self, factors: Sequence[float]) -> dict[str, float]:
        """The main metric on the test set of the training scale, rescaled by each factor."""
        samples, metric = self._at_training_scale(), _MAIN_METRIC[self.run.description.task]
        self.source.boundary_f1, self.source.reference_test = False, None
        tests = {
            f"{f:.3f}": Samples(partial(_rescaled, samples, f), range(len(samples)))
            for f in factors
        }
        return {
            key: value for key, value in self.scores(tests).items() if key.startswith(f"{metric}/")
        }

    def equivariance_errors(self) -> dict[str, float]:
        """On the first test image, layer by layer."""
        sample = self._at_training_scale()[0]
        image, _ = stack([transforms.centred(sample, *(min(n, 512) for n in sample[0].shape[1:]))])
        predictor = self.run.predictor.cpu()
        with torch.no_grad():
            return layerwise_errors(predictor.network, predictor.normalize(image))

    def _at_training_scale(self) -> Samples:
        tests = self.source.tests()
        return tests[self.source.reference_test or next(iter(tests))]


def _rescaled(samples: Samples, factor: float, index: int) -> Sample:
    return transforms.rescale(samples[index], factor)
