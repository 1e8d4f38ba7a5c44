"""Losses on logits (B,classes,…) and class indices (B,…), in which `IGNORED` counts nowhere."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphoscale.errors import InputError
from morphoscale.tasks.task import Loss

WITH_DICE = ("dice", "cross_entropy_and_dice")


class _ClassLoss(nn.Module):
    weights: Tensor

    def __init__(self, weights: Sequence[float], ignored: int) -> None:
        super().__init__()
        self.ignored = ignored
        self.register_buffer("weights", torch.tensor(weights).float(), persistent=False)


class CrossEntropy(_ClassLoss):
    """`Σ w[y]·(−log p[y]) / Σ w[y]` over the labelled pixels, or 0 if there are none."""

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        # Summed here, because CUDA has no deterministic reduction for it.
        losses = F.cross_entropy(logits, target, ignore_index=self.ignored, reduction="none")
        is_labelled = target != self.ignored
        weights = self.weights[target * is_labelled] * is_labelled
        return (losses * weights).sum() / weights.sum().clamp(min=torch.finfo(weights.dtype).tiny)


class Dice(_ClassLoss):
    """The weighted mean over classes of `1 − (2·Σ p·y + 1) / (Σ p + Σ y + 1)`, over the batch."""

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        classes = torch.arange(logits.shape[1], device=logits.device)[:, None]
        labels = target.flatten()
        predicted = logits.softmax(1).transpose(0, 1).flatten(1) * (labels != self.ignored)
        truth = labels == classes
        dice = (2 * (predicted * truth).sum(1) + 1) / (predicted.sum(1) + truth.sum(1) + 1)
        return ((1 - dice) * self.weights).sum() / self.weights.sum()


class CrossEntropyAndDice(nn.Module):
    """Their sum."""

    def __init__(self, weights: Sequence[float], ignored: int) -> None:
        super().__init__()
        self.parts = nn.ModuleList(kind(weights, ignored) for kind in (CrossEntropy, Dice))

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        return self.parts[0](logits, target) + self.parts[1](logits, target)


class _OnIndices(nn.Module):
    """Hands a loss int64 targets, with ignored pixels as its own `ignore_index` if it has one."""

    def __init__(self, loss: Loss, ignored: int) -> None:
        super().__init__()
        self.loss, self.ignored = loss, ignored

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        labels = target.long()
        if (own := getattr(self.loss, "ignore_index", None)) is not None:
            labels = labels.masked_fill(labels == self.ignored, own)
        return self.loss(logits, labels)


def class_loss(
    choice: str | Loss, weights: Sequence[float] | None, classes: int, ignored: int
) -> Loss:
    """What `recipe.loss` and `recipe.class_weights` ask for."""
    if callable(choice):
        if weights is not None:
            raise InputError("recipe.class_weights needs recipe.loss=cross_entropy or dice")
        return _OnIndices(choice, ignored)
    weights = [1] * classes if weights is None else weights
    are_numbers = isinstance(weights, Sequence) and all(
        isinstance(weight, int | float) and 0 <= weight < math.inf for weight in weights
    )
    if not (are_numbers and len(weights) == classes and any(weights)):
        raise InputError(
            f"recipe.class_weights must list {classes} numbers from 0, one for each class, "
            f"not {weights}"
        )
    kind = dict(zip(WITH_DICE, (Dice, CrossEntropyAndDice))).get(choice, CrossEntropy)
    return _OnIndices(kind(weights, ignored), ignored)
