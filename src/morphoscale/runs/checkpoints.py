"""`last.ckpt`: Lightning's checkpoint, plus what it takes to rebuild the model from it."""

import io
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch

from morphoscale.datasets import Description
from morphoscale.errors import InputError
from morphoscale.files import atomic
from morphoscale.fingerprints import digest
from morphoscale.models import Predictor
from morphoscale.runs.build import build_predictor
from morphoscale.runs.history import renamed, with_past_defaults
from morphoscale.runs.run import Run
from morphoscale.runs.targets import working_folder_importable
from morphoscale.runs.trust import Trust, is_trusted, refuse_foreign_code

CHECKPOINT_FORMAT = 2
"""Format 1 lacks some keys, whose defaults mean what it meant: see `Description` and `history`."""
KEY = "morphoscale"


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
    if version not in (1, CHECKPOINT_FORMAT):
        raise InputError(f"{path} has format {version}; upgrade morphoscale to read it")
    return checkpoint


def find_checkpoint(path: str | Path) -> Path:
    """Of a run's folder, or the file itself."""
    path = Path(path).expanduser()
    file = path if path.is_file() else path / "last.ckpt"
    if not file.is_file():
        raise InputError(f"{path} holds no last.ckpt; give a run's folder, from outputs/runs")
    return file


def read_finished(file: Path) -> dict[str, Any]:
    checkpoint = read_checkpoint(file)
    if not checkpoint[KEY]["trained"]:
        raise InputError(f"{file} has not finished training; run its command again to resume")
    return checkpoint


def weights_fingerprint(path: str | Path) -> str:
    """Of a finished run's weights alone, so that every copy of the run has the same."""
    file = find_checkpoint(path).resolve()
    return _weights_fingerprint(file, file.stat().st_ctime_ns)


@cache
def _weights_fingerprint(file: Path, changed: int) -> str:
    weights = read_finished(file)["state_dict"]
    return digest(
        f"{name}{tuple(value.shape)}".encode() + value.flatten().view(torch.uint8).numpy().tobytes()
        for name, value in sorted(weights.items())
        if isinstance(value, torch.Tensor)
    )


@dataclass
class TrainedRun:
    folder: Path
    config: dict[str, Any]
    """As it was stored, with today's names and with the old values of settings added since."""
    description: Description
    fingerprint: str
    predictor: Predictor
    """On the CPU, in evaluation mode."""


def load_trained(path: str | Path, trust: Trust = None) -> TrainedRun:
    """From a run's folder or its checkpoint.

    Only morphoscale's own classes are built, and those defined in the packages that `trust` names.
    """
    file = find_checkpoint(path)
    checkpoint = read_finished(file)
    config = renamed(checkpoint[KEY]["config"])
    with working_folder_importable(bool(trust)):
        config = with_past_defaults(config, lambda target: is_trusted(target, trust))
        refuse_foreign_code(config["model"], file, trust)
        return _rebuild(file, checkpoint, config)


def load_composed(run: Run) -> TrainedRun:
    """A run that the user's own command names. It is built from that, so it needs no trust."""
    return _rebuild(run.checkpoint, read_finished(run.checkpoint), run.config)


def _rebuild(file: Path, checkpoint: dict[str, Any], config: dict[str, Any]) -> TrainedRun:
    record = checkpoint[KEY]
    description = Description(**record["description"])
    with torch.random.fork_rng([]):
        predictor = build_predictor(config["model"], description)
    weights = {
        name.removeprefix("predictor."): value
        for name, value in checkpoint["state_dict"].items()
        if name.startswith("predictor.")
    }
    try:
        predictor.load_state_dict(weights)
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()
        raise InputError(f"{file} does not fit its model as the code is today: {detail}") from error
    return TrainedRun(file.parent, config, description, record["fingerprint"], predictor.eval())
