import numpy as np
import pytest
from scipy.ndimage import center_of_mass

from morphoscale.datasets import IGNORED, Samples, Shapes
from morphoscale.models.exposure import Exposure
from morphoscale.training import Recipe, lighting
from morphoscale.training.cache import SampleCache
from morphoscale.training.stream import Stream


def stream_of(samples, recipe, seed):
    return Stream(SampleCache(samples), recipe, seed)


def test_each_epoch_is_a_new_permutation():
    samples = Samples(lambda index: (np.zeros((1, 2, 2)), np.array(index)), range(9))
    stream = stream_of(samples, Recipe(None, 1, 1), seed=0)
    first, second = ([int(stream[9 * epoch + i][1]) for i in range(9)] for epoch in range(2))
    assert sorted(first) == sorted(second) == list(range(9))
    assert first != second


@pytest.mark.parametrize("crop", [64, 300, None])
def test_augmentation_keeps_image_and_mask_together(crop):
    stream = stream_of(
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
    stream = stream_of(Samples(lambda _: (image, np.array(0)), [0]), recipe, 0)
    sides = [stream[position][0].shape[1] for position in range(60)]
    assert sides[::2] == sides[1::2] and min(sides) >= 16 and 40 <= max(sides) <= 48
    margin = (64 - sides[0]) // 2
    np.testing.assert_array_equal(stream[0][0], image[:, margin:-margin, margin:-margin])


def dot_positions(**augmentation):
    """Where a dot 20 pixels right of the centre lands, as complex numbers from the centre."""
    image = np.zeros((1, 65, 65), np.float32)
    image[0, 31:34, 51:54] = 1
    samples = Samples(lambda _: (image, np.array(0)), [0])
    stream = stream_of(samples, Recipe(None, 1, 1, **augmentation), 0)
    rows, columns = np.array([center_of_mass(stream[i][0][0]) for i in range(100)]).T - 32
    return columns + 1j * rows


def test_tilt_turns_about_the_centre():
    dots = dot_positions(tilt=30)
    np.testing.assert_allclose(abs(dots), 20, atol=0.1)
    degrees = np.angle(dots, deg=True)
    assert -30.2 < degrees.min() < -25 and 25 < degrees.max() < 30.2


def test_shift_moves_by_parts_of_pixels():
    moves = dot_positions(shift=3) - 20
    for axis in (moves.real, moves.imag):
        assert -3 < axis.min() < -2.5 and 2.5 < axis.max() < 3
        assert abs(axis - axis.round()).max() > 0.4


def test_jitter_spans_its_octaves():
    dot = np.pad(np.ones((1, 16, 16), np.float32), [(0, 0), (24, 24), (24, 24)])
    stream = stream_of(
        Samples(lambda _: (dot, np.array(0)), [0]), Recipe(None, 1, 1, scale_jitter=1), 0
    )
    factors = [np.sqrt(stream[position][0].sum()) / 16 for position in range(100)]
    assert 0.48 < min(factors) < 0.6 and 1.8 < max(factors) < 2.05


@pytest.mark.parametrize("dtype", [np.int64, np.int8, np.uint16, bool])
def test_padding_is_ignored_whatever_the_masks_type(dtype):
    sample = np.ones((1, 4, 4)), np.ones((4, 4), dtype)
    _, mask = stream_of(Samples(lambda _: sample, [0]), Recipe(None, 1, 1, crop=8), 0)[0]
    assert sorted(mask.ravel()) == [1] * 16 + [IGNORED] * 48


def test_a_large_file_is_decoded_once_for_all_its_crops(tmp_path):
    image, reads = np.random.default_rng(0).random((1, 900, 900)), []
    samples = Samples(lambda key: reads.append(key) or (image, np.uint8(image[0] > 0.5)), [0])
    recipe = Recipe(None, 1, 1, crop=32, flip=True)
    mapped = Stream(SampleCache(samples, folder=tmp_path), recipe, 0, Exposure())
    crops = [mapped[position] for position in range(5)]
    assert reads == [0]
    plain = Stream(SampleCache(samples), recipe, 0, Exposure())
    np.testing.assert_equal(crops, [plain[position] for position in range(5)])


def test_a_volume_is_blurred_along_one_axis_at_a_time():
    impulse = np.zeros((1, 16, 16, 16), np.float32)
    impulse[0, 8, 8, 8] = 1
    spread_axes = set()
    for seed in range(12):
        blurred = lighting.blurred(impulse, np.random.default_rng(seed))[0]
        spread_axes.add(tuple(np.flatnonzero(np.ptp(np.argwhere(blurred > 1e-6), axis=0))))
    assert spread_axes - {()} == {(0,), (1,), (2,)}
