"""Colour spaces, transparency, missing data, and what the values of masks mean."""

import numpy as np
import pytest
import tifffile
from fixtures import cells, save, write_cells
from PIL import Image
from skimage import measure

from morphoscale.datasets import IGNORED, Folder
from morphoscale.datasets.images import read_image
from morphoscale.errors import InputError

ORANGE = Image.new("RGB", (64, 48), (200, 50, 20))


def thumbnail_first(path):
    with tifffile.TiffWriter(path) as file:
        file.write(np.asarray(ORANGE)[::4, ::4], subfiletype=1, metadata=None)
        file.write(np.asarray(ORANGE), metadata=None)


def palette_with_alpha(path):
    ORANGE.quantize().convert("PA").save(path)


COLOURED = {
    **{mode: ORANGE.convert(mode).save for mode in ("CMYK", "YCbCr", "LAB")},
    "16-bit CMYK": lambda path: tifffile.imwrite(
        path, np.uint16(ORANGE.convert("CMYK")) * 257, photometric="separated"
    ),
    "YCbCr in JPEG": lambda path: tifffile.imwrite(path, np.asarray(ORANGE), compression="jpeg"),
    "thumbnail first": thumbnail_first,
    "palette with alpha": palette_with_alpha,
}


@pytest.mark.parametrize("form", COLOURED)
def test_a_colour_is_read_as_that_colour(tmp_path, form):
    COLOURED[form](tmp_path / "a.tif")
    picture = read_image(tmp_path / "a.tif")
    assert picture.is_colour
    np.testing.assert_allclose(picture.pixels.transpose(1, 2, 0), np.int16(ORANGE), atol=3)


@pytest.mark.parametrize("photometric", ["miniswhite", "minisblack"])
def test_a_one_bit_image_reads_as_in_pillow(tmp_path, photometric):
    tifffile.imwrite(path := tmp_path / "a.tif", cells(0)[1] > 0, photometric=photometric)
    np.testing.assert_array_equal(read_image(path).pixels[0], Image.open(path).convert("L"))


@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (10, 255), (255, 0)])
def test_strokes_on_a_transparent_ground_are_visible(tmp_path, ink, ground):
    strokes = cells(0)[1]
    drawing = np.dstack([np.full_like(strokes, ink)] * 3 + [strokes * 255])
    for pixels in (drawing, drawing[..., 2:]):
        found = read_image(save(tmp_path / "a.png", pixels)).pixels[0]
        np.testing.assert_array_equal(found, np.where(strokes, ink, ground))


@pytest.mark.parametrize("intensity", ["relative", "absolute"])
@pytest.mark.parametrize(
    ("dtype", "fill", "tag"),
    [
        (np.float32, -9999, "-9999"),
        (np.float32, -9999, None),
        (np.float32, np.nan, "nan"),
        (np.float32, np.finfo(np.float32).min, "-3.40282e+38"),
        (np.int16, -32768, "-32768"),
        (np.uint16, 65535, "65535"),
    ],
)
def test_no_data_counts_nowhere(tmp_path, intensity, dtype, fill, tag):
    def with_gaps(path, image):
        image = image.astype(dtype)
        image[:4] = fill
        tifffile.imwrite(path, image, extratags=[(42113, "s", 0, tag)] if tag else [])

    source = Folder(write_cells(tmp_path, save_image=with_gaps), intensity=intensity)
    description, (image, mask) = source.describe(), source.train()[0]
    assert (mask[:4] == IGNORED).all() and (mask[4:] != IGNORED).all()
    assert np.isnan(image[0, :4]).all() and np.isfinite(image[0, 4:]).all()
    if intensity == "absolute":
        [white] = description.white.values()
        assert description.offset[0] * white == pytest.approx(20, abs=1)
        assert description.span[0] * white == pytest.approx(229, abs=2)
    else:
        assert 0 < description.exposure.ground < 0.1


def test_no_data_in_a_mask_is_ignored(tmp_path):
    def with_gaps(path, mask):
        mask = mask.astype(np.int16)
        mask[:4] = -9999
        tifffile.imwrite(path, mask, extratags=[(42113, "s", 0, "-9999")])

    source = Folder(write_cells(tmp_path, save_mask=with_gaps))
    assert source.describe().classes == ["0", "1"]
    assert (source.train()[0][1][:4] == IGNORED).all()


def numbered(most, numbers=lambda index: np.arange(99)):
    """Writes masks that number `most(index)` objects."""

    def write(path, mask):
        mask[2, 2:40:2] = 1
        objects, index = measure.label(mask), int(path.stem)
        save(path, np.uint16(numbers(index)[objects * (objects <= most(index))]))

    return write


