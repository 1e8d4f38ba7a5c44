"""Tables as Markdown, LaTeX and CSV."""

import math
import re
from collections.abc import Sequence
from statistics import mean, stdev
from typing import Any

from tabulate import tabulate

from morphoscale.report.claims import Verdict
from morphoscale.report.results import Row
from morphoscale.report.study import Study

Table = list[list[Any]]
"""A header, then the rows."""


def main_metrics(rows: Sequence[Row]) -> list[str]:
    """All that were measured, less each class's IoU and the feature distances."""
    names = (name for row in rows for result in row.results.values() for name in result["metrics"])
    found = [name for name in dict.fromkeys(names) if not name.startswith(("iou_", "feature_"))]
    return [name for name in found if name.startswith("iou/")] or found


def results_table(study: Study, rows: Sequence[Row]) -> Table:
    """Mean ± standard deviation over seeds, with the published numbers beside them."""
    axes = [", ".join(rows[0].label) or "model", *(row.name for row in rows)]
    columns = [axes]
    for metric, heading in study.metrics.items():
        columns.append([heading, *(_summary(list(row.values(metric).values())) for row in rows)])
        if any(published := [_published(study, row, metric) for row in rows]):
            columns.append([f"{heading}, published", *(text or "–" for text in published)])
    columns.append(["parameters", *(f"{n:,}" if (n := _parameters(row)) else "–" for row in rows)])
    if study.shows_time:
        columns.append(["training seconds", *map(_training_time, rows)])
    columns.append(["runs", *(f"{len(row.results)} of {len(row.runs)}" for row in rows)])
    return columns if study.variants_across else [list(line) for line in zip(*columns)]


def numbers_table(study: Study, rows: Sequence[Row]) -> Table:
    """The same in long form and at full precision, for other programs."""
    columns = ["metric", "mean", "std", "runs", "planned_runs", "published", "parameters", "budget"]
    table: Table = [[*(rows[0].label or ["model"]), *columns]]
    for row in rows:
        label, budget = row.label.values() or [row.name], row.settings["budget"]
        for metric in study.metrics:
            values = list(row.values(metric).values())
            spread = [mean(values) if values else None, stdev(values) if len(values) > 1 else None]
            facts = [len(values), len(row.runs), _published(study, row, metric), _parameters(row)]
            table.append([*label, metric, *spread, *facts, budget])
    return table


def claims_table(verdicts: Sequence[Verdict]) -> Table:
    table: Table = [
        ["claim", "verdict", "weakest comparison", "difference", "95% interval", "seeds"]
    ]
    for claim, outcome, comparison, seeds, difference, low, high in verdicts:
        interval = "needs two seeds" if math.isnan(low) else f"[{low:+.4f}, {high:+.4f}]"
        interval = interval if seeds else "no run has these settings and this metric"
        centre = f"{difference:+.4f}" if seeds else "missing"
        table.append([claim, outcome, comparison, centre, interval, seeds])
    return table


def as_markdown(table: Table) -> str:
    header, *rows = [[escape_markdown(str(cell)) for cell in line] for line in table]
    return tabulate(rows, header, "github", disable_numparse=True)


def escape_markdown(text: str) -> str:
    """An underscore inside a word, and a bracket that starts no link, are text already."""
    return re.sub(r"([\\`*|<>$~&]|(?<!\w)_|_(?!\w)|\](?=[(\[]))", r"\\\1", " ".join(text.split()))


def as_latex(table: Table) -> str:
    latex = tabulate(table[1:], table[0], "latex_booktabs", disable_numparse=True)
    # After a line break, LaTeX would read a leading bracket or star as an argument.
    return re.sub(r"(?m)^ (?=[\[*])", " {}", latex).replace("±", r"$\pm$").replace("−", "$-$")


def _summary(values: list[float]) -> str:
    if len(values) < 2:
        return f"{values[0]:.4f}" if values else "missing"
    return f"{mean(values):.4f} ± {stdev(values):.4f}"


def _training_time(row: Row) -> str:
    seconds = [result["seconds"]["train"] for result in row.results.values()]
    return f"{mean(seconds):.0f}" if seconds else "–"


def _parameters(row: Row) -> int | None:
    return next((result["parameters"] for result in row.results.values()), None)


def _published(study: Study, row: Row, metric: str) -> str | None:
    entries = (entry["values"] for entry in study.published if row.matches(entry["where"]))
    return next((values[metric] for values in entries if metric in values), None)
