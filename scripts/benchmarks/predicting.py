"""Predicting files: a large image beside MONAI, and how much of the time is in the network."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import tifffile
import torch
from benchmarks import commands, networks
from benchmarks.timing import Machine, in_plain_pytorch
from monai.inferers import sliding_window_inference
from PIL import Image
from scipy import ndimage

from morphoscale.deploy import TrainedModel, load_run
from morphoscale.deploy.batch import predict_files
from morphoscale.models import Predictor
from morphoscale.models.exposure import Exposure
from morphoscale.tasks.task import Wanted

_SIDE, _WINDOW = 10_000, 1024


def large_image(machine: Machine) -> Iterator[dict[str, str]]:
    """The whole command, against the peer's inference alone."""
    with tempfile.TemporaryDirectory() as folder:
        commands.timed(folder, "train", "variant=best_segmenter", "budget=smoke")
        [run] = Path(folder).glob("outputs/runs/shapes-*")
        pixels = _blobs((_SIDE, _SIDE))
        tifffile.imwrite(f"{folder}/large.tif", pixels)
        ours = commands.timed(folder, "predict", f"run={run}", "input=large.tif", "output=masks")
        predictor = load_run(run).predictor
    image = torch.from_numpy(pixels)[None, None] / 255
    with in_plain_pytorch(), torch.no_grad():
        flops = networks.flops_of(predictor, image[:, :, :768, :768]) * (_SIDE / 768) ** 2
        started = time.perf_counter()
        sliding_window_inference(image, _WINDOW, 1, predictor).max(1)
        peer = time.perf_counter() - started
    seconds = float(ours["seconds"])
    yield ours | {
        "over the floor": f"{seconds * machine.rates[torch.float32] / flops:.1f}×",
        "MONAI, seconds": f"{peer:.0f}",
        "speed-up": f"{peer / seconds:.1f}×",
    }


def network_shares(runs: Sequence[Path], count: int) -> Iterator[dict[str, str]]:
    """For trained runs, on generated blobs: one large input, and `count` small ones."""
    for run in runs:
        model = load_run(run)
        is_flat = model.description.spatial_dims == 2
        cases = [(1, (2500, 2500)), (count, (256, 256))] if is_flat else [(1, (120, 200, 200))]
        for files, size in cases:
            with tempfile.TemporaryDirectory() as name:
                seconds, in_network = _predict(model, Path(name), files, size)
            yield {
                "model": "-".join(run.name.split("-")[:2]),
                "input": f"{files} of {'×'.join(map(str, size))}",
                "seconds": f"{seconds:.1f}",
                "in the network": f"{in_network / seconds:.0%}",
            }


def _predict(
    model: TrainedModel, folder: Path, files: int, size: tuple[int, ...]
) -> tuple[float, float]:
    (inputs := folder / "inputs").mkdir()
    pixels = _blobs(size)
    for index in range(files):
        if len(size) == 2:
            Image.fromarray(np.roll(pixels, index)).save(inputs / f"{index}.png")
        else:
            tifffile.imwrite(inputs / f"{index}.tif", pixels, imagej=True, metadata={"axes": "ZYX"})
    model(pixels[*[slice(64)] * len(size)])  # loads the kernels
    spent: Counter[str] = Counter()
    tiles = Predictor.tiles

    def timed_tiles(*arguments: Any) -> Iterator[Any]:
        pieces = tiles(*arguments)
        return iter(lambda: commands.counting(next, spent, "model")(pieces, None), None)

    watched = [(Predictor, "forward", "model")]
    watched += [(Exposure, name, "exposure") for name in ("measure", "apply")]
    with ExitStack() as stack:
        stack.enter_context(patch.object(Predictor, "tiles", timed_tiles))
        for owner, name, part in watched:
            counted = commands.counting(getattr(owner, name), spent, part)
            stack.enter_context(patch.object(owner, name, counted))
        started = time.perf_counter()
        predict_files(model, inputs, folder / "outputs", Wanted())
    return time.perf_counter() - started, spent["model"] - spent["exposure"]


def _blobs(size: tuple[int, ...]) -> np.ndarray:
    """Bright, about 20 pixels across, on a noisy ground."""
    rng = np.random.default_rng(0)
    field = ndimage.gaussian_filter(rng.normal(size=[min(n, 1000) for n in size]), 6, mode="wrap")
    part = (150 * (field > field.std()) + rng.integers(20, 50, field.shape)).astype(np.uint8)
    return np.pad(part, [(0, n - own) for n, own in zip(size, part.shape)], "wrap")
