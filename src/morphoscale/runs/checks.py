"""Trying a run's parts before it starts."""

from typing import Any

import torch

from morphoscale.datasets import Folder, Source
from morphoscale.errors import InputError
from morphoscale.models import Network
from morphoscale.runs.build import build_recipe
from morphoscale.runs.faults import settings_of
from morphoscale.runs.machine import build_trainer
from morphoscale.runs.run import Run
from morphoscale.runs.warm_start import first_predictor, training_source
from morphoscale.tasks import task_of
from morphoscale.training import Recipe
from morphoscale.training.checking import CheckedSamples
from morphoscale.training.stream import planned_side
from morphoscale.training.zooming import check_framing

_TRIAL_SIDE = 8


def check_run(run: Run) -> int:
    """Raise for whatever would stop a run after it had started; return its number of devices."""
    source = training_source(run.config)
    pooling, unpooling = (run.choices.get(slot) for slot in ("pooling", "unpooling"))
    if pooling == "strided" and unpooling != "bilinear":
        raise InputError("pooling=strided has no winners to put back; choose unpooling=bilinear")
    if not isinstance(count := run.config["validations"], int) or count < 1:
        raise InputError(f"validations must be a whole number from 1, not {count!r}")
    is_submitted = run.choices.get("hydra/launcher") == "submitit_slurm"
    devices = build_trainer(_without_gpus(run.config) if is_submitted else run.config).world_size
    if not run.result_file.exists():  # a finished run has passed, and need not read its data
        _try_training(run, source, devices)
        source.require()
        _try_reading(source)
    source.require()
    return devices


def _try_reading(source: Source) -> None:
    if not (len(source.train()) and source.tests() and all(map(len, source.tests().values()))):
        raise InputError("data: train() and each of tests() must have a sample")
    if not isinstance(source, Folder):  # which has read all its files
        CheckedSamples(source.train(), task_of(source.describe())).stored(0)


def _without_gpus(config: dict[str, Any]) -> dict[str, Any]:
    """With the CPU standing in for them, because a login node has none of its jobs' GPUs."""
    trainer = dict(config["trainer"])
    if trainer["accelerator"] in ("auto", "gpu", "cuda"):
        trainer["accelerator"] = "cpu"
        if isinstance(trainer["devices"], list):
            trainer["devices"] = len(trainer["devices"])
        elif trainer["devices"] == -1:
            trainer["devices"] = "auto"
    return config | {"trainer": trainer}


def _try_training(run: Run, source: Source, devices: int) -> None:
    recipe, description = build_recipe(run.config), source.describe()
    network = first_predictor(run.config, description, run.checkpoint.exists()).network
    check_framing(recipe, description)
    task_of(description).loss(recipe.loss, recipe.class_weights)
    with settings_of("recipe"):
        recipe.schedule(recipe.optimizer(network.parameters()), 10)
    if not isinstance(network, Network):  # a user's own may not take the sizes tried below
        return
    axes = description.spatial_dims
    with settings_of("model"), torch.no_grad():
        network.eval()(torch.zeros(1, description.channels, *[_TRIAL_SIDE] * axes))
    if recipe.batch_size == devices:
        side, remedy = _smallest_side(recipe, source)
        if not _trains_on_one_image(network, description.channels, side, axes):
            raise InputError(
                f"recipe.batch_size={recipe.batch_size} gives a device one image, and at "
                f"{side}×{side} this model leaves one pixel of it to normalise; "
                f"raise recipe.batch_size{remedy}"
            )


def _smallest_side(recipe: Recipe, source: Source) -> tuple[int, str]:
    """The longer side of the smallest training image, and the setting that would enlarge it."""
    if recipe.crop:
        return recipe.crop, " or recipe.crop"
    if recipe.centre_crop:
        return planned_side(recipe.centre_crop[0]), " or recipe.centre_crop"
    source.require()
    samples = source.train()
    count = len(samples) if isinstance(source, Folder) else 1
    return min(max(samples[index][0].shape[1:]) for index in range(count)), ""


def _trains_on_one_image(network: Network, channels: int, side: int, axes: int) -> bool:
    """Batch normalisation needs two values. Smaller images are tried first, being quicker."""
    for trial in [*(2**power for power in range(4, (side - 1).bit_length())), side]:
        try:
            with torch.no_grad():
                network.train()(torch.zeros(1, channels, *[trial] * axes))
        except ValueError as error:
            if "value per channel" not in str(error):
                raise
        else:
            return True
    return False
