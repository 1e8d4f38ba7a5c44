"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor

from morphoscale.datasets import Description, Sample, Source
from morphoscale.datasets.images import Picture
from morphoscale.datasets.sections import as_sections
from morphoscale.datasets.transforms import interpolated, nearest
from morphoscale.datasets.writing import write_image
from morphoscale.errors import InputError
from morphoscale.models import Predictor
from morphoscale.models.predictor import TILE

Loss = Callable[[Tensor, Tensor], Tensor]
Tally = dict[str, Any]
"""Numbers and lists that add up over batches and ranks."""
Captioned = tuple[str, np.ndarray]
"""A caption, and an 8-bit (H,W,3) picture."""
Row = dict[str, str | float]


class Prediction(NamedTuple):
    """For one image."""

    target: np.ndarray
    """In the form of a sample's target."""
    probabilities: np.ndarray | None = None
    """(classes,…)"""
    confidences: np.ndarray | None = None
    """Of each numbered object."""
    scales: np.ndarray | None = None
    """The local scale of each pixel."""
    leads: np.ndarray | None = None
    """Of a volume's classes: how far each voxel's is ahead of the next likeliest, from 1 to 255."""


class Output(NamedTuple):
    """One kind of file that is written for each input, as `<folder>/<its stem><suffix>`."""

    folder: str
    suffix: str
    write: Callable[[Path, Picture, Prediction], None]


@dataclass(frozen=True)
class Wanted:
    """What the user asks `morphoscale-predict` for."""

    format: str = "png"
    overlays: bool = False
    probabilities: bool = False
    scales: bool = False

    def __post_init__(self) -> None:
        if self.format not in ("png", "tiff"):
            raise InputError(f"format={self.format} is unknown; choose png or tiff")


class Task(ABC):
    name: ClassVar[str]
    """As a `Description` gives it."""
    main_metric: str
    per_pixel: ClassVar[bool] = True
    table: ClassVar[str | None] = None
    columns: Sequence[str] = ()
    """The file that predict gathers the `rows` of all its inputs in, and its first columns."""
    further_columns: Sequence[str] = ()
    has_one_row: ClassVar[bool] = True
    """For each input. Otherwise a row means nothing to another prediction of that input."""
    plot: ClassVar[str | None] = None
    """The file that `draw_table` writes."""
    counts: ClassVar[str | None] = None
    """The file that lists how many rows each input has."""

    def __init__(self, description: Description) -> None:
        self.description, self.classes = description, description.classes

    @property
    def outputs(self) -> int:
        """How many channels the network gives."""
        return len(self.classes)

    def check_output(self, output: Tensor, images: Tensor) -> None:
        expected = (len(images), self.outputs, *(images.shape[2:] if self.per_pixel else ()))
        if (found := getattr(output, "shape", type(output).__name__)) != expected:
            raise InputError(
                f"model: for {self.name}, images of shape {tuple(images.shape)} must give a tensor "
                f"of shape {expected}, not {found}"
            )

    @abstractmethod
    def checked(self, target: np.ndarray, name: str) -> np.ndarray:
        """A sample's target in the type that the loss takes. `name` is for messages."""

    @abstractmethod
    def loss(self, choice: str | Loss, class_weights: Sequence[float] | None) -> Loss:
        """From the network's output and a batch of targets to a number, as the recipe asks."""

    @abstractmethod
    def predict(
        self,
        predictor: Predictor,
        image: Tensor,
        white: float = 1.0,
        tile: int = TILE,
        probabilities: bool = False,
    ) -> Prediction:
        """For a batch of one image."""

    def on_grid(self, prediction: Prediction, size: Sequence[int]) -> Prediction:
        """A volume's prediction, from the model's grid to the input's."""
        shares, scales = prediction.probabilities, prediction.scales
        return prediction._replace(
            target=self.resized(prediction, size),
            leads=None,
            probabilities=None if shares is None else interpolated(shares, size),
            scales=None if scales is None else interpolated(scales[None], size)[0],
        )

    def resized(self, prediction: Prediction, size: Sequence[int]) -> np.ndarray:
        return nearest(prediction.target, size)

    def calibrate(self, predictor: Predictor, samples: Iterable[Sample]) -> dict[str, float] | None:
        """The `thresholds` of the description, from validation samples, if the task has any."""
        return None

    def answer(self, prediction: Prediction) -> np.ndarray:
        """What calling a trained model returns."""
        return prediction.target

    @abstractmethod
    def tally(
        self, predictor: Predictor, images: Tensor, targets: Tensor, tested: Source | None
    ) -> Tally:
        """Of one batch. `tested` is its source in a test, and None in a validation."""

    @abstractmethod
    def scores(self, tally: Tally, reference: Tally | None = None) -> dict[str, float]:
        """`reference` is the tally of the source's `reference_test`, if it has one."""

    @abstractmethod
    def draw_sample(self, name: str, image: np.ndarray, target: np.ndarray) -> Captioned:
        """An image with its target, in one picture."""

    @abstractmethod
    def draw_prediction(
        self, name: str, image: np.ndarray, truth: np.ndarray, predicted: np.ndarray
    ) -> list[Captioned]: ...

    def mask_labels(self) -> dict[int, str]:
        """The names of a target's values, if a dashboard can show it as a mask."""
        return {}

    @abstractmethod
    def files(self, wanted: Wanted) -> list[Output]:
        """What predict writes for each input, the main file first."""

    def map_files(self, wanted: Wanted) -> list[Output]:
        """The float TIFFs among them."""
        maps = {"probabilities": wanted.probabilities, "scales": wanted.scales}
        return [Output(name, ".tif", partial(_write_map, name)) for name in maps if maps[name]]

    def rows(self, picture: Picture, prediction: Prediction) -> list[Row]:
        """For one input, by column."""
        return []

    def draw_table(self, path: Path, rows: Iterable[dict[str, str]]) -> None:
        raise NotImplementedError


def to_show(picture: Picture, prediction: Prediction) -> list[np.ndarray]:
    """The image and its labels as planes: the first frame, and of a volume three sections."""
    image, labels = picture.pixels, prediction.target
    if "T" in picture.placement.axes:
        image, labels = image[:, 0], labels[0]
    return as_sections(image, [labels], picture.placement.voxel_size())


def _write_map(name: str, path: Path, picture: Picture, prediction: Prediction) -> None:
    write_image(path, getattr(prediction, name), picture.placement)
