"""`morphoscale-train`, `python train.py` and `morphoscale.train`."""

from collections.abc import Sequence
from contextlib import suppress

from morphoscale.commands.process import SEVERAL_DEVICES
from morphoscale.commands.shell import command
from morphoscale.errors import InputError
from morphoscale.runs.allocator import tune_allocator
from morphoscale.runs.grid import Cell, compose_grid
from morphoscale.runs.launching import launch, launcher_settings
from morphoscale.runs.mistakes import is_for_hydra
from morphoscale.runs.run import Run
from morphoscale.runs.sweep import SweepError, status


def main() -> None:
    with command("train") as arguments:
        tune_allocator()
        train(compose_grid(arguments))


def train(cells: Sequence[Cell], may_start_again: bool = True) -> list[Run]:
    """Check every run, then finish them all. A sweep goes on past a failure, and raises at its end.

    For several devices Lightning starts the whole program again, which `may_start_again` allows.
    """
    from morphoscale.commands.job import run_alone
    from morphoscale.runs.checks import check_run

    runs = list({run.id: run for run in map(Cell.run, cells)}.values())
    first = cells[0]
    has_launcher = first.choices["hydra/launcher"] != "basic"
    needs_launcher = len(runs) > 1 or has_launcher or any(map(is_for_hydra, first.overrides))
    devices = max(check_run(run) for run in {run.family: run for run in runs}.values())
    if devices > 1 and needs_launcher:
        raise InputError("several devices serve one run; a sweep shares them by launcher=joblib")
    if devices > 1 and not may_start_again:
        raise InputError(SEVERAL_DEVICES)
    if needs_launcher or (first.is_swept and devices == 1):
        _sweep(first, runs)
    else:
        run_alone(runs[0])
    return runs


def _sweep(first: Cell, runs: Sequence[Run]) -> None:
    from morphoscale.commands.job import Sweep

    settings, waiting = launcher_settings(first), _unfinished(runs)
    for run in waiting:
        run.failure.unlink(missing_ok=True)
    print(status(runs, stale=[run.id for run in waiting]), flush=True)
    # A finished run may still have to be sent to wandb.
    jobs = [run for run in runs if run.config["logger"]["name"] == "wandb" or run in waiting]
    if jobs:
        launch(settings, Sweep(runs, jobs, first.line.flags).run_job, len(jobs))
    if failed := _unfinished(runs):
        raise SweepError(failed, runs)


def _unfinished(runs: Sequence[Run]) -> list[Run]:
    from morphoscale.runs.sources import finished_result

    def is_finished(run: Run) -> bool:
        with suppress(InputError):  # its job will say what is damaged
            return bool(finished_result(run))
        return False

    return [run for run in runs if not is_finished(run)]
