"""The fastest right settings for this machine."""

import logging
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from morphoscale.errors import InputError
from morphoscale.runs.cluster import place_process
from morphoscale.runs.faults import settings_of

# Lightning's other arguments would break the step count, resuming or the scores, or do nothing.
_TRAINER_SETTINGS = (
    *("accelerator", "devices", "num_nodes", "strategy", "precision", "profiler"),
    *("gradient_clip_val", "gradient_clip_algorithm", "deterministic", "detect_anomaly"),
)
_DEFAULT_THREADS = torch.get_num_threads()
_NO_GPU_AT_ALL = ("Found no NVIDIA driver", "No CUDA GPUs are available")


def is_first_process() -> bool:
    """False in the further processes of a DDP run."""
    return all(os.environ.get(name, "0") == "0" for name in ("RANK", "LOCAL_RANK", "NODE_RANK"))


def build_trainer(
    config: dict[str, Any], plugins: tuple[Any, ...] = (), **settings: Any
) -> Trainer:
    for library in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(library).setLevel(logging.ERROR)
    chosen = _resolved(config["trainer"])
    if not TorchElasticEnvironment.detect():  # under SLURM, requeueing is submitit's job
        plugins = (*plugins, LightningEnvironment())
    fixed = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    fixed |= {"enable_model_summary": False, "use_distributed_sampler": False}
    try:
        with settings_of("trainer"):
            trainer = Trainer(plugins=list(plugins), **fixed, **settings, **chosen)  # type: ignore[arg-type]
    except MisconfigurationException as error:
        raise InputError(f"trainer: {error}") from error
    place_process(trainer)
    threads = _count(
        config, "threads", max(min(_DEFAULT_THREADS, _cores()) // trainer.num_devices, 1)
    )
    torch.set_num_threads(max(threads, 1))
    workers(config, trainer)
    return trainer


def _resolved(requested: dict[str, Any]) -> dict[str, Any]:
    """The Trainer's arguments, with each `auto` decided."""
    if unknown := requested.keys() - _TRAINER_SETTINGS:
        raise InputError(
            f"trainer.{min(unknown)} is not supported; trainer takes "
            f"{', '.join(_TRAINER_SETTINGS)}, and a run's length is recipe.steps"
        )
    # Even in its "warn" form, determinism gives bilinear upsampling a slow path on a GPU.
    chosen: dict[str, Any] = {"deterministic": False} | requested
    if chosen["accelerator"] in ("gpu", "cuda") and (fault := gpu_fault()):
        raise InputError(f"trainer.accelerator={chosen['accelerator']}: {fault}")
    on_cuda = chosen["accelerator"] in ("auto", "gpu", "cuda") and torch.cuda.is_available()
    if chosen["accelerator"] == "auto" and not on_cuda:
        chosen["accelerator"] = "cpu"  # Apple's GPU has no kernels here, and is slower without
    if chosen["precision"] == "auto":
        is_fast = computes_in_bfloat16("cuda" if on_cuda else chosen["accelerator"])
        chosen["precision"] = "bf16-mixed" if is_fast else "32-true"
    if str(chosen["precision"]) not in ("32", "32-true", "bf16-mixed", "16-mixed"):
        raise InputError("choose trainer.precision from auto, 32-true, bf16-mixed, 16-mixed")
    if chosen["deterministic"]:
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    return chosen


def gpu_fault() -> str | None:
    """Why PyTorch cannot use this machine's GPU; None if it can, or if there is none."""
    if not torch.backends.cuda.is_built() or torch.cuda.is_available():
        return None
    try:
        torch.cuda.init()  # `is_available` warns of the cause too, but only its first caller
    except RuntimeError as error:
        if not any(phrase in str(error) for phrase in _NO_GPU_AT_ALL):
            cause = str(error).splitlines()[0].split(". ")[0]
            return (
                f"{cause}; this PyTorch needs a driver for CUDA {torch.version.cuda}, "
                "so update the driver or install a build that suits it"
            )
    return None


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


def computes_in_bfloat16(accelerator: str) -> bool:
    """False where bfloat16 is emulated, which is far slower than float32."""
    if accelerator == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return accelerator == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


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
