"""Turning a command line into the configs that it stands for, or into one line on what is wrong."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from morphoscale.errors import InputError
from morphoscale.runs.run import Run

MOST_RUNS = 10_000
_SLOTS = {
    "lifting": "model=scale_segmenter or scale_classifier",
    "scale_reduction": "model=scale_segmenter or scale_classifier",
    "pooling": "model=scale_segmenter, scale_classifier or down_up",
    "unpooling": "model=scale_segmenter or down_up, and a pooling other than none",
}
_OPEN_SECTIONS = ("hydra", "trainer", "data", "model", "recipe.optimizer", *_SLOTS)


@dataclass
class Cell:
    """One point of a grid of overrides."""

    config: dict[str, Any]
    choices: dict[str, str]
    """The option chosen in each config group."""
    overrides: dict[str, str]
    """As typed, with those of the experiment."""
    is_multirun: bool
    """Whether an experiment or a launcher makes it a sweep, however few its runs."""

    def run(self) -> Run:
        return Run(self.config, self.choices)


def chosen_options(hydra: Any) -> dict[str, str]:
    return {group: option for group, option in hydra.runtime.choices.items() if option}


def compose_grid(
    arguments: Sequence[str], config_name: str = "train", limit: int | None = None
) -> list[Cell]:
    """Every combination of the sweeps in `arguments` and in the experiment that they name.

    With `limit`, only that many from the start.
    """
    with initialize_config_module("morphoscale.configs", version_base="1.3"), _in_one_line():
        axes = _expand(arguments)
        if "experiment" in axes:
            if len(axes["experiment"]) > 1:
                raise InputError("experiment takes one name; run them one after another")
            experiment = compose(config_name, [f"experiment={axes['experiment'][0]}"], True)
            params = experiment.hydra.sweeper.params or {}
            axes = _expand([f"{key}={value}" for key, value in params.items()]) | axes
        composed: dict[tuple[tuple[str, str], ...], Cell] = {}
        cells: list[Cell] = []
        for values in itertools.islice(itertools.product(*axes.values()), limit):
            if len(cells) == MOST_RUNS:
                raise InputError(f"this sweep has more than {MOST_RUNS:,} runs; split it")
            overrides = dict(zip(axes, values))
            # Composing is slow, and cells that differ in the seed alone compose alike.
            shared = tuple(item for item in overrides.items() if item[0] != "seed")
            if shared not in composed:
                composed[shared] = _compose(config_name, overrides)
            cell = replace(copy.deepcopy(composed[shared]), overrides=overrides)
            if "seed" in overrides:
                cell.config["seed"] = _seed(overrides["seed"])
            cells.append(cell)
        return cells


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise InputError(f"seed={text} is not a whole number from 0 to 2^32 − 1")
    return int(text)


def _expand(arguments: Sequence[str]) -> dict[str, list[str]]:
    loader = GlobalHydra.instance().config_loader()
    axes = {}
    for override in OverridesParser.create(loader).parse_overrides(list(arguments)):
        if override.is_delete():
            raise InputError(f"{override.input_line}: settings cannot be removed, only changed")
        key, values = override.get_key_element(), _values(override)
        if not values:
            raise InputError(f"{override.input_line} is empty, so it stands for no run")
        if key.startswith("+"):
            _check_addition(override)
        if options := loader.get_group_options(override.key_or_group):
            for value in set(values) - set(options):
                raise InputError(f"{key}={value} is unknown; choose from {', '.join(options)}")
        axes[key] = list(dict.fromkeys(values))
    return axes


def _check_addition(override: Override) -> None:
    """Hydra adds any key with +. Only those that go to a constructor have an effect."""
    key, typed = override.key_or_group, override.input_line
    if key in _SLOTS:
        raise InputError(f"drop the + from {typed}; it needs {_SLOTS[key]}")
    if not any(key.startswith(f"{section}.") for section in _OPEN_SECTIONS):
        raise InputError(f"nothing reads {typed}; + adds to {', '.join(_OPEN_SECTIONS)}")


def _values(override: Override) -> list[str]:
    if override.is_sweep_override():
        return list(itertools.islice(override.sweep_string_iterator(), MOST_RUNS + 1))
    return [override.get_value_element_as_str()]


def _compose(config_name: str, overrides: dict[str, str]) -> Cell:
    lines = [f"{key}={value}" for key, value in overrides.items()]
    try:
        config = compose(config_name, lines, return_hydra_config=True)
    except HydraException:
        _explain(config_name, overrides)
        raise
    settings = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    plain: Any = OmegaConf.to_container(settings, resolve=True, throw_on_missing=True)
    for key in overrides:
        slot = key.lstrip("+").split(".")[0]
        used = plain.get("model", {})
        if slot in _SLOTS and {"scale_reduction": "reduction"}.get(slot, slot) not in used:
            raise InputError(f"{key} has no effect here; it needs {_SLOTS[slot]}")
    choices = chosen_options(config.hydra)
    is_multirun = config.hydra.mode == RunMode.MULTIRUN or choices["hydra/launcher"] != "basic"
    return Cell(plain, choices, overrides, is_multirun)


def _explain(config_name: str, overrides: dict[str, str]) -> None:
    """Raise for the first override that names something which the chosen options do not have."""
    loader = GlobalHydra.instance().config_loader()
    groups = {key: value for key, value in overrides.items() if loader.get_group_options(key)}
    chosen = [f"{key}={value}" for key, value in groups.items() if key not in _SLOTS]
    for slot in (slot for slot in _SLOTS if slot in groups):
        if slot not in compose(config_name, chosen, True).hydra.runtime.choices:
            raise InputError(f"{slot}={groups[slot]} has no effect here; it needs {_SLOTS[slot]}")
        chosen.append(f"{slot}={groups[slot]}")
    config = compose(config_name, chosen, True)
    for key in (key for key in overrides if key not in groups and not key.startswith("+")):
        node: Any = OmegaConf.to_container(config)
        node = dict.fromkeys(config.hydra.runtime.choices) | node
        for depth, part in enumerate(parts := key.split(".")):
            known = sorted(node) if isinstance(node, dict) else []
            if part not in known:
                names = [n for n in known if not n.startswith(("_", "hydra")) and "/" not in n]
                where = ".".join(parts[:depth]) or "this command"
                raise InputError(f"{key} is unknown; {where} takes {', '.join(names) or 'nothing'}")
            node = node[part]


@contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} is required; add {error.full_key}=…") from error
    except (HydraException, OmegaConfBaseException) as error:
        typed = f"{error.override}: " if hasattr(error, "override") else ""
        raise InputError(f"{typed}{str(error).splitlines()[0]}; settings are key=value") from error
