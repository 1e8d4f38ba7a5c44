"""`morphoscale-evaluate`."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser

from morphoscale.commands.shell import command, single
from morphoscale.errors import InputError
from morphoscale.files import write_csv, write_text


def main() -> None:
    with command("evaluate") as arguments:
        on_data = [a for a in arguments if a.startswith(("data=", "data."))]
        config = single([a for a in arguments if a not in on_data], "evaluate").config
        factors = _factors(config["scales"], config["steps_per_octave"])
        from morphoscale.commands.printing import metrics_table
        from morphoscale.deploy.evaluation import Evaluation
        from morphoscale.runs.checkpoints import load_trained
        from morphoscale.runs.machine import is_first_process, tune_allocator

        tune_allocator()
        runs = [load_trained(folder) for folder in _run_folders(arguments)]
        results: dict[str, dict[str, Any]] = {}
        for run in runs:
            has_paths = any(argument.startswith("paths.data=") for argument in arguments)
            own = {"data": _data(run.config["data"], on_data)} | (
                {"paths": config["paths"]} if has_paths else {}
            )
            machine = {key: config[key] for key in ("trainer", "threads", "workers")}
            if config["trainer"]["precision"] == "auto":
                machine["trainer"] = config["trainer"] | {
                    "precision": run.config["trainer"]["precision"]
                }
            evaluation = Evaluation(run, run.config | own | machine)
            result = results[run.folder.resolve().name] = {
                "data": own["data"],
                "metrics": evaluation.scores(),
            }
            if factors:
                result["by_scale"] = evaluation.scores_by_scale(factors)
            if config["layers"]:
                result["equivariance_error"] = evaluation.equivariance_errors()
        if not is_first_process():
            return
        for name, result in results.items():
            print(
                name,
                *(metrics_table(result[part]) for part in result if part != "data"),
                sep="\n\n",
            )
        default = Path(config["paths"]["outputs"]) / "evaluations" / next(iter(results))
        folder = Path(config["output"] or default).expanduser()
        write_text(folder / "evaluation.json", json.dumps(results, indent=1) + "\n")
        if factors:
            _write_curves(folder, {name: result["by_scale"] for name, result in results.items()})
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


def _write_curves(folder: Path, curves: dict[str, dict[str, float]]) -> None:
    from morphoscale.report import style

    rows = [
        [run, *key.split("/"), value]
        for run, scores in curves.items()
        for key, value in scores.items()
    ]
    write_csv(folder / "scales.csv", [["run", "metric", "scale", "value"], *rows])
    figure, axes = style.panels(1, 1, 7, 4.2 + 0.2 * len(curves))
    for index, (run, scores) in enumerate(curves.items()):
        scales = [float(key.split("/")[1]) for key in scores]
        axes[0, 0].plot(
            scales,
            list(scores.values()),
            label=run.replace("$", r"\$"),
            **style.line_style(run, index),
        )
    style.scale_axis(axes[0, 0], scales, "Rescaling of the test images", str(rows[0][1]))
    figure.legend(loc="outside lower center", frameon=False, fontsize=8)
    style.save(figure, folder / "scales")
