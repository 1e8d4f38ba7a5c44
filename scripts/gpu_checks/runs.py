"""Each task on generated files: train, interrupt, resume, and predict on both devices."""

import io
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage

import morphoscale
from morphoscale.deploy import load_run
from morphoscale.deploy.batch import predict_files
from morphoscale.runs.checkpoints import KEY, read_checkpoint
from morphoscale.runs.saving import Saving
from morphoscale.tasks.task import Wanted

Files = tuple[list[str], Path]
"""The settings that train on them, and a folder to predict."""
_COUNT, _TOLERANCE = 10, 0.02


def tasks(device: str) -> Iterator[tuple[str, Callable[[], dict[str, str]]]]:
    writers = {
        "segmentation": partial(_masks, size=(48, 56), is_numbered=False),
        "objects": partial(_masks, size=(48, 56), is_numbered=True),
        "volumes": partial(_masks, size=(16, 20, 24), is_numbered=False),
        "classification": _classes,
        "depth": _depths,
    }
    for name, write in writers.items():
        yield name, partial(_check, device, write)


def _check(device: str, write: Callable[[Path], Files]) -> dict[str, str]:
    with (
        tempfile.TemporaryDirectory() as name,
        redirect_stdout(io.StringIO()) as said,
    ):
        folder = Path(name)
        settings, images = write(folder / "data")
        settings += ["budget=smoke", f"trainer.accelerator={device}", f"paths.outputs='{folder}'"]
        with patch.object(Saving, "save", _interrupting(Saving.save)), suppress(KeyboardInterrupt):
            morphoscale.train(*settings)
        [checkpoint] = folder.glob("runs/*/last.ckpt")
        assert not read_checkpoint(checkpoint)[KEY]["trained"], "it was not interrupted"
        run = morphoscale.train(*settings)
        assert "Resuming" in said.getvalue(), "it did not resume"

        model, reference = load_run(run.folder, device), load_run(run.folder)
        outcome = predict_files(model, images, folder / "predicted", Wanted())
        assert outcome.predicted and not outcome.failed, str(outcome)
        picture = model.read(min(images.iterdir()))
        found, expected = (m.predict(picture, probabilities=True) for m in (model, reference))
        part = "target" if expected.probabilities is None else "probabilities"
        error = np.abs(getattr(found, part) - getattr(expected, part)).max()
        assert error <= _TOLERANCE, f"predictions differ from the CPU's by {error:.1e}"
        precision = run.result()["hardware"]["precision"]
    return {"precision": precision, "predictions, against the CPU's": f"{error:.0e}"}


def _interrupting(save: Callable[..., None]) -> Callable[..., None]:
    def saved(*arguments: Any) -> None:
        save(*arguments)
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as in a shell's background job
            raise KeyboardInterrupt
        signal.raise_signal(signal.SIGINT)

    return saved


def _blobs(seed: int, size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """An image, and its objects numbered."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=size), 2)
    labels = ndimage.label(field > field.std())[0]
    return (150 * (labels > 0) + rng.integers(50, size=size)).astype(np.uint8), labels


def _save(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if pixels.ndim == 3:
        tifffile.imwrite(path.with_suffix(".tif"), pixels, imagej=True, metadata={"axes": "ZYX"})
    else:
        Image.fromarray(pixels).save(path)


def _masks(root: Path, size: tuple[int, ...], is_numbered: bool) -> Files:
    for seed in range(_COUNT):
        image, labels = _blobs(seed, size)
        _save(root / "images" / f"{seed}.png", image)
        _save(root / "masks" / f"{seed}.png", (labels if is_numbered else labels > 0).astype("u2"))
    task = "instances" if is_numbered else "classes"
    return ["data=folder", f"data.root='{root}'", f"data.task={task}"], root / "images"


def _classes(root: Path) -> Files:
    for seed in range(_COUNT):
        image = _blobs(seed, (48, 56))[0]
        _save(root / f"kind{seed % 2}" / f"{seed}.png", ~image if seed % 2 else image)
    return ["data=folder", f"data.root='{root}'"], root / "kind0"


def _depths(root: Path) -> Files:
    for seed in range(2 * _COUNT):
        image, labels = _blobs(seed, (66, 72))
        split = root / "nyuv2_half" / ("train" if seed < _COUNT else "test")
        _save(split / "image" / f"{seed:04}.jpg", image)
        _save(split / "depth" / f"{seed:04}.png", 500 + 10 * image.astype(np.uint16))
        _save(split / "label13" / f"{seed:04}.png", (labels % 14).astype(np.uint8))
    return ["data=nyuv2_half", "data.target=depth", f"paths.data='{root}'"], split / "depth"
