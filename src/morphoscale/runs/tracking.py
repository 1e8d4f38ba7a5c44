"""Mirroring a run's folder to wandb. Only `logger=wandb` gets here."""

import csv
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from morphoscale.datasets import IGNORED
from morphoscale.datasets.pictures import show_target, to_rgb
from morphoscale.errors import InputError
from morphoscale.files import write_text
from morphoscale.runs.examples import Example, load_examples
from morphoscale.runs.run import Run


def load_wandb() -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    return wandb


@contextmanager
def wandb_run(config: dict[str, Any], /, **settings: Any) -> Iterator[Any]:
    """A wandb run that always ends, so that the jobs of a sweep do not merge."""
    wandb, logger = load_wandb(), config["logger"]
    outputs = Path(config["paths"]["outputs"]).expanduser()
    outputs.mkdir(parents=True, exist_ok=True)
    try:
        session = wandb.init(
            **{key: logger[key] for key in ("project", "entity", "mode")},
            dir=outputs,
            settings=wandb.Settings(silent=True, console="off"),
            **settings,
        )
    except wandb.Error as error:
        raise InputError(
            f"wandb: {error}; run `wandb login`, or add logger.mode=offline"
        ) from error
    with session:
        yield session


class Mirror:
    """One wandb run for each job. Only checkpointed rows are sent, so none is ever retracted."""

    def __init__(self, run: Run, session: Any) -> None:
        self.run, self.session = run, session
        self._next_step = session.step

    def send_curves(self, rows: dict[int, dict[str, float]]) -> None:
        for step in sorted(step for step in rows if step >= self._next_step):
            self.session.log(rows[step], step=step, commit=True)
            self._next_step = step + 1

    def send_result(self) -> None:
        wandb, folder, result = load_wandb(), self.run.folder, self.run.result()
        assert result is not None
        if (folder / "curves.csv").exists():
            with (folder / "curves.csv").open(encoding="utf-8") as file:
                rows = {int(row.pop("step")): row for row in csv.DictReader(file)}
            self.send_curves(
                {step: {k: float(v) for k, v in row.items() if v} for step, row in rows.items()}
            )
        panels = _per_scale_panels(wandb, result["metrics"])
        if (folder / "examples.npz").exists():
            examples = load_examples(folder).items()
            panels["predictions"] = [
                _image(wandb, *item, result["data"]["classes"]) for item in examples
            ]
        self.session.log(panels | result["metrics"])
        self.session.summary["parameters"] = result["parameters"]


@contextmanager
def mirroring(run: Run) -> Iterator[Mirror]:
    """A resumed job continues its wandb run. Leave the block once the result is sent."""
    state = _state(run)
    entry = state.setdefault(_destination(run), {"id": os.urandom(6).hex(), "complete": False})
    write_text(run.folder / "wandb.json", json.dumps(state))
    choices, seed = run.choices, run.config["seed"]
    variant = choices.get("variant") or run.variant
    typed = {group: option for group, option in choices.items() if "/" not in group}
    labels = {"variant": variant, "run_id": run.id, "family": run.family, "choices": typed}
    with wandb_run(
        run.config,
        id=entry["id"],
        resume="allow",
        name=f"{variant}-seed{seed}",
        group=choices.get("experiment") or choices["data"],
        job_type="train",
        config=run.science | labels,
    ) as session:
        yield Mirror(run, session)
    entry["complete"] = True
    write_text(run.folder / "wandb.json", json.dumps(state))


def mirror_finished(run: Run) -> None:
    """Send a finished run, unless this project has it already."""
    if not _state(run).get(_destination(run), {}).get("complete"):
        with mirroring(run) as mirror:
            mirror.send_result()


def _destination(run: Run) -> str:
    logger = run.config["logger"]
    mode = logger["mode"] or os.getenv("WANDB_MODE", "online")
    return f"{logger['entity']}/{logger['project']}/{mode}"


def _state(run: Run) -> dict[str, Any]:
    path = run.folder / "wandb.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def _per_scale_panels(wandb: Any, metrics: dict[str, float]) -> dict[str, Any]:
    panels = {}
    for name in ("iou", "accuracy", "feature_distance"):
        rows: list[list[Any]] = [
            [key.split("/")[1], value]
            for key, value in metrics.items()
            if key.startswith(f"{name}/")
        ]
        if rows:
            is_numeric = not any("-" in scale for scale, _ in rows)
            table = wandb.Table(
                ["scale", name], [[float(s) if is_numeric else s, v] for s, v in rows]
            )
            chart = wandb.plot.line if is_numeric else wandb.plot.bar
            panels[f"{name}_by_scale"] = chart(table, "scale", name, title=f"{name} by test scale")
    return panels


def _image(wandb: Any, name: str, example: Example, classes: list[str]) -> Any:
    image, truth, prediction = example
    if truth.ndim == 0:
        return wandb.Image(
            to_rgb(image), caption=f"{name}: {classes[truth]}, predicted {classes[prediction]}"
        )
    if truth.dtype != np.uint8:
        return wandb.Image(np.hstack([show_target(truth), show_target(prediction)]), caption=name)
    labels = dict(enumerate(classes)) | {IGNORED: "ignored"}
    masks = {"truth": truth, "prediction": prediction}
    layers = {key: {"mask_data": mask, "class_labels": labels} for key, mask in masks.items()}
    return wandb.Image(to_rgb(image), caption=name, masks=layers)
