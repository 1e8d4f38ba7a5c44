"""Testing a trained run again."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from morphoscale.datasets import Folder, Samples, Source, transforms
from morphoscale.datasets.folder import UnseenImages
from morphoscale.datasets.folder.samples import rescaled
from morphoscale.equivariance import layerwise_errors
from morphoscale.errors import InputError
from morphoscale.models import Network, Pyramid
from morphoscale.runs import machine
from morphoscale.runs.checkpoints import TrainedRun
from morphoscale.runs.sources import build_source
from morphoscale.tasks import task_of
from morphoscale.training import DataModule, Learner
from morphoscale.training.callbacks import Progress
from morphoscale.training.data import stack


class Evaluation:
    """`config` is the run's own, with any other data or machine settings put in."""

    def __init__(self, run: TrainedRun, config: dict[str, Any]) -> None:
        self.run, self.config, self.task = run, config, task_of(run.description)
        self.source = self._as_test_data(build_source(config))
        self.learner = Learner(run.predictor, self.task)
        self.trainer = machine.build_trainer(config, callbacks=[Progress()])

    def _as_test_data(self, source: Source) -> Source:
        run, trained_on = self.run, self.run.description
        source.require()
        if source.is_classification() == self.task.per_pixel:
            raise InputError(
                f"{run.folder} is a {trained_on.task} model, which this data does not suit"
            )
        if isinstance(source, Folder):
            unseen = UnseenImages(source, trained_on, run.fingerprint)
            if machine.is_first_process():
                print(f"Found in {source.root}:\n{unseen.summary()}", flush=True)
            return unseen
        given = source.describe()
        expected, found = ((d.task, d.channels, len(d.classes)) for d in (trained_on, given))
        if expected != found:
            raise InputError(
                f"the model has (task, channels, classes) = {expected}, the data {found}"
            )
        return source

    def scores(self, tests: dict[str, Samples] | None = None) -> dict[str, float]:
        data = DataModule(self.source, None, machine.workers(self.config, self.trainer), tests)
        self.trainer.test(self.learner, datamodule=data, verbose=False)
        return self.learner.scores

    def scores_by_scale(self, factors: Sequence[float]) -> dict[str, float]:
        """The main metric on the test set of the training scale, rescaled by each factor."""
        samples, metric = self._at_training_scale(), self.task.main_metric
        self.source.boundary_f1, self.source.reference_test = False, None
        tests = {f"{factor:.3f}": rescaled(samples, factor) for factor in factors}
        return {
            key: value for key, value in self.scores(tests).items() if key.startswith(f"{metric}/")
        }

    def equivariance_errors(self) -> dict[str, float]:
        """On the first test image, layer by layer."""
        sample = self._at_training_scale()[0]
        side = 512 if self.run.description.spatial_dims == 2 else 64
        sample = sample[0], np.zeros(())
        image, _ = stack([transforms.centred(sample, *(min(n, side) for n in sample[0].shape[1:]))])
        predictor = self.run.predictor.cpu()
        if not isinstance(predictor.network, Network | Pyramid):
            raise InputError("this model does not show its layers; leave out layers=true")
        with torch.no_grad():
            return layerwise_errors(predictor.network, predictor.normalize(image))

    def _at_training_scale(self) -> Samples:
        tests = self.source.tests()
        if isinstance(self.source, UnseenImages):
            tests = self.source.at_own_size()
        return tests[self.source.reference_test or next(iter(tests))]
