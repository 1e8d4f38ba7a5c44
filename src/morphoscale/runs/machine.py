"""The fastest right settings for this machine, and a record of what it is."""

import logging
import os
import platform
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from llvmlite.binding import get_host_cpu_features
from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from morphoscale.errors import InputError
from morphoscale.runs.build import settings_of

_LIBRARIES = ("morphoscale", "torch", "pytorch-lightning", "numba", "numpy", "scikit-image")
_DEFAULT_THREADS = torch.get_num_threads()


def is_first_process() -> bool:
    """False in the further processes of a DDP run."""
    return os.environ.get("RANK", os.environ.get("LOCAL_RANK", "0")) == "0"


def build_trainer(
    config: dict[str, Any], plugins: tuple[Any, ...] = (), **settings: Any
) -> Trainer:
    for library in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(library).setLevel(logging.ERROR)
    chosen = dict(config["trainer"])
    on_cuda = chosen["accelerator"] in ("auto", "gpu", "cuda") and torch.cuda.is_available()
    if chosen["accelerator"] == "auto" and not on_cuda:
        chosen["accelerator"] = "cpu"  # Apple's GPU has no kernels here, and is slower without
    if chosen["precision"] == "auto":
        is_fast = _computes_in_bfloat16(chosen["accelerator"], on_cuda)
        chosen["precision"] = "bf16-mixed" if is_fast else "32-true"
    if str(chosen["precision"]) not in ("32", "32-true", "bf16-mixed", "16-mixed"):
        raise InputError("choose trainer.precision from auto, 32-true, bf16-mixed, 16-mixed")
    if on_cuda:
        chosen.setdefault("deterministic", "warn")
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    if not TorchElasticEnvironment.detect():  # under SLURM, requeueing is submitit's job
        plugins = (*plugins, LightningEnvironment())
    fixed = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    fixed |= {"enable_model_summary": False, "use_distributed_sampler": False}
    for name in chosen.keys() & {
        *fixed,
        "max_epochs",
        "max_steps",
        "max_time",
        "val_check_interval",
    }:
        raise InputError(f"trainer.{name} is set by morphoscale; a run's length is recipe.steps")
    try:
        with settings_of("trainer"):
            trainer = Trainer(plugins=list(plugins), **fixed, **settings, **chosen)  # type: ignore[arg-type]
    except MisconfigurationException as error:
        raise InputError(f"trainer: {error}") from error
    threads = _count(
        config, "threads", max(min(_DEFAULT_THREADS, _cores()) // trainer.num_devices, 1)
    )
    torch.set_num_threads(max(threads, 1))
    workers(config, trainer)
    return trainer


def workers(config: dict[str, Any], trainer: Trainer) -> int:
    on_cpu = trainer.strategy.root_device.type == "cpu"
    return _count(config, "workers", 0 if on_cpu else min(torch.get_num_threads(), 8))


def _count(config: dict[str, Any], name: str, automatic: int) -> int:
    count = automatic if config[name] == "auto" else config[name]
    if not isinstance(count, int) or count < 0:
        raise InputError(f"{name} must be auto or a whole number, not {count!r}")
    return count


def _cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else _DEFAULT_THREADS
    # Not every cluster confines a job to the cores that it was given.
    return min(usable, int(os.environ.get("SLURM_CPUS_PER_TASK", usable)))


def _computes_in_bfloat16(accelerator: str, on_cuda: bool) -> bool:
    if on_cuda:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return accelerator == "cpu" and get_host_cpu_features().get("avx512bf16", False)


@contextmanager
def claim_gpu(locks: Path, job: int, gpus: int) -> Iterator[int]:
    """A GPU that no other job of this machine holds, or failing that the job's turn among them."""
    for gpu in range(gpus):
        lock = FileLock(locks / f"{platform.node()}-gpu{gpu}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        try:
            yield gpu
        finally:
            lock.release()
        return
    yield job % gpus


def provenance(trainer: Trainer) -> dict[str, Any]:
    """What a result records of the code and the machine: no paths and no host names."""
    device = trainer.strategy.root_device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else processor()
    hardware = {"device": name, "devices": trainer.world_size, "threads": torch.get_num_threads()}
    return {
        "commit": COMMIT,
        "versions": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        "hardware": hardware | {"precision": trainer.precision},
    }


def processor() -> str:
    with suppress(OSError, IndexError):
        return Path("/proc/cpuinfo").read_text().split("model name")[1].split("\n")[0].strip("\t: ")
    return platform.processor() or platform.machine()


def _commit() -> str | None:
    """Of the checkout that this code runs from, if any."""
    root = Path(__file__).parents[3]
    if not (root / ".git").exists():
        return None
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
        return subprocess.run(
            command, cwd=root, capture_output=True, check=True, text=True
        ).stdout.strip()
    return None


COMMIT = _commit()
"""Read when the code is loaded, because the checkout may move on during a sweep."""
