"""The LightningModule."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.optim import Optimizer

from morphoscale.errors import InputError
from morphoscale.models import Predictor
from morphoscale.models.backbones import Backbone
from morphoscale.tasks import Task
from morphoscale.tasks.task import Tally
from morphoscale.training.data import Batch, DataModule
from morphoscale.training.recipe import Recipe


class Learner(LightningModule):
    """Trains a predictor for a task. After `Trainer.test`, `scores` holds the metrics."""

    def __init__(self, predictor: Predictor, task: Task, recipe: Recipe | None = None) -> None:
        super().__init__()
        self.predictor, self.task, self.recipe = predictor, task, recipe
        if recipe:
            self.loss = task.loss(recipe.loss, recipe.class_weights)
        self.scores: dict[str, float] = {}
        self._tallies: dict[int, Tally] = defaultdict(dict)

    @property
    def data(self) -> DataModule:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def configure_optimizers(self) -> Any:
        assert self.recipe is not None
        # Under mixed precision, Lightning refuses to clip the gradients of a fused optimiser.
        unfused = {"fused": False} if self.trainer.gradient_clip_val else {}
        optimizer = self._optimizer(partial(self.recipe.optimizer, **unfused))
        steps = self.recipe.total_steps(len(self.data.source.train()))
        schedule = {"scheduler": self.recipe.schedule(optimizer, steps), "interval": "step"}
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    def _optimizer(self, build: Callable[..., Optimizer]) -> Optimizer:
        """Pretrained weights are a group of their own, which learns more slowly."""
        assert self.recipe is not None
        backbones = [module for module in self.modules() if isinstance(module, Backbone)]
        slow = [weight for backbone in backbones for weight in backbone.pretrained_parameters()]
        taken = set(slow)
        optimizer = build([weight for weight in self.parameters() if weight not in taken])
        if slow:
            rate = optimizer.defaults["lr"] * self.recipe.backbone_rate
            optimizer.add_param_group({"params": slow, "lr": rate})
        return optimizer

    def training_step(self, batch: Batch) -> Tensor:
        # Seeded by the step, so that dropout draws the same after a resume.
        entropy = [self.data.source.seed, self.global_step, self.global_rank]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        images, targets = batch
        output = self.predictor.network(self.predictor.standardize(images))
        self.task.check_output(output, images)
        loss = self.loss(output.float(), targets)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise InputError("recipe.loss must give a tensor of one number; take its mean")
        return loss

    def validation_step(self, batches: list[Batch]) -> None:
        for batch in batches:
            _add(self._tallies[0], self.task.tally(self.predictor, *batch, None))

    def on_validation_epoch_end(self) -> None:
        self.scores = self.task.scores(self._tallies.pop(0))
        self.log_dict({f"val/{name}": value for name, value in self.scores.items()})

    def test_step(self, batches: list[Batch], batch_idx: int, dataloader_idx: int = 0) -> None:
        for batch in batches:
            tally = self.task.tally(self.predictor, *batch, self.data.source)
            _add(self._tallies[dataloader_idx], tally)

    def on_test_epoch_end(self) -> None:
        totals = {test: self._of_all_ranks(index) for index, test in enumerate(self.data.tests)}
        reference = totals.get(str(self.data.source.reference_test))
        self.scores = {
            f"{name}/{test}" if test else name: value
            for test, total in totals.items()
            for name, value in self.task.scores(total, reference).items()
        }

    def _of_all_ranks(self, index: int) -> Tally:
        tallies = [self._tallies.pop(index, {})] * self.trainer.world_size
        if len(tallies) > 1:
            torch.distributed.all_gather_object(tallies, tallies[0])
        total: Tally = {}
        for tally in tallies:
            _add(total, tally)
        return total


def _add(total: Tally, tally: Tally) -> None:
    for name, value in tally.items():
        value = value.cpu() if isinstance(value, Tensor) else value
        total[name] = total[name] + value if name in total else value
