"""One class for each pixel."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from morphoscale.datasets import IGNORED, Description, Source
from morphoscale.datasets.images import Picture
from morphoscale.datasets.pictures import PALETTE, overlay, to_rgb
from morphoscale.datasets.transforms import smoothly_resized
from morphoscale.datasets.writing import write_image
from morphoscale.errors import InputError
from morphoscale.models import Predictor
from morphoscale.models.predictor import TILE
from morphoscale.tasks import metrics
from morphoscale.tasks.losses import class_loss
from morphoscale.tasks.task import Captioned, Loss, Output, Prediction, Tally, Task, Wanted, to_show


class Segmentation(Task):
    """IoU (the mean and each class's) and accuracy from one confusion matrix, and boundary F1.

    Volumes have Dice in place of the last.
    """

    name = "segmentation"

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self.main_metric = "dice" if description.spatial_dims == 3 else "iou"

    def resized(self, prediction: Prediction, size: Sequence[int]) -> np.ndarray:
        """By votes alone, a slice that is twice as thick would often tie, and go to class 0."""
        if prediction.leads is None:
            return super().resized(prediction, size)
        return smoothly_resized(prediction.target, prediction.leads, size)

    def checked(self, target: np.ndarray, name: str) -> np.ndarray:
        labels = target.astype(np.uint8, copy=False)
        is_stray = ((labels >= self.outputs) & (labels != IGNORED)) | (labels != target)
        if is_stray.any():
            raise InputError(
                f"{name} has the label {target[is_stray][0]}; the classes are 0 to "
                f"{self.outputs - 1}, and {IGNORED} marks pixels to ignore"
            )
        return labels

    def loss(self, choice: str | Loss, class_weights: Sequence[float] | None) -> Loss:
        if self.outputs > IGNORED:
            raise InputError(f"the data has {self.outputs} classes, and the limit is {IGNORED}")
        return class_loss(choice, class_weights, self.outputs, IGNORED)

    def predict(
        self,
        predictor: Predictor,
        image: Tensor,
        white: float = 1.0,
        tile: int = TILE,
        probabilities: bool = False,
    ) -> Prediction:
        shares = torch.empty(1, self.outputs, *image.shape[2:]) if probabilities else None
        leads = torch.empty(1, *image.shape[2:], dtype=torch.uint8) if image.ndim == 5 else None
        labels = self._labels(predictor, image, white, tile, shares, leads)[0].cpu().numpy()
        own_shares, own_leads = (None if x is None else x[0].numpy() for x in (shares, leads))
        return Prediction(labels, own_shares, leads=own_leads)

    def _labels(
        self,
        predictor: Predictor,
        images: Tensor,
        white: float = 1.0,
        tile: int = TILE,
        shares: Tensor | None = None,
        leads: Tensor | None = None,
    ) -> Tensor:
        labels = images.new_empty((len(images), *images.shape[2:]), dtype=torch.uint8)
        for region, logits in predictor.tiles(images, white, tile):
            labels[:, *region] = logits.max(1).indices
            if shares is not None:
                shares[:, :, *region] = logits.float().softmax(1)
            if leads is not None:
                leads[:, *region] = _leads(logits)
            del logits  # before the next tile's are made
        return labels

    def tally(
        self, predictor: Predictor, images: Tensor, targets: Tensor, tested: Source | None
    ) -> Tally:
        if targets.ndim == 4:
            predictions = (self.predict(predictor, image) for image in images.split(1))
            scans = list(map(self._confusion_of_scan, predictions, targets.cpu()))
            return {"confusion": sum(scans), "scans": scans}
        predicted, truth = self._labels(predictor, images), targets
        tally: Tally = {"confusion": metrics.confusion(predicted, truth, self.outputs)}
        if tested and tested.boundary_f1:
            each = map(metrics.boundary_f1, predicted.cpu(), truth.cpu())  # it asks for many counts
            scores = [f1 for f1 in each if f1 is not None]
            tally |= {"boundary_f1": sum(scores), "images": len(scores)}
        return tally

    def _confusion_of_scan(self, predicted: Prediction, truth: Tensor) -> Tensor:
        on_grid = torch.from_numpy(self.resized(predicted, truth.shape))
        slabs = zip(on_grid.split(16), truth.split(16))
        return torch.stack([metrics.confusion(*slab, self.outputs) for slab in slabs]).sum(0)

    def scores(self, tally: Tally, reference: Tally | None = None) -> dict[str, float]:
        scores = metrics.segmentation_scores(tally["confusion"], self.classes)
        if "scans" in tally:
            return metrics.dice_scores(tally["scans"], self.classes) | scores
        if tally.get("images"):
            scores["boundary_f1"] = tally["boundary_f1"] / tally["images"]
        return scores

    def draw_sample(self, name: str, image: np.ndarray, target: np.ndarray) -> Captioned:
        return name, overlay(image, target.astype(np.uint8))

    def draw_prediction(
        self, name: str, image: np.ndarray, truth: np.ndarray, predicted: np.ndarray
    ) -> list[Captioned]:
        coloured = PALETTE[truth.astype(np.uint8)]
        return [(name, to_rgb(image)), ("truth", coloured), ("prediction", PALETTE[predicted])]

    def mask_labels(self) -> dict[int, str]:
        return dict(enumerate(self.classes)) | {IGNORED: "ignored"}

    def files(self, wanted: Wanted) -> list[Output]:
        files = [Output("", ".tif" if wanted.format == "tiff" else ".png", self._write_labels)]
        if wanted.overlays:
            files.append(Output("overlays", ".png", _write_overlay))
        return files + self.map_files(wanted)

    def _write_labels(self, path: Path, picture: Picture, prediction: Prediction) -> None:
        """A volume has no palette to tell its classes by, so it gets the values of the masks."""
        labels, values = prediction.target, self.description.mask_values
        if values and self.description.spatial_dims == 3 and max(values) < 2**16:
            labels = np.array(values, np.min_scalar_type(max(values)))[labels]
        write_image(path, labels, picture.placement, PALETTE)


def _leads(logits: Tensor) -> Tensor:
    """The difference between the shares of the two likeliest classes, as uint8 from 1."""
    best, winner = logits.max(1, keepdim=True)
    second = logits.scatter(1, winner, -torch.inf).amax(1)
    return (1 + 254 * ((best[:, 0] - second).float() / 2).tanh()).byte()


def _write_overlay(path: Path, picture: Picture, prediction: Prediction) -> None:
    write_image(path, overlay(*to_show(picture, prediction)))
