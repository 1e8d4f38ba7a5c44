"""A run's identity, and its folder."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from morphoscale.errors import InputError
from morphoscale.files import write_text
from morphoscale.fingerprints import digest, file_digest, folder_fingerprint
from morphoscale.runs.history import identity
from morphoscale.runs.signatures import signature_of

RESULT_FORMAT = 1
_SCIENTIFIC = ("budget", "seed", "data", "model", "recipe", "trainer")
_MACHINE = ("accelerator", "devices", "strategy", "num_nodes", "profiler")


@dataclass(repr=False, eq=False)
class Run:
    """One training and its test. `folder` holds its files, and `metrics` its test scores."""

    config: dict[str, Any]
    choices: dict[str, str]

    def __repr__(self) -> str:
        return f"<Run {self.folder}>"

    @cached_property
    def science(self) -> dict[str, Any]:
        """All that decides the result, and nothing of this machine. A folder is its fingerprint."""
        science = {key: self.config[key] for key in _SCIENTIFIC}
        science["trainer"] = {k: v for k, v in science["trainer"].items() if k not in _MACHINE}
        if "root" in science["data"] and _is_folder(science["data"]):
            root = Path(str(science["data"]["root"])).expanduser()
            fingerprint = folder_fingerprint(root, science["data"].get("masks"))
            science["data"] = science["data"] | {"root": fingerprint}
        if _has_weights_file(model := science["model"]):
            science["model"] = model | {"weights": file_digest(Path(model["weights"]).expanduser())}
        if "init_weights" in self.config:
            science["init"] = self.config["init_weights"]
        return science

    @cached_property
    def id(self) -> str:
        return _hash(identity(self.science))

    @cached_property
    def family(self) -> str:
        """Shared by the runs that differ in the seed alone."""
        return _hash(identity(self.science) | {"seed": None})

    @property
    def variant(self) -> str:
        """The model and its parts, such as `scale_segmenter-dilation`."""
        parts = [self.choices.get(group) for group in ("model", "lifting", "pooling")]
        return "-".join(part for part in parts if part and part != "none")

    @cached_property
    def folder(self) -> Path:
        runs = Path(self.config["paths"]["runs"]).expanduser()
        budget, seed = self.config["budget"], self.config["seed"]
        name = f"{self.choices['data']}-{self.variant}-{budget}-seed{seed}"
        return min(runs.glob(f"*-{self.id}"), default=runs / f"{name}-{self.id}")

    @property
    def checkpoint(self) -> Path:
        return self.folder / "last.ckpt"

    @property
    def result_file(self) -> Path:
        return self.folder / "result.json"

    @property
    def failure(self) -> Path:
        """Why its last job in a sweep failed."""
        return self.folder / "failure.txt"

    @property
    def locks(self) -> Path:
        return self.folder.parent / ".locks"

    @property
    def metrics(self) -> dict[str, float]:
        if (result := self.result()) is None:
            raise InputError(f"{self.folder} has not finished; run its command again to resume")
        return result["metrics"]

    def result(self) -> dict[str, Any] | None:
        """None until the run has finished."""
        path = self.result_file
        if not path.exists():
            return None
        try:
            result = json.loads(path.read_bytes())
            version, _ = result["format"], result["metrics"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged; delete it to test the checkpoint again"
            ) from error
        if version != RESULT_FORMAT:
            raise InputError(f"{path} has format {version}; upgrade morphoscale to read it")
        return result

    def write_result(self, **fields: Any) -> None:
        result = {"format": RESULT_FORMAT, "id": self.id, "config": self.science, **fields}
        write_text(self.result_file, json.dumps(result, indent=1, allow_nan=False) + "\n")


def _has_weights_file(model: dict[str, Any]) -> bool:
    """Then it is the content that counts."""
    weights = model.get("weights") if "backbone" in model else None
    return isinstance(weights, str) and Path(weights).expanduser().is_file()


def _is_folder(data: dict[str, Any]) -> bool:
    """Another data set's `root` may hold anything, so there it is the path that counts."""
    return "morphoscale.datasets.Folder" in signature_of(data["_target_"])["bases"]


def _hash(config: dict[str, Any]) -> str:
    # 2 and 2.0 are one setting.
    canonical = json.loads(json.dumps(config), parse_int=float)
    return digest([json.dumps(canonical, sort_keys=True).encode()])[:10]
