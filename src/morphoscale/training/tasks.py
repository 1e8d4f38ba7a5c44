"""One LightningModule for each kind of target."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from pytorch_lightning import LightningModule
from torch import Tensor

from morphoscale.datasets import IGNORED, Description
from morphoscale.models import Predictor, ScaleClassifier
from morphoscale.training import metrics
from morphoscale.training.data import Batch, DataModule
from morphoscale.training.recipe import Recipe

Tally = dict[str, Any]


class Task(LightningModule):
    """Trains the predictor that it is handed. After `Trainer.test`, `scores` holds the metrics.

    A subclass defines `loss`, `predict`, `tally` (numbers that add up over batches) and `score`.
    """

    def __init__(
        self, predictor: Predictor, description: Description, recipe: Recipe | None = None
    ) -> None:
        super().__init__()
        self.predictor, self.description, self.recipe = predictor, description, recipe
        self.scores: dict[str, float] = {}
        self._tallies: dict[int, Tally] = defaultdict(dict)

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        raise NotImplementedError

    def predict(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def tally(self, images: Tensor, targets: Tensor, test: str | None) -> Tally:
        raise NotImplementedError

    def score(self, tally: Tally) -> dict[str, float]:
        raise NotImplementedError

    @property
    def data(self) -> DataModule:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def configure_optimizers(self) -> Any:
        assert self.recipe is not None
        # Under mixed precision, Lightning refuses to clip the gradients of a fused optimiser.
        unfused = {"fused": False} if self.trainer.gradient_clip_val else {}
        optimizer = self.recipe.optimizer(self.parameters(), **unfused)
        steps = self.recipe.total_steps(len(self.data.source.train()))
        schedule = {"scheduler": self.recipe.schedule(optimizer, steps), "interval": "step"}
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    def training_step(self, batch: Batch) -> Tensor:
        # Seeded by the step, so that dropout draws the same after a resume.
        entropy = [self.data.source.seed, self.global_step, self.global_rank]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        images, targets = batch
        return self.loss(self.predictor(images).float(), targets)

    def validation_step(self, batches: list[Batch]) -> None:
        for batch in batches:
            _add(self._tallies[0], self.tally(*batch, None))

    def on_validation_epoch_end(self) -> None:
        self.scores = self.score(self._tallies.pop(0))
        self.log_dict({f"val/{name}": value for name, value in self.scores.items()})

    def test_step(self, batches: list[Batch], batch_idx: int, dataloader_idx: int = 0) -> None:
        for batch in batches:
            _add(
                self._tallies[dataloader_idx],
                self.tally(*batch, list(self.data.tests)[dataloader_idx]),
            )

    def on_test_epoch_end(self) -> None:
        self.scores = {}
        for index, test in enumerate(self.data.tests):
            tallies = [self._tallies.pop(index, {})] * self.trainer.world_size
            if len(tallies) > 1:
                torch.distributed.all_gather_object(tallies, tallies[0])
            total: Tally = {}
            for tally in tallies:
                _add(total, tally)
            for name, value in self.score(total).items():
                self.scores[f"{name}/{test}" if test else name] = value


def _add(total: Tally, tally: Tally) -> None:
    for name, value in tally.items():
        total[name] = total.get(name, 0) + (value.cpu() if isinstance(value, Tensor) else value)


class Classification(Task):
    """Accuracy, and `feature_distance` if the test sets show the same objects at several scales.

    That is `‖F − F_ref‖ / ‖F_ref‖`, with the pooled features of all images as one vector.
    """

    def on_test_epoch_start(self) -> None:
        self._features: dict[str, list[Tensor]] = defaultdict(list)

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy(output, target)

    def predict(self, images: Tensor) -> Tensor:
        return self.predictor(images).argmax(1)

    def tally(self, images: Tensor, targets: Tensor, test: str | None) -> Tally:
        network = self.predictor.network
        assert isinstance(network, ScaleClassifier)
        features = network.features(self.predictor.normalize(images))
        if test is not None and self.data.source.reference_test in self.data.tests:
            self._features[test].append(features.cpu().double())
        return {
            "correct": (network.dense(features).argmax(1) == targets).sum(),
            "count": len(targets),
        }

    def on_test_epoch_end(self) -> None:
        features = {test: torch.cat(batches) for test, batches in self._features.items()}
        for index, own in enumerate(features.values()):
            reference = features[str(self.data.source.reference_test)]
            squares = {
                "distance": (own - reference).square().sum(),
                "norm": reference.square().sum(),
            }
            _add(self._tallies[index], squares)
        super().on_test_epoch_end()

    def score(self, tally: Tally) -> dict[str, float]:
        scores = {"accuracy": int(tally["correct"]) / tally["count"]}
        if tally.get("norm"):
            scores["feature_distance"] = (tally["distance"] / tally["norm"]).sqrt().item()
        return scores


class _PerPixel(Task):
    def predict(self, images: Tensor) -> Tensor:
        return self.predictor.per_pixel(images, as_classes=self.description.task != "depth")


class Segmentation(_PerPixel):
    """IoU (the mean and each class's) and accuracy from one confusion matrix, and boundary F1."""

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        # A sum over a count, because the mean of a wholly ignored batch is NaN.
        total = F.cross_entropy(output, target.long(), ignore_index=IGNORED, reduction="sum")
        return total / (target != IGNORED).count_nonzero().clamp(min=1)

    def tally(self, images: Tensor, targets: Tensor, test: str | None) -> Tally:
        predicted = self.predict(images)
        tally: Tally = {
            "confusion": metrics.confusion(predicted, targets, len(self.description.classes))
        }
        if test is not None and self.data.source.boundary_f1:
            scores = [f1 for f1 in map(metrics.boundary_f1, predicted, targets) if f1 is not None]
            tally |= {"boundary_f1": sum(scores), "images": len(scores)}
        return tally

    def score(self, tally: Tally) -> dict[str, float]:
        scores = metrics.segmentation_scores(tally["confusion"], self.description.classes)
        if tally.get("images"):
            scores["boundary_f1"] = tally["boundary_f1"] / tally["images"]
        return scores


class DepthRegression(_PerPixel):
    """Squared error in metres, over the pixels that have a depth."""

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        valid = target > 0
        return ((output[:, 0] - target).square() * valid).sum() / valid.count_nonzero().clamp(min=1)

    def tally(self, images: Tensor, targets: Tensor, test: str | None) -> Tally:
        return {"depth": metrics.depth_tally(self.predict(images), targets)}

    def score(self, tally: Tally) -> dict[str, float]:
        return metrics.depth_scores(tally["depth"])


def task_for(predictor: Predictor, description: Description, recipe: Recipe | None = None) -> Task:
    kinds = {
        "classification": Classification,
        "segmentation": Segmentation,
        "depth": DepthRegression,
    }
    return kinds[description.task](predictor, description, recipe)
