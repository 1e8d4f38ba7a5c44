"""`morphoscale-report`."""

from collections.abc import Sequence
from pathlib import Path

from morphoscale.commands.shell import by_key, command
from morphoscale.errors import MissingDataError
from morphoscale.report.study import load_study
from morphoscale.runs.grid import compose_grid


def main() -> None:
    with command("report") as arguments:
        report(on_present_data(arguments, or_with_results=True))


def report(arguments: Sequence[str]) -> Path:
    cells = compose_grid(arguments, "report")
    from morphoscale.report.writing import write_report

    folder, text = write_report(cells)
    print(f"\n{text}\nWritten to {folder}", flush=True)
    return folder


def on_present_data(arguments: Sequence[str], or_with_results: bool = False) -> list[str]:
    """For an experiment that takes any of several data sets, choose those that are at hand."""
    given = by_key(arguments)
    candidates = load_study(given.get("experiment")).data_sets
    if "data" in given or not candidates:
        return list(arguments)
    from morphoscale.runs.build import build_source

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
