"""Taking one run from wherever it is to its result."""

import copy
import logging
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Trainer

from morphoscale.datasets import Source
from morphoscale.errors import DivergedError, InputError
from morphoscale.files import locked, remove_partials
from morphoscale.runs import cluster, machine
from morphoscale.runs.build import build_recipe
from morphoscale.runs.checkpoints import CHECKPOINT_FORMAT, KEY, read_checkpoint
from morphoscale.runs.defaults import plan
from morphoscale.runs.examples import save_data_sheet, save_examples
from morphoscale.runs.provenance import UNKNOWN, Hardware, hardware_of, hardware_so_far, provenance
from morphoscale.runs.run import Run
from morphoscale.runs.saving import CheckpointFiles, Saving, write_curves
from morphoscale.runs.tracking import send_finished, tracking
from morphoscale.runs.warm_start import first_predictor, training_source
from morphoscale.tasks import task_of
from morphoscale.training import DataModule, Learner
from morphoscale.training.callbacks import Calibration, Curves, Progress

_SCRATCH = ".decoded"
log = logging.getLogger("morphoscale")


def complete(run: Run) -> bool:
    """Train or resume, unless it has finished (False). No result is written that is not whole."""
    source = training_source(run.config)
    source.require()
    fingerprint = source.fingerprint()
    processes = machine.build_trainer(run.config)
    cluster.connect(processes)
    if not machine.is_first_process():
        if has_work := cluster.broadcast(processes, True):
            _train_and_test(run, source, fingerprint)
        return has_work
    uses_wandb = run.config["logger"]["name"] == "wandb"
    with _locked(run), ExitStack() as stack:
        _set_aside_if_stale(run, fingerprint)
        if not cluster.broadcast(processes, run.result() is None):
            if uses_wandb:
                send_finished(run)
            return False
        if summary := source.summary():
            save_data_sheet(sheet := run.folder / "data.png", source)
            place = run.config["data"].get("root", "the data")
            print(f"Found in {place}:\n{summary}\n  check it in {sheet}")
        stack.enter_context(_logging_to(run.folder))
        _say(f"{'Resuming' if run.checkpoint.exists() else 'Starting'} {run.folder.name}")
        on_save = stack.enter_context(tracking(run)) if uses_wandb else None
        _train_and_test(run, source, fingerprint, on_save)
    return True


