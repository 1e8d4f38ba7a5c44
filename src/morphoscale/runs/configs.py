"""The config files, ours and the user's, as Hydra selects and merges them.

Hydra's `compose` reads every file again and builds Hydra's own large config, each time. A sweep
needs neither, so this module takes the same steps one by one. They are internal to Hydra 1.3.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository, ConfigRepository
from hydra._internal.defaults_list import DefaultsList, create_defaults_list
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.default_element import GroupDefault, InputDefault
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.utils import setup_globals
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.basecontainer import BaseContainer
from yaml import YAMLError

from morphoscale.errors import InputError

BUDGETS = ("smoke", "laptop", "paper")
_PACKAGE = "morphoscale.configs"


@dataclass
class Selection:
    """The files that some choices select, merged. It is shared, so nothing may change it."""

    settings: DictConfig
    choices: dict[str, str]
    """The option chosen in each config group."""
    groups: list[str]
    """Those in which there is a choice, made or not."""
    sweep: dict[str, Any]
    study: dict[str, Any]

    def with_values(self, overrides: Sequence[str]) -> DictConfig:
        settings = copy.deepcopy(self.settings)
        ConfigLoaderImpl._apply_overrides_to_config([_parse(line) for line in overrides], settings)
        return settings

    def resolve(self, settings: DictConfig) -> dict[str, Any]:
        """Plain values. Of Hydra's own config, `${hydra:runtime.choices.…}` can be read."""
        hydra = HydraConfig.instance()
        previous = hydra.cfg
        hydra.cfg = _runtime_config(tuple(self.choices.items()))
        try:
            plain: Any = OmegaConf.to_container(settings, resolve=True, throw_on_missing=True)
        finally:
            hydra.cfg = previous
        return plain


class Configs:
    """Each file is read once for a budget, and each selection is merged once."""

    def __init__(self, config_dir: Path | None) -> None:
        self._config_dir = config_dir
        self._search_path = create_config_search_path(f"pkg://{_PACKAGE}")
        if config_dir:
            last = SearchPathQuery(provider="schema")
            self._search_path.prepend("command-line", f"file://{config_dir}", last)
        self._files = {
            budget: CachingConfigRepository(_Files(self._search_path, budget, config_dir))
            for budget in BUDGETS
        }
        self._options: dict[str, list[str]] = {}
        self._lists: dict[tuple[str, ...], DefaultsList] = {}
        self._selections: dict[tuple[str, ...], Selection] = {}

    def options(self, group: str) -> list[str]:
        """Empty unless `group` is a config group."""
        if group not in self._options:
            self._options[group] = self._files["laptop"].get_group_options(group)
        return self._options[group]

    def loader(self, budget: str = "laptop") -> ConfigLoaderImpl:
        """For the parts of Hydra that need its own config: the launchers, `--help` and the like."""
        loader = ConfigLoaderImpl(self._search_path)
        loader.repository = _Files(self._search_path, budget, self._config_dir)
        return loader

    def select(self, command: str, choices: Sequence[str], budget: str = "laptop") -> Selection:
        """`choices` are overrides of config groups, such as `lifting=gaussian`."""
        key = (command, *choices)
        if key not in self._lists:
            overrides = [_parse(line) for line in choices]
            self._lists[key] = create_defaults_list(
                self._files[budget], command, overrides, prepend_hydra=True, skip_missing=False
            )
        if (budget, *key) not in self._selections:
            self._selections[budget, *key] = self._merge(self._lists[key], self._files[budget])
        return self._selections[budget, *key]

    @staticmethod
    def _merge(listed: DefaultsList, repository: Any) -> Selection:
        parts = []
        for entry in listed.defaults:
            if not str(entry.config_path).startswith("hydra/"):
                file = repository.load_config(entry.config_path)
                parts.append(ConfigLoaderImpl._embed_result_config(file, entry.package).config)
        settings: Any = OmegaConf.merge({}, *parts)
        hydra: Any = OmegaConf.to_container(settings.pop("hydra"))
        study: Any = OmegaConf.to_container(settings.pop("study", OmegaConf.create()))
        OmegaConf.set_struct(settings, True)
        known = listed.overrides.known_choices
        chosen = {group: name for group, name in known.items() if name}
        sweep = hydra.get("sweeper", {}).get("params") or {}
        return Selection(settings, chosen, list(known), sweep, study)


@contextmanager
def open_configs(config_dir: Path | None) -> Iterator[Configs]:
    """Within the block Hydra's globals are as our files need them; after it, as they were."""
    base, resolvers = version.getbase(), dict(BaseContainer._resolvers)
    version.setbase("1.3")
    setup_globals()
    try:
        yield Configs(config_dir) if config_dir else _our_configs(_last_edit())
    finally:
        version.VersionBase.instance().version_base = base
        BaseContainer._resolvers = resolvers


class _Files(ConfigRepository):
    """Hydra's view of the files, with each table by budget replaced by its entry."""

    def __init__(self, search_path: ConfigSearchPath, budget: str, config_dir: Path | None) -> None:
        super().__init__(search_path)
        self.budget, self.config_dir = budget, config_dir

    def load_config(self, config_path: str) -> ConfigResult | None:
        self._refuse_namesake(config_path)
        try:
            file = super().load_config(config_path)
        except (YAMLError, ValueError) as error:
            raise InputError(f"{config_path}.yaml: {' '.join(str(error).split())}") from error
        if file and not file.is_schema_source:
            file.config = OmegaConf.create(self._at_budget(OmegaConf.to_container(file.config)))
            for entry in file.defaults_list or []:
                _respell_recipe(entry)
        return file

    def _at_budget(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        settings = {}
        for key, value in node.items():
            is_table = isinstance(value, dict) and value and value.keys() <= set(BUDGETS)
            if not is_table:
                settings[key] = self._at_budget(value)
            elif self.budget in value:
                settings[key] = value[self.budget]
        return settings

    def _refuse_namesake(self, config_path: str) -> None:
        """Hydra would take ours, and pass over the user's file without a word."""
        if not self.config_dir or "/" not in config_path:
            return
        name = f"{config_path}.yaml"
        theirs, ours = self.config_dir / name, files(_PACKAGE) / name
        if theirs.is_file() and ours.is_file() and theirs.read_bytes() != ours.read_bytes():
            raise InputError(f"{theirs} has the name of one of morphoscale's own files; rename it")


def _respell_recipe(entry: InputDefault) -> None:
    """Data sets copied from the first release name theirs as `/recipe/folder: ${budget}`."""
    if isinstance(entry, GroupDefault) and entry.value == "${budget}" and not entry.optional:
        entry.group, _, entry.value = str(entry.group).rpartition("/")


@cache
def _our_configs(last_edit: int) -> Configs:
    return Configs(None)


def _last_edit() -> int:
    """In a clone, our files may be edited between two calls from Python."""
    return max(path.stat().st_ctime_ns for path in Path(str(files(_PACKAGE))).rglob("*.yaml"))


@cache
def _parse(line: str) -> Override:
    return OverridesParser.create().parse_override(line)


@cache
def _runtime_config(choices: tuple[tuple[str, str], ...]) -> Any:
    return OmegaConf.create({"hydra": {"runtime": {"choices": dict(choices)}}})
