"""Handing jobs to one of Hydra's launchers."""

import copy
import os
from collections.abc import Callable
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from morphoscale.runs.arguments import quoted
from morphoscale.runs.configs import open_configs
from morphoscale.runs.grid import Cell, composing, for_hydra


def launcher_settings(cell: Cell) -> DictConfig:
    """Hydra's own config, with the overrides of it that were typed."""
    outputs = os.path.expanduser(str(cell.config["paths"]["outputs"]))  # noqa: PTH111
    overrides = cell.overrides | {"paths.outputs": quoted(outputs)}
    with composing(cell.line.config_dir) as configs:
        loader, lines = for_hydra(configs, cell.command, [f"{k}={v}" for k, v in overrides.items()])
        settings = loader.load_configuration(cell.command, lines, RunMode.RUN)
    settings.hydra.job.name = "morphoscale"
    return settings


def launch(settings: DictConfig, job: Callable[[int], None], count: int) -> None:
    """Call `job` with each number below `count`, here or in the launcher's processes."""

    def task(_: Any) -> None:
        job(HydraConfig.get().job.num)

    with open_configs(None):
        loader: Any = _NothingToCompose()
        context = HydraContext(loader, Callbacks(settings))
        launcher = Plugins.instance().instantiate_launcher(context, task, settings)
        try:
            outcomes = launcher.launch([[] for _ in range(count)], initial_job_idx=0)
        finally:
            if settings.hydra.runtime.choices["hydra/launcher"] == "joblib":
                _end_joblib_workers()
    for outcome in outcomes:
        _ = outcome.return_value  # raises what the job raised


def _end_joblib_workers() -> None:
    """They would serve the next call too, with this one's working folder, code and GPU memory."""
    from joblib.externals.loky import get_reusable_executor

    get_reusable_executor(reuse=True).shutdown()


class _NothingToCompose:
    """A launcher asks its loader for each job's config, but our jobs bring their own."""

    def load_sweep_config(self, master_config: DictConfig, overrides: list[str]) -> DictConfig:
        return copy.deepcopy(master_config)
