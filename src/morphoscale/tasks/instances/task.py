"""A number for each object."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from skimage.segmentation import relabel_sequential
from torch import Tensor

from morphoscale.datasets import Description, Sample, Source, transforms
from morphoscale.datasets.images import Picture
from morphoscale.datasets.intensities import as_tensor
from morphoscale.datasets.pictures import in_colours, outlined, to_rgb
from morphoscale.datasets.writing import write_image
from morphoscale.errors import InputError
from morphoscale.models import Predictor
from morphoscale.models.predictor import TILE
from morphoscale.tasks.instances import maps, matching, measuring
from morphoscale.tasks.instances.calibration import calibrate
from morphoscale.tasks.instances.separating import Thresholds, separate
from morphoscale.tasks.losses import WITH_DICE
from morphoscale.tasks.task import (
    Captioned,
    Loss,
    Output,
    Prediction,
    Row,
    Tally,
    Task,
    Wanted,
    to_show,
)

_CALIBRATED_SIDE, _CALIBRATED_PIXELS = {2: 2048, 3: 160}, 10_000_000


class Instances(Task):
    """AP50, AP75 and their mean from ½ to 0.95, the same by size, and the error of the count."""

    name, main_metric = "instances", "ap50"
    table, plot, counts = "objects.csv", "sizes.png", "counts.csv"
    has_one_row = False

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self.columns = measuring.COLUMNS[description.spatial_dims]
        self.further_columns = measuring.further_columns(
            description.spatial_dims, description.channels
        )

    @property
    def outputs(self) -> int:
        return maps.OUTPUTS

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(**self.description.thresholds or {})

    def checked(self, target: np.ndarray, name: str) -> np.ndarray:
        if target.dtype.kind not in "iub" or target.min() < -1:
            raise InputError(f"{name} must number its objects from 1, with −1 for pixels to ignore")
        if target.max() > target.size:
            target = np.where(target < 0, -1, relabel_sequential(target.clip(0))[0].astype(int))
        return target.astype(np.int32, copy=False)

    def loss(self, choice: str | Loss, class_weights: Sequence[float] | None) -> Loss:
        if choice in WITH_DICE or class_weights is not None:
            raise InputError(
                "objects have no classes; for another loss, give recipe.loss a _target_"
            )
        return choice if callable(choice) else maps.maps_loss

    def predict(
        self,
        predictor: Predictor,
        image: Tensor,
        white: float = 1.0,
        tile: int = TILE,
        probabilities: bool = False,
    ) -> Prediction:
        [found] = _predicted_maps(predictor, image, white, tile)
        labels, confidences = separate(found, self.thresholds)
        shares = None
        if probabilities:
            inside = found[maps.INSIDE] / np.float32(255)
            shares = np.stack([1 - inside, inside])
        return Prediction(labels, shares, confidences)

    def calibrate(self, predictor: Predictor, samples: Iterable[Sample]) -> dict[str, float]:
        images, pixels = [], 0
        for image, truth in samples:
            truth = transforms.nearest(truth, image.shape[1:])
            size = (min(length, _CALIBRATED_SIDE[truth.ndim]) for length in truth.shape)
            image, truth = transforms.centred((image, truth), *size)
            images.append((_predicted_maps(predictor, as_tensor(image))[0], truth))
            if (pixels := pixels + truth.size) > _CALIBRATED_PIXELS:
                break
        return calibrate(images)._asdict()

    def tally(
        self, predictor: Predictor, images: Tensor, targets: Tensor, tested: Source | None
    ) -> Tally:
        found = (separate(own, self.thresholds)[0] for own in _predicted_maps(predictor, images))
        on_grid = (transforms.nearest(labels, targets.shape[1:]) for labels in found)
        return {"images": list(map(matching.match, on_grid, targets.cpu().numpy()))}

    def scores(self, tally: Tally, reference: Tally | None = None) -> dict[str, float]:
        return matching.object_scores(tally["images"])

    def draw_sample(self, name: str, image: np.ndarray, target: np.ndarray) -> Captioned:
        return name, outlined(image, target)

    def draw_prediction(
        self, name: str, image: np.ndarray, truth: np.ndarray, predicted: np.ndarray
    ) -> list[Captioned]:
        objects = {"truth": truth, "prediction": predicted}
        return [(name, to_rgb(image)), *((key, in_colours(x)) for key, x in objects.items())]

    def files(self, wanted: Wanted) -> list[Output]:
        files = [Output("", ".tif", _write_labels)]
        if wanted.overlays:
            files.append(Output("overlays", ".png", _write_outlines))
        return files + self.map_files(wanted)

    def rows(self, picture: Picture, prediction: Prediction) -> list[Row]:
        assert prediction.confidences is not None
        return measuring.object_rows(picture, prediction.target, prediction.confidences)

    def draw_table(self, path: Path, rows: Iterable[dict[str, str]]) -> None:
        measuring.plot_sizes(path, rows)


def _predicted_maps(
    predictor: Predictor, images: Tensor, white: float = 1.0, tile: int = TILE
) -> np.ndarray:
    """(B,3,H,W) as uint8, which keeps a large image's small."""
    found = torch.empty((len(images), maps.FIT, *images.shape[2:]), dtype=torch.uint8)
    for region, logits in predictor.tiles(images, white, tile):
        found[:, :, *region] = (logits[:, : maps.FIT].float().sigmoid() * 255).round().byte()
    return found.numpy()


def _write_labels(path: Path, picture: Picture, prediction: Prediction) -> None:
    labels = prediction.target
    stored = labels.astype(np.uint16) if labels.max() < 2**16 else labels.view(np.uint32)
    write_image(path, stored, picture.placement)


def _write_outlines(path: Path, picture: Picture, prediction: Prediction) -> None:
    write_image(path, outlined(*to_show(picture, prediction)))
