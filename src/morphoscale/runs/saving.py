"""Saving a run while it trains."""

import csv
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins import TorchCheckpointIO

from morphoscale.errors import DivergedError
from morphoscale.files import write_csv
from morphoscale.runs.checkpoints import KEY, read_checkpoint, write_checkpoint
from morphoscale.training.callbacks import Curves

_LEAST_CHECKPOINTS = 5
Rows = dict[int, dict[str, float]]


class CheckpointFiles(TorchCheckpointIO):
    """Atomic on writing, verified on reading."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        write_checkpoint(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))


class Saving(Callback):
    """Writes `last.ckpt` and `curves.csv` every so many seconds, and at least five times a run.

    It saves before a step, when the last one and its validation are wholly done.
    """

    def __init__(
        self,
        folder: Path,
        record: dict[str, Any],
        curves: Curves,
        seconds: float,
        on_save: Callable[[], None] | None,
    ) -> None:
        self.folder, self.record, self.curves = folder, record, curves
        self.seconds, self.on_save = seconds, on_save
        self._started = self._saved = time.monotonic()
        self._is_trained = False

    @property
    def elapsed(self) -> float:
        """Over all the attempts at this run."""
        return time.monotonic() - self._started

    def on_save_checkpoint(self, trainer: Trainer, task: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint[KEY] = self.record | {"trained": self._is_trained, "seconds": self.elapsed}

    def on_load_checkpoint(self, trainer: Trainer, task: Any, checkpoint: dict[str, Any]) -> None:
        self._started -= checkpoint[KEY]["seconds"]

    def on_train_batch_start(self, trainer: Trainer, task: LightningModule, *_: Any) -> None:
        step = trainer.global_step
        every = max(trainer.num_training_batches // _LEAST_CHECKPOINTS, 1)
        is_due = time.monotonic() - self._saved >= self.seconds
        if trainer.world_size > 1:  # ranks must agree, and asking makes them wait
            is_due = step % 10 == 0 and trainer.strategy.broadcast(is_due)
        if step and (is_due or step % every == 0):
            self.save(trainer)

    def finish(self, trainer: Trainer) -> None:
        self._is_trained = True
        self.save(trainer)

    def save(self, trainer: Trainer) -> None:
        tensors = trainer.lightning_module.state_dict().values()
        if not torch.stack([tensor.isfinite().all() for tensor in tensors]).all():
            raise DivergedError(f"the weights are not finite at step {trainer.global_step}")
        trainer.save_checkpoint(self.folder / "last.ckpt", weights_only=False)
        if trainer.is_global_zero:
            write_curves(self.folder, self.curves.rows)
            if self.on_save:
                self.on_save()
        self._saved = time.monotonic()


def write_curves(folder: Path, rows: Rows) -> None:
    columns = dict.fromkeys(name for row in rows.values() for name in row)
    lines = ([step, *map(rows[step].get, columns)] for step in sorted(rows))
    write_csv(folder / "curves.csv", [["step", *columns], *lines])


def read_curves(folder: Path) -> Rows:
    """In the order of their steps; none before the first checkpoint."""
    if not (folder / "curves.csv").exists():
        return {}
    with (folder / "curves.csv").open(encoding="utf-8", newline="") as file:
        rows = {int(row.pop("step")): row for row in csv.DictReader(file)}
    return {step: {k: float(v) for k, v in row.items() if v} for step, row in rows.items()}
