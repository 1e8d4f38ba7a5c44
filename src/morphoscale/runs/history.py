"""How the settings have changed, so that a stored run keeps its id and its meaning.

An id covers a run's settings, and the Python default of each argument that they leave out. So a
changed default gives a new id by itself. A change that keeps the behaviour goes in a table here.
A user's class says the same with the attributes `added_settings` and `former_name`.
"""

from collections.abc import Callable
from typing import Any

from morphoscale.errors import InputError
from morphoscale.runs.signatures import DESCRIBED, signature_of
from morphoscale.runs.targets import as_plain

_RECIPE = "morphoscale.training.Recipe"

ADDED_SETTINGS: dict[str, dict[str, Any]] = {
    "morphoscale.datasets.Folder": {
        "intensity": "absolute",
        "masks": None,
        "task": None,
        "test_scales": None,
        "stack": None,
        "test_voxel_sizes": None,
    },
    **{
        f"morphoscale.datasets.{name}": {"validate": False}
        for name in ("NYUv2", "SunRGBD", "Stanford2D3DS")
    },
    "morphoscale.datasets.Shapes": {"gap": 2},
    "morphoscale.nn.GaussianLifting": {"c": 1.0},
    "morphoscale.nn.MorphPool2d": {"return_provenance": True},
    _RECIPE: {
        "loss": "cross_entropy",
        "class_weights": None,
        "object_radius": None,
        "turn": False,
        "blur": 0.0,
        "backbone_rate": 0.1,
        "jitter_power": 1.0,
        "tilt": 0.0,
        "shift": 0.0,
    },
}
"""Each new argument, with the value that behaves as before. That value is left out of the id."""

FORMER_NAMES: dict[str, str] = {}
"""For each renamed class, the name that it was released under. That name stays in the id."""

# The first release left these to Python, and out of its ids. This table never changes.
_FIRST_DEFAULTS: dict[str, dict[str, Any]] = {
    "morphoscale.nn.ClosingLifting": {"channels": 1},
    "morphoscale.nn.DilationLifting": {"channels": 1},
    "morphoscale.nn.ErosionLifting": {"channels": 1},
    "morphoscale.nn.OpeningLifting": {"channels": 1},
    "morphoscale.nn.SelfDualLifting": {"channels": 1},
    "morphoscale.nn.TopHatLifting": {"channels": 1},
    "morphoscale.nn.MorphPool2d": {"stride": 2},
    "morphoscale.nn.ParabolicStructure": {"t": 8.0},
    _RECIPE: {"epochs": None, "centre_crop": None},
}
_GIVEN_BY_THE_RUN = (
    "in_channels",
    "num_classes",
    "per_pixel",
    "spatial_dims",
    "voxel_size",
    "smallest_radius",
    "load_weights",
    "directory",
    "seed",
)

Node = dict[str, Any]
"""A `_target_` with its arguments."""


def identity(science: dict[str, Any]) -> dict[str, Any]:
    """What the id hashes. It may import the classes that `science` names."""
    recipe = _each_node({"_target_": _RECIPE} | science["recipe"], _identity)
    del recipe["_target_"]
    parts = {key: _each_node(science[key], _identity) for key in ("data", "model")}
    return science | parts | {"recipe": recipe}


def python_defaults(config: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By class, the defaults that a run's data and model rely on. Its checkpoint keeps them."""
    found: dict[str, dict[str, Any]] = {}

    def note(node: Node) -> Node:
        found.setdefault(_first_name(node["_target_"]), {}).update(_left_out(node))
        return node

    _each_node([config["data"], config["model"]], note)
    return found


def renamed(config: dict[str, Any]) -> dict[str, Any]:
    """A stored config with today's names. It imports nothing."""
    today = {former: name for name, former in FORMER_NAMES.items()}
    return _each_node(
        config, lambda node: node | {"_target_": today.get(node["_target_"], node["_target_"])}
    )


def with_past_defaults(config: dict[str, Any], may_import: Callable[[str], bool]) -> dict[str, Any]:
    """A stored config whose data and model spell out each default that was another at the time."""

    def spell_out(node: Node) -> Node:
        if not may_import(target := node["_target_"]):
            return node
        name, added = _first_name(target), _added(target)
        stored = config.get("python_defaults", {}).get(name, {})
        past = _FIRST_DEFAULTS.get(name, {}) | added | stored
        today = _left_out(node)
        changed = {
            key: past[key]
            for key in today.keys() & past.keys()
            if key in added or as_plain(past[key]) != as_plain(today[key])
        }
        for key, value in changed.items():
            if isinstance(value, dict) and DESCRIBED in value:
                raise InputError(
                    f"this run was trained when the default of {key} in {target} was "
                    f"{value[DESCRIBED]}; restore that default to load it"
                )
        return node | changed

    return config | {key: _each_node(config[key], spell_out) for key in ("data", "model")}


def _identity(node: Node) -> Node:
    name, added = _first_name(node["_target_"]), _added(node["_target_"])
    defaults = {
        key: value[DESCRIBED] if isinstance(value, dict) else as_plain(value)
        for key, value in _left_out(node).items()
    }
    settings = _without(defaults, _FIRST_DEFAULTS.get(name, {})) | node
    return _without(settings, added) | {"_target_": name}


def _left_out(node: Node) -> dict[str, Any]:
    """The defaults in force."""
    defaults = signature_of(node["_target_"])["defaults"]
    return {k: v for k, v in defaults.items() if k not in node and k not in _GIVEN_BY_THE_RUN}


def _without(settings: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in settings.items() if k not in values or v != as_plain(values[k])}


def _first_name(target: str) -> str:
    return signature_of(target)["former_name"] or FORMER_NAMES.get(target, target)


def _added(target: str) -> dict[str, Any]:
    """With those of its base classes, whose new arguments a user's class inherits."""
    signature = signature_of(target)
    added: dict[str, Any] = {}
    for name in (*signature["bases"], target):
        added |= ADDED_SETTINGS.get(name, {})
    return added | signature["added_settings"]


def _each_node(settings: Any, change: Callable[[Node], Node]) -> Any:
    if isinstance(settings, list):
        return [_each_node(entry, change) for entry in settings]
    if not isinstance(settings, dict):
        return settings
    settings = {key: _each_node(value, change) for key, value in settings.items()}
    return change(settings) if isinstance(settings.get("_target_"), str) else settings
