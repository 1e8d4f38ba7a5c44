"""Turning a command line into the configs that it stands for, or into one line on what is wrong.

This is the only place where settings are composed. A job is handed its finished config.
"""

import copy
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from morphoscale.errors import InputError
from morphoscale.runs import mistakes
from morphoscale.runs.arguments import CommandLine
from morphoscale.runs.configs import BUDGETS, Configs, Selection, open_configs
from morphoscale.runs.defaults import layout_for
from morphoscale.runs.history import python_defaults
from morphoscale.runs.run import Run

MOST_RUNS = 10_000
Overrides = dict[str, str]
"""One value for each key, both in Hydra's grammar."""


@dataclass
class Cell:
    """One point of a grid of overrides."""

    config: dict[str, Any]
    choices: dict[str, str]
    """The option chosen in each config group."""
    overrides: Overrides
    """As typed, with those of the experiment."""
    command: str
    line: CommandLine
    is_swept: bool
    """Whether `-m`, the experiment or an override makes it a sweep, however few its runs."""

    def run(self) -> Run:
        config = self.config | {"python_defaults": python_defaults(self.config)}
        if config["init"] is not None:
            from morphoscale.runs.checkpoints import weights_fingerprint

            config["init_weights"] = weights_fingerprint(str(config["init"]))
        return Run(config, self.choices)


def compose_grid(
    arguments: Sequence[str], command: str = "train", limit: int | None = None
) -> list[Cell]:
    """Every combination of the sweeps in `arguments` and in the experiment that they name.

    With `limit`, only that many from the start.
    """
    line = CommandLine.parse(arguments)
    with composing(line.config_dir) as configs:
        typed = _parse(configs, line.overrides)
        planned = _parse(configs, _experiments_sweep(configs, command, _axes(configs, typed)))
        axes = _axes(configs, [*planned, *typed])
        if math.prod(map(len, axes.values())) > MOST_RUNS:
            raise InputError(f"this sweep has more than {MOST_RUNS:,} runs; split it")
        is_swept = any([line.has_multirun_flag, planned, *(o.is_sweep_override() for o in typed)])
        points = itertools.islice(itertools.product(*axes.values()), limit)
        grid = [dict(zip(axes, values)) for values in points]
        return [
            Cell(config, dict(selection.choices), overrides, command, line, is_swept)
            for overrides, (selection, config) in zip(grid, _compose_each(configs, command, grid))
        ]


def compose_data(arguments: Sequence[str], own: dict[str, Any]) -> dict[str, Any]:
    """A run's `own` data settings, changed by the overrides of `data` in `arguments`.

    Another data set keeps those that it has too. A `data.root` alone stands for `data=folder`.
    """
    line = CommandLine.parse(arguments)
    with composing(line.config_dir) as configs:
        overrides = _one_value_each(_axes(configs, _parse(configs, line.overrides)))
        if "data.root" in overrides and "root" not in own:
            overrides.setdefault("data", "folder")
        choice = {key: value for key, value in overrides.items() if key == "data"}
        named = _choose(configs, "prepare", choice)
        settings: Any = OmegaConf.to_container(named.settings)
        defaults = settings["data"]
        if choice and defaults["_target_"] != own["_target_"]:
            kept = {key: own[key] for key in defaults if key in own and key != "_target_"}
            settings["data"] = defaults | _literal(kept)
        else:
            settings["data"] = _literal(own)
        beneath = OmegaConf.create(settings, flags={"struct": True})
        return _settings(configs, replace(named, settings=beneath), overrides)["data"]


