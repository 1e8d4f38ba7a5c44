"""A trained run as a function of an array."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from morphoscale.datasets import Description
from morphoscale.datasets.decoding import Decoded, check_stack
from morphoscale.datasets.images import Picture, as_picture, read_image
from morphoscale.datasets.intensities import as_tensor, far_from_training, model_input
from morphoscale.datasets.placement import Placement
from morphoscale.datasets.voxels import is_implausible
from morphoscale.deploy import frames
from morphoscale.errors import InputError
from morphoscale.functional.checks import checked_voxel_size
from morphoscale.functional.morphology import VoxelSize
from morphoscale.models import Predictor
from morphoscale.models.predictor import TILE
from morphoscale.nn import WeightedReduction
from morphoscale.runs.checkpoints import load_trained
from morphoscale.runs.trust import Trust
from morphoscale.tasks import Prediction, task_of


class TrainedModel:
    """Call it on an image, (H,W) or (H,W,C), as an image library returns it.

    The result is the class indices (H,W) of a segmenter, objects numbered from 1 (H,W), the metres
    (H,W) of a depth model, or a classifier's probabilities in the order of `classes`. The masked
    pixels of a masked array have no data, and get 0. `predictor` is the PyTorch module, from
    (B,C,H,W) to logits.

    A model of volumes takes (D,H,W) or (D,H,W,C), at its own voxel size unless `voxel_size` gives
    another. `read` takes all that from a file.

    With absolute intensities, values are read as in training files of the same type. Failing those,
    white is 255, 65535 or 1.0, unless `white` says otherwise.
    """

    def __init__(self, predictor: Predictor, description: Description, tile: int = TILE) -> None:
        if not isinstance(tile, int) or tile < 16:
            raise InputError(f"tile must be a whole number of at least 16, not {tile!r}")
        self.predictor, self.description, self.tile = predictor, description, tile
        self.task = task_of(description)

    @property
    def classes(self) -> list[str]:
        return self.description.classes

    def __call__(
        self, image: np.ndarray | Picture, white: float | None = None, voxel_size: VoxelSize = None
    ) -> np.ndarray:
        return self.task.answer(self.predict(self._picture(image, voxel_size), white))

    def probabilities(
        self, image: np.ndarray | Picture, white: float | None = None, voxel_size: VoxelSize = None
    ) -> np.ndarray:
        """(classes,H,W) for a segmenter, and (classes,) for a classifier."""
        shares = self.predict(self._picture(image, voxel_size), white, True).probabilities
        if shares is None:
            raise InputError(f"a {self.task.name} model gives no probabilities")
        return shares

    def local_scale(
        self, image: np.ndarray | Picture, white: float | None = None, voxel_size: VoxelSize = None
    ) -> np.ndarray:
        """(H,W): the spacing of the levels that decide each pixel. It grows with the objects."""
        scales = self.predict(self._picture(image, voxel_size), white, scales=True).scales
        assert scales is not None
        return scales

    def read(
        self, path: str | Path, stack: str | None = None, further: Sequence[Path] = ()
    ) -> Picture:
        """A file, to call the model on. `stack` and `further` are as in `read_image`."""
        return frames.with_time(
            read_image(Path(path), self.stack(stack), further), self.description
        )

    def stack(self, asked: str | None) -> str | None:
        """What a TIFF's unnamed pages are: as asked, or else as in training."""
        check_stack(asked, "stack")
        return asked or (self.description.reading or {}).get("stack")

    def check_scales(self) -> None:
        reduction = getattr(self.predictor.network, "reduction", None)
        if not (self.task.per_pixel and isinstance(reduction, WeightedReduction)):
            raise InputError("a map of scales needs a segmenter with scale_reduction=weighted")

    def _scales(self, image: torch.Tensor, white: float) -> np.ndarray:
        self.check_scales()
        scales = torch.empty(image.shape[2:])
        for region, piece in self.predictor.tiles(image, white, self.tile, scales=True):
            scales[region] = piece[0, 0]
        return scales.numpy()

    @torch.no_grad()
    def predict(
        self,
        picture: Picture,
        white: float | None = None,
        probabilities: bool = False,
        warn: Callable[[str], None] = warnings.warn,
        scales: bool = False,
    ) -> Prediction:
        """`warn` hears of absolute intensities that are far from those of training."""
        check_white(white)

        def predict(frame: Picture) -> Prediction:
            return self._predict(frame, white, probabilities, warn, scales)

        return frames.predict_each(picture, self.description, predict)

    def _predict(
        self,
        picture: Picture,
        white: float | None,
        probabilities: bool,
        warn: Callable[[str], None],
        scales: bool,
    ) -> Prediction:
        pixels, white = model_input(picture, self.description, white)
        if complaint := far_from_training(pixels, white, self.description):
            warn(f"{picture.name} {complaint}")
        if is_implausible(picture.placement.voxel_size(), self.description.voxel_size):
            warn(f"{picture.name} has voxels far from the model's size, so only their shape counts")
        image = as_tensor(pixels)
        prediction = self.task.predict(self.predictor, image, white, self.tile, probabilities)
        if scales:
            prediction = prediction._replace(scales=self._scales(image, white))
        del image, pixels  # a resampled copy
        if self.task.per_pixel:
            prediction = self.task.on_grid(prediction, picture.pixels.shape[1:])
        if self.task.per_pixel and (missing := picture.missing) is not None:
            prediction.target[missing] = 0
            if prediction.probabilities is not None:
                prediction.probabilities[:, missing] = np.nan
        return prediction

    def _picture(self, image: np.ndarray | Picture, voxel_size: VoxelSize) -> Picture:
        if isinstance(image, Picture):
            return image
        if isinstance(image, str | Path):
            return self.read(image)
        pixels, axes = np.asarray(image), self.description.spatial_dims
        if pixels.ndim - axes not in (0, 1) or not pixels.size or pixels.dtype.kind not in "buif":
            sides = ",".join("DHW"[-axes:])
            raise InputError(
                f"expected numbers of shape ({sides}) or ({sides},C), not {pixels.dtype} "
                f"{pixels.shape}"
            )
        placement = Placement(axes="ZYX"[-axes:])
        if voxel_size is not None:
            placement = Placement.of_voxels(checked_voxel_size(voxel_size, axes))
        gaps = np.ma.getmaskarray(image) if np.ma.is_masked(image) else None
        if gaps is not None:
            pixels = np.ma.filled(image, 0)
        pixels = np.moveaxis(pixels.reshape(*pixels.shape[:axes], -1), -1, 0)
        has_alpha = len(pixels) in (2, 4) and len(pixels) != self.description.channels
        picture = as_picture(Decoded(pixels, has_alpha=has_alpha, placement=placement), "the array")
        if gaps is None:
            return picture
        missing = gaps.reshape(*gaps.shape[:axes], -1).any(-1)
        return picture._replace(pixels=np.where(missing, np.float32("nan"), picture.pixels))


def check_white(white: float | None) -> None:
    if white is not None and not (isinstance(white, int | float) and 0 < white < np.inf):
        raise InputError(f"white must be a positive number, not {white!r}")


def load_run(
    folder: str | Path, device: str = "cpu", tile: int = TILE, trust: Trust = None
) -> TrainedModel:
    """The model of a finished run.

    Args:
        folder: The run's folder, or its checkpoint.
        device: Such as "cpu" or "cuda", or "auto".
        tile: Larger images are predicted in tiles of this side.
        trust: The packages, besides morphoscale, whose classes the run may build.
    """
    run = load_trained(folder, trust)
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return TrainedModel(run.predictor.to(device), run.description, tile)
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"device={device} is not available; choose from auto, cpu, cuda"
        ) from error
