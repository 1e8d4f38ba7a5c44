"""What every data set provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from morphoscale.errors import InputError

if TYPE_CHECKING:
    from morphoscale.models.exposure import Exposure

IGNORED = 255
"""The label of pixels that losses and metrics leave out. In a depth map, 0 is missing."""

Sample = tuple[np.ndarray, np.ndarray]
"""An image (C,H,W) on which 1 is white, and its class (), mask (H,W) or depth in metres (H,W).

Objects are numbered from 1, with −1 to ignore. With relative intensities, the image may have any
range. NaN marks where it has no data. A volume is (C,D,H,W), and to be scored, its mask may have a
grid of its own.
"""


class Samples:
    """`read(key)` for each key, on demand."""

    def __init__(self, read: Callable[[Any], Sample], keys: Sequence[Any]) -> None:
        self.read, self.keys = read, keys

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> Sample:
        return self.read(self.keys[index])

    def stored(self, index: int) -> tuple[Sample, float]:
        """The sample as compactly as it is stored, and the value to divide its image by."""
        return self[index], 1.0

    def name(self, index: int) -> str:
        """For captions and messages."""
        return f"sample {index}"


@dataclass
class Description:
    """What a model must know of its data. It is stored in the checkpoint.

    `classes` are their names, and `origin` is how reports name the data. The number of channels is
    that of `offset` and `span`.
    """

    task: str
    """One of "classification", "segmentation", "instances" and "depth"."""
    classes: list[str]
    origin: str
    offset: list[float] = field(default_factory=lambda: [0.0])
    span: list[float] = field(default_factory=lambda: [1.0])
    """The network sees `(image − offset) / span`, channel by channel."""
    white: dict[str, float] = field(default_factory=dict)
    """The value that stands for 1 in files of type "uint16" or "float"."""
    longest_side: int | None = None
    """Larger images are shrunk to this before they are classified."""
    mask_values: list[int] | None = None
    """What marks each class in a mask file, if that is not its index."""
    relative: dict[str, Any] | None = None
    """The arguments of the `Exposure` that brings each image to one range, if one does."""
    reading: dict[str, Any] | None = None
    """Whatever else the source needs to read other files as it read these, in plain values."""
    radii: list[float] | None = None
    """A small and the usual radius of the training objects, in pixels, if they were measured."""
    usual_side: int | None = None
    """The median of the longer sides of the training images, for classification."""
    thresholds: dict[str, float] | None = None
    """What the task set on the validation images, after training."""
    spatial_dims: int = 2
    """3 for volumes."""
    voxel_size: list[float] | None = None
    """Of the grid that volumes are resampled to; in millimetres, if the files have a unit."""
    usual_size: list[int] | None = None
    """The median sides of the training volumes, on that grid."""

    @property
    def channels(self) -> int:
        return len(self.offset)

    @property
    def needs_affine(self) -> bool:
        """Whether the training volumes were turned by theirs."""
        return bool((self.reading or {}).get("has_affines"))

    @property
    def exposure(self) -> "Exposure | None":
        from morphoscale.models.exposure import Exposure

        return None if self.relative is None else Exposure(**self.relative)


class Source:
    """A data set. Building one is cheap and touches no file.

    With `holdout`, the test sets are made from validation data: use it to choose settings.
    """

    boundary_f1 = True
    """Whether segmentations are also scored at their boundaries."""
    reference_test: str | None = None
    """If all test sets hold the same objects, the one that their features are compared to."""

    def __init__(self, directory: str | Path, seed: int, holdout: bool = False) -> None:
        self.directory, self.seed, self.holdout = Path(directory).expanduser(), seed, holdout

    def prepare(self) -> None:
        """Download and convert what is public."""

    def check(self) -> None:
        """Raise `MissingDataError` unless the files are there."""

    def require(self) -> None:
        """Called before the data is used."""
        self.check()

    def is_classification(self) -> bool:
        """Known without reading the images."""
        return self.describe().task == "classification"

    def describe(self) -> Description:
        """The task, its classes and the images' channels."""
        raise NotImplementedError

    def fingerprint(self) -> str:
        """Changes when the data does."""
        raise NotImplementedError

    def train(self) -> Samples:
        """Each must follow from its index alone, because resuming relies on that."""
        raise NotImplementedError

    def validation(self) -> Samples | None:
        """Scored during training, for the curves."""
        return None

    def tests(self) -> dict[str, Samples]:
        """By the name that ends their metrics' names; a single one is called ""."""
        raise NotImplementedError

    def summary(self) -> str | None:
        """What was found, for data that the user supplies."""
        return None


def spread(count: int, most: int) -> list[int]:
    """Up to `most` evenly spaced indices below `count`."""
    return np.unique(np.linspace(0, count - 1, most).round().astype(int)).tolist()


def check_sizes(largest: int | None = None, **sizes: int | None) -> None:
    for name, size in sizes.items():
        if size is not None and not (isinstance(size, int) and 1 <= size <= (largest or size)):
            limit = f"from 1 to {largest}" if largest else "of at least 1"
            raise InputError(f"data.{name} must be a whole number {limit}, not {size!r}")
