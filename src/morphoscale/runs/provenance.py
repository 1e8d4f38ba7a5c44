"""What a result records of the code and the machine: no paths and no host names."""

import platform
import subprocess
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypedDict

import torch
from pytorch_lightning import Trainer

UNKNOWN = "unknown"
_LIBRARIES = ("morphoscale", "torch", "pytorch-lightning", "numba", "numpy", "scikit-image")


class Hardware(TypedDict, total=False):
    device: str
    devices: int
    threads: int
    precision: str


def hardware_of(trainer: Trainer) -> Hardware:
    device = trainer.strategy.root_device
    return Hardware(
        device=torch.cuda.get_device_name(device) if device.type == "cuda" else processor(),
        devices=trainer.world_size,
        threads=torch.get_num_threads(),
        precision=trainer.precision,
    )


def hardware_so_far(record: dict[str, Any]) -> list[Hardware]:
    """What a checkpoint was trained on, in order. The first release stored only the request."""
    requested = str(record["config"]["trainer"]["precision"])
    precision = {"auto": UNKNOWN, "32": "32-true"}.get(requested, requested)
    return record.get("hardware", [Hardware(precision=precision)])


def provenance(hardware: list[Hardware]) -> dict[str, Any]:
    """`hardware` is all that the run has used, in order."""
    *earlier, last = hardware
    return {
        "commit": COMMIT,
        "versions": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        "hardware": {**last, "earlier": earlier} if earlier else last,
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
