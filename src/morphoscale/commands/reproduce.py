"""`morphoscale-reproduce`, which the `make reproduce…` targets call."""

import sys
from collections.abc import Sequence
from pathlib import Path

from morphoscale.commands.report import on_present_data, report
from morphoscale.commands.shell import by_key, command
from morphoscale.commands.train import train
from morphoscale.errors import MissingDataError
from morphoscale.report.study import load_study
from morphoscale.runs.grid import compose_grid

EXPERIMENTS = (
    *("table1", "figure1", "figure2", "figure3", "figure4"),
    *("morphpool-kernels", "morphpool-sampling", "morphpool-depth", "morphpool-figures"),
    "lifting-pooling",
)
BEYOND = ("beyond-ablation", "beyond-shapes", "beyond-digits", "beyond-nuclei")


def main() -> None:
    with command("reproduce") as arguments:
        experiment = by_key(arguments).get("experiment")
        others = [argument for argument in arguments if not argument.startswith("experiment=")]
        if experiment is None:
            is_whole = _reproduce_all(EXPERIMENTS, others, page=".")
        elif experiment == "beyond":
            is_whole = _reproduce_all(BEYOND, others, page="beyond")
        else:
            is_whole = _reproduce(experiment, on_present_data(arguments))
        if not is_whole:
            sys.exit(1)


def _reproduce(experiment: str, arguments: Sequence[str]) -> bool:
    """The report is written even if some runs fail: it shows them as missing."""
    for_training = [argument for argument in arguments if not argument.startswith("report.")]
    is_whole = not load_study(experiment).trains or train(for_training)
    report(arguments)
    return is_whole


def _reproduce_all(experiments: Sequence[str], arguments: Sequence[str], page: str) -> bool:
    from morphoscale.report.writing import write_index
    from morphoscale.runs.build import build_source

    outcomes, skipped = {}, {}
    for experiment in experiments:
        try:
            own = on_present_data([*arguments, f"experiment={experiment}"])
            config = compose_grid(own, "report", limit=1)[0].config
            build_source(config).check()
        except MissingDataError as error:
            skipped[experiment] = str(error)
        else:
            outcomes[experiment] = _reproduce(experiment, own)
    for experiment, reason in skipped.items():
        print(f"Skipped {experiment}: {reason}")
    reports = Path(config["paths"]["outputs"]).expanduser() / "reports"
    print(f"Everything is on one page: {write_index(reports, page, list(outcomes), skipped)}")
    return all(outcomes.values())
