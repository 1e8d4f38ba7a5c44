"""Trying a run's parts before it starts."""

import torch

from morphoscale.errors import InputError
from morphoscale.runs.build import build_network, build_recipe, build_source
from morphoscale.runs.faults import settings_of
from morphoscale.runs.machine import build_trainer
from morphoscale.runs.run import Run


def check_run(run: Run) -> int:
    """Raise for whatever would stop a run after it had started; return its number of devices."""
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
