"""A trained run as files that need no morphoscale."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from morphoscale.errors import InputError
from morphoscale.files import atomic, write_text
from morphoscale.models import Predictor
from morphoscale.runs.checkpoints import TrainedRun

_TOLERANCE = 1e-3


def export_run(run: TrainedRun, folder: Path) -> dict[Path, float]:
    errors = export(run.predictor, folder)
    facts = {"input": "float32 (B,C,H,W), with 1 as white", **asdict(run.description)}
    for applied in ("offset", "span"):  # they are inside the model
        del facts[applied]
    write_text(
        folder / "model.json",
        json.dumps(facts | {"channels": run.description.channels}, indent=1) + "\n",
    )
    return errors


def export(predictor: Predictor, folder: Path) -> dict[Path, float]:
    """Write `model.pt2` and `model.onnx` for any batch and image size; returns their errors.

    Each is loaded back and compared with the original on other sizes before it gets its name.
    """
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise InputError('export needs ONNX; in the checkout, run pip install ".[export]"')
    import onnxruntime

    for library in ("torch.onnx", "torch.export", "onnxscript", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    free = torch.export.Dim.DYNAMIC
    with torch.no_grad():
        example = _image(predictor, 2, 160, 192)
        program = torch.export.export(
            predictor, (example,), dynamic_shapes=({0: free, 2: free, 3: free},)
        )
    errors = {}
    with atomic(path := folder / "model.pt2") as partial:
        torch.export.save(_without_paths(program), partial)
        errors[path] = _compare(predictor, torch.export.load(partial).module(), path)
    with atomic(path := folder / "model.onnx") as partial:
        names = {"input_names": ["image"], "output_names": ["output"]}
        torch.onnx.export(program, f=partial, external_data=False, verbose=False, **names)  # type: ignore[arg-type]
        session = onnxruntime.InferenceSession(partial, providers=["CPUExecutionProvider"])
        errors[path] = _compare(
            predictor, lambda x: torch.from_numpy(session.run(None, {"image": x.numpy()})[0]), path
        )
    return errors


def _without_paths(program: Any) -> Any:
    """Stack traces would put this machine's paths into files that are made to be shared."""
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    return program


def _image(predictor: Predictor, batch: int, height: int, width: int) -> Tensor:
    noise = torch.rand(
        batch, len(predictor.span), height, width, generator=torch.Generator().manual_seed(0)
    )
    return predictor.offset + predictor.span * noise


def _compare(predictor: Predictor, exported: Callable[[Tensor], Tensor], path: Path) -> float:
    errors = []
    for image in (_image(predictor, 1, 97, 130), _image(predictor, 3, 72, 67)):
        with torch.no_grad():
            expected = predictor(image)
            # Rounding can flip a pooling's winner and move a few outputs: the worst 1% is spared.
            differences = (exported(image) - expected).abs().flatten()
        errors.append(
            differences.kthvalue(max(round(0.99 * len(differences)), 1)).values
            / expected.abs().max()
        )
    if not (error := torch.stack(errors).max().item()) <= _TOLERANCE:
        raise InputError(
            f"{path} was not written: its outputs differ from the original's by {error:.1e}"
        )
    return error
