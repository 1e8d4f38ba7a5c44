"""Metrics, as tallies that add up over batches and ranks, and the scores that follow from them."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from morphoscale.datasets import IGNORED
from morphoscale.functional import quadratic_dilation


def confusion(predicted: Tensor, truth: Tensor, classes: int) -> Tensor:
    """Pixel counts with true classes as rows. Ignored pixels are left out."""
    cells = truth.int().clamp(max=classes) * classes + predicted.int()
    counts = torch.bincount(cells.flatten(), minlength=classes * classes)
    return counts[: classes * classes].view(classes, classes)


def segmentation_scores(matrix: Tensor, classes: Sequence[str]) -> dict[str, float]:
    """A class that is neither present nor predicted has no IoU, and is left out of the mean."""
    hits = matrix.diagonal().double()
    unions = matrix.sum(0) + matrix.sum(1) - hits
    ious = {
        f"iou_{name}": (hit / union).item()
        for name, hit, union in zip(classes, hits, unions)
        if union
    }
    if not ious:
        return {}
    return {
        "iou": sum(ious.values()) / len(ious),
        "accuracy": (hits.sum() / matrix.sum()).item(),
        **ious,
    }


def dice_scores(matrices: Sequence[Tensor], classes: Sequence[str]) -> dict[str, float]:
    """For each class but the first, the mean over the scans in which it is present or predicted."""
    stacked = torch.stack(list(matrices)).double()
    dice = 2 * stacked.diagonal(dim1=1, dim2=2) / (stacked.sum(1) + stacked.sum(2))
    means = zip(classes[1:], dice.nanmean(0)[1:].tolist())
    scores = {f"dice_{name}": mean for name, mean in means if not math.isnan(mean)}
    return {"dice": sum(scores.values()) / len(scores), **scores} if scores else {}


def boundary_f1(predicted: Tensor, truth: Tensor) -> float | None:
    """Csurka et al.'s score for one image (H,W): the mean over its true classes; None if none.

    A class's boundary is its pixels with a 4-neighbour of another label; predicted boundary pixels
    on ignored ground are dropped. Two pixels match when closer than `⌈0.0075 × diagonal⌉`. A class
    with no boundary in either map scores 1, unless it was missed altogether.
    """
    present = torch.bincount(truth.flatten())[:IGNORED].nonzero().flatten().tolist()
    tolerance = math.ceil(0.0075 * math.hypot(*truth.shape))
    labels = torch.stack([predicted, truth])
    edges = _edges(labels) & (truth != IGNORED)
    scores = []
    for label in present:
        boundary = edges & (labels == label)
        # At t = ¼ the dilation is the squared distance transform, here cut off at the tolerance.
        near = quadratic_dilation(boundary[None].float() * tolerance**2, 0.25)[0] > 0
        found, wanted = (int(part.count_nonzero()) for part in boundary)
        precision = int((boundary[0] & near[1]).count_nonzero()) / max(found, 1)
        recall = int((boundary[1] & near[0]).count_nonzero()) / max(wanted, 1)
        if found or wanted:
            scores.append(
                2 * precision * recall / (precision + recall) if precision + recall else 0.0
            )
        else:
            scores.append(float((predicted == label).any()))
    return sum(scores) / len(scores) if scores else None


def _edges(labels: Tensor) -> Tensor:
    down, across = labels[:, 1:] != labels[:, :-1], labels[:, :, 1:] != labels[:, :, :-1]
    vertical = F.pad(down, (0, 0, 1, 0)) | F.pad(down, (0, 0, 0, 1))
    return vertical | F.pad(across, (1, 0)) | F.pad(across, (0, 1))


def depth_tally(predicted: Tensor, truth: Tensor) -> Tensor:
    """Over pixels with depth: their count, Σ relative error, Σ squared error, those within 25%."""
    guess, depth = (x[truth > 0].cpu().double() for x in (predicted, truth))
    close = (guess < 1.25 * depth) & (depth < 1.25 * guess)
    errors = [
        torch.ones_like(depth),
        (guess - depth).abs() / depth,
        (guess - depth).square(),
        close,
    ]
    return torch.stack([error.sum().double() for error in errors])


def depth_scores(tally: Tensor) -> dict[str, float]:
    count, relative, squared, close = tally.tolist()
    if not count:
        return {}
    return {"abs_rel": relative / count, "rms": math.sqrt(squared / count), "delta1": close / count}
