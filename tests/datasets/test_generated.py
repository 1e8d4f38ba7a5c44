import math
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from fixtures import write_nuclei
from PIL import Image
from scipy import ndimage, special
from skimage import measure

from morphoscale.datasets import MNISTLargeScale, Nuclei, Shapes
from morphoscale.datasets.mnist_large_scale import TEST_SCALES, render_digit
from morphoscale.errors import InputError, MissingDataError

AREAS = {1: math.pi * 12**2, 2: 5 * 15 * 7.5 * math.sin(math.pi / 5)}


def factors(samples, count):
    for index in range(count):
        image, mask = samples[index]
        assert mask.shape == (224, 224) and np.array_equal(image[0], mask > 0)
        regions = measure.regionprops(measure.label(mask), mask)
        yield [math.sqrt(r.area / AREAS[r.intensity_max]) for r in regions if r.area > 5]


def test_shapes_have_the_stated_sizes():
    scenes = list(factors(Shapes().train(), 60))
    assert {len(scene) for scene in scenes} == set(range(6, 13))
    np.testing.assert_allclose(np.concatenate(scenes), 1, atol=0.03)
    rescaled = np.concatenate(list(factors(Shapes().tests()["0.5-2"], 60)))
    np.testing.assert_allclose(np.quantile(rescaled, [0, 0.5, 1]), [0.5, 1.25, 2], atol=0.09)


def test_shapes_keep_their_gap_or_overlap():
    for index in range(10):
        numbers = measure.label(Shapes(gap=24).train()[index][1] > 0)
        away = ndimage.distance_transform_edt(numbers != 1)
        assert away[numbers > 1].min() >= 24
    scenes = Shapes(gap=None).train()
    assert min(np.concatenate(list(factors(scenes, 10)))) < 0.9  # a shape is partly covered
    with pytest.raises(InputError, match=r"data\.gap"):
        Shapes(gap=-1)


def test_splits_and_seeds_have_scenes_of_their_own():
    sets = [
        Shapes().train(),
        Shapes(seed=1).train(),
        Shapes().tests()["1"],
        Shapes(holdout=True).tests()["1"],
    ]
    assert len({samples[0][1].tobytes() for samples in sets}) == 4


@pytest.mark.parametrize("scale", [0.5, 2, 2**1.25, 8])
def test_a_digit_matches_pillow_and_scipy(scale):
    digit = np.random.default_rng(0).integers(0, 256, (28, 28), np.uint8)
    side = round(28 * scale)
    large = Image.fromarray(digit.astype(np.float32)).resize((side, side), Image.Resampling.BICUBIC)
    start = 112 - (112 - side) // 2
    image = np.pad(np.clip(large, 0, 255), 112)[start : start + 112, start : start + 112]
    for axis in (0, 1):
        image = ndimage.correlate1d(
            image, special.ive(range(-80, 81), (7 * scale / 8) ** 2), axis, mode="nearest"
        )
    grey = 255 * (image - image.min()) / np.ptp(image)
    np.testing.assert_allclose(
        render_digit(digit, scale), 2 / np.pi * np.arctan(0.02 * (grey - 128)), atol=1e-4
    )


def test_real_mnist(shared_data):
    source = MNISTLargeScale(shared_data)
    assert (len(source.train()), len(source.tests()["8.000"])) == (50_000, 10_000)
    image, label = source.tests()["2.000"][0]
    assert (
        label == 7
        and image[0, 0, 0] == pytest.approx(0, abs=1e-6)
        and image.max() == pytest.approx(1)
    )


def test_nuclei_train_on_small_ones_and_test_by_size(tmp_path):
    write_nuclei(tmp_path / "nuclei")
    source, held = Nuclei(tmp_path), Nuclei(tmp_path, holdout=True)
    assert [Path(image).stem for image, _ in source.train().keys] == ["0", "1", "2", "3"]
    assert {size: len(s) for size, s in source.tests().items()} == {
        "small": 4,
        "medium": 1,
        "large": 1,
    }
    scored = {item for samples in held.tests().values() for item in samples.keys}
    assert len(scored) == 3 and not scored & set(held.train().keys)
    assert {image.split("/")[0] for image, _ in scored} == {"train"}


def test_official_files_are_read_and_half_a_set_is_refused(tmp_path):
    def write(name, **counts):
        with h5py.File(tmp_path / f"mnist_large_scale_{name}.h5", "w") as file:
            for split, count in counts.items():
                file[f"x_{split}"] = np.full((count, 112, 112, 1), -0.763, np.float32)
                file[f"y_{split}"] = np.arange(count)[:, None]

    write("tr50000_vl10000_te10000_outsize112-112_sctr2p000_scte2p000", train=6, val=2, test=3)
    with pytest.raises(InputError, match="lacks 17"):
        MNISTLargeScale(tmp_path).check()
    for scale in TEST_SCALES:
        write(f"te10000_outsize112-112_scte{scale:.3f}".replace(".", "p"), train=1, val=1, test=4)
    source = MNISTLargeScale(tmp_path)
    assert "official" in source.describe().origin
    assert (len(source.train()), len(source.validation()), len(source.tests())) == (6, 2, 17)
    image, label = source.tests()["0.595"][3]
    assert image.shape == (1, 112, 112) and abs(image).max() < 1e-3 and label == 3


def test_missing_mnist_is_downloaded_by_torchvision(tmp_path, data_folder, monkeypatch):
    from torchvision.datasets import MNIST

    def offline(self):
        raise RuntimeError("no network")

    monkeypatch.setattr(MNIST, "download", offline)
    with pytest.raises(MissingDataError, match=r"no network.*four \.gz files"):
        MNISTLargeScale(tmp_path).require()
    monkeypatch.setattr(
        MNIST, "download", lambda self: shutil.copytree(data_folder / "MNIST/raw", self.raw_folder)
    )
    monkeypatch.setattr(MNIST, "_check_exists", lambda self: True)
    monkeypatch.setattr(MNIST, "_load_data", lambda self: (None, None))
    MNISTLargeScale(tmp_path).require()
    assert MNISTLargeScale(tmp_path).fingerprint() == MNISTLargeScale(data_folder).fingerprint()
