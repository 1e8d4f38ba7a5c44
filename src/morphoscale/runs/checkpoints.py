"""`last.ckpt`: Lightning's checkpoint, plus what it takes to rebuild the model from it."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from morphoscale import datasets, models, nn
from morphoscale.datasets import Description
from morphoscale.errors import InputError
from morphoscale.files import atomic
from morphoscale.models import Predictor
from morphoscale.runs.build import build_predictor

CHECKPOINT_FORMAT = 1
KEY = "morphoscale"
_TRUSTED = {
    f"{package.__name__}.{name}" for package in (datasets, models, nn) for name in package.__all__
}


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    content = io.BytesIO()  # so that a full disk is a plain OSError
    torch.save(checkpoint, content)
    with atomic(path) as partial:
        partial.write_bytes(content.getbuffer())


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # PyTorch does not compare the checksums
                raise zipfile.BadZipFile("wrong checksum")
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        version = checkpoint[KEY]["format"]
    except (MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"{path} is damaged or not a morphoscale checkpoint ({type(error).__name__}); "
            "restore it, or delete it to train from the start"
        ) from error
    if version != CHECKPOINT_FORMAT:
        raise InputError(f"{path} has format {version}; upgrade morphoscale to read it")
    return checkpoint


@dataclass
class TrainedRun:
    folder: Path
    config: dict[str, Any]
    description: Description
    fingerprint: str
    predictor: Predictor
    """On the CPU, in evaluation mode."""


def load_trained(path: str | Path) -> TrainedRun:
    """From a run's folder or its checkpoint. Only morphoscale's own classes are ever built."""
    path = Path(path).expanduser()
    file = path if path.is_file() else path / "last.ckpt"
    if not file.is_file():
        raise InputError(f"{path} holds no last.ckpt; give a run's folder, from outputs/runs")
    checkpoint = read_checkpoint(file)
    record = checkpoint[KEY]
    if not record["trained"]:
        raise InputError(f"{path} has not finished training; run its command again to resume")
    config, description = record["config"], Description(**record["description"])
    refuse_foreign_code(config["model"], file)
    with torch.random.fork_rng([]):
        predictor = build_predictor(config["model"], description)
    weights = {
        name.removeprefix("predictor."): value for name, value in checkpoint["state_dict"].items()
    }
    predictor.load_state_dict(weights)
    return TrainedRun(file.parent, config, description, record["fingerprint"], predictor.eval())


def refuse_foreign_code(node: Any, file: Path) -> None:
    if isinstance(node, dict):
        if "_target_" in node and str(node["_target_"]) not in _TRUSTED:
            raise InputError(f"{file} names {node['_target_']!r}, which is not part of morphoscale")
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            refuse_foreign_code(child, file)
    elif isinstance(node, str) and "${" in node:  # an interpolation could assemble any target
        raise InputError(f"{file} holds the unresolved setting {node!r}")
