"""One job of `morphoscale-train`, in the command's own process or in a launcher's."""

import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import torch

from morphoscale.commands.printing import metrics_table
from morphoscale.commands.process import set_up_for
from morphoscale.files import write_text
from morphoscale.runs import machine
from morphoscale.runs.allocator import tune_allocator
from morphoscale.runs.completion import complete
from morphoscale.runs.faults import explain
from morphoscale.runs.run import Run
from morphoscale.runs.sweep import status


def run_alone(run: Run) -> None:
    did_work = complete(run)
    if machine.is_first_process():
        _show(run, "Saved" if did_work else "Finished earlier")


@dataclass
class Sweep:
    """A failure is noted in the run's folder, so that the other jobs go on."""

    runs: Sequence[Run]
    jobs: Sequence[Run]
    """Those of the runs that have something to do."""
    flags: list[str]
    caller: int = field(default_factory=os.getpid)

    def run_job(self, number: int) -> None:
        run = self.jobs[number]
        if os.getpid() != self.caller:  # a launcher's process is ours alone
            tune_allocator()
        with set_up_for(self.flags):
            try:
                with _own_gpu(run, number):
                    did_work = complete(run)
            except Exception as error:
                _note_failure(run, error)
                return
            if did_work:
                _show(run, "Saved")
                print(status(self.runs), end="\n\n", flush=True)


def _show(run: Run, outcome: str) -> None:
    print(metrics_table(run.metrics))
    print(f"{outcome} in {run.folder}", flush=True)


def _note_failure(run: Run, error: Exception) -> None:
    if (message := explain(error)) is None:
        traceback.print_exc()
        message = f"{type(error).__name__}: {error}"
    print(f"error: {message}", file=sys.stderr, flush=True)
    with suppress(OSError):
        write_text(run.failure, message)


@contextmanager
def _own_gpu(run: Run, number: int) -> Iterator[None]:
    """joblib divides the cores among its jobs, but not the GPUs."""
    trainer, gpus = run.config["trainer"], torch.cuda.device_count()
    if run.choices["hydra/launcher"] != "joblib" or trainer["accelerator"] == "cpu" or not gpus:
        yield
        return
    with machine.claim_gpu(run.locks, number, gpus) as gpu:
        trainer["devices"] = [gpu]
        yield
