import pytest
import torch
import torch.nn.functional as F

from morphoscale.datasets import IGNORED, Description
from morphoscale.errors import InputError
from morphoscale.tasks import task_of


def loss_of(task="segmentation", choice="cross_entropy", weights=None, classes=3):
    return task_of(Description(task, list(map(str, range(classes))), "")).loss(choice, weights)


@pytest.fixture
def batch():
    target = torch.randint(3, (2, 5, 6), dtype=torch.uint8)
    target[0, :2] = IGNORED
    return torch.randn(2, 3, 5, 6), target


@pytest.mark.parametrize("weights", [None, [0.2, 0, 3]])
def test_cross_entropy_is_pytorchs(batch, weights):
    logits, target = batch
    expected = F.cross_entropy(
        logits, target.long(), weights and torch.tensor(weights), ignore_index=IGNORED
    )
    torch.testing.assert_close(loss_of(weights=weights)(logits, target), expected)


def test_dice_of_sure_predictions_counts_pixels():
    truth, predicted = torch.tensor([[[0, 0, 0, 1, IGNORED]], [[0, 0, 1, 1, 1]]])[:, None]
    logits = 50.0 * F.one_hot(predicted, 2).permute(0, 3, 1, 2)
    loss = loss_of(choice="dice", weights=[1, 3], classes=2)(logits, truth)
    assert loss.item() == pytest.approx((1 - 5 / 6) / 4 + (1 - 3 / 4) * 3 / 4)


def test_a_users_loss_ignores_by_its_own_index(batch):
    torch.testing.assert_close(
        loss_of(choice=torch.nn.CrossEntropyLoss())(*batch), loss_of()(*batch)
    )


@pytest.mark.parametrize(
    ("task", "choice", "nothing"),
    [
        ("segmentation", "cross_entropy", IGNORED),
        ("segmentation", "dice", IGNORED),
        ("depth", "cross_entropy", 0.0),
    ],
)
def test_a_wholly_ignored_batch_has_zero_loss(task, choice, nothing):
    assert loss_of(task, choice)(torch.randn(1, 3, 4, 4), torch.full((1, 4, 4), nothing)) == 0


def test_255_is_a_class_to_a_classifier():
    logits, target = torch.randn(1, 300), torch.tensor([255])
    loss = loss_of("classification", classes=300)(logits, target)
    torch.testing.assert_close(loss, F.cross_entropy(logits, target))


def test_cross_entropy_asks_for_no_reduction_which_cuda_cannot_repeat(batch, monkeypatch):
    asked, original = [], F.cross_entropy
    monkeypatch.setattr(
        F, "cross_entropy", lambda *a, **k: asked.append(k["reduction"]) or original(*a, **k)
    )
    loss_of()(*batch)
    assert asked == ["none"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights": [1, 2]}, "must list 3 numbers"),
        ({"weights": [0, 0, 0]}, "must list 3 numbers"),
        ({"weights": "balanced"}, "must list 3 numbers"),
        ({"weights": [1, 1, 1], "choice": F.mse_loss}, "needs recipe.loss"),
        ({"task": "depth", "choice": "dice"}, "depth has no classes"),
        ({"classes": 300}, "the limit is 255"),
        ({"task": "counting"}, "choose from classification"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        loss_of(**settings)
