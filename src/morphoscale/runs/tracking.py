"""Sending a run's folder to wandb. Only `logger=wandb` imports wandb."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from morphoscale.datasets.pictures import to_rgb
from morphoscale.errors import InputError
from morphoscale.files import write_text
from morphoscale.runs.examples import Example, load_examples, stored_task
from morphoscale.runs.run import Run
from morphoscale.runs.saving import read_curves
from morphoscale.tasks import Task

if TYPE_CHECKING:
    from wandb import Image
    from wandb import Run as Session


def load_wandb() -> ModuleType:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    return wandb


@contextmanager
def wandb_failures() -> Iterator[None]:
    """Say in one line why wandb could not be reached."""
    wandb = load_wandb()
    from wandb.sdk.lib.service.service_connection import WandbApiFailedError

    try:
        yield
    except (wandb.Error, WandbApiFailedError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"wandb: {cause}; check the connection and `wandb login`, or add logger.mode=offline"
        ) from error


@contextmanager
def wandb_session(config: dict[str, Any], /, **settings: Any) -> Iterator["Session"]:
    """A wandb run that always ends, so that the jobs of a sweep do not merge."""
    wandb, logger = load_wandb(), config["logger"]
    outputs = Path(config["paths"]["outputs"]).expanduser()
    outputs.mkdir(parents=True, exist_ok=True)
    with wandb_failures():
        session = wandb.init(
            **{key: logger[key] for key in ("project", "entity", "mode")},
            dir=outputs,
            settings=wandb.Settings(console="off"),
            **settings,
        )
        exit_code = 1
        try:  # `with session` would print the traceback of any interruption
            yield session
            exit_code = 0
        finally:
            session.finish(exit_code)


def is_on_server(logger: dict[str, Any], wandb_id: str) -> bool:
    """Whether the project has this run. The id of a deleted one can never be used again."""
    wandb = load_wandb()
    with wandb_failures():
        api = wandb.Api({"entity": logger["entity"]} if logger["entity"] else None)
        try:
            api.run(f"{logger['project']}/{wandb_id}")
        except wandb.CommError as error:
            if not isinstance(error.exc, wandb.apis.public.RunNotFoundError):
                raise
            return False
    return True


def wandb_mode(logger: dict[str, Any]) -> str:
    """As asked for, or else as WANDB_MODE or `wandb offline` set it."""
    return logger["mode"] or load_wandb().setup().settings.mode


@dataclass
class Delivery:
    """How much of a run one wandb project has. `wandb.json` holds one for each project."""

    id: str = field(default_factory=lambda: os.urandom(6).hex())
    complete: bool = False
    next_step: int = 0
    """The first step that no earlier job wrote. Offline, there is no server to ask."""


def delivery_of(run: Run) -> Delivery | None:
    """None if the run was never sent to this project, or has been deleted there."""
    logger, stored = run.config["logger"], _deliveries(run).get(_destination(run))
    if stored is None:
        return None
    if wandb_mode(logger) != "online":
        # Without a count of the steps that it holds, a run cannot be continued offline.
        return Delivery(**stored) if stored["complete"] or "next_step" in stored else None
    if is_on_server(logger, stored["id"]):
        return Delivery(stored["id"], stored["complete"])
    return None


class Tracker:
    """Sends what is in a run's folder. Those rows are checkpointed, so none is ever retracted."""

    def __init__(self, run: Run, session: "Session", delivery: Delivery) -> None:
        self.run, self.session, self.delivery = run, session, delivery
        delivery.next_step = max(delivery.next_step, session.step)

    def send_curves(self) -> None:
        for step, row in read_curves(self.run.folder).items():
            if step >= self.delivery.next_step:
                self._send(step, row)

    def send_result(self, result: dict[str, Any]) -> None:
        panels = _per_scale_panels(result["metrics"])
        if (self.run.folder / "examples.npz").exists() and self.run.checkpoint.exists():
            examples, task = (
                load_examples(self.run.folder).items(),
                stored_task(self.run.checkpoint),
            )
            panels["predictions"] = [_image(*item, task) for item in examples]
        self._send(self.delivery.next_step, panels | result["metrics"])
        self.session.summary["parameters"] = result["parameters"]

    def _send(self, step: int, row: dict[str, Any]) -> None:
        self.session.log(row, step=step, commit=True)
        self.delivery.next_step = step + 1


@contextmanager
def tracking(run: Run) -> Iterator[Callable[[], None] | None]:
    """Follow a job in its wandb run. Yields what to call after each checkpoint, if anything."""
    sending = _sending(run, delivery_of(run) or Delivery())
    with ExitStack() as stack:
        if wandb_mode(run.config["logger"]) == "online":
            yield stack.enter_context(sending).send_curves
            return
        # Opened only at the end, because the unclosed file of a killed job stops `wandb sync`.
        try:
            yield None
        finally:
            stack.enter_context(sending)


def send_finished(run: Run) -> str:
    """Send a finished run, unless this project has it already. Returns its id in wandb."""
    delivery = delivery_of(run) or Delivery()
    if not delivery.complete:
        with _sending(run, delivery):
            pass
    return delivery.id


@contextmanager
def _sending(run: Run, delivery: Delivery) -> Iterator[Tracker]:
    """Open the delivery's wandb run. On leaving, send all that it lacks."""
    delivery.complete = False
    _store(run, delivery)
    choices, seed = run.choices, run.config["seed"]
    variant = choices.get("variant") or run.variant
    typed = {group: option for group, option in choices.items() if "/" not in group}
    labels = {"variant": variant, "run_id": run.id, "family": run.family, "choices": typed}
    try:
        with wandb_session(
            run.config,
            id=delivery.id,
            resume="allow",
            name=f"{variant}-seed{seed}",
            group=choices.get("experiment") or choices["data"],
            job_type="train",
            config=run.science | labels,
        ) as session:
            tracker = Tracker(run, session, delivery)
            try:
                yield tracker
            finally:
                tracker.send_curves()
            if result := run.result():
                tracker.send_result(result)
        delivery.complete = result is not None
    finally:
        _store(run, delivery)


def _destination(run: Run) -> str:
    logger = run.config["logger"]
    return f"{logger['entity']}/{logger['project']}/{wandb_mode(logger)}"


def _deliveries(run: Run) -> dict[str, dict[str, Any]]:
    path = run.folder / "wandb.json"
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} is damaged; delete it to send the run anew") from error


def _store(run: Run, delivery: Delivery) -> None:
    deliveries = _deliveries(run) | {_destination(run): asdict(delivery)}
    write_text(run.folder / "wandb.json", json.dumps(deliveries))


def _per_scale_panels(metrics: dict[str, float]) -> dict[str, Any]:
    wandb, panels = load_wandb(), {}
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


def _image(name: str, example: Example, task: Task) -> "Image":
    wandb = load_wandb()
    if labels := task.mask_labels():
        masks = {"truth": example.truth, "prediction": example.prediction}
        layers = {key: {"mask_data": mask, "class_labels": labels} for key, mask in masks.items()}
        return wandb.Image(to_rgb(example.image), caption=name, masks=layers)
    captions, pictures = zip(*task.draw_prediction(name, *example))
    return wandb.Image(np.hstack(pictures), caption=", ".join(captions))
