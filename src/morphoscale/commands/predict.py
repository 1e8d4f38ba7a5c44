"""`morphoscale-predict`."""

import sys
from pathlib import Path

from morphoscale.commands.shell import command, single
from morphoscale.errors import InputError
from morphoscale.layout import count_files
from morphoscale.runs.allocator import tune_allocator_for_tiles, tune_allocator_for_volumes


def main() -> None:
    with command("predict") as arguments:
        tune_allocator_for_tiles()
        config = single(arguments, "predict").config
        from morphoscale.deploy import load_run
        from morphoscale.deploy.batch import predict_files
        from morphoscale.tasks.task import Wanted

        _set_threads(config["threads"])
        wanted = Wanted(*(config[key] for key in ("format", "overlays", "probabilities", "scales")))
        model = load_run(config["run"], config["device"], config["tile"], config["trust"])
        if model.description.spatial_dims == 3:
            tune_allocator_for_volumes()
        source, output = (Path(config[key]).expanduser() for key in ("input", "output"))
        outcome = predict_files(model, source, output, wanted, config["white"], config["stack"])
        done = outcome.predicted + outcome.done_before + outcome.corrected
        print(f"Predicted {done} of {done + outcome.failed} images into {output}")
        remarks = {
            "done before": outcome.done_before,
            "kept as you changed them": outcome.corrected,
            "earlier outputs, not taken as inputs": outcome.own_outputs,
            "passed over": count_files(outcome.passed_over),
        }
        for what, count in remarks.items():
            if count:
                print(f"  {what}: {count}")
        if outcome.failed:
            sys.exit(1)


def _set_threads(threads: int | str) -> None:
    import torch

    if threads == "auto":
        return
    if not isinstance(threads, int) or threads < 1:
        raise InputError(f"threads must be auto or a whole number from 1, not {threads!r}")
    torch.set_num_threads(threads)
