import math

import numpy as np
import pytest
import torch

from morphoscale.datasets import IGNORED
from morphoscale.tasks import metrics


def brute_force_f1(predicted, truth):
    def boundary(labels, label):
        return [
            (i, j)
            for i, j in zip(*np.nonzero((labels == label) & (truth != IGNORED)))
            if (labels[max(i - 1, 0) : i + 2, j] != label).any()
            or (labels[i, max(j - 1, 0) : j + 2] != label).any()
        ]

    tolerance, scores = math.ceil(0.0075 * math.hypot(*truth.shape)), []
    for label in set(np.unique(truth)) - {IGNORED}:
        found, wanted = (np.array(boundary(x, label)).reshape(-1, 2) for x in (predicted, truth))
        close = np.linalg.norm(found[:, None] - wanted, axis=2) < tolerance
        precision, recall = (close.any(axis).mean() if close.size else 0 for axis in (1, 0))
        scores.append(2 * precision * recall / (precision + recall) if precision else 0)
    return np.mean(scores)


@pytest.mark.parametrize(("seed", "width"), [*enumerate([40, 150, 290, 430, 700])])
def test_boundary_f1_matches_brute_force(seed, width):
    rng = np.random.default_rng(seed)
    predicted, truth = (
        rng.choice(np.uint8(labels), (12, 100)).repeat(side, 0).repeat(side, 1)[:24, :width]
        for labels, side in [([0, 1, 2, 4], 7), ([0, 1, 2, 3, IGNORED], 10)]
    )
    score = metrics.boundary_f1(torch.tensor(predicted), torch.tensor(truth))
    assert 0 < score == pytest.approx(brute_force_f1(predicted, truth))


def test_iou_leaves_out_ignored_pixels_and_absent_classes():
    truth, predicted = torch.tensor([[0, 0, 0, 1, IGNORED], [0, 0, 1, 1, 2]], dtype=torch.uint8)
    scores = metrics.segmentation_scores(metrics.confusion(predicted, truth, 3), "abc")
    assert scores == pytest.approx(
        {"iou": 7 / 12, "accuracy": 3 / 4, "iou_a": 2 / 3, "iou_b": 1 / 2}
    )


def test_depth_errors_leave_out_missing_depth():
    tally = metrics.depth_tally(torch.tensor([1.1, 1.0, 7.0]), torch.tensor([1.0, 2.0, 0.0]))
    expected = {"abs_rel": 0.3, "rms": math.sqrt(1.01 / 2), "delta1": 0.5}
    assert metrics.depth_scores(tally) == pytest.approx(expected)
