"""What can be wrong with a command line, each in one line that gives the remedy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import InterpolationKeyError, MissingMandatoryValue, OmegaConfBaseException

from morphoscale.errors import InputError
from morphoscale.runs.configs import Configs, Selection

NO_SWEEP = "this command does not sweep; give each setting one value"
_SLOTS = {
    "lifting": "model=scale_segmenter or scale_classifier",
    "scale_reduction": "model=scale_segmenter or scale_classifier",
    "pooling": "model=scale_segmenter, scale_classifier or down_up",
    "unpooling": "model=scale_segmenter or down_up, and a pooling other than none",
}
_FROM_DATA = {"model": "scale_segmenter", "recipe": "folder"}
_OPEN_SECTIONS = (
    *("hydra", "trainer", "data", "model"),
    *("recipe.optimizer", "recipe.schedule", "recipe.loss", *_SLOTS),
)


def is_for_hydra(key: str) -> bool:
    return key.lstrip("+").startswith(("hydra.", "hydra/"))


def check_override(override: Override, configs: Configs) -> None:
    key, typed = override.key_or_group, override.input_line
    if override.is_delete():
        raise InputError(f"{typed}: settings cannot be removed, only changed")
    if not (override.is_add() or override.is_force_add()):
        return
    if key in _SLOTS:
        raise InputError(f"drop the + from {typed}; it needs {_SLOTS[key]}")
    # Hydra adds any key with +. Only those that go to a constructor have an effect.
    if not (configs.options(key) or key.startswith(tuple(f"{s}." for s in _OPEN_SECTIONS))):
        raise InputError(f"nothing reads {typed}; + adds to {', '.join(_OPEN_SECTIONS)}")


def check_values(override: Override, values: Sequence[str], configs: Configs) -> None:
    key, options = override.key_or_group, configs.options(override.key_or_group)
    if not values:
        raise InputError(f"{override.input_line} is empty, so it stands for no run")
    if len(values) > 1 and (key in ("experiment", "launcher") or is_for_hydra(key)):
        raise InputError(f"{key} takes one value; run them one after another")
    if key == "hydra/sweeper":
        raise InputError("a sweep is always a grid, so hydra/sweeper has no effect")
    unknown = [value for value in values if value not in options]
    if options and unknown:
        raise InputError(f"{key}={unknown[0]} is unknown; choose from {', '.join(options)}")


def check_choices(configs: Configs, command: str, choices: dict[str, str]) -> None:
    """Raise for the first choice in a group that the command and the other choices do not have."""
    made: list[str] = []
    for group in sorted(choices, key=_depth):
        selection = configs.select(command, made)
        if not (group in selection.groups or group.startswith("+")):
            typed = f"{group}={choices[group]}"
            if group in _SLOTS:
                raise InputError(f"{typed} has no effect here; it needs {_SLOTS[group]}")
            if group in _FROM_DATA and "data" in selection.choices:
                raise InputError(_no_default(group))
            raise InputError(f"{typed} has no effect here; this command takes {_keys(selection)}")
        made.append(f"{group}={choices[group]}")


def check_files(selection: Selection) -> None:
    """Raise where a user's file has put its settings out of reach."""
    present = selection.settings.keys()
    for group in ("experiment", "variant"):
        if group in present and OmegaConf.is_dict(node := selection.settings[group]) and node:
            name = f"{group}/{selection.choices.get(group)}.yaml"
            raise InputError(f"nothing reads {name}; its first line must be `# @package _global_`")
    lacking = [group for group in _FROM_DATA if group not in present]
    if lacking and "data" in present:
        raise InputError(_no_default(lacking[0]))


def _no_default(group: str) -> str:
    return (
        f"the data set's file names no {group}; start it with `# @package _global_`, put its "
        f"settings under `data:`, and add `- /{group}: {_FROM_DATA[group]}` to its defaults"
    )


def _depth(group: str) -> int:
    """Earlier groups bring in the later ones."""
    order = ["experiment", "data", "variant", "layout", "model", *_SLOTS]
    return order.index(group) if group in order else len(order)


def check_keys(selection: Selection, values: dict[str, str]) -> None:
    """Raise for the first override that names a setting which the chosen files do not have."""
    for key in values:
        if key.startswith("+"):
            continue
        node: Any = OmegaConf.to_container(selection.settings)
        parts = key.split(".")
        if parts[0] not in node:
            raise InputError(f"{key} is unknown; this command takes {_keys(selection)}")
        for depth, part in enumerate(parts):
            known = sorted(node) if isinstance(node, dict) else []
            if part not in known:
                names = ", ".join(name for name in known if not name.startswith("_")) or "nothing"
                is_open = ".".join(parts[:depth]) in _OPEN_SECTIONS
                hint = f"; to add an argument of its class, write +{key}" if is_open else ""
                raise InputError(f"{key} is unknown; {'.'.join(parts[:depth])} takes {names}{hint}")
            node = node[part]


def _keys(selection: Selection) -> str:
    names = {*map(str, selection.settings), *selection.groups}
    return ", ".join(sorted(name for name in names if "/" not in name))


def check_settings(config: dict[str, Any], overrides: dict[str, str]) -> None:
    seed = config.get("seed", 0)
    if type(seed) is not int or not 0 <= seed < 2**32:
        raise InputError(f"seed={seed} is not a whole number from 0 to 2^32 − 1")
    for key in overrides:
        slot = key.lstrip("+").split(".")[0]
        if slot in _SLOTS and not _is_part_of(config.get("model"), config.get(slot), slot):
            raise InputError(f"{key} has no effect here; it needs {_SLOTS[slot]}")


def _is_part_of(model: Any, part: Any, slot: str) -> bool:
    """A user's model may take it under any name, or hold one of ours that does."""
    if not isinstance(model, dict):
        return False
    if part is None:
        return slot in model
    return any(value == part or _is_part_of(value, part, slot) for value in model.values())


@contextmanager
def in_one_line() -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} is required; add {error.full_key}=…") from error
    except InterpolationKeyError as error:
        key, cause = error.full_key, str(error).splitlines()[0]
        raise InputError(f"{key} has no value for these settings ({cause}); add {key}=…") from error
    except (HydraException, OmegaConfBaseException) as error:
        typed = f"{error.override}: " if hasattr(error, "override") else ""
        raise InputError(f"{typed}{str(error).splitlines()[0]}; settings are key=value") from error
