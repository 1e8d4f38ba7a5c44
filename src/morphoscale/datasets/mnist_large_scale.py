"""MNIST Large Scale (Jansson and Lindeberg, arXiv 2004.01536), generated or from its own files."""

import gzip
import math
import os
import struct
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock

from morphoscale.datasets.source import Description, Sample, Samples, Source, check_sizes
from morphoscale.errors import InputError, MissingDataError
from morphoscale.fingerprints import digest, quick_fingerprint

if TYPE_CHECKING:
    import h5py
    from torch import Tensor

SIDE = 112
TEST_SCALES = [2 ** (i / 4) for i in range(-4, 13)]
_TRAIN_SIZE = 50_000
_BLACK, _WHITE = (2 / math.pi * math.atan(0.02 * (grey - 128)) for grey in (0, 255))
_MNIST_FILES = [
    f"{split}-{part}-ubyte.gz"
    for split in ("train", "t10k")
    for part in ("images-idx3", "labels-idx1")
]


def render_digit(digit: np.ndarray, scale: float) -> np.ndarray:
    """A 28×28 digit in [0, 255] as (112,112), in the official range of about [−0.76, 0.76].

    Bicubic resizing, clipping, centring, smoothing with σ = 7·scale/8, stretching to [0, 255],
    and `(2/π)·arctan(0.02·(I − 128))`.
    """
    import torch

    resize, smooth = _operators(scale)
    with torch.autocast("cpu", enabled=False):
        image = (resize @ torch.tensor(digit, dtype=torch.float32) @ resize.T).clamp_(0, 255)
        grey = (smooth @ image @ smooth.T).numpy()
    grey -= grey.min()
    grey *= 255 / max(grey.max(), 1e-6)
    return 2 / math.pi * np.arctan(0.02 * (grey - 128))


@cache
def _operators(scale: float) -> "tuple[Tensor, Tensor]":
    """Both steps are linear and separable, so each is the matrix that it makes of the identity."""
    import torch
    import torch.nn.functional as F

    from morphoscale.functional import discrete_gaussian

    side = round(28 * scale)
    resize = F.interpolate(torch.eye(28)[None, None], (side, 28), mode="bicubic", antialias=True)
    before = (SIDE - side) // 2
    resize = F.pad(resize[0, 0], (0, 0, before, SIDE - side - before))
    impulses = torch.eye(SIDE).view(SIDE, 1, SIDE, 1)
    return resize, discrete_gaussian(impulses, (7 * scale / 8) ** 2).reshape(SIDE, SIDE).T


