"""Small generated files in the real formats, and helpers for looking at runs."""

import gzip
import json
import struct
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import draw

ROOT = Path(__file__).parents[1]
TRAIN = [sys.executable, str(ROOT / "train.py")]


def save(path, pixels, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **settings)
    return path


def write_mnist(folder):
    rng = np.random.default_rng(0)
    (raw := folder / "MNIST" / "raw").mkdir(parents=True)
    for split, count in [("train", 36), ("t10k", 8)]:
        digits = np.pad(rng.integers(0, 256, (count, 20, 20), np.uint8), [(0, 0), (4, 4), (4, 4)])
        for part, array in [
            ("images-idx3", digits),
            ("labels-idx1", np.arange(count, dtype=np.uint8) % 10),
        ]:
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            (raw / f"{split}-{part}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes()))


def write_rgbd(folder, seed=0):
    rng = np.random.default_rng(seed)
    for split, count in [("train", 10), ("test", 5)]:
        for frame in range(count):
            labels = rng.integers(0, 14, (6, 8), np.uint8).repeat(11, 0).repeat(9, 1)
            save(folder / split / "label13" / f"{frame:04}.png", labels)
            save(folder / split / "depth" / f"{frame:04}.png", labels.astype(np.uint16) * 400)
            save(
                folder / split / "image" / f"{frame:04}.jpg",
                rng.integers(0, 256, (66, 72, 3), np.uint8),
            )


def cells(index, classes=2):
    """A grey image of disks, of a size that depends on the index, and its mask."""
    rng = np.random.default_rng(index)
    mask = np.zeros((40 + index % 3 * 7, 56), np.uint8)
    for number, centre in enumerate([(10, 12), (28, 20), (14, 42), (30, 44)]):
        mask[draw.disk(centre + rng.integers(-2, 3, 2), rng.integers(4, 7))] = 1 + number % (
            classes - 1
        )
    return (20 + 200 * (mask > 0) + rng.integers(0, 30, mask.shape)).astype(np.uint8), mask


def write_cells(root, count=8, classes=2, save_image=None, save_mask=None, first=0):
    for index in range(count):
        parts = zip(("images", "masks"), cells(first + index, classes), (save_image, save_mask))
        for folder, pixels, writer in parts:
            (root / folder).mkdir(parents=True, exist_ok=True)
            (writer or save)(root / folder / f"{index}.png", pixels)
    return root


def write_nuclei(root):
    for split, first in [("train", 0), ("test", 6)]:
        write_cells(root / split, 6, first=first)
    rows = (f"{name},{diameter}" for name, diameter in enumerate([7, 9, 11, 14.9, 15, 40]))
    (root / "index.csv").write_text("\n".join(["name,median_diameter_px", *rows]))


def write_classes(root, names=("round", "=square")):
    for shade, name in enumerate(names):
        for index in range(5):
            save(root / name / f"{index}.png", cells(index + 5 * shade)[0] // (1 + shade))
    return root


def run_folders(outputs="outputs"):
    return sorted(path.parent for path in Path(outputs).glob("runs/*/result.json"))


def result_of(folder):
    return json.loads((folder / "result.json").read_text())
