"""What a reader must know to trust a report's numbers."""

from collections.abc import Iterator, Sequence
from typing import Any

from morphoscale.report.results import Row, flat
from morphoscale.report.study import Study
from morphoscale.runs.arguments import quoted
from morphoscale.runs.grid import Cell, compose_grid


def notes(study: Study, rows: Sequence[Row], flags: Sequence[str]) -> Iterator[str]:
    """`flags` are those of the report's command line."""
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
        if departures := _departures(rows, flags):
            yield f"Departures from the protocol of budget=paper: {'; '.join(departures)}."
    yield from (f"Assumed: {assumption}" for assumption in study.assumptions)


def _missing(rows: Sequence[Row]) -> list[str]:
    seeds = [", ".join(str(seed) for seed in row.runs if seed not in row.results) for row in rows]
    if len(rows) > 1 and seeds[0] and len(set(seeds)) == 1:
        return [f"Missing: seed {seeds[0]} throughout."]
    return [f"Missing: {row.name}, seed {absent}." for row, absent in zip(rows, seeds) if absent]


def _departures(rows: Sequence[Row], flags: Sequence[str]) -> list[str]:
    """Each setting that differs from the experiment's own grid at the paper's budget."""
    found: list[str] = []
    grids: dict[tuple[str, ...], list[Cell]] = {}
    for row in rows:
        kept = [f"{key}={row.settings[key]}" for key in ("experiment", "data")]
        if root := next(iter(row.runs.values())).config["data"].get("root"):
            kept.append(f"data.root={quoted(root)}")
        protocol = (*flags, *kept, "budget=paper")
        if protocol not in grids:
            grids[protocol] = compose_grid(protocol, "report")
        found += _differences(row, [cell for cell in grids[protocol] if row.matches(_sweep(cell))])
    return list(dict.fromkeys(found))


def _sweep(cell: Cell) -> dict[str, str]:
    """Its place in the experiment's sweep, whatever its seed."""
    typed = {word.partition("=")[0] for word in cell.line.overrides}
    return {k.lstrip("+"): v for k, v in cell.overrides.items() if k not in {*typed, "seed"}}


def _differences(row: Row, protocol: list[Cell]) -> Iterator[str]:
    if not protocol:
        yield f"{row.name} is not in the paper"
        return
    if len(row.runs) != len(protocol):
        yield f"seeds {len(row.runs)} for {len(protocol)}"
    ours = flat(next(iter(row.runs.values())).science)
    theirs = flat(protocol[0].run().science)
    for key, value in ours.items():
        if key == "recipe.steps" and value and "recipe.epochs" in theirs:
            yield f"{value} steps for {theirs['recipe.epochs']} epochs"
        elif key not in ("seed", "budget") and value != theirs.get(key):
            yield f"{key.removesuffix('._target_')} {_short(value)} for {_short(theirs.get(key))}"


def _short(value: Any) -> str:
    return value.rpartition(".")[2] if isinstance(value, str) else str(value).lower()
