import numpy as np
import pytest

from morphoscale.datasets import IGNORED, Samples, Shapes
from morphoscale.training import Recipe
from morphoscale.training.data import Stream


def test_each_epoch_is_a_new_permutation():
    samples = Samples(lambda index: (np.zeros((1, 2, 2)), np.array(index)), range(9))
    stream = Stream(samples, Recipe(None, 1, 1), seed=0)
    first, second = ([int(stream[9 * epoch + i][1]) for i in range(9)] for epoch in range(2))
    assert sorted(first) == sorted(second) == list(range(9))
    assert first != second


@pytest.mark.parametrize("crop", [64, 300, None])
def test_augmentation_keeps_image_and_mask_together(crop):
    stream = Stream(
        Shapes().train(), Recipe(None, 1, 1, crop=crop, flip=True, scale_jitter=1), seed=0
    )
    for position in range(8):
        image, mask = stream[position]
        assert image.shape[1:] == mask.shape == (crop or 224,) * 2
        assert ((image[0] > 0.5) == (mask > 0))[mask != IGNORED].mean() > 0.98
        np.testing.assert_array_equal(stream[position][0], image)


def test_central_crops_vary_by_batch_and_never_rescale():
    image = np.random.default_rng(0).random((1, 64, 64))
    recipe = Recipe(None, batch_size=2, steps=1, centre_crop=[16, 48])
    stream = Stream(Samples(lambda _: (image, np.array(0)), [0]), recipe, 0)
    sides = [stream[position][0].shape[1] for position in range(60)]
    assert sides[::2] == sides[1::2] and min(sides) >= 16 and 40 <= max(sides) <= 48
    margin = (64 - sides[0]) // 2
    np.testing.assert_array_equal(stream[0][0], image[:, margin:-margin, margin:-margin])


def test_jitter_spans_its_octaves():
    dot = np.pad(np.ones((1, 16, 16), np.float32), [(0, 0), (24, 24), (24, 24)])
    stream = Stream(
        Samples(lambda _: (dot, np.array(0)), [0]), Recipe(None, 1, 1, scale_jitter=1), 0
    )
    factors = [np.sqrt(stream[position][0].sum()) / 16 for position in range(100)]
    assert 0.48 < min(factors) < 0.6 and 1.8 < max(factors) < 2.05
