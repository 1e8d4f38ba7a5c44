import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from skimage import draw

from morphoscale.datasets.folder.sizes import radii_of_classes, radii_of_objects
from morphoscale.tasks.instances import maps, separating
from morphoscale.tasks.instances.calibration import calibrate
from morphoscale.tasks.instances.matching import LEVELS, match, object_scores
from morphoscale.tasks.instances.separating import Thresholds, separate


def disks(*circles, size=(60, 80), zoom=1):
    labels = np.zeros([n * zoom for n in size], np.int32)
    for number, (y, x, radius) in enumerate(circles, 1):
        labels[draw.disk((y * zoom, x * zoom), radius * zoom, shape=labels.shape)] = number
    return labels


TOUCHING = [(20, 20, 10), (20, 37, 9), (33, 29, 7), (50, 70, 3), (2, 60, 8)]


def brute_force(predicted, truth, level):
    ours, theirs = ([x == n for n in np.unique(x) if n] for x in (predicted, truth))
    ious = np.array([[(a & b).sum() / (a | b).sum() for a in ours] for b in theirs])
    hits = (ious[linear_sum_assignment(ious > level, maximize=True)] > level).sum()
    return hits / (len(ours) + len(theirs) - hits)


@pytest.mark.parametrize("seed", range(5))
def test_matching_agrees_with_an_optimal_assignment(seed):
    rng = np.random.default_rng(seed)
    circles = rng.uniform([0, 0, 3], [60, 80, 12], (12, 3))
    truth = disks(*circles)
    predicted = disks(*rng.permutation(circles[2:] + rng.normal(0, 0.7, (10, 3))), (30, 40, 2))
    expected = [brute_force(predicted, truth, level) for level in LEVELS]
    assert len(set(expected)) > 2
    np.testing.assert_allclose(match(predicted, truth).precisions(), expected)


def test_scores_are_means_over_images_and_ignored_pixels_count_nowhere():
    truth, empty = disks((10, 10, 4), (30, 40, 15)), disks()
    hidden = np.where(truth == 2, -1, truth)
    images = [match(truth * (truth == 1), truth), match(empty, empty), match(truth, hidden)]
    scores = object_scores(images)
    assert scores["ap50"] == scores["ap"] == pytest.approx((1 / 2 + 1 + 1) / 3)
    assert scores["count_error"] == pytest.approx(1 / 6)
    assert (scores["ap50_under_16px"], scores["ap50_16_to_64px"]) == (1, 0)


@pytest.mark.parametrize("zoom", [1, 3, 8])
def test_true_maps_give_back_touching_objects_at_any_magnification(zoom):
    truth = disks(*TOUCHING, zoom=zoom)
    found, confidences = separate(maps.object_maps(truth)[:3], Thresholds())
    assert len(confidences) == found.max() == len(TOUCHING)
    assert match(found, truth).true_ious.min() > 0.9


def test_an_object_that_crosses_blocks_comes_out_once_and_whole(monkeypatch):
    found = maps.object_maps(disks(*TOUCHING, zoom=12))[:3]
    whole = separate(found, Thresholds())[0]
    monkeypatch.setattr(separating, "_BLOCK", {2: 100})
    assert match(separate(found, Thresholds())[0], whole).true_ious.min() > 0.995


def test_the_fit_peaks_where_the_object_has_the_best_radius():
    stored = maps.object_maps(disks((30, 40, 20))).astype(np.float32)
    fits = [maps.as_targets(stored, zoom, 10)[maps.FIT, 30, 40] for zoom in (1 / 4, 1 / 2, 1)]
    assert fits[1] == pytest.approx(0.8, abs=0.01)
    assert fits[0] == pytest.approx(fits[2], abs=0.05) and fits[0] < 0.5


def test_thresholds_move_only_on_steady_evidence():
    truth = disks(*TOUCHING)
    exact = maps.object_maps(truth)[:3]
    faint = exact.copy()
    faint[1:] = exact[1:] * (Thresholds().confidence - 0.04)
    assert calibrate([(faint, truth)] * 3).confidence < Thresholds().confidence
    assert calibrate([(faint, truth)] * 2) == calibrate([(exact, truth)] * 3) == Thresholds()


def test_radii_are_those_of_the_disks():
    labels = disks((15, 15, 10), (40, 50, 10), (50, 10, 4))
    assert radii_of_objects([labels])[1] == pytest.approx(10, rel=0.06)
    assert radii_of_classes([(labels == 1).astype(np.uint8)])[1] == pytest.approx(10, rel=0.06)
