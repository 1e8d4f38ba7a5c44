"""A run's data, surveyed once for its check and its training."""

import json
from pathlib import Path

from morphoscale.datasets import Folder, Source
from morphoscale.runs.build import build_source
from morphoscale.runs.run import Run

_KEPT = 4
_recent: dict[str, Source] = {}


def source_of(run: Run) -> Source:
    """A folder reads every file to describe itself, so runs on the same files share one."""
    config, source = run.config, build_source(run.config)
    if not isinstance(source, Folder):
        return source
    source.check()
    place = [str(Path.cwd()), config["paths"]["data"]]
    key = json.dumps([place, config["data"], config["seed"], source.fingerprint()])
    _recent[key] = _recent.pop(key, source)
    if len(_recent) > _KEPT:
        del _recent[next(iter(_recent))]
    return _recent[key]
