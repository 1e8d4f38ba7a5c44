"""Curves and a progress bar."""

import sys
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from tqdm import tqdm

from morphoscale.errors import DivergedError
from morphoscale.nn import MorphologicalLifting
from morphoscale.training.checking import CheckedSamples

_CURVE_POINTS = 100


class Curves(Callback):
    """Loss, learning rate, learned c and validation scores by step. Stops a diverged run.

    The rows are part of the checkpoint, so a resumed run neither loses nor repeats one.
    """

    def __init__(self) -> None:
        self.rows: dict[int, dict[str, float]] = {}
        self._recent: list[torch.Tensor] = []

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows, "recent": self._recent}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows, self._recent = state["rows"], state["recent"]

    def on_train_batch_end(self, trainer: Trainer, learner: Any, outputs: Any, *_: Any) -> None:
        self._recent.append(outputs["loss"].detach())
        step, steps = trainer.global_step, int(trainer.num_training_batches)
        # Looking at the loss makes a GPU wait, so there it is done once for each row.
        is_due = step % -(-steps // _CURVE_POINTS) == 0 or step == steps
        if is_due or (learner.device.type == "cpu" and not self._recent[-1].isfinite()):
            loss = torch.stack([value.to(learner.device) for value in self._recent]).mean()
            if not loss.isfinite():
                raise DivergedError(f"the loss is {loss.item()} at step {step}")
            row = {
                "train/loss": loss.item(),
                "train/lr": trainer.optimizers[0].param_groups[0]["lr"],
            }
            lifting = getattr(learner.predictor.network, "lifting", None)
            if isinstance(lifting, MorphologicalLifting):
                c = lifting.c.mean().item()
                # How far a unit of contrast spreads on the coarsest level: √(4·c·d²/16).
                row |= {"lifting/c": c, "lifting/radius_px": c**0.5 * lifting.spacings[-1] / 2}
            self.rows.setdefault(step, {}).update(row)
            self._recent = []

    def on_validation_end(self, trainer: Trainer, learner: Any) -> None:
        scores = {f"val/{name}": value for name, value in learner.scores.items()}
        self.rows.setdefault(trainer.global_step, {}).update(scores)


class Calibration(Callback):
    """Lets the task set its thresholds on the validation images, once training has ended."""

    def __init__(self) -> None:
        self.thresholds: dict[str, float] | None = None

    def on_train_end(self, trainer: Trainer, learner: Any) -> None:
        validation, task = learner.data.source.validation(), learner.task
        samples: Any = CheckedSamples(validation, task) if validation else []
        each = (samples[index] for index in range(len(samples)))
        with torch.no_grad(), trainer.precision_plugin.forward_context():
            self.thresholds = task.calibrate(learner.predictor.eval(), each)


class Progress(Callback):
    """One bar for training and one for testing; sparse when the output is a file."""

    def __init__(self, curves: Curves | None = None) -> None:
        self.curves = curves
        self._bar: Any = None

    def _open(self, trainer: Trainer, name: str, total: float, done: int = 0) -> None:
        self._bar = tqdm(
            desc=name,
            total=total,
            initial=done,
            disable=not trainer.is_global_zero,
            mininterval=0.2 if sys.stderr.isatty() else 30,
            maxinterval=60,
            unit="batch",
        )

    def on_train_start(self, trainer: Trainer, learner: Any) -> None:
        self._open(trainer, "Training", trainer.num_training_batches, trainer.global_step)

    def on_test_start(self, trainer: Trainer, learner: Any) -> None:
        self._open(trainer, "Testing", sum(trainer.num_test_batches))

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if self.curves and (row := self.curves.rows.get(trainer.global_step)):
            self._bar.set_postfix(loss=f"{row['train/loss']:.4f}", refresh=False)
        self._bar.update()

    def on_test_batch_end(self, *_: Any, **__: Any) -> None:
        self._bar.update()

    def _close(self, *_: Any, **__: Any) -> None:
        if self._bar is not None:
            self._bar.close()

    on_train_end = on_test_end = on_exception = _close
