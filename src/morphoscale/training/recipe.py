"""How a network is trained."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ExponentialLR, LRScheduler, OneCycleLR

from morphoscale.errors import InputError
from morphoscale.tasks.losses import WITH_DICE


def one_cycle(optimizer: Optimizer, steps: int) -> LRScheduler:
    """Up to the optimiser's learning rate over the first 30% of the steps, then down to nothing."""
    peaks = [group["lr"] for group in optimizer.param_groups]
    return OneCycleLR(optimizer, peaks, total_steps=steps)


def exponential(optimizer: Optimizer, steps: int, final_share: float) -> LRScheduler:
    return ExponentialLR(optimizer, final_share ** (1 / steps))


@dataclass(frozen=True)
class Recipe:
    optimizer: Callable[..., Optimizer]
    batch_size: int
    """Over all devices."""
    steps: int | None = None
    epochs: int | None = None
    """Used when `steps` is None."""
    schedule: Callable[[Optimizer, int], LRScheduler] = one_cycle
    crop: int | None = None
    """A side. A volume's crop has as many voxels as that cube, or fewer, and the usual shape."""
    centre_crop: list[int] | None = None
    """Each batch shows only a central square, with a side drawn log-uniformly from this range."""
    flip: bool = False
    scale_jitter: float = 0.0
    """Each sample is rescaled by 2^u, with u uniform within this many octaves of 0."""
    loss: str | Callable[[Tensor, Tensor], Tensor] = "cross_entropy"
    """Or one of `WITH_DICE`, or a function of outputs and targets. Depth has its own default."""
    class_weights: list[float] | None = None
    object_radius: float | None = None
    """Before the jitter, crops are magnified so that objects have this radius in pixels."""
    turn: bool = False
    """Random quarter turns."""
    blur: float = 0.0
    """The share of samples that look enlarged from a smaller image, or from thicker slices."""
    backbone_rate: float = 0.1
    """The learning rate of pretrained weights, as a share of the optimiser's."""
    jitter_power: float = 1.0
    """Above 1, most samples are rescaled little: u over its range is raised to this power."""
    tilt: float = 0.0
    """Each image of a class is turned by an angle uniform within this many degrees of 0."""
    shift: float = 0.0
    """And moved by up to this many pixels along each axis, not only by whole ones."""

    def __post_init__(self) -> None:
        length = "epochs" if self.steps is None and self.epochs is not None else "steps"
        for name in ("batch_size", length, *(["crop"] if self.crop is not None else [])):
            if not isinstance(value := getattr(self, name), int) or value < 1:
                raise InputError(f"recipe.{name} must be a whole number from 1, not {value!r}")
        if not callable(self.loss) and self.loss not in ("cross_entropy", *WITH_DICE):
            raise InputError(
                f"recipe.loss={self.loss} is unknown; choose cross_entropy, dice, "
                "cross_entropy_and_dice, or a _target_"
            )
        if isinstance(getattr(self.loss, "func", None), type):
            raise InputError("recipe.loss names a class; _partial_: true is for a function")
        match self.centre_crop:
            case None:
                pass
            case [int(smallest), int(largest)] if 0 < smallest <= largest and not self.crop:
                pass
            case _:
                raise InputError(
                    "recipe.centre_crop must be [smallest,largest], with no recipe.crop"
                )
        if not (isinstance(self.scale_jitter, int | float) and 0 <= self.scale_jitter <= 4):
            raise InputError(
                f"recipe.scale_jitter must be 0 to 4 octaves, not {self.scale_jitter!r}"
            )
        for name in ("blur", "backbone_rate"):
            if not (isinstance(value := getattr(self, name), int | float) and 0 <= value <= 1):
                raise InputError(f"recipe.{name} must be a share from 0 to 1, not {value!r}")
        if not (isinstance(self.jitter_power, int | float) and self.jitter_power >= 1):
            raise InputError(f"recipe.jitter_power must be at least 1, not {self.jitter_power!r}")
        for name, unit, most in (("tilt", "degrees", 180), ("shift", "pixels", 1000)):
            if not (isinstance(value := getattr(self, name), int | float) and 0 <= value <= most):
                raise InputError(f"recipe.{name} must be 0 to {most} {unit}, not {value!r}")
        radius = self.object_radius
        if radius is not None and not (isinstance(radius, int | float) and radius >= 1):
            raise InputError(f"recipe.object_radius must be at least 1 pixel, not {radius!r}")

    def jitter(self, rng: np.random.Generator) -> float:
        """A random factor to rescale by."""
        octaves = rng.uniform(-self.scale_jitter, self.scale_jitter)
        share = abs(octaves) / (self.scale_jitter or 1)
        return 2 ** (octaves * share ** (self.jitter_power - 1))

    def total_steps(self, train_size: int) -> int:
        return self.steps or math.ceil((self.epochs or 1) * train_size / self.batch_size)
