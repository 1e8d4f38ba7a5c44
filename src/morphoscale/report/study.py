"""What a report shows and checks: the section `study` of an experiment's file."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from morphoscale.errors import InputError
from morphoscale.runs.faults import settings_of
from morphoscale.runs.grid import composing, experiment_files

PAPERS = "papers"
"""The page that `make reproduce` writes."""

Where = dict[str, Any]
"""Settings to match, such as `{"variant": "cnn"}`. In a claim, a list stands for each entry."""


@dataclass
class Claim:
    """Every `higher` exceeds every `lower`, or with `within`, differs from it by less than that.

    `each` holds what both sides share. The key `metric` names a metric, or with `*` a mean of some.
    """

    text: str
    higher: Where
    lower: Where
    each: Where = field(default_factory=dict)
    within: float | None = None

    def __post_init__(self) -> None:
        if not all("metric" in self.each | side for side in (self.higher, self.lower)):
            raise ValueError(f"{self.text!r} needs a metric, in each or in both higher and lower")


@dataclass
class Study:
    title: str
    metrics: dict[str, str] = field(default_factory=dict)
    """The table's metrics, with their headings."""
    variants_across: bool = False
    """Lay the table out with one column for each variant."""
    source: str | None = None
    published: list[dict[str, Any]] = field(default_factory=list)
    """Entries of `where` and `values`, the latter as printed in the paper."""
    claims: list[Claim] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    figures: dict[str, str] = field(default_factory=dict)
    """By file name, a function from the rows to a figure, or to None while runs are missing."""
    data_sets: list[str] = field(default_factory=list)
    """If any, the experiment runs on those of them that are present."""
    trains: bool = True
    shows_time: bool = False
    """Add the mean training time to the table."""
    page: str | None = None
    """`morphoscale-reproduce experiment=<page>` does all the experiments of a page."""
    place: int = 0
    """The order on that page."""

    def __post_init__(self) -> None:
        for name in ("metrics", "figures"):
            if not isinstance(getattr(self, name), dict):
                raise ValueError(f"{name} must be a mapping, not {getattr(self, name)!r}")
        if not all(isinstance(e, dict) and e.keys() == {"where", "values"} for e in self.published):
            raise ValueError("each entry of published takes where and values")


def load_study(experiment: str | None, config_dir: Path | None = None) -> Study:
    if experiment is None:
        return Study("Sweep")
    with composing(config_dir) as configs:
        written = experiment_files(configs, "report", experiment).study
    known = [entry.name for entry in fields(Study)]
    if unknown := [key for key in written if key not in known]:
        raise InputError(
            f"study.{unknown[0]} of {experiment} is unknown; study takes {', '.join(known)}"
        )
    with settings_of(f"the study of {experiment}"):
        claims = [Claim(**claim) for claim in written.get("claims", [])]
        settings: dict[str, Any] = {"title": experiment, **written, "claims": claims}
        return Study(**settings)


def experiments_on(page: str, config_dir: Path | None = None) -> list[str]:
    """In their order. Empty if `page` names an experiment, or nothing."""
    with composing(config_dir) as configs:
        names = configs.options("experiment")
    if page in names:
        return []
    studies = {name: load_study(name, config_dir) for name in names}
    return sorted((n for n in names if studies[n].page == page), key=lambda n: studies[n].place)
