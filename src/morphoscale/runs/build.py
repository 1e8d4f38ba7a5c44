"""Building a run's parts from its config."""

import inspect
from typing import Any

from hydra.utils import get_object, instantiate
from torch import nn

from morphoscale.datasets import Description
from morphoscale.errors import InputError
from morphoscale.models import DenseNetwork, Network, Predictor
from morphoscale.nn import Lifting
from morphoscale.runs.faults import settings_of
from morphoscale.tasks import task_of


def build_predictor(
    model: dict[str, Any], description: Description, load_weights: bool = False
) -> Predictor:
    """A backbone gets its pretrained weights only with `load_weights`, which may go online."""
    task, radius = task_of(description), description.radii[0] if description.radii else None
    network = build_network(
        model,
        description.channels,
        task.outputs,
        task.per_pixel,
        spatial_dims=description.spatial_dims,
        smallest_radius=radius,
        load_weights=load_weights,
    )
    if description.voxel_size and isinstance(lifting := getattr(network, "lifting", None), Lifting):
        lifting.set_voxel_size(description.voxel_size)
    return Predictor(
        network,
        description.offset,
        description.span,
        description.exposure,
        description.spatial_dims,
    )


def build_network(
    model: dict[str, Any], channels: int, outputs: int, per_pixel: bool, **more: Any
) -> nn.Module:
    """The constructor gets those of the data's facts that it has a parameter for."""
    facts = {"in_channels": channels, "num_classes": outputs, "per_pixel": per_pixel, **more}
    if typed := facts.keys() & model.keys():
        raise InputError(f"model.{min(typed)} comes from the data; leave it out")
    with settings_of("model"):
        accepted = inspect.signature(get_object(model["_target_"])).parameters
        network = instantiate(
            model, _convert_="all", **{k: v for k, v in facts.items() if k in accepted}
        )
    if isinstance(network, Network) and isinstance(network, DenseNetwork) != per_pixel:
        valid = "scale_segmenter, unet, cnn, down_up" if per_pixel else "scale_classifier, cnn"
        raise InputError(
            f"{type(network).__name__} does not suit this data; choose model from {valid}"
        )
    return network


def build_recipe(config: dict[str, Any]) -> Any:
    from morphoscale.training import Recipe

    with settings_of("recipe"):
        return Recipe(**instantiate(config["recipe"], _convert_="all"))