def _literal(stored: Any) -> Any:
    """What a checkpoint holds is never an interpolation, whatever it looks like."""
    if isinstance(stored, dict):
        return {key: _literal(value) for key, value in stored.items()}
    if isinstance(stored, list | tuple):
        return [_literal(value) for value in stored]
    if isinstance(stored, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", stored)
    return stored


def experiment_files(configs: Configs, command: str, name: str) -> Selection:
    """An experiment with the files that it brings in, for its sweep and its study."""
    axes = _axes(configs, _parse(configs, [f"experiment={name}"]))
    return _choose(configs, command, _one_value_each(axes))


def for_hydra(
    configs: Configs, command: str, words: Sequence[str]
) -> tuple[ConfigLoader, list[str]]:
    """The loader and the overrides with which Hydra itself arrives at the same settings."""
    overrides = _one_value_each(_axes(configs, _parse(configs, words)))
    selection = _select(configs, command, overrides)
    if "layout" in selection.choices:
        overrides["layout"] = selection.choices["layout"]
    return configs.loader(_budget(selection, overrides)), _as_lines(overrides)


@contextmanager
def composing(config_dir: Path | None) -> Iterator[Configs]:
    with open_configs(config_dir) as configs, mistakes.in_one_line():
        yield configs


def _parse(configs: Configs, words: Sequence[str]) -> list[Override]:
    for word in words:
        if word.startswith("-"):
            raise InputError(f"{word} is unknown here; settings are key=value")
    return OverridesParser.create(configs.loader()).parse_overrides(list(words))


def _axes(configs: Configs, overrides: Sequence[Override]) -> dict[str, list[str]]:
    """The values of each key. A later override replaces an earlier one."""
    axes = {}
    for override in overrides:
        mistakes.check_override(override, configs)
        if override.is_sweep_override():
            values = list(itertools.islice(override.sweep_string_iterator(), MOST_RUNS + 1))
        else:
            values = [override.get_value_element_as_str()]
        mistakes.check_values(override, values, configs)
        axes[override.get_key_element()] = list(dict.fromkeys(values))
    return axes


def _one_value_each(axes: dict[str, list[str]]) -> Overrides:
    if any(len(values) > 1 for values in axes.values()):
        raise InputError(mistakes.NO_SWEEP)
    return {key: values[0] for key, values in axes.items()}


def _experiments_sweep(configs: Configs, command: str, axes: dict[str, list[str]]) -> list[str]:
    if "experiment" not in axes:
        return []
    return _as_lines(experiment_files(configs, command, axes["experiment"][0]).sweep)


def _compose_each(
    configs: Configs, command: str, grid: Sequence[Overrides]
) -> Iterator[tuple[Selection, dict[str, Any]]]:
    """Points that differ in the seed alone share the work, unless another setting may read it."""
    shared: dict[object, tuple[Selection, dict[str, Any]]] = {}
    for overrides in grid:
        others = tuple(item for item in overrides.items() if item[0] != "seed")
        if others in shared and overrides["seed"].isdecimal():
            selection, first = shared[others]
            config = copy.deepcopy(first) | {"seed": int(overrides["seed"])}
            mistakes.check_settings(config, overrides)
        else:
            selection = _select(configs, command, overrides)
            config = _settings(configs, selection, overrides)
            if not _mentions_seed([overrides, OmegaConf.to_container(selection.settings)]):
                shared[others] = selection, config
        yield selection, config


def _mentions_seed(node: Any) -> bool:
    if isinstance(node, dict | list):
        return any(map(_mentions_seed, node.values() if isinstance(node, dict) else node))
    return "seed" in str(node)


def _select(configs: Configs, command: str, overrides: Overrides) -> Selection:
    """The files for these overrides, at their budget and for the layout of their folder."""
    choices = {key: value for key, value in overrides.items() if _is_group(configs, key)}
    selection = _choose(configs, command, choices, _known_budget(overrides.get("budget", "laptop")))
    if "layout" not in choices and (
        layout := _layout(configs, command, selection, choices, overrides)
    ):
        choices["layout"] = layout
    return _choose(configs, command, choices, _budget(selection, overrides))


def _choose(
    configs: Configs, command: str, choices: Overrides, budget: str = "laptop"
) -> Selection:
    try:
        return configs.select(command, _as_lines(choices), budget)
    except HydraException:
        mistakes.check_choices(configs, command, choices)
        raise


def _budget(selection: Selection, overrides: Overrides) -> str:
    return _known_budget(overrides.get("budget") or selection.settings.get("budget", "laptop"))


def _known_budget(budget: str) -> str:
    if budget not in BUDGETS:
        raise InputError(f"budget={budget} is unknown; choose from {', '.join(BUDGETS)}")
    return budget


def _layout(
    configs: Configs, command: str, selection: Selection, choices: Overrides, overrides: Overrides
) -> str | None:
    """What the folder at `data.root` calls for, if there is one."""
    if "layout" not in selection.choices:
        return None
    of_data = {
        key: value
        for key, value in overrides.items()
        if key.lstrip("+").startswith("data.") or key in ("paths.data", "seed")
    }
    try:
        data = selection.resolve(selection.with_values(_as_lines(of_data)).data)
    except (HydraException, OmegaConfBaseException):  # composing the whole will say what is wrong
        return None
    if "root" not in data or not Path(str(data["root"])).expanduser().is_dir():
        return None
    # A model that two layouts with different defaults agree on was chosen by the user's files.
    other = configs.select(command, _as_lines(_on_data(choices) | {"layout": "classes"}))
    own = configs.select(command, _as_lines(_on_data(choices) | {"layout": "masks"}))
    is_chosen = other.choices.get("model") == own.choices.get("model")
    return layout_for(data, overrides, own.choices.get("model") if is_chosen else None)


def _on_data(choices: Overrides) -> Overrides:
    """Those that do not depend on the model."""
    return {k: v for k, v in choices.items() if k in ("data", "model", "experiment", "variant")}


def _settings(configs: Configs, selection: Selection, overrides: Overrides) -> dict[str, Any]:
    mistakes.check_files(selection)
    values = {
        key: value
        for key, value in overrides.items()
        if not (_is_group(configs, key) or mistakes.is_for_hydra(key))
    }
    try:
        config = selection.resolve(selection.with_values(_as_lines(values)))
    except HydraException:
        mistakes.check_keys(selection, values)
        raise
    mistakes.check_settings(config, overrides)
    return config


def _is_group(configs: Configs, key: str) -> bool:
    return bool(configs.options(key.lstrip("+").partition("@")[0]))


def _as_lines(overrides: dict[str, Any]) -> list[str]:
    return [f"{key}={value}" for key, value in overrides.items()]
