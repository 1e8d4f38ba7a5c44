"""The few rules by which a folder chooses its model and recipe, and saying what they chose."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from morphoscale.fingerprints import file_digest, folder_fingerprint
from morphoscale.layout import has_masks
from morphoscale.remembering import remembered

if TYPE_CHECKING:
    from torch import nn

    from morphoscale.datasets import Description
    from morphoscale.training import Recipe

LARGE_RADIUS, LARGE_SIDE = 16, 96
"""From these sizes in pixels, of objects or of images to classify, a pretrained network is used."""

_PRETRAINED_ONLY = (
    *("backbone", "weights", "largest_trained", "strides"),
    *("smallest", "finest", "largest", "overlap"),
)
_SMALL_NETWORKS = (
    *("width", "widths", "skip", "scale_size", "reduction"),
    *("lifting", "pooling", "unpooling", "scale_reduction"),
)
"""Settings of `model`, or config groups, that choose one kind of network."""


def layout_for(data: dict[str, Any], overrides: Collection[str], model: str | None) -> str:
    """The file in `configs/layout` for a folder's `data` settings.

    `model` is the one that the user chose, if any. Settings of a small network choose that network.
    """
    root = Path(str(data["root"])).expanduser()
    keys = {key.lstrip("+").removeprefix("model.").partition(".")[0] for key in overrides}
    kind = "masks" if has_masks(root, data.get("masks")) else "classes"
    task, is_large, spatial_dims = _facts(root, data)
    kind = "objects" if task == "instances" else kind
    if spatial_dims == 3:
        return f"volume_{kind}"
    if kind == "objects":
        return kind
    if model:
        is_large = model.startswith("pretrained")
    elif keys.intersection(_PRETRAINED_ONLY):
        is_large = True
    elif keys.intersection(_SMALL_NETWORKS):
        is_large = False
    return f"large_{kind}" if is_large else kind


def _facts(root: Path, data: dict[str, Any]) -> tuple[str, bool, int]:
    """The task, whether what is to be seen is large, and the axes. Only training images count."""

    def learn(_: str) -> list[Any]:
        from morphoscale.runs.sources import build_source

        source = build_source({"data": data, "paths": {"data": "data"}, "seed": 0})
        described = source.describe()
        if described.radii:
            is_large = described.radii[1] >= LARGE_RADIUS
        else:
            is_large = (described.usual_side or 0) >= LARGE_SIDE
        return [described.task, is_large, described.spatial_dims]

    settings = json.dumps(data | {"root": None}, sort_keys=True, default=str)
    stamp = f"{folder_fingerprint(root, data.get('masks'))} {file_digest(Path(__file__))}"
    task, is_large, spatial_dims = remembered(root, "defaults", {settings: stamp}, learn)[settings]
    return task, is_large, spatial_dims


def plan(name: str, network: "nn.Module", recipe: "Recipe", description: "Description") -> str:
    """What a run on a folder will do, with the measurements that it follows from."""
    lines = {"measured": _measured(description), "model": name}
    if lifting := getattr(network, "lifting", None):
        trained, used = (_listed(lifting.train(mode).spacings) for mode in (True, False))
        lifting.train(network.training)
        lines["levels"] = f"spacings {used}" + ("" if trained == used else f"; {trained} to train")
    from morphoscale.training.zooming import crop_size

    size = (
        "×".join(map(str, crop_size(recipe.crop, description))) if recipe.crop else "whole images"
    )
    zoom = f", zoomed to objects of radius {recipe.object_radius:g}" if recipe.object_radius else ""
    lines["crops"] = size + zoom
    changes = {
        "mirroring": recipe.flip,
        "quarter turns": recipe.turn,
        f"scale by up to {2**recipe.scale_jitter:.2g}× either way": recipe.scale_jitter,
        "blur": recipe.blur,
        "light and noise": description.exposure,
    }
    lines["augmenting"] = ", ".join(change for change, is_on in changes.items() if is_on)
    return "\n".join(f"  {key:12} {text}" for key, text in lines.items() if text)


def _measured(description: "Description") -> str:
    if description.radii:
        rule = f" (pretrained from {LARGE_RADIUS})" if description.task == "segmentation" else ""
        rule = rule if description.spatial_dims == 2 else ""
        return f"objects have a usual radius of {description.radii[1]:g} pixels{rule}"
    if (side := description.usual_side) and description.spatial_dims == 2:
        return f"images have a usual side of {side} pixels (pretrained from {LARGE_SIDE})"
    return ""


def _listed(spacings: list[float]) -> str:
    return " ".join(f"{spacing:g}" for spacing in spacings)
