"""What a result records of the code and the machine: no paths and no host names."""

import platform
import subprocess
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Trainer

_LIBRARIES = ("morphoscale", "torch", "pytorch-lightning", "numba", "numpy", "scikit-image")


def provenance(trainer: Trainer) -> dict[str, Any]:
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
