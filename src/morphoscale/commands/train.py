"""`morphoscale-train`, and `python train.py`."""

import sys
from collections.abc import Sequence
from contextlib import suppress

from morphoscale.commands.shell import command, hydra_main
from morphoscale.errors import InputError
from morphoscale.runs.grid import Cell, compose_grid
from morphoscale.runs.run import Run
from morphoscale.runs.sweep import status


def main() -> None:
    with command("train") as arguments:
        if not train(arguments):
            sys.exit(1)


def train(arguments: Sequence[str]) -> bool:
    """Check every run that the overrides stand for, then launch them; True if all finished."""
    cells = compose_grid(arguments)
    is_sweep = len(cells) > 1 or cells[0].is_multirun
    runs = list({run.id: run for run in map(Cell.run, cells)}.values())
    from morphoscale.commands.job import job
    from morphoscale.runs.checks import check_run

    for run in {run.family: run for run in runs}.values():
        if check_run(run) > 1 and is_sweep:
            raise InputError(
                "several devices serve one run; a sweep shares them by launcher=joblib"
            )
    if not is_sweep:
        hydra_main("train", lambda config: job(config, []), arguments)
        return True  # a single job that fails exits by itself

    waiting = _unfinished(runs)
    for run in waiting:
        run.failure.unlink(missing_ok=True)
    print(status(runs, stale=[run.id for run in waiting]), flush=True)
    if waiting or runs[0].config["logger"]["name"] == "wandb":
        hydra_main("train", lambda config: job(config, runs), ["--multirun", *arguments])
    if failed := _unfinished(runs):
        print(f"\n{len(failed)} of {len(runs)} runs failed:", file=sys.stderr)
    for run in failed:
        reason = run.failure.read_text("utf-8") if run.failure.exists() else "see above"
        print(f"  {run.folder.name}: {reason}", file=sys.stderr)
    return not failed


def _unfinished(runs: Sequence[Run]) -> list[Run]:
    from morphoscale.runs.build import finished_result

    def is_finished(run: Run) -> bool:
        with suppress(InputError):  # its job will say what is damaged
            return bool(finished_result(run))
        return False

    return [run for run in runs if not is_finished(run)]
