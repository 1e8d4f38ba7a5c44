"""What a reader must know to trust a report's numbers."""

from collections.abc import Iterator, Sequence
from typing import Any

from morphoscale.errors import InputError
from morphoscale.report.results import Row
from morphoscale.report.study import Study
from morphoscale.runs.grid import compose_grid
from morphoscale.runs.run import Run


def notes(study: Study, rows: Sequence[Row]) -> Iterator[str]:
    results = [result for row in rows for result in row.results.values()]
    planned = sum(len(row.runs) for row in rows)
    budget = rows[0].settings["budget"]
    yield f"Budget: {budget}. {len(results)} of {planned} runs; ± is the standard deviation over seeds."
    if origins := sorted({result["data"]["origin"] for result in results}):
        yield f"Data: {'; '.join(origins)}."
    for row in rows:
        if missing := [str(seed) for seed in row.runs if seed not in row.results]:
            yield f"Missing: {row.name}, seed {', '.join(missing)}."
    if len(commits := sorted({str(result["commit"]) for result in results})) > 1:
        yield f"These runs were made by different commits: {', '.join(commits)}."
    if len(precisions := sorted({result["hardware"]["precision"] for result in results})) > 1:
        yield f"These runs used different precisions: {', '.join(precisions)}."
    if any(
        len({result["data"]["fingerprint"] for result in row.results.values()}) > 1 for row in rows
    ):
        yield "Seeds of one row were trained on different versions of the data."
    if study.source:
        yield f"Paper: {study.source}"
        if departures := _departures(rows):
            yield f"Departures from the protocol of budget=paper: {'; '.join(departures)}."
    yield from (f"Assumed: {assumption}" for assumption in study.assumptions)


def _departures(rows: Sequence[Row]) -> list[str]:
    """Each setting that differs from the experiment's own grid at the paper's budget."""
    found: dict[str, None] = {}
    for data in dict.fromkeys(row.settings["data"] for row in rows):
        try:
            grid = compose_grid(
                [f"experiment={rows[0].settings['experiment']}", f"data={data}", "budget=paper"]
            )
        except InputError:
            return [f"data={data}"]
        for row in (row for row in rows if row.settings["data"] == data):
            cells = [
                c
                for c in grid
                if row.matches(
                    {k: v for k, v in c.overrides.items() if k not in ("seed", "budget")}
                )
            ]
            if not cells:
                found[f"{row.name} is not in the paper"] = None
                continue
            ours, theirs = (
                _flat(run.science)
                for run in (next(iter(row.runs.values())), Run(cells[0].config, cells[0].choices))
            )
            for key in ours:
                if key not in ("seed", "budget") and ours[key] != theirs.get(key):
                    found[
                        f"{key.removesuffix('._target_')} {_short(ours[key])} for {_short(theirs.get(key))}"
                    ] = None
            if "recipe.epochs" in theirs and ours["recipe.steps"]:
                found.pop(f"recipe.steps {ours['recipe.steps']} for none", None)
                found[f"{ours['recipe.steps']} steps for {theirs['recipe.epochs']} epochs"] = None
            if len(row.runs) != len(cells):
                found[f"{len(row.runs)} seeds for {len(cells)}"] = None
    return list(found)


def _flat(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in config.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _short(value: Any) -> str:
    return value.rpartition(".")[2] if isinstance(value, str) else str(value).lower()
