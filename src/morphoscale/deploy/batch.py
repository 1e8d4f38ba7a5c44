"""Predicting files into a folder."""

import csv
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin
from tqdm import tqdm

from morphoscale.datasets.images import read_image
from morphoscale.datasets.pictures import PALETTE, overlay
from morphoscale.deploy.model import TrainedModel
from morphoscale.errors import InputError
from morphoscale.files import atomic, write_csv
from morphoscale.folders import IMAGE_SUFFIXES, image_files

_SIGNATURE = "morphoscale"
_COLUMNS = ["file", "class", "probability"]


def predict_files(
    model: TrainedModel, source: Path, output: Path, white: float | None, overlays: bool
) -> tuple[int, int]:
    """Returns how many files were done and how many failed. Only our own outputs are replaced."""
    names = _inputs(source, output)
    task, table = model.description.task, output / "predictions.csv"
    if overlays and task != "segmentation":
        raise InputError("overlays=true needs a segmentation model")
    if task == "classification" and table.exists():
        with table.open(encoding="utf-8", errors="replace") as file:
            if next(csv.reader(file), [])[:3] != _COLUMNS:
                raise _in_the_way(table)
    targets = _output_names(list(names.values()))
    inputs = {path.resolve() for path in names}
    rows, failed = [], 0
    for (path, name), target in zip(tqdm(names.items(), unit="image", delay=2), targets):
        try:
            pixels = read_image(path)
            result = model.predict(pixels, white, str(path))
            if task == "classification":
                rows.append(
                    [name.as_posix(), model.classes[result.argmax()], result.max(), *result]
                )
                continue
            _save(_as_picture(result), output / target, inputs)
            if overlays:
                _save(
                    Image.fromarray(overlay(pixels, result)), output / "overlays" / target, inputs
                )
        except InputError as error:
            tqdm.write(f"error: {error}", sys.stderr)
            failed += 1
    if rows:
        write_csv(table, [[*_COLUMNS, *(f"p({name})" for name in model.classes)], *rows])
    return len(names) - failed, failed


def _inputs(source: Path, output: Path) -> dict[Path, Path]:
    """Each file, with its name below the input folder."""
    if not source.exists():
        raise InputError(f"input: {source} does not exist")
    if source.is_file():
        return {source: Path(source.name)}
    found = image_files(source)
    if source.resolve() in (within := output.resolve()).parents:  # skip our earlier outputs
        found = [
            path for path in found if within not in path.resolve().parents or not _is_ours(path)
        ]
    if not found:
        raise InputError(f"{source} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))})")
    return {path: path.relative_to(source) for path in found}


def _output_names(names: list[Path]) -> list[Path]:
    """`<stem>.png`. Inputs that share a stem keep their extension, and then get a number."""
    stems = Counter(str(name.with_suffix("")).casefold() for name in names)
    taken = {stem for stem, count in stems.items() if count == 1}
    targets = []
    for name in names:
        stem = str(name.with_suffix(""))
        if stems[stem.casefold()] > 1:
            stem, number = str(name), 1
            while stem.casefold() in taken:
                number += 1
                stem = f"{name}-{number}"
            taken.add(stem.casefold())
        targets.append(Path(f"{stem}.png"))
    return targets


def _as_picture(result: np.ndarray) -> Image.Image:
    if result.dtype != np.uint8:
        return Image.fromarray((result * 1000).round().clip(0, 65535).astype(np.uint16))
    picture = Image.fromarray(result)
    picture.putpalette(PALETTE.tobytes())
    return picture


def _save(picture: Image.Image, path: Path, inputs: set[Path]) -> None:
    if path.resolve() in inputs or (path.exists() and not _is_ours(path)):
        raise _in_the_way(path)
    signature = PngImagePlugin.PngInfo()
    signature.add_text("Software", _SIGNATURE)
    with atomic(path) as partial:
        picture.save(partial, pnginfo=signature, compress_level=3)


def _is_ours(path: Path) -> bool:
    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as picture:
        return picture.info.get("Software") == _SIGNATURE
    return False


def _in_the_way(path: Path) -> InputError:
    return InputError(f"{path} is an input or another file of yours; choose another output folder")