@pytest.mark.parametrize(
    "writer",
    [
        numbered(lambda index: 5 + index),
        numbered(lambda index: 1 + index % 4),
        numbered(lambda index: 20),
        numbered(lambda index: 3, lambda index: np.r_[0, np.arange(1, 4) + 3 * index]),
    ],
)
def test_numbered_objects_select_instances(tmp_path, writer):
    root = write_cells(tmp_path, save_mask=writer)
    assert Folder(root).describe().task == "instances"
    assert Folder(root, merge_instances=True).describe().classes == ["0", "1"]
    assert len(Folder(root, task="classes").describe().classes) > 2


def test_numbers_that_could_be_classes_are_asked_about(tmp_path):
    root = write_cells(tmp_path, save_mask=numbered(lambda index: 1 + index % 2))
    remedies = r"seems to number.*task=instances.*merge_instances=true.*task=classes"
    with pytest.raises(InputError, match=remedies):
        Folder(root).describe()
    assert Folder(root, task="instances").describe().task == "instances"
    assert Folder(root, task="classes").describe().classes == list("012")


@pytest.mark.parametrize(("dtype", "suffix"), [(np.uint16, ".png"), (np.int32, ".tif")])
def test_objects_may_have_any_numbers(tmp_path, dtype, suffix):
    def write(path, mask):
        index = int(path.stem)
        numbers = [0, 7 + index, 255, 1000 + index, np.iinfo(dtype).max - index]
        save(path.with_suffix(suffix), np.array(numbers, dtype)[measure.label(mask)])

    samples = Folder(write_cells(tmp_path, save_mask=write)).train()
    assert samples.description.task == "instances" and samples[0][1].dtype == np.int32
    index = int(samples.name(0).removeprefix("images/").removesuffix(".png"))
    np.testing.assert_array_equal(samples[0][1], measure.label(cells(index)[1]))


@pytest.mark.parametrize("count", [255, 256, 257, 70_000])
def test_an_image_may_hold_any_number_of_objects(tmp_path, count):
    numbers = np.arange(1, 270**2 + 1, dtype=np.int32).reshape(270, 270).repeat(2, 0).repeat(2, 1)
    numbers[numbers > count] = 0
    for index in range(3):
        save(tmp_path / f"images/{index}.png", np.uint8((numbers + index) % 251))
        save(tmp_path / f"masks/{index}.tif", numbers)
    np.testing.assert_array_equal(Folder(tmp_path).train()[0][1], numbers)


def test_masks_of_one_value_are_split_into_regions_if_asked(tmp_path):
    root = write_cells(tmp_path, save_mask=lambda path, mask: save(path, mask * 255))
    assert Folder(root).describe().task == "segmentation"
    source = Folder(root, task="instances")
    assert np.unique(source.train()[0][1]).tolist() == [0, 1, 2, 3, 4]
    assert "each connected region is one" in source.summary()


@pytest.mark.parametrize("holdout", [False, True])
@pytest.mark.parametrize(
    "others",
    [
        {},
        {"val": (40, 4)},
        {"test": (40, 4)},
        {"val": (40, 4), "test": (42, 4)},
        {"test": (22, 20)},
    ],
)
def test_thresholds_are_never_set_on_test_images(tmp_path, others, holdout):
    """Splits that share indices hold copies of each other's images."""
    for split, (first, count) in ({"train": (0, 40)} | others).items():
        write_cells(tmp_path / split, count, first=first)
    source = Folder(tmp_path, task="instances", holdout=holdout)
    train, val, test = (
        set(map(source.survey.content, samples.keys))
        for samples in (source.train(), source.validation(), source.tests()[""])
    )
    assert val and not (val & test or val & train or train & test)


def test_the_same_few_values_in_nearly_every_mask_are_classes(tmp_path):
    root = write_cells(tmp_path, 10, save_mask=numbered(lambda index: 3 if index else 2))
    assert Folder(root).describe().classes == list("0123")


def test_sparse_indices_stay_as_they_are(tmp_path):
    values = np.uint8([0, 15, 255])
    root = write_cells(tmp_path, classes=3, save_mask=lambda path, m: save(path, values[m]))
    assert set(np.unique(Folder(root).train()[0][1])) == {0, 15, IGNORED}


def test_too_many_classes_meet_the_limit(tmp_path):
    def many(path, mask):
        save(path, np.arange(mask.size, dtype=np.uint16).reshape(mask.shape) // 2 % 300)

    with pytest.raises(InputError, match="300 classes, and the limit is 255"):
        Folder(write_cells(tmp_path, save_mask=many)).describe()


def test_test_masks_in_another_convention_are_not_ignored(tmp_path):
    write_cells(tmp_path / "train")
    write_cells(tmp_path / "test", first=8, save_mask=lambda path, m: save(path, m * 255))
    with pytest.raises(InputError, match="with 255; save all masks alike"):
        Folder(tmp_path).describe()


def test_indices_beside_greys_are_not_twice_the_classes(tmp_path):
    def either(path, mask):
        save(path, mask * (85 if int(path.stem) % 2 else 1))

    with pytest.raises(InputError, match="with 85; save all masks alike"):
        Folder(write_cells(tmp_path, classes=3, save_mask=either)).describe()
