"""One class for each image."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from morphoscale.datasets import Source
from morphoscale.datasets.images import Picture
from morphoscale.datasets.pictures import to_rgb
from morphoscale.errors import InputError
from morphoscale.models import Predictor, ScaleClassifier
from morphoscale.models.predictor import TILE
from morphoscale.tasks.losses import class_loss
from morphoscale.tasks.task import Captioned, Loss, Output, Prediction, Row, Tally, Task, Wanted


class Classification(Task):
    """Accuracy, and `feature_distance` if the test sets show the same objects at several scales.

    That is `‖F − F_ref‖ / ‖F_ref‖`, with the pooled features of all images as one vector.
    """

    name, main_metric = "classification", "accuracy"
    per_pixel = False
    table, columns = "predictions.csv", ("class", "probability")

    def checked(self, target: np.ndarray, name: str) -> np.ndarray:
        if target.item() not in range(self.outputs):
            raise InputError(f"{name} has the class {target}, not one of 0 to {self.outputs - 1}")
        return target.astype(np.int64)

    def loss(self, choice: str | Loss, class_weights: Sequence[float] | None) -> Loss:
        return class_loss(choice, class_weights, self.outputs, ignored=-100)  # 255 is a class here

    def predict(
        self,
        predictor: Predictor,
        image: Tensor,
        white: float = 1.0,
        tile: int = TILE,
        probabilities: bool = False,
    ) -> Prediction:
        shares = predictor(image.to(predictor.span) / white)[0].float().softmax(0).cpu()
        return Prediction(shares.argmax().numpy(), shares.numpy())

    def answer(self, prediction: Prediction) -> np.ndarray:
        assert prediction.probabilities is not None
        return prediction.probabilities

    def tally(
        self, predictor: Predictor, images: Tensor, targets: Tensor, tested: Source | None
    ) -> Tally:
        network, tally = predictor.network, {}
        if tested and tested.reference_test and isinstance(network, ScaleClassifier):
            features = network.features(predictor.normalize(images))
            logits, tally = network.dense(features), {"features": [features.cpu()]}
        else:
            logits = predictor(images)
        return {**tally, "correct": int((logits.argmax(1) == targets).sum()), "count": len(targets)}

    def scores(self, tally: Tally, reference: Tally | None = None) -> dict[str, float]:
        scores = {"accuracy": tally["correct"] / tally["count"]}
        if reference and "features" in reference:
            own, expected = (torch.cat(part["features"]).double() for part in (tally, reference))
            if expected.any():
                scores["feature_distance"] = ((own - expected).norm() / expected.norm()).item()
        return scores

    def draw_sample(self, name: str, image: np.ndarray, target: np.ndarray) -> Captioned:
        return f"{self.classes[int(target)]}: {name}", to_rgb(image)

    def draw_prediction(
        self, name: str, image: np.ndarray, truth: np.ndarray, predicted: np.ndarray
    ) -> list[Captioned]:
        caption = f"{name}: {self.classes[int(truth)]}, predicted {self.classes[int(predicted)]}"
        return [(caption, to_rgb(image))]

    def files(self, wanted: Wanted) -> list[Output]:
        if wanted.overlays or wanted.scales or wanted.format != "png":
            raise InputError(
                f"overlays, scales and format are for masks; a classifier writes {self.table}"
            )
        return []

    def rows(self, picture: Picture, prediction: Prediction) -> list[Row]:
        shares = [float(str(share)) for share in self.answer(prediction)]  # in float32's digits
        best: Row = {"class": self.classes[int(prediction.target)], "probability": max(shares)}
        return [best | {f"p({name})": share for name, share in zip(self.classes, shares)}]
