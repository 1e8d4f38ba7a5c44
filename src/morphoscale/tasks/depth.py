"""A depth in metres for each pixel."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from morphoscale.datasets import Source
from morphoscale.datasets.images import Picture
from morphoscale.datasets.pictures import to_rgb
from morphoscale.datasets.writing import write_image
from morphoscale.errors import InputError
from morphoscale.models import Predictor
from morphoscale.models.predictor import TILE
from morphoscale.tasks import metrics
from morphoscale.tasks.losses import WITH_DICE
from morphoscale.tasks.task import Captioned, Loss, Output, Prediction, Tally, Task, Wanted

_WHITE_METRES = 10


class Depth(Task):
    """Squared error in metres, over the pixels that have a depth: 0 is missing."""

    name, main_metric = "depth", "rms"

    def checked(self, target: np.ndarray, name: str) -> np.ndarray:
        return np.nan_to_num(target.astype(np.float32), posinf=0)

    def loss(self, choice: str | Loss, class_weights: Sequence[float] | None) -> Loss:
        if choice in WITH_DICE or class_weights is not None:
            raise InputError("depth has no classes; for another loss, give recipe.loss a _target_")
        return choice if callable(choice) else _squared_error

    def predict(
        self,
        predictor: Predictor,
        image: Tensor,
        white: float = 1.0,
        tile: int = TILE,
        probabilities: bool = False,
    ) -> Prediction:
        return Prediction(_metres(predictor, image, white, tile)[0].cpu().numpy())

    def tally(
        self, predictor: Predictor, images: Tensor, targets: Tensor, tested: Source | None
    ) -> Tally:
        return {"depth": metrics.depth_tally(_metres(predictor, images), targets)}

    def scores(self, tally: Tally, reference: Tally | None = None) -> dict[str, float]:
        return metrics.depth_scores(tally["depth"])

    def draw_sample(self, name: str, image: np.ndarray, target: np.ndarray) -> Captioned:
        return name, _in_grey(target)

    def draw_prediction(
        self, name: str, image: np.ndarray, truth: np.ndarray, predicted: np.ndarray
    ) -> list[Captioned]:
        return [
            (name, to_rgb(image)),
            ("truth", _in_grey(truth)),
            ("prediction", _in_grey(predicted)),
        ]

    def files(self, wanted: Wanted) -> list[Output]:
        if wanted.overlays or wanted.probabilities:
            raise InputError("overlays and probabilities need a model of classes, not of depth")
        return [
            Output("", ".tif" if wanted.format == "tiff" else ".png", _write_millimetres),
            *self.map_files(wanted),
        ]


def _squared_error(output: Tensor, target: Tensor) -> Tensor:
    valid = target > 0
    return ((output[:, 0] - target).square() * valid).sum() / valid.count_nonzero().clamp(min=1)


def _metres(predictor: Predictor, images: Tensor, white: float = 1.0, tile: int = TILE) -> Tensor:
    metres = images.new_empty((len(images), *images.shape[2:]), dtype=torch.float32)
    for region, output in predictor.tiles(images, white, tile):
        metres[:, *region] = output[:, 0]
    return metres


def _in_grey(metres: np.ndarray) -> np.ndarray:
    return (metres[..., None].repeat(3, 2) * (255 / _WHITE_METRES)).clip(0, 255).astype(np.uint8)


def _write_millimetres(path: Path, picture: Picture, prediction: Prediction) -> None:
    millimetres = (prediction.target * 1000).round().clip(0, 65535).astype(np.uint16)
    write_image(path, millimetres, picture.placement)
