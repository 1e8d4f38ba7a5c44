"""Building a run's parts from its config."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate

from morphoscale.datasets import Description, Source
from morphoscale.errors import InputError, MissingDataError
from morphoscale.models import DenseNetwork, Network, Predictor
from morphoscale.runs.run import Run


def build_source(config: dict[str, Any]) -> Source:
    settings = dict(config["data"])
    with settings_of("data"):
        kind = get_object(settings.pop("_target_"))
        return kind(directory=config["paths"]["data"], seed=config["seed"], **settings)


def build_predictor(model: dict[str, Any], description: Description) -> Predictor:
    per_pixel = description.task != "classification"
    network = build_network(model, description.channels, len(description.classes), per_pixel)
    return Predictor(network, description.offset, description.span)


def build_network(model: dict[str, Any], channels: int, classes: int, per_pixel: bool) -> Network:
    facts = {"in_channels": channels, "num_classes": classes, "per_pixel": per_pixel}
    for name in facts.keys() & model.keys():
        raise InputError(f"model.{name} comes from the data; leave it out")
    with settings_of("model"):
        accepted = inspect.signature(get_object(model["_target_"])).parameters
        network = instantiate(
            model, _convert_="all", **{k: v for k, v in facts.items() if k in accepted}
        )
    if isinstance(network, DenseNetwork) != per_pixel:
        valid = "scale_segmenter, unet, cnn, down_up" if per_pixel else "scale_classifier, cnn"
        raise InputError(
            f"{type(network).__name__} does not suit this data; choose model from {valid}"
        )
    return network


def check_run(run: Run) -> int:
    """Raise for whatever would stop a run after it had started; return its number of devices."""
    from morphoscale.runs.machine import build_trainer

    config, source = run.config, build_source(run.config)
    network = build_network(config["model"], 1, 2, not source.is_classification())
    pooling, unpooling = (run.choices.get(slot) for slot in ("pooling", "unpooling"))
    if pooling == "strided" and unpooling != "bilinear":
        raise InputError("pooling=strided has no winners to put back; choose unpooling=bilinear")
    recipe = build_recipe(config)
    with settings_of("model"), torch.no_grad():
        network.eval()(torch.zeros(1, 1, 8, 8))
    with settings_of("recipe"):
        recipe.schedule(recipe.optimizer(network.parameters()), 10)
    devices = build_trainer(config).world_size
    source.require()
    return devices


def build_recipe(config: dict[str, Any]) -> Any:
    from morphoscale.training import Recipe

    with settings_of("recipe"):
        return Recipe(**instantiate(config["recipe"], _convert_="all"))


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


@contextmanager
def settings_of(section: str) -> Iterator[None]:
    """Blame a constructor's complaint on the settings."""
    try:
        yield
    except InputError:
        raise
    except (InstantiationException, ImportError, TypeError, ValueError) as error:
        cause = error.__cause__ if isinstance(error, InstantiationException) else None
        raise InputError(f"{section}: {str(cause or error).splitlines()[0]}") from error
