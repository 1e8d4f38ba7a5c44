"""A grid's results, gathered by seed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from statistics import mean
from typing import Any

from morphoscale.errors import InputError
from morphoscale.report.study import Where
from morphoscale.runs.grid import Cell
from morphoscale.runs.run import Run
from morphoscale.runs.sources import finished_result


@dataclass
class Row:
    """The runs that differ in the seed alone."""

    label: dict[str, str]
    """What sets it apart from the other rows."""
    settings: dict[str, str]
    """Each setting by its dotted key, and the option chosen in each config group."""
    runs: dict[int, Run] = field(default_factory=dict)
    results: dict[int, dict[str, Any]] = field(default_factory=dict)
    """By seed; a missing run is absent."""

    @property
    def name(self) -> str:
        return ", ".join(self.label.values()) or next(iter(self.runs.values())).variant

    def matches(self, where: Where) -> bool:
        return all(self.settings.get(key) == _text(value) for key, value in where.items())

    def values(self, metric: str) -> dict[int, float]:
        """By seed. A pattern such as `accuracy/*` gives the mean of the metrics that it matches."""
        values = {}
        for seed, result in self.results.items():
            scores = result["metrics"]
            names = [metric] if metric in scores else [n for n in scores if fnmatchcase(n, metric)]
            if names:
                values[seed] = mean(scores[name] for name in names)
        return values

    def first_finished(self) -> Run | None:
        return self.runs[min(self.results)] if self.results else None


def gather(cells: Sequence[Cell]) -> list[Row]:
    """Reads exactly the runs of the grid, by their ids."""
    if len({cell.config["budget"] for cell in cells}) > 1:
        raise InputError("a report never mixes budgets; make one for each")
    varying = [key for key in cells[0].overrides if len({c.overrides[key] for c in cells}) > 1]
    axes = [key.lstrip("+") for key in varying]
    rows: dict[tuple[str, ...], Row] = {}
    for cell in cells:
        typed = {key.lstrip("+"): value for key, value in cell.overrides.items()}
        label = {key: typed[key] for key in axes if key != "seed"}
        settings = {key: _text(value) for key, value in flat(cell.config).items()}
        row = rows.setdefault(tuple(label.values()), Row(label, settings | typed | cell.choices))
        run = row.runs[cell.config["seed"]] = cell.run()
        if result := finished_result(run):
            row.results[cell.config["seed"]] = result
    seen: dict[str, Row] = {}
    for row in rows.values():
        if (twin := seen.setdefault(next(iter(row.runs.values())).family, row)) is not row:
            raise InputError(
                f"{twin.name} and {row.name} are the same runs: an override undoes the sweep"
            )
    return list(rows.values())


def flat(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted keys."""
    settings: dict[str, Any] = {}
    for key, value in config.items():
        name = f"{prefix}{key}"
        settings |= flat(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return settings


def _text(value: Any) -> str:
    """As it is typed in an override."""
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)
