"""A verdict on each claim, from a 95% interval over seeds."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from morphoscale.report.results import Row
from morphoscale.report.study import Claim, Where

Outcome = Literal["contradicted", "inconclusive", "reproduced"]
_WORST_FIRST = ("contradicted", "inconclusive", "reproduced")


class Verdict(NamedTuple):
    """That of the claim's weakest comparison, so `reproduced` means that all of them hold."""

    claim: str
    outcome: Outcome
    comparison: str
    seeds: int
    difference: float = math.nan
    low: float = math.nan
    high: float = math.nan


def judge(claim: Claim, rows: Sequence[Row]) -> list[Verdict]:
    """One verdict for each value of the swept settings that the claim does not mention."""
    mentioned = {*claim.each, *claim.higher, *claim.lower}
    contexts: dict[str, list[Row]] = {}
    for row in rows:
        context = ", ".join(value for key, value in row.label.items() if key not in mentioned)
        contexts.setdefault(f"{claim.text} ({context})" if context else claim.text, []).append(row)

    def weakness(verdict: Verdict) -> tuple[int, float]:
        margin = -abs(verdict.difference) if claim.within else verdict.difference
        return _WORST_FIRST.index(verdict.outcome), margin if verdict.seeds else -math.inf

    return [
        min((_compare(text, *pair, claim.within, found) for pair in _pairs(claim)), key=weakness)
        for text, found in contexts.items()
    ]


def _pairs(claim: Claim) -> Iterator[tuple[Where, Where]]:
    for shared, higher, lower in itertools.product(
        *map(_each, (claim.each, claim.higher, claim.lower))
    ):
        if higher != lower:
            yield shared | higher, shared | lower


def _each(where: Where) -> list[Where]:
    options = (value if isinstance(value, list) else [value] for value in where.values())
    return [dict(zip(where, values)) for values in itertools.product(*options)]


def _compare(
    text: str, higher: Where, lower: Where, within: float | None, rows: list[Row]
) -> Verdict:
    first, second = (_values(where, rows) for where in (higher, lower))
    sides = (
        " ".join(str(v) for k, v in a.items() if b.get(k) != v)
        for a, b in [(higher, lower), (lower, higher)]
    )
    shared = ", ".join(str(value) for key, value in higher.items() if lower.get(key) == value)
    comparison = " − ".join(sides) + (f" ({shared})" if shared else "")
    # Paired, because runs with one seed see the same data in the same order.
    differences = np.array([first[seed] - second[seed] for seed in first if seed in second])
    if len(differences) < 2:
        return Verdict(text, "inconclusive", comparison, len(differences), *differences.tolist())
    from scipy.special import stdtrit  # Student's quantile; scipy.stats takes a second to load

    centre, count = float(differences.mean()), len(differences)
    radius = float(stdtrit(count - 1, 0.975) * differences.std(ddof=1) / math.sqrt(count))
    low, high = centre - radius, centre + radius
    holds, fails = (
        (low > 0, high < 0)
        if within is None
        else (max(high, -low) < within, max(low, -high) > within)
    )
    outcome: Outcome = "reproduced" if holds else "contradicted" if fails else "inconclusive"
    return Verdict(text, outcome, comparison, len(differences), centre, low, high)


def _values(where: Where, rows: list[Row]) -> dict[int, float]:
    settings = {key: value for key, value in where.items() if key != "metric"}
    return next((row.values(where["metric"]) for row in rows if row.matches(settings)), {})
