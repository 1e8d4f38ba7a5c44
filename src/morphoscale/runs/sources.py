"""A run's data set, and whether its result still holds for that. Neither needs PyTorch."""

from typing import Any

from hydra.utils import get_object

from morphoscale.datasets import Source
from morphoscale.errors import MissingDataError
from morphoscale.runs.faults import settings_of
from morphoscale.runs.run import Run


def build_source(config: dict[str, Any]) -> Source:
    settings = dict(config["data"])
    with settings_of("data"):
        kind = get_object(settings.pop("_target_"))
        return kind(directory=config["paths"]["data"], seed=config["seed"], **settings)


def finished_result(run: Run) -> dict[str, Any] | None:
    """The run's result, unless the data at hand differs from what it was trained on."""
    if (result := run.result()) is None:
        return None
    source = build_source(run.config)
    try:
        source.check()
    except MissingDataError:
        return result
    return result if result["data"]["fingerprint"] == source.fingerprint() else None
