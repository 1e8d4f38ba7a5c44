"""Exporting, and the exported model in ONNX Runtime beside our own inference."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import onnxruntime
import torch
from benchmarks import commands
from benchmarks.timing import take_turns

from morphoscale.deploy import load_run

_MODELS = ("model=scale_segmenter", "variant=best_segmenter", "model=down_up model.width=16")


def rows() -> Iterator[dict[str, str]]:
    for settings in _MODELS:
        with tempfile.TemporaryDirectory() as folder:
            commands.timed(folder, "train", "budget=smoke", *settings.split())
            [run] = Path(folder).glob("outputs/runs/shapes-*")
            seconds = commands.timed(folder, "export", f"run={run}")["seconds"]
            yield {"settings": settings, "export, seconds": seconds, **_inference(run)}


def _inference(run: Path) -> dict[str, str]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # for our turn
    session = onnxruntime.InferenceSession(run / "model.onnx", options)
    predictor, image = load_run(run).predictor, torch.rand(1, 1, 384, 384)

    def exported() -> torch.Tensor:
        return torch.from_numpy(session.run(None, {"image": image.numpy()})[0])

    theirs, ours = take_turns([exported, torch.no_grad()(lambda: predictor(image))])
    return {"384² in ONNX Runtime, ms": f"{theirs * 1e3:.0f}", "over ours": f"{theirs / ours:.1f}×"}
