"""A trained run as a function of an array."""

import warnings
from pathlib import Path

import numpy as np
import torch

from morphoscale.datasets import Description, images
from morphoscale.datasets.transforms import shrink_to
from morphoscale.errors import InputError
from morphoscale.models import Predictor
from morphoscale.models.predictor import TILE
from morphoscale.runs.checkpoints import load_trained


class TrainedModel:
    """Call it on an image, (H,W) or (H,W,C), as an image library returns it.

    Values are read as in training files of the same type. Failing those, white is 255, 65535 or
    1.0, unless `white` says otherwise. The result is the class indices (H,W) of a segmenter, the
    metres (H,W) of a depth model, or a classifier's probabilities in the order of `classes`.
    `predictor` is the PyTorch module, from (B,C,H,W) with 1 as white to logits.
    """

    def __init__(self, predictor: Predictor, description: Description, tile: int = TILE) -> None:
        if not isinstance(tile, int) or tile < 16:
            raise InputError(f"tile must be a whole number of at least 16, not {tile!r}")
        self.predictor, self.description, self.tile = predictor, description, tile

    @property
    def classes(self) -> list[str]:
        return self.description.classes

    def __call__(self, image: np.ndarray, white: float | None = None) -> np.ndarray:
        pixels = np.asarray(image)
        if pixels.ndim not in (2, 3) or not pixels.size or pixels.dtype.kind not in "buif":
            raise InputError(
                f"expected numbers of shape (H,W) or (H,W,C), not {pixels.dtype} {pixels.shape}"
            )
        pixels = np.moveaxis(np.atleast_3d(pixels), 2, 0)
        has_alpha = len(pixels) in (2, 4) and len(pixels) != self.description.channels
        return self.predict(images.tidy(pixels, has_alpha, "the array"), white, "the array")

    @torch.no_grad()
    def predict(self, pixels: np.ndarray, white: float | None, name: str) -> np.ndarray:
        """From (C,H,W) as `read_image` gives it; `name` is for messages."""
        description = self.description
        if white is not None and not (isinstance(white, int | float) and 0 < white < np.inf):
            raise InputError(f"white must be a positive number, not {white!r}")
        kind, brightest = images.number_type(pixels), float(pixels.max())
        white = white or images.white_of(kind, brightest, description.white, name)
        span = brightest - float(pixels.min())
        if any(stride < 0 for stride in pixels.strides) or not pixels.dtype.isnative:
            pixels = pixels.astype(pixels.dtype.newbyteorder("="), order="C")
        pixels = images.match_channels(pixels, description.channels, name)
        if description.task == "classification":
            image = shrink_to(pixels.astype(np.float32) / white, description.longest_side)
            logits = self.predictor(torch.from_numpy(image)[None].to(self.predictor.span.device))
            return logits[0].softmax(0).cpu().numpy()
        with warnings.catch_warnings(action="ignore"):  # it is read-only, and is only read
            batch = torch.from_numpy(pixels)[None]
        as_classes = description.task == "segmentation"
        result = self.predictor.per_pixel(batch, as_classes, white=white, tile=self.tile, span=span)
        return result[0].numpy()


def load_run(folder: str | Path, device: str = "cpu", tile: int = TILE) -> TrainedModel:
    """The model of a finished run. `device` may be "auto"; images larger than `tile` are tiled."""
    run = load_trained(folder)
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return TrainedModel(run.predictor.to(device), run.description, tile)
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"device={device} is not available; choose from auto, cpu, cuda"
        ) from error
