"""`morphoscale-reproduce`, which the `make reproduce…` targets call."""

import sys
from collections.abc import Sequence
from pathlib import Path

from morphoscale.commands.report import needs_runs, on_present_data, report
from morphoscale.commands.shell import command
from morphoscale.commands.train import train
from morphoscale.errors import MissingDataError
from morphoscale.report.study import PAPERS, experiments_on
from morphoscale.runs.allocator import tune_allocator
from morphoscale.runs.arguments import CommandLine
from morphoscale.runs.grid import Cell, compose_grid
from morphoscale.runs.sweep import SweepError


def main() -> None:
    with command("reproduce") as arguments:
        tune_allocator()
        line = CommandLine.parse(arguments)
        name = line.typed("experiment") or PAPERS
        if experiments := experiments_on(name, line.config_dir):
            others = [word for word in arguments if not word.startswith("experiment=")]
            is_whole = _reproduce_page(name, experiments, others)
        else:
            is_whole = _reproduce(compose_grid(on_present_data(arguments), "report"))
        if not is_whole:
            sys.exit(1)


def _reproduce(cells: Sequence[Cell]) -> bool:
    """The report is written even if some runs fail: it shows them as missing."""
    is_whole = True
    if needs_runs(cells):
        try:
            train(cells)
        except SweepError as error:
            print(f"error: {error}", file=sys.stderr)
            is_whole = False
    report(cells)
    return is_whole


def _reproduce_page(page: str, experiments: Sequence[str], arguments: Sequence[str]) -> bool:
    from morphoscale.report.writing import write_index
    from morphoscale.runs.sources import build_source

    [first] = compose_grid([*arguments, f"experiment={experiments[0]}"], "report", limit=1)
    outcomes, skipped = {}, {}
    for experiment in experiments:
        try:
            own = on_present_data([*arguments, f"experiment={experiment}"])
            cells = compose_grid(own, "report")
            build_source(cells[0].config).check()
        except MissingDataError as error:
            skipped[experiment] = str(error)
        else:
            outcomes[experiment] = _reproduce(cells)
    for experiment, reason in skipped.items():
        print(f"Skipped {experiment}: {reason}")
    reports = Path(first.config["paths"]["outputs"]).expanduser() / "reports"
    print(f"Everything is on one page: {write_index(reports, page, list(outcomes), skipped)}")
    return all(outcomes.values())
