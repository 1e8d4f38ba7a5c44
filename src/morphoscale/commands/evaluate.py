"""`morphoscale-evaluate` and `morphoscale.evaluate`."""

import json
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from morphoscale.commands.printing import metrics_table
from morphoscale.commands.process import SEVERAL_DEVICES
from morphoscale.commands.shell import command, single
from morphoscale.errors import InputError
from morphoscale.files import write_text
from morphoscale.fingerprints import digest
from morphoscale.report.figure_files import remove_figure
from morphoscale.runs.allocator import tune_allocator
from morphoscale.runs.arguments import CommandLine
from morphoscale.runs.grid import compose_data
from morphoscale.runs.targets import working_folder_importable

Results = dict[str, dict[str, Any]]
_HEADINGS = {
    "metrics": "",
    "by_scale": "With the test images rescaled:\n",
    "equivariance_error": "The equivariance error after each layer:\n",
}


def main() -> None:
    with command("evaluate") as arguments:
        tune_allocator()
        evaluate(arguments)


def evaluate(arguments: Sequence[str], may_start_again: bool = True) -> Results:
    """The overrides of `data` change each run's own data, and the others are the command's."""
    line = CommandLine.parse(arguments)
    on_data = [word for word in line.overrides if word.lstrip("+").startswith(("data=", "data."))]
    others = [word for word in line.overrides if word not in on_data]
    config = single([*line.flags, *others], "evaluate").config
    factors, trust = _factors(config["scales"], config["steps_per_octave"]), config["trust"]
    from morphoscale.deploy.evaluation import Evaluation
    from morphoscale.runs.checkpoints import load_trained
    from morphoscale.runs.machine import build_trainer, is_first_process
    from morphoscale.runs.trust import refuse_foreign_code

    results: Results = {}
    with working_folder_importable(bool(trust)):
        for run in [load_trained(folder, trust) for folder in _run_folders(line)]:
            settings = _on_this_machine(run.config, config, line.typed("paths.data") is not None)
            data = settings["data"] = compose_data([*line.flags, *on_data], run.config["data"])
            refuse_foreign_code(_from_checkpoint(data, run.config["data"], line), run.folder, trust)
            if not may_start_again and build_trainer(settings).world_size > 1:
                raise InputError(SEVERAL_DEVICES)
            evaluation = Evaluation(run, settings)
            result = {"data": data, "metrics": evaluation.scores()}
            if factors:
                result["by_scale"] = evaluation.scores_by_scale(factors)
            if config["layers"]:
                result["equivariance_error"] = evaluation.equivariance_errors()
            name = run.folder.resolve().name
            results[str(run.folder) if name in results else name] = result
    if is_first_process():
        # Scores on other data, or of other runs, go beside those that are there.
        first, *more = [*results, *on_data]
        name = f"{first}-{digest(map(os.fsencode, more))[:6]}" if more else first
        default = Path(config["paths"]["outputs"]) / "evaluations" / name
        _show(results)
        _save(results, Path(config["output"] or default).expanduser())
    return results


def _from_checkpoint(
    data: dict[str, Any], own: dict[str, Any], line: CommandLine
) -> dict[str, Any]:
    """The settings that could name code. A data set that the user names needs no trust."""
    stored = {key: value for key, value in data.items() if value == own.get(key)}
    if line.typed("data"):
        stored.pop("_target_", None)
    if isinstance(stored.get("root"), str):
        del stored["root"]
    return stored


def _on_this_machine(
    stored: dict[str, Any], asked: dict[str, Any], new_paths: bool
) -> dict[str, Any]:
    """The run's config with the command's machine settings; `auto` keeps the run's precision."""
    settings = stored | {key: asked[key] for key in ("threads", "workers")}
    settings["trainer"] = dict(asked["trainer"])
    if asked["trainer"]["precision"] == "auto":
        settings["trainer"]["precision"] = stored["trainer"]["precision"]
    return settings | {"paths": asked["paths"]} if new_paths else settings


def _show(results: Results) -> None:
    for name, result in results.items():
        tables = [
            heading + metrics_table(result[part])
            for part, heading in _HEADINGS.items()
            if part in result
        ]
        print(name, *tables, sep="\n\n", end="\n\n")


def _save(results: Results, folder: Path) -> None:
    file, earlier = folder / "evaluation.json", {}
    with suppress(OSError, ValueError):
        earlier = json.loads(file.read_bytes())
    merged = {name: _merged(earlier.get(name, {}), result) for name, result in results.items()}
    write_text(file, json.dumps(merged, indent=1) + "\n")
    if curves := _curves(merged):
        from morphoscale.report.scale_curves import write_scale_curves

        write_scale_curves(folder, curves)
    elif _curves(earlier):
        remove_figure(folder / "scales")
        (folder / "scales.csv").unlink(missing_ok=True)
    print(f"Written to {folder}")


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """What an earlier evaluation of the same model on the same data measured besides is kept."""
    is_same = all(json.dumps(old.get(key)) == json.dumps(new[key]) for key in ("data", "metrics"))
    return old | new if is_same else new


def _curves(results: Results) -> Results:
    return {name: result["by_scale"] for name, result in results.items() if "by_scale" in result}


def _run_folders(line: CommandLine) -> list[str]:
    """`run=` may be repeated, or list folders between commas if no folder has that name."""
    words = [word for word in line.overrides if word.startswith("run=")]
    typed = [single([word], "evaluate").config["run"] for word in words]
    return [
        part
        for text in typed
        for part in ([text] if Path(text).expanduser().exists() else text.split(","))
    ]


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