class MNISTLargeScale(Source):
    """Digits at one training scale and 17 test scales, shifted so that the background is 0.

    The official HDF5 files are read if they lie in `<directory>/mnist_large_scale` or in
    `<directory>` itself. Otherwise the images are generated from `<directory>/MNIST/raw`.
    """

    def __init__(
        self,
        directory: str | Path = "data",
        seed: int = 0,
        holdout: bool = False,
        train_scale: float = 2,
        validation_size: int = 500,
        test_size: int = 10_000,
    ) -> None:
        super().__init__(directory, seed, holdout)
        check_sizes(10_000, validation_size=validation_size, test_size=test_size)
        if train_scale not in (1, 2, 4):
            raise InputError(f"data.train_scale must be 1, 2 or 4, not {train_scale!r}")
        self.train_scale, self.validation_size = train_scale, validation_size
        self.test_size = test_size
        self.reference_test = f"{train_scale:.3f}"
        self._mnist = self.directory / "MNIST" / "raw"

    def prepare(self) -> None:
        if self._official() or self._has_mnist():
            return
        from torchvision.datasets import MNIST

        try:
            self._mnist.mkdir(parents=True, exist_ok=True)
            with FileLock(self._mnist / ".lock"):
                if self._has_mnist():  # another process was first
                    return
                # Downloaded aside, so that an interrupted file never lies under its final name.
                staged = Path(MNIST(self._mnist / ".download", download=True).raw_folder)
                for name in _MNIST_FILES:
                    if (staged / name).exists():
                        (staged / name).replace(self._mnist / name)
                for unpacked in staged.iterdir():
                    unpacked.unlink()
        except (OSError, RuntimeError) as error:
            raise MissingDataError(
                f"MNIST could not be downloaded ({str(error).splitlines()[0]}); put its four .gz "
                f"files in {self._mnist}, or point paths.data to the folder that holds MNIST/raw"
            ) from error

    require = prepare

    def check(self) -> None:
        if not (self._official() or self._has_mnist()):
            raise MissingDataError(
                f"MNIST is not in {self._mnist}; "
                "get it with morphoscale-prepare data=mnist_large_scale"
            )

    def describe(self) -> Description:
        origin = (
            "the official MNIST Large Scale files" if self._official() else "generated from MNIST"
        )
        return Description("classification", list("0123456789"), origin)

    def fingerprint(self) -> str:
        if official := self._official():
            return quick_fingerprint(official.values())
        return digest((self._mnist / name).read_bytes() for name in _MNIST_FILES)

    def train(self) -> Samples:
        return self._samples("train", self.train_scale, _TRAIN_SIZE)

    def validation(self) -> Samples:
        return self._samples("val", self.train_scale, self.validation_size)

    def tests(self) -> dict[str, Samples]:
        split = "val" if self.holdout else "test"
        return {f"{s:.3f}": self._samples(split, s, self.test_size) for s in TEST_SCALES}

    def _has_mnist(self) -> bool:
        return all((self._mnist / name).is_file() for name in _MNIST_FILES)

    def _official(self) -> dict[str, Path]:
        """The training file and each scale's test file, or nothing if the user has none."""
        size, trained = "outsize112-112", f"{self.train_scale:.3f}".replace(".", "p")
        names = {"train": f"tr50000_vl10000_te10000_{size}_sctr{trained}_scte{trained}"}
        for scale in TEST_SCALES:
            names[f"{scale:.3f}"] = f"te10000_{size}_scte{scale:.3f}".replace(".", "p")
        for folder in (self.directory / "mnist_large_scale", self.directory):
            files = {key: folder / f"mnist_large_scale_{name}.h5" for key, name in names.items()}
            missing = [path.name for path in files.values() if not path.is_file()]
            if not missing:
                if self.holdout:
                    raise InputError("the official files have no rescaled validation digits")
                return files
            if len(missing) < len(files):
                raise InputError(
                    f"{folder} holds official MNIST Large Scale files but lacks {len(missing)}, "
                    f"such as {missing[0]}; add them, or move the others away to use MNIST"
                )
        return {}

    def _samples(self, split: str, scale: float, limit: int) -> Samples:
        if official := self._official():
            path = official[f"{scale:.3f}" if split == "test" else "train"]
            count = len(_open_hdf5(path, os.getpid())[f"x_{split}"])
            return Samples(partial(_read_official, path, split), range(min(count, limit)))
        files = _MNIST_FILES[2:] if split == "test" else _MNIST_FILES[:2]
        digits, labels = (_read_idx(self._mnist / name) for name in files)
        keys = range(len(digits))
        if split != "test":
            held = len(keys) // 6
            keys = keys[-held:] if split == "val" else keys[:-held]
        return Samples(partial(_generate, digits, labels, scale), keys[:limit])


def _generate(digits: np.ndarray, labels: np.ndarray, scale: float, index: int) -> Sample:
    return _sample(render_digit(digits[index], scale), labels[index])


def _read_official(path: Path, split: str, index: int) -> Sample:
    file = _open_hdf5(path, os.getpid())
    labels = file[f"y_{split}"]
    label = labels[0, index] if labels.ndim == 2 and len(labels) == 1 else labels[index]
    return _sample(file[f"x_{split}"][index, :, :, 0], label)


def _sample(image: np.ndarray, label: np.ndarray) -> Sample:
    shifted = (image[None].astype(np.float32) - _BLACK) / (_WHITE - _BLACK)
    return shifted, np.asarray(label, np.int64).reshape(())


@cache
def _open_hdf5(path: Path, process: int) -> "h5py.File":
    """One handle for each process, because HDF5 handles do not survive a fork."""
    import h5py

    try:
        return h5py.File(path, locking=False)
    except OSError as error:
        raise InputError(f"{path} is damaged ({error}); get it again") from error


def _read_idx(path: Path) -> np.ndarray:
    return _parse_idx(path, path.stat().st_ctime_ns)


@cache
def _parse_idx(path: Path, changed: int) -> np.ndarray:
    try:
        content = gzip.decompress(path.read_bytes())
        shape = struct.unpack_from(f">{content[3]}I", content, 4)
        return np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape)).reshape(shape)
    except Exception as error:
        raise InputError(f"{path} is damaged ({error}); delete it to download it again") from error
