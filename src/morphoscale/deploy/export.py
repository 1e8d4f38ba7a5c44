"""A trained run as files that need no morphoscale."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from morphoscale.datasets import Description
from morphoscale.errors import InputError
from morphoscale.files import atomic, remove_partials
from morphoscale.fingerprints import digest, file_digest
from morphoscale.models import Predictor

_TOLERANCE = 1e-3
_EXAMPLE = {2: (2, 160, 192), 3: (2, 48, 56, 64)}
_TRIALS = {2: [[1, 67, 290], [3, 72, 67]], 3: [[1, 19, 45, 33], [3, 24, 17, 18]]}
_MODELS, _FACTS = ("model.pt2", "model.onnx"), "model.json"


def export(
    predictor: Predictor, folder: Path, description: Description | None = None
) -> dict[Path, float]:
    """Write `model.pt2`, `model.onnx` and `model.json`, all or none; returns the models' errors.

    The models take any batch and image size. Each is loaded back and compared with the original on
    other sizes. Only an earlier export is replaced, and only if it is still as it was written.
    """
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise InputError('export needs ONNX; in the checkout, run pip install ".[export]"')
    paths = [folder / name for name in (*_MODELS, _FACTS)]
    _refuse_files_of_the_user(folder)
    with ExitStack() as stack:
        for path in paths:
            remove_partials(folder, path)
        program, onnx, facts = (stack.enter_context(atomic(path)) for path in paths)
        with _without_stack_traces():
            errors = dict(zip(paths, _write_models(predictor, program, onnx)))
        for path, error in errors.items():
            if not error <= _TOLERANCE:
                raise InputError(
                    f"{path} was not written: its outputs differ from the original's by {error:.1e}"
                )
        hashes = dict(zip(_MODELS, map(file_digest, (program, onnx))))
        told = (_facts(description) if description else {}) | {"sha256": hashes}
        facts.write_text(json.dumps(told | {"checksum": _checksum(told)}, indent=1) + "\n", "utf-8")
        _refuse_files_of_the_user(folder)
        for path in paths:  # so that even a kill cannot leave files of two models
            path.unlink(missing_ok=True)
    return errors


def _facts(description: Description) -> dict[str, Any]:
    scale = "in any unit, with NaN for no data" if description.exposure else "with 1 as white"
    inside_the_model = ("offset", "span", "relative", "reading")
    facts = {
        key: value for key, value in asdict(description).items() if key not in inside_the_model
    }
    sides = ",".join("DHW"[-description.spatial_dims :])
    return {"input": f"float32 (B,C,{sides}), {scale}", **facts, "channels": description.channels}


def _checksum(facts: dict[str, Any]) -> str:
    return digest([json.dumps(facts).encode()])


def _refuse_files_of_the_user(folder: Path) -> None:
    ours = {}
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        facts = json.loads((folder / _FACTS).read_bytes())
        if facts.pop("checksum") == _checksum(facts):
            ours = facts["sha256"] | {_FACTS: file_digest(folder / _FACTS)}
    for name in (_FACTS, *_MODELS):
        if (path := folder / name).exists() and file_digest(path) != ours.get(name):
            raise InputError(
                f"{path} is not as an export left it, so it may be yours; move it away, or choose "
                "another output folder"
            )


def _write_models(predictor: Predictor, program_file: Path, onnx_file: Path) -> list[float]:
    import onnxruntime

    for library in ("torch.onnx", "torch.export", "onnxscript", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    free, axes = torch.export.Dim.DYNAMIC, predictor.span.ndim - 1
    named_axes = {0: "batch"} | dict(enumerate(("depth", "height", "width")[-axes:], 2))
    with torch.no_grad():
        example = _image(predictor, *_EXAMPLE[axes])
        program = torch.export.export(
            predictor, (example,), dynamic_shapes=(dict.fromkeys(named_axes, free),)
        )
    torch.export.save(_without_paths(program), program_file)
    torch.onnx.export(
        program,
        f=onnx_file,
        input_names=["image"],
        output_names=["output"],
        dynamic_shapes=(named_axes,),
        external_data=False,
        verbose=False,
    )
    session = onnxruntime.InferenceSession(onnx_file, providers=["CPUExecutionProvider"])

    def run_onnx(image: Tensor) -> Tensor:
        return torch.from_numpy(session.run(None, {"image": image.numpy()})[0])

    loaded = torch.export.load(program_file).module()
    return [_error(predictor, exported, axes) for exported in (loaded, run_onnx)]


@contextmanager
def _without_stack_traces() -> Iterator[None]:
    """Collecting them takes a sixth of the time. An older PyTorch ignores this setting."""
    settings = vars(import_module("torch.fx.config"))
    before = settings.get("do_not_emit_stack_traces")
    settings["do_not_emit_stack_traces"] = True
    try:
        yield
    finally:
        settings["do_not_emit_stack_traces"] = before


def _without_paths(program: Any) -> Any:
    """Stack traces would put this machine's paths into files that are made to be shared."""
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    return program


def _image(predictor: Predictor, batch: int, *size: int) -> Tensor:
    shape = (batch, len(predictor.span), *size)
    noise = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    return predictor.offset + predictor.span * noise


def _error(predictor: Predictor, exported: Callable[[Tensor], Tensor], axes: int) -> float:
    errors = []
    for image in (_image(predictor, *shape) for shape in _TRIALS[axes]):
        with torch.no_grad():
            expected = predictor(image)
            # Rounding can flip a pooling's winner and move a few outputs: the worst 1% is spared.
            differences = (exported(image) - expected).abs().flatten()
        errors.append(
            differences.kthvalue(max(round(0.99 * len(differences)), 1)).values
            / expected.abs().max()
        )
    return torch.stack(errors).max().item()
