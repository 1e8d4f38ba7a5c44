"""The RGB-D data sets of the MorphPool paper, all read from one prepared layout.

`<directory>/<name>/{train,test}/{image,depth,label13}/<frame>.<extension>`: RGB, depth as uint16
millimetres with 0 for missing, and labels with 0 for void. `conversion` writes it.
"""

from functools import cached_property
from pathlib import Path

import numpy as np

from morphoscale.datasets import conversion
from morphoscale.datasets.decoding import decode
from morphoscale.datasets.source import IGNORED, Description, Sample, Samples, Source, check_sizes
from morphoscale.errors import InputError, MissingDataError
from morphoscale.fingerprints import quick_fingerprint
from morphoscale.layout import image_files

_WHITE_DEPTH_MM = 10_000.0
_INDOOR_CLASSES = (
    "bed books ceiling chair floor furniture objects picture sofa table tv wall window"
)


class RGBD(Source):
    """`input` is "depth" or "rgb"; `target` is "labels", or "depth" for auto-encoding.

    The last tenth of the training frames is not trained on with `holdout`, which tests on it, nor
    with `validate`, which scores it during training.
    """

    name: str
    origin: str
    classes = tuple(_INDOOR_CLASSES.split())

    def __init__(
        self,
        directory: str | Path = "data",
        seed: int = 0,
        holdout: bool = False,
        input: str = "depth",
        target: str = "labels",
        test_size: int | None = None,
        validate: bool = False,
    ) -> None:
        super().__init__(directory, seed, holdout)
        check_sizes(test_size=test_size)
        if input not in ("depth", "rgb"):
            raise InputError(f"data.input={input} is unknown; choose from depth, rgb")
        if target not in ("labels", "depth"):
            raise InputError(f"data.target={target} is unknown; choose from labels, depth")
        self.input, self.target, self.test_size = input, target, test_size
        self.validate, self.folder = validate, self.directory / self.name

    def prepare(self) -> None:
        if not self.folder.is_dir():
            conversion.write_frames(self.folder, self.frames())

    def frames(self) -> conversion.Frames:
        """Read from the official files, after downloading the public ones."""
        raise NotImplementedError

    def how_to_get(self) -> str:
        return f"get it with morphoscale-prepare data={self.name}"

    def check(self) -> None:
        if not all((self.folder / split).is_dir() for split in ("train", "test")):
            raise MissingDataError(f"{self.name} is not in {self.folder}; {self.how_to_get()}")

    def describe(self) -> Description:
        channels = 3 if self.input == "rgb" else 1
        white = {} if self.input == "rgb" else {"uint16": _WHITE_DEPTH_MM}
        inputs = (self.origin, [0.0] * channels, [1.0] * channels, white)
        if self.target == "depth":
            return Description("depth", ["depth"], *inputs)
        return Description("segmentation", list(self.classes), *inputs)

    def fingerprint(self) -> str:
        return quick_fingerprint(
            path for split in self._files.values() for pair in split for path in pair
        )

    def train(self) -> Samples:
        is_split = self.holdout or self.validate
        return Samples(self._read, self._files["train"][: self._tenth if is_split else None])

    def validation(self) -> Samples | None:
        return Samples(self._read, self._files["train"][self._tenth :]) if self.validate else None

    def tests(self) -> dict[str, Samples]:
        frames = self._files["train"][self._tenth :] if self.holdout else self._files["test"]
        return {"": Samples(self._read, frames[: self.test_size])}

    @property
    def _tenth(self) -> int:
        return -max(len(self._files["train"]) // 10, 1)

    @cached_property
    def _files(self) -> dict[str, list[tuple[Path, Path]]]:
        self.check()
        kinds = (
            "image" if self.input == "rgb" else "depth",
            self.target.replace("labels", "label13"),
        )
        files = {}
        for split in ("train", "test"):
            folders = [self.folder / split / kind for kind in kinds]
            inputs, targets = (image_files(path) if path.is_dir() else [] for path in folders)
            if not inputs or [path.stem for path in inputs] != [path.stem for path in targets]:
                raise InputError(
                    f"{folders[0]} and {folders[1]} do not hold the same frames; "
                    f"delete {self.folder} and {self.how_to_get()}"
                )
            files[split] = list(zip(inputs, targets))
        return files

    def _read(self, paths: tuple[Path, Path]) -> Sample:
        image, target = (decode(path).pixels for path in paths)
        image = image.astype(np.float32) / (255 if self.input == "rgb" else _WHITE_DEPTH_MM)
        if self.target == "depth":
            return image, target[0].astype(np.float32) / 1000
        return image, np.where(target[0] == 0, IGNORED, target[0] - 1).astype(np.uint8)


class NYUv2(RGBD):
    """NYU Depth v2 (Silberman, Hoiem, Kohli and Fergus, ECCV 2012)."""

    name, origin = "nyuv2", "NYU Depth v2"

    def frames(self) -> conversion.Frames:
        return conversion.nyuv2_frames(self.directory / "downloads" / "nyuv2")


class NYUv2Half(NYUv2):
    """NYU Depth v2 at 240×320, for laptops."""

    name = "nyuv2_half"
    origin = "NYU Depth v2 at half size: derived data, not comparable with the paper"

    def frames(self) -> conversion.Frames:
        return map(conversion.halve, super().frames())


class SunRGBD(RGBD):
    """SUN RGB-D (Song, Lichtenberg and Xiao, CVPR 2015)."""

    name, origin = "sunrgbd", "SUN RGB-D"

    def frames(self) -> conversion.Frames:
        return conversion.sunrgbd_frames(self.directory / "downloads" / "sunrgbd")


class Stanford2D3DS(RGBD):
    """Stanford 2D-3D-S (Armeni, Sax, Zamir and Savarese, 2017), with area 5 as the test set."""

    name, origin = "stanford2d3ds", "2D-3D-S"
    classes = conversion.STANFORD_CLASSES

    def frames(self) -> conversion.Frames:
        return conversion.stanford_frames(self.directory / "downloads" / "stanford2d3ds")

    def how_to_get(self) -> str:
        return conversion.stanford_instructions(self.directory / "downloads" / "stanford2d3ds")