def _train_and_test(
    run: Run, source: Source, fingerprint: str, on_save: Callable[[], None] | None = None
) -> None:
    config, description = run.config, source.describe()
    torch.manual_seed(config["seed"])
    recipe = build_recipe(config)
    predictor = first_predictor(config, description, run.checkpoint.exists())
    if machine.is_first_process() and source.summary():
        _say(f"Training with:\n{plan(_model_name(run), predictor.network, recipe, description)}")
    learner = Learner(predictor, task_of(description), recipe)
    stored = read_checkpoint(run.checkpoint)[KEY] if run.checkpoint.exists() else None
    if stored and stored["description"]["classes"] != description.classes:
        raise InputError(
            f"{run.folder} was begun with other classes than its data is now read to have; "
            "move it away to train from the start"
        )
    hardware = hardware_so_far(stored) if stored else []
    record: dict[str, Any] = {
        "format": CHECKPOINT_FORMAT,
        "config": _with_absolute_paths(config),
        "description": asdict(description),
        "fingerprint": fingerprint,
        "hardware": hardware,
    }
    curves, calibration = Curves(), Calibration()
    saving = Saving(run.folder, record, curves, config["checkpoint_seconds"], on_save)
    steps = recipe.total_steps(len(source.train()))
    trainer = machine.build_trainer(
        _with_precision_kept(config, hardware),
        plugins=(CheckpointFiles(),),
        callbacks=[curves, saving, Progress(curves), calibration],
        max_epochs=1,
        val_check_interval=max(steps // config["validations"], 1),
        limit_val_batches=None if source.validation() else 0,
        num_sanity_val_steps=0,
    )
    if machine.is_first_process():
        _name_device(trainer, config["trainer"]["accelerator"], hardware)
    if hardware_of(trainer) not in hardware[-1:]:
        hardware.append(hardware_of(trainer))
    data = DataModule(
        source, recipe, machine.workers(config, trainer), scratch=run.folder / _SCRATCH
    )
    if not (stored and stored["trained"]):
        trainer.fit(
            learner,
            datamodule=data,
            ckpt_path=run.checkpoint if stored else None,
            weights_only=True,
        )
        record["description"]["thresholds"] = calibration.thresholds
        saving.finish(trainer)

    # Every rank tests the stored weights, exactly as a later evaluation will.
    checkpoint = read_checkpoint(run.checkpoint)
    learner.load_state_dict(checkpoint["state_dict"])
    thresholds = checkpoint[KEY]["description"].get("thresholds")
    learner.task = task_of(replace(description, thresholds=thresholds))
    started = time.monotonic()
    trainer.test(learner, datamodule=data, verbose=False)
    if not trainer.is_global_zero:
        return
    if not all(torch.tensor(list(learner.scores.values())).isfinite()):
        raise DivergedError("the test scores are not finite")
    rows = checkpoint["callbacks"][curves.state_key]["rows"]
    write_curves(run.folder, rows)
    curve = f"val/{learner.task.main_metric}"
    save_examples(run.folder, predictor, source, learner.task)
    run.write_result(
        metrics=learner.scores,
        validation={step: row[curve] for step, row in rows.items() if curve in row},
        parameters=sum(parameter.numel() for parameter in predictor.parameters()),
        data={
            "origin": description.origin,
            "fingerprint": fingerprint,
            "classes": description.classes,
        },
        seconds={"train": checkpoint[KEY]["seconds"], "test": time.monotonic() - started},
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        **({"thresholds": thresholds} if thresholds else {}),
        **provenance(hardware),
    )
    log.info("Finished: %s", learner.scores)


def _model_name(run: Run) -> str:
    backbone = run.config["model"].get("backbone")
    return f"{run.choices['model']}, on {backbone}" if backbone else run.choices["model"]


def _with_precision_kept(config: dict[str, Any], earlier: list[Hardware]) -> dict[str, Any]:
    """`auto` is decided once for a run, even if it resumes on other hardware."""
    if not earlier or earlier[-1]["precision"] == UNKNOWN:
        return config
    return config | {"trainer": config["trainer"] | {"precision": earlier[-1]["precision"]}}


def _name_device(trainer: Trainer, accelerator: str, earlier: list[Hardware]) -> None:
    kind, hardware = trainer.strategy.root_device.type, hardware_of(trainer)
    count = f"{hardware['devices']} × " if hardware["devices"] > 1 else ""
    _say(f"Device: {count}{kind} ({hardware['device']}), precision {hardware['precision']}")
    if accelerator == "auto" and (fault := machine.gpu_fault()):
        _say(f"  The GPU is not used: {fault}")
    if earlier and earlier[-1]["precision"] == UNKNOWN:
        _say("  The checkpoint does not record its precision, which may have been another")
    if hardware["precision"] == "bf16-mixed" and not machine.computes_in_bfloat16(kind):
        _say("  This device only emulates bfloat16, which is slow")


def _say(line: str) -> None:
    """On the terminal and in `train.log`."""
    log.info(line)
    print(line, flush=True)


def _with_absolute_paths(config: dict[str, Any]) -> dict[str, Any]:
    """So that the run can be evaluated from any folder."""
    config = copy.deepcopy(config)
    for section, key in [("paths", "data"), ("data", "root")]:
        if key in config[section]:
            config[section][key] = str(Path(config[section][key]).expanduser().resolve())
    return config


@contextmanager
def _locked(run: Run) -> Iterator[None]:
    with locked(run.locks / f"{run.id}.lock", run.folder.name):
        remove_partials(run.folder)
        shutil.rmtree(run.folder / _SCRATCH, ignore_errors=True)  # a kill leaves it behind
        try:
            yield
        finally:
            shutil.rmtree(run.folder / _SCRATCH, ignore_errors=True)


def _set_aside_if_stale(run: Run, fingerprint: str) -> None:
    if result := run.result():
        stored = result["data"]["fingerprint"]
    elif run.checkpoint.exists():
        stored = read_checkpoint(run.checkpoint)[KEY]["fingerprint"]
    else:
        return
    if stored != fingerprint:
        aside = run.folder.parents[1] / "superseded" / f"{run.folder.name}-{time.time_ns()}"
        aside.parent.mkdir(exist_ok=True)
        run.folder.rename(aside)
        print(f"The data has changed, so this run starts again; the old one is in {aside}")


@contextmanager
def _logging_to(folder: Path) -> Iterator[None]:
    """The libraries' warnings and any traceback go to `train.log`."""
    folder.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(folder / "train.log", encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.setLevel(logging.INFO)
    logging.getLogger().addHandler(handler)
    try:
        yield
    except BaseException:
        log.exception("Stopped")
        raise
    finally:
        logging.getLogger().removeHandler(handler)
        handler.close()
