"""`morphoscale-report` and `morphoscale.make_report`."""

from collections.abc import Sequence
from pathlib import Path

from morphoscale.commands.shell import command
from morphoscale.errors import InputError, MissingDataError
from morphoscale.report.study import load_study
from morphoscale.runs.arguments import CommandLine
from morphoscale.runs.grid import Cell, compose_grid


def main() -> None:
    with command("report") as arguments:
        cells = cells_to_report(arguments)
        report(cells)
        if not any(cell.run().result() for cell in cells) and needs_runs(cells):
            print("No finished run has these settings; give all those that you trained with.")


def needs_runs(cells: Sequence[Cell]) -> bool:
    return load_study(cells[0].choices.get("experiment"), cells[0].line.config_dir).trains


def cells_to_report(arguments: Sequence[str]) -> list[Cell]:
    if CommandLine.parse(arguments).typed("run"):
        raise InputError("a report takes the settings that you trained with, and no run=")
    return compose_grid(on_present_data(arguments, or_with_results=True), "report")


def report(cells: Sequence[Cell]) -> Path:
    from morphoscale.report.writing import write_report

    folder, text = write_report(cells)
    print(f"\n{text}\nWritten to {folder}", flush=True)
    return folder


def on_present_data(arguments: Sequence[str], or_with_results: bool = False) -> list[str]:
    """For an experiment that takes any of several data sets, choose those that are at hand."""
    line = CommandLine.parse(arguments)
    candidates = load_study(line.typed("experiment"), line.config_dir).data_sets
    if line.typed("data") or not candidates:
        return list(arguments)
    from morphoscale.runs.sources import build_source

    present, reasons = [], []
    for name in candidates:
        limit = None if or_with_results else 1  # any cell may have a result, but all share the data
        cells = compose_grid([*arguments, f"data={name}"], "report", limit)
        try:
            if not (or_with_results and any(cell.run().result() for cell in cells)):
                build_source(cells[0].config).check()
            present.append(name)
        except MissingDataError as error:
            reasons.append(str(error))
    if not present:
        raise MissingDataError(f"it needs one of {', '.join(candidates)}: {reasons[0]}")
    return [*arguments, f"data={','.join(present)}"]
