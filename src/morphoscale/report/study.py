"""What a report shows and checks. Each experiment's study is a YAML file in `studies/`."""

from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from omegaconf import OmegaConf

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
    figures: list[str] = field(default_factory=list)
    data_sets: list[str] = field(default_factory=list)
    """If any, the experiment runs on those of them that are present."""
    trains: bool = True
    shows_time: bool = False
    """Add the mean training time to the table."""


def load_study(experiment: str | None) -> Study:
    file = files(__package__) / "studies" / f"{experiment}.yaml"
    if not file.is_file():
        return Study(experiment or "Sweep")
    fields: Any = OmegaConf.to_container(OmegaConf.create(file.read_text("utf-8")))
    return Study(**fields | {"claims": [Claim(**claim) for claim in fields.get("claims", [])]})
