"""`morphoscale-train`, and `python train.py`."""

import logging
import sys
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from morphoscale.commands.shell import command, hydra_main
from morphoscale.errors import InputError
from morphoscale.files import write_text
from morphoscale.runs.faults import explain
from morphoscale.runs.grid import compose_grid
from morphoscale.runs.run import Run
from morphoscale.runs.sweep import status


def main() -> None:
    with command("train") as arguments:
        if not train(arguments):
            sys.exit(1)


def train(arguments: Sequence[str]) -> bool:
    """Check every run that the overrides stand for, then launch them; True if all finished."""
    cells = compose_grid(arguments)
    runs = list(
        {run.id: run for run in (Run(cell.config, cell.choices) for cell in cells)}.values()
    )
    from morphoscale.runs.build import check_run, finished_result
    from morphoscale.runs.machine import is_first_process

    is_sweep = len(cells) > 1 or ("seed" in cells[0].overrides and "experiment" in cells[0].choices)
    is_sweep = is_sweep or cells[0].choices["hydra/launcher"] != "basic"
    for run in {run.family: run for run in runs}.values():
        if check_run(run) > 1 and is_sweep:
            raise InputError(
                "several devices serve one run; to share them in a sweep, use launcher=joblib"
            )
    if not is_first_process():
        hydra_main("train", lambda config: _job(config, []), arguments)
        return True

    def is_finished(run: Run) -> bool:
        with suppress(InputError):  # its job will say what is damaged
            return bool(finished_result(run))
        return False

    waiting = [run for run in runs if not is_finished(run)]
    for run in waiting:
        (run.folder / "failure.txt").unlink(missing_ok=True)
    if is_sweep:
        print(
            status(runs, [run.id for run in waiting if (run.folder / "result.json").exists()]),
            flush=True,
        )
    if waiting or not is_sweep or runs[0].config["logger"]["name"] == "wandb":
        mode = ["--multirun"] if is_sweep else []
        hydra_main(
            "train", lambda config: _job(config, runs if is_sweep else []), [*mode, *arguments]
        )
    failed = [run for run in runs if not is_finished(run)]
    if failed and is_sweep:
        print(f"\n{len(failed)} of {len(runs)} runs failed:", file=sys.stderr)
        for run in failed:
            note = run.folder / "failure.txt"
            print(
                f"  {run.folder.name}: {note.read_text('utf-8') if note.exists() else 'see above'}",
                file=sys.stderr,
            )
    return not failed


def _job(config: Any, sweep: Sequence[Run]) -> None:
    """One Hydra job, in this process or in a launcher's. A failure must not stop the others."""
    import torch

    from morphoscale.commands.printing import metrics_table
    from morphoscale.runs import machine
    from morphoscale.runs.build import finished_result
    from morphoscale.runs.job import complete

    logging.captureWarnings(True)
    logging.getLogger().addHandler(logging.NullHandler())
    machine.tune_allocator()
    hydra = HydraConfig.get()
    plain: Any = OmegaConf.to_container(config, resolve=True)
    run = Run(plain, {group: option for group, option in hydra.runtime.choices.items() if option})
    try:
        is_skipped = bool(finished_result(run))
        if not is_skipped and machine.is_first_process():
            print(
                f"\n{'Resuming' if run.checkpoint.exists() else 'Starting'} {run.folder.name}",
                flush=True,
            )
        with ExitStack() as stack:
            if (
                run.choices["hydra/launcher"] == "joblib"
                and plain["trainer"]["accelerator"] != "cpu"
                and (gpus := torch.cuda.device_count())
            ):
                claim = machine.claim_gpu(run.folder.parent / ".locks", hydra.job.num, gpus)
                plain["trainer"]["devices"] = [stack.enter_context(claim)]
            complete(run)
    except Exception as error:
        message = explain(error)
        if message is None:
            traceback.print_exc()
            message = f"{type(error).__name__}: {error}"
        print(f"error: {message}", file=sys.stderr, flush=True)
        if sweep:
            with suppress(OSError):
                write_text(run.folder / "failure.txt", message)
        elif not machine.is_first_process() or run.result():
            sys.exit(1)
        return
    if machine.is_first_process() and not (is_skipped and sweep) and (result := run.result()):
        print(metrics_table(result["metrics"]))
        print(f"{'Finished earlier' if is_skipped else 'Saved'} in {run.folder}", flush=True)
        if sweep:
            print(status(sweep), flush=True)
