"""One Hydra job of `morphoscale-train`, in the command's own process or in a launcher's."""

import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from morphoscale.commands.printing import metrics_table
from morphoscale.commands.shell import silence_libraries
from morphoscale.files import write_text
from morphoscale.runs import machine
from morphoscale.runs.allocator import tune_allocator
from morphoscale.runs.completion import complete
from morphoscale.runs.faults import explain
from morphoscale.runs.grid import chosen_options
from morphoscale.runs.run import Run
from morphoscale.runs.sweep import status


def job(config: Any, sweep: Sequence[Run]) -> None:
    """In a sweep, a failure is noted in the run's folder, so that the other jobs go on."""
    silence_libraries()
    tune_allocator()
    plain: Any = OmegaConf.to_container(config, resolve=True)
    run = Run(plain, chosen_options(HydraConfig.get()))
    try:
        with _own_gpu(run):
            did_work = complete(run)
    except Exception as error:
        if (message := explain(error)) is None:
            traceback.print_exc()
            message = f"{type(error).__name__}: {error}"
        if not sweep:
            sys.exit(f"error: {message}")
        print(f"error: {message}", file=sys.stderr, flush=True)
        with suppress(OSError):
            write_text(run.failure, message)
        return
    if machine.is_first_process() and (did_work or not sweep) and (result := run.result()):
        print(metrics_table(result["metrics"]))
        print(f"{'Saved' if did_work else 'Finished earlier'} in {run.folder}", flush=True)
        if sweep:
            print(status(sweep), end="\n\n", flush=True)


@contextmanager
def _own_gpu(run: Run) -> Iterator[None]:
    """joblib divides the cores among its jobs, but not the GPUs."""
    trainer, gpus = run.config["trainer"], torch.cuda.device_count()
    if run.choices["hydra/launcher"] != "joblib" or trainer["accelerator"] == "cpu" or not gpus:
        yield
        return
    with machine.claim_gpu(run.locks, HydraConfig.get().job.num, gpus) as gpu:
        trainer["devices"] = [gpu]
        yield
