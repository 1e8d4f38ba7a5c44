"""`init=RUN`: starting from an earlier run's weights."""

from dataclasses import replace
from typing import Any

import torch

from morphoscale.datasets import Description, Folder, Source
from morphoscale.datasets.folder.unseen import trained_contents
from morphoscale.errors import InputError
from morphoscale.models import Predictor
from morphoscale.nn import Reduction
from morphoscale.runs.build import build_predictor
from morphoscale.runs.checkpoints import KEY, find_checkpoint, read_finished
from morphoscale.runs.sources import build_source

_MAY_DIFFER = ("lifting.", "reduction.")


def training_source(config: dict[str, Any]) -> Source:
    """A run's data. A folder does not score the images that the earlier run was trained on."""
    source = build_source(config)
    if config["init"] is not None and isinstance(source, Folder):
        source.trained_before = trained_contents(_earlier(config)[0])
    return source


def first_predictor(
    config: dict[str, Any], description: Description, is_resumed: bool = False
) -> Predictor:
    """With fresh weights, or with those of `init`.

    Each class takes the output of the earlier class of its name. A new class starts afresh, and so
    do the parameters of another lifting or reduction. The rest of the networks must agree.
    """
    load_weights = config["init"] is None and not is_resumed
    predictor = build_predictor(config["model"], description, load_weights)
    if config["init"] is None:
        return predictor
    trained_on, old = _earlier(config)
    if trained_on.channels != description.channels:
        raise InputError(
            f"init: {config['init']} takes {trained_on.channels} channels, and this data has "
            f"{description.channels}"
        )
    if trained_on.spatial_dims != description.spatial_dims:
        raise InputError(f"init: of {config['init']} and this data, only one has volumes")
    new = predictor.network.state_dict()
    by_class = _class_tensors(config["model"], description, new)
    rows = _rows(trained_on, description)
    if not by_class and any(row != earlier for row, earlier in rows.items()):
        raise InputError("init: the classes have another order, and the model takes no num_classes")
    reduction = getattr(predictor.network, "reduction", None)
    if isinstance(reduction, Reduction) and reduction.own_channels:
        rows[-1] = -1  # the output that weights the levels
    for name in sorted(old.keys() | new.keys()):
        skipped = int(name in by_class)
        if name in old and name in new and old[name].shape[skipped:] == new[name].shape[skipped:]:
            _copy(old[name], new[name], rows if skipped else None, by_class.get(name, 1))
        elif not name.startswith(_MAY_DIFFER):
            raise InputError(
                f"init: {config['init']} is another network ({name} differs); give the model "
                "settings that it was trained with, which its result.json lists"
            )
    return predictor


def _earlier(config: dict[str, Any]) -> tuple[Description, dict[str, torch.Tensor]]:
    """Its data and its network's weights. None of its classes is built, so it needs no trust."""
    checkpoint, prefix = read_finished(find_checkpoint(str(config["init"]))), "predictor.network."
    weights = {
        name.removeprefix(prefix): tensor
        for name, tensor in checkpoint["state_dict"].items()
        if name.startswith(prefix)
    }
    return Description(**checkpoint[KEY]["description"]), weights


def _class_tensors(
    model: dict[str, Any], description: Description, weights: dict[str, torch.Tensor]
) -> dict[str, int]:
    """Those that grow with one class more, and by how many rows."""
    with torch.random.fork_rng([]):
        larger = build_predictor(model, replace(description, classes=[*description.classes, ""]))
    grown = larger.network.state_dict()
    return {
        name: len(grown[name]) - len(tensor)
        for name, tensor in weights.items()
        if tensor.shape != grown[name].shape
    }


def _rows(trained_on: Description, description: Description) -> dict[int, int]:
    """The earlier row for each class that has one. As many mask values keep their order."""
    old, new = trained_on.classes, description.classes
    if description.mask_values and len(old) == len(new):
        return {index: index for index in range(len(new))}
    return {index: old.index(name) for index, name in enumerate(new) if name in old}


def _copy(old: torch.Tensor, new: torch.Tensor, rows: dict[int, int] | None, each: int) -> None:
    if rows is None:
        new.copy_(old)
    else:
        new.unflatten(0, (-1, each))[list(rows)] = old.unflatten(0, (-1, each))[list(rows.values())]
