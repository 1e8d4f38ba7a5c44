"""`morphoscale-evaluate`."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser

from morphoscale.commands.printing import metrics_table
from morphoscale.commands.shell import by_key, command, single
from morphoscale.errors import InputError
from morphoscale.files import write_text
from morphoscale.runs.allocator import tune_allocator


def main() -> None:
    with command("evaluate") as arguments:
        on_data = [a for a in arguments if a.startswith(("data=", "data."))]
        config = single([a for a in arguments if a not in on_data], "evaluate").config
        factors = _factors(config["scales"], config["steps_per_octave"])
        from morphoscale.deploy.evaluation import Evaluation
        from morphoscale.runs.checkpoints import load_trained
        from morphoscale.runs.machine import is_first_process

        tune_allocator()
        results: dict[str, dict[str, Any]] = {}
        for run in [load_trained(folder) for folder in _run_folders(arguments)]:
            settings = _on_this_machine(run.config, config, "paths.data" in by_key(arguments))
            settings["data"] = _data(run.config["data"], on_data)
            evaluation = Evaluation(run, settings)
            result = {"data": settings["data"], "metrics": evaluation.scores()}
            if factors:
                result["by_scale"] = evaluation.scores_by_scale(factors)
            if config["layers"]:
                result["equivariance_error"] = evaluation.equivariance_errors()
            name = run.folder.resolve().name
            results[str(run.folder) if name in results else name] = result
        if is_first_process():
            default = Path(config["paths"]["outputs"]) / "evaluations" / next(iter(results))
            _show(results, Path(config["output"] or default).expanduser())


def _on_this_machine(
    stored: dict[str, Any], asked: dict[str, Any], new_paths: bool
) -> dict[str, Any]:
    """The run's config with the command's machine settings; `auto` keeps the run's precision."""
    settings = stored | {key: asked[key] for key in ("threads", "workers")}
    settings["trainer"] = dict(asked["trainer"])
    if asked["trainer"]["precision"] == "auto":
        settings["trainer"]["precision"] = stored["trainer"]["precision"]
    return settings | {"paths": asked["paths"]} if new_paths else settings


def _show(results: dict[str, dict[str, Any]], folder: Path) -> None:
    for name, result in results.items():
        tables = [metrics_table(result[part]) for part in result if part != "data"]
        print(name, *tables, sep="\n\n", end="\n\n")
    write_text(folder / "evaluation.json", json.dumps(results, indent=1) + "\n")
    if curves := {
        name: result["by_scale"] for name, result in results.items() if "by_scale" in result
    }:
        from morphoscale.report.scale_curves import write_scale_curves

        write_scale_curves(folder, curves)
    print(f"Written to {folder}")


def _run_folders(arguments: Sequence[str]) -> list[str]:
    """`run=` may be repeated, or list folders between commas if no folder has that name."""
    parsed = OverridesParser.create().parse_overrides(
        [a for a in arguments if a.startswith("run=")]
    )
    typed = [str(override.value()) for override in parsed]
    return [
        part
        for text in typed
        for part in ([text] if Path(text).expanduser().exists() else text.split(","))
    ]


def _data(stored: dict[str, Any], overrides: list[str]) -> dict[str, Any]:
    """The run's own data with the overrides applied, or the data set that they name."""
    if any(override.startswith("data=") for override in overrides):
        return single(overrides, "prepare").config["data"]
    changes = {
        o.key_or_group.removeprefix("data."): o.value()
        for o in OverridesParser.create().parse_overrides(overrides)
    }
    if "root" in changes.keys() - stored.keys():
        return _data(stored, ["data=folder", *overrides])
    for key in changes.keys() - stored.keys():
        raise InputError(
            f"data.{key} is unknown; data takes {', '.join(k for k in stored if k[0] != '_')}"
        )
    return stored | changes


def _factors(scales: Any, steps_per_octave: Any) -> list[float]:
    if scales is None:
        return []
    is_range = (
        isinstance(scales, list)
        and len(scales) == 2
        and all(isinstance(s, int | float) for s in scales)
    )
    if not (is_range and 1 / 16 <= scales[0] < scales[1] <= 16 and steps_per_octave in range(1, 9)):
        raise InputError(
            "scales must be [smallest,largest] within [0.0625,16], and steps_per_octave 1 to 8"
        )
    steps = max(round(math.log2(scales[1] / scales[0]) * steps_per_octave), 1)
    return [scales[0] * (scales[1] / scales[0]) ** (step / steps) for step in range(steps + 1)]
