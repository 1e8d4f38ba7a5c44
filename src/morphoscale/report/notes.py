"""What a reader must know to trust a report's numbers."""

from collections.abc import Iterator, Sequence
from typing import Any

from morphoscale.report.results import Row
from morphoscale.report.study import Study
from morphoscale.runs.grid import Cell, compose_grid


def notes(study: Study, rows: Sequence[Row]) -> Iterator[str]:
    results = [result for row in rows for result in row.results.values()]
    planned = sum(len(row.runs) for row in rows)
    budget = rows[0].settings["budget"]
    yield f"Budget: {budget}. {len(results)} of {planned} runs; ± is one standard deviation."
    if origins := sorted({result["data"]["origin"] for result in results}):
        yield f"Data: {'; '.join(origins)}."
    yield from _missing(rows)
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


def _missing(rows: Sequence[Row]) -> list[str]:
    seeds = [", ".join(str(seed) for seed in row.runs if seed not in row.results) for row in rows]
    if len(rows) > 1 and seeds[0] and len(set(seeds)) == 1:
        return [f"Missing: seed {seeds[0]} throughout."]
    return [f"Missing: {row.name}, seed {absent}." for row, absent in zip(rows, seeds) if absent]


def _departures(rows: Sequence[Row]) -> list[str]:
    """Each setting that differs from the experiment's own grid at the paper's budget."""
    found: list[str] = []
    for data in dict.fromkeys(row.settings["data"] for row in rows):
        protocol = [f"experiment={rows[0].settings['experiment']}", f"data={data}", "budget=paper"]
        grid = compose_grid(protocol)
        for row in (row for row in rows if row.settings["data"] == data):
            found += _differences(row, [cell for cell in grid if row.matches(_variant(cell))])
    return list(dict.fromkeys(found))


def _variant(cell: Cell) -> dict[str, str]:
    return {key: value for key, value in cell.overrides.items() if key not in ("seed", "budget")}


def _differences(row: Row, protocol: list[Cell]) -> Iterator[str]:
    if not protocol:
        yield f"{row.name} is not in the paper"
        return
    if len(row.runs) != len(protocol):
        yield f"seeds {len(row.runs)} for {len(protocol)}"
    ours = _flat(next(iter(row.runs.values())).science)
    theirs = _flat(protocol[0].run().science)
    for key, value in ours.items():
        if key == "recipe.steps" and value and "recipe.epochs" in theirs:
            yield f"{value} steps for {theirs['recipe.epochs']} epochs"
        elif key not in ("seed", "budget") and value != theirs.get(key):
            yield f"{key.removesuffix('._target_')} {_short(value)} for {_short(theirs.get(key))}"


def _flat(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _short(value: Any) -> str:
    return value.rpartition(".")[2] if isinstance(value, str) else str(value).lower()
