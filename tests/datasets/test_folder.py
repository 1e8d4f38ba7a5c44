"""Files as people save them give the samples that clean ones give, or a message."""

import struct
import unicodedata
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from fixtures import cells, save, write_cells, write_classes
from PIL import Image, ImageFilter, ImageOps

from morphoscale.datasets import IGNORED, Folder
from morphoscale.datasets.images import read_image
from morphoscale.errors import InputError

COLOURS = np.uint8([[0, 0, 0], [0, 90, 200], [220, 30, 30]])
IMAGEJ = {"description": "ImageJ=1.54f\n", "metadata": None}
GREEN = np.uint16([[0], [257], [0]]) * np.arange(256, dtype=np.uint16)


def seen(root, **settings):
    """The normalised images and the masks, as training gets them."""
    source = Folder(root, intensity="absolute", **settings)
    description, samples = source.describe(), source.train()
    pairs = [samples[index] for index in range(len(samples))]
    images = [(image - description.offset[0]) / description.span[0] for image, _ in pairs]
    return np.concatenate(images, 1), np.concatenate([mask for _, mask in pairs])


def rgb(grey, alpha=None):
    return np.dstack([grey] * 3 + ([np.full_like(grey, alpha)] if alpha else []))


def tiff(convert, **settings):
    return lambda path, x: tifffile.imwrite(path.with_suffix(".tif"), convert(x), **settings)


def turned(path, x):
    exif = Image.Exif()
    exif[0x0112] = 6
    save(path, np.rot90(x), exif=exif)


def palette(path, indices, colours):
    picture = Image.fromarray(indices)
    picture.putpalette(colours.tobytes())
    save(path, picture)


IMAGES = {
    "bmp": lambda path, x: save(path.with_suffix(".BMP"), x),
    "jpeg": lambda path, x: save(path.with_suffix(".JPG"), rgb(x), quality=100),
    "lzw": tiff(lambda x: x, compression="lzw"),
    "12 bits in 16": lambda path, x: save(path, x.astype(np.uint16) * 16),
    "16 bits": lambda path, x: save(path, x.astype(np.uint16) * 257),
    "12 bits as rgb png": lambda path, x: path.write_bytes(
        imagecodecs.png_encode(rgb(x.astype(np.uint16) * 16))
    ),
    "12 bits as rgb tiff": tiff(lambda x: rgb(x.astype(np.uint16) * 16), photometric="rgb"),
    "big-endian": tiff(lambda x: x.astype(np.uint16) * 257, byteorder=">"),
    "signed": tiff(lambda x: x.astype(np.int16) * 8 - 1000),
    "float": tiff(lambda x: x.astype(np.float32) / 255),
    "float to 255": tiff(lambda x: x.astype(np.float64)),
    "white is zero": tiff(lambda x: 255 - x, photometric="miniswhite"),
    "imagej, shown inverted": tiff(lambda x: x, photometric="miniswhite", **IMAGEJ),
    "imagej, shown in green": tiff(lambda x: x, colormap=GREEN, **IMAGEJ),
    "webp": lambda path, x: save(path.with_suffix(".webp"), x, lossless=True),
    "lossy webp": lambda path, x: save(path.with_suffix(".webp"), x, quality=100),
    "gif": lambda path, x: save(path.with_suffix(".gif"), x),
    "pgm": lambda path, x: save(path.with_suffix(".pgm"), x),
    "jfif": lambda path, x: save(path.with_suffix(".jfif"), x, quality=100),
    "a tiff named png": lambda path, x: save(path, x, format="TIFF"),
    "rgb": lambda path, x: save(path, rgb(x)),
    "rgba": lambda path, x: save(path, rgb(x, 255)),
    "rgba tiff": tiff(lambda x: rgb(x, 255)),
    "grey palette": lambda path, x: palette(
        path, 255 - x, rgb(np.arange(255, -1, -1, dtype=np.uint8))
    ),
    "exif": turned,
    "mixed depths": lambda path, x: save(
        path, x.astype(np.uint16) * 257 if int(path.stem) % 2 else rgb(x)
    ),
}


@pytest.mark.parametrize("form", IMAGES)
def test_image_forms(tmp_path, form):
    clean, other = (
        seen(write_cells(tmp_path / "a")),
        seen(write_cells(tmp_path / "b", save_image=IMAGES[form])),
    )
    is_lossy = form in ("jpeg", "jfif", "lossy webp")
    np.testing.assert_allclose(other[0], clean[0], atol=0.025 if is_lossy else 1e-5)
    np.testing.assert_array_equal(other[1], clean[1])


def renumbered(path, mask):
    order = np.roll(np.arange(3, dtype=np.uint8), int(path.stem))
    palette(path, order[mask], COLOURS[np.argsort(order)])


MASKS = {
    "0 and 255": (2, lambda path, m: save(path, m * 255)),
    "0 and 65535": (2, lambda path, m: save(path, m.astype(np.uint16) * 65535)),
    "1 bit": (2, lambda path, m: save(path, m > 0)),
    "1 bit tiff": (2, tiff(lambda m: m > 0)),
    "1 bit beside 255": (2, lambda path, m: save(path, m > 0 if int(path.stem) % 2 else m * 255)),
    "float": (2, tiff(lambda m: m.astype(np.float32))),
    "white rgb": (2, lambda path, m: save(path, rgb(m * 255))),
    "white first in the palette": (
        2,
        lambda path, m: palette(path, 1 - m, np.uint8([[255] * 3, [0] * 3])),
    ),
    "palette beside 255": (
        2,
        lambda path, m: (
            palette(path, m, np.uint8([[0] * 3, [255] * 3]))
            if int(path.stem) % 2
            else save(path, m * 255)
        ),
    ),
    "alpha only": (2, lambda path, m: save(path, np.dstack([0 * m] * 3 + [m * 255]))),
    "greys": (3, lambda path, m: save(path, np.uint8([0, 128, 255])[m])),
    "dark greys": (3, lambda path, m: save(path, np.uint8([0, 50, 255])[m])),
    "one dark grey": (2, lambda path, m: save(path, m * 38)),
    "white is zero": (3, tiff(lambda m: m, photometric="miniswhite")),
    "imagej, shown inverted": (2, tiff(lambda m: m * 255, photometric="miniswhite", **IMAGEJ)),
    "imagej, shown in green": (3, tiff(lambda m: m, colormap=GREEN, **IMAGEJ)),
    "palette": (3, lambda path, m: palette(path, m, COLOURS[[0, 2, 1]])),
    "renumbered palettes": (3, renumbered),
    "rgb": (3, lambda path, m: save(path, COLOURS[m])),
    "rgba": (
        3,
        lambda path, m: save(
            path, np.dstack([np.where(m[..., None], COLOURS[m], 255), (m > 0) * np.uint8(255)])
        ),
    ),
    "suffix": (3, lambda path, m: save(path.with_name(f"{path.stem}_mask.TIF"), m)),
    "exif": (3, turned),
}


@pytest.mark.parametrize("form", MASKS)
def test_mask_forms(tmp_path, form):
    classes, writer = MASKS[form]
    clean = seen(write_cells(tmp_path / "a", classes=classes))[1]
    root = write_cells(tmp_path / "b", classes=classes, save_mask=writer)
    np.testing.assert_array_equal(seen(root)[1], clean)
    assert len(Folder(root).describe().classes) == classes


def test_a_nearly_black_float_image_stays_dark(tmp_path):
    root = write_cells(tmp_path, save_image=IMAGES["float to 255"])
    tifffile.imwrite(root / "images/0.tif", np.ones((40, 56)))
    source = Folder(root, intensity="absolute")
    sets = [source.train(), source.validation(), source.tests()[""]]
    assert min(s[i][0].max() for s in sets for i in range(len(s))) == pytest.approx(1 / 255)


def test_255_beside_indices_is_ignored(tmp_path):
    root = write_cells(
        tmp_path, classes=3, save_mask=lambda path, m: save(path, np.uint8([0, 1, 255])[m])
    )
    assert set(np.unique(seen(root)[1])) == {0, 1, IGNORED}
    assert Folder(root).describe().classes == ["0", "1"] and "ignored" in Folder(root).summary()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientations_match_pillow(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    expected = ImageOps.exif_transpose(Image.open(save(tmp_path / "a.png", cells(0)[0], exif=exif)))
    for path in (tmp_path / "a.png", save(tmp_path / "a.tif", cells(0)[0], exif=exif)):
        np.testing.assert_array_equal(read_image(path).pixels[0], expected)


def test_awkward_names_and_clutter(tmp_path):
    def named(form):
        return lambda path, x: save(
            path.with_name(unicodedata.normalize(form, f"{path.stem} é, v1.2 (copy).PNG")), x
        )

    root = write_cells(tmp_path / "b", save_image=named("NFC"), save_mask=named("NFD"))
    for clutter in ("images/Thumbs.db", "images/._0.png", "masks/.DS_Store", "notes.txt"):
        (root / clutter).write_text("clutter")
    np.testing.assert_equal(seen(root), seen(write_cells(tmp_path / "a")))


def test_several_channels_are_kept(tmp_path):
    writer = tiff(
        lambda x: np.stack([x // n for n in range(1, 6)]), imagej=True, metadata={"axes": "CYX"}
    )
    assert Folder(write_cells(tmp_path, save_image=writer)).describe().channels == 5


@pytest.mark.parametrize("intensity", ["relative", "absolute"])
def test_splits_are_disjoint_and_normalisation_sees_only_training(tmp_path, intensity):
    source = Folder(write_cells(tmp_path / "a", 20), intensity=intensity)
    keys = [
        set(samples.keys) for samples in (source.train(), source.validation(), source.tests()[""])
    ]
    assert [len(part) for part in keys] == [14, 2, 4] and len(set().union(*keys)) == 20
    for image, _ in keys[2]:
        save(path := source.root / image, 255 - np.asarray(Image.open(path)))
    assert Folder(tmp_path / "a", intensity=intensity).describe() == source.describe()


def test_class_folders(tmp_path):
    source = Folder(write_classes(tmp_path), longest_side=32)
    assert source.describe().classes == ["=square", "round"]
    assert sorted(int(source.tests()[""][i][1]) for i in range(2)) == [0, 1]
    assert max(source.train()[0][0].shape) == 32


def huge_png(path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 13_000, 13_000, 8, 0, 0, 0, 0)
    path.write_bytes(
        (old := path.read_bytes())[:12] + header + struct.pack(">I", zlib.crc32(header)) + old[33:]
    )


def replace(path, suffix, write):
    path.unlink()
    write(path.with_suffix(suffix))


IMAGE, MASK = cells(3)
BLURRED = Image.fromarray(MASK * 255).filter(ImageFilter.GaussianBlur(1))
FAULTS = {
    "no mask": ("masks", lambda path: path.unlink(), r"3\.png has no mask; add"),
    "no image": ("images", lambda path: path.unlink(), r"3\.png has no image; add"),
    "other size": ("masks", lambda path: save(path, MASK[1:]), r"3\.png is 39×56 but .* one size"),
    "blurred": ("masks", lambda path: save(path, BLURRED), r"3\.png has blurred edges.*nearest"),
    "jpeg": (
        "masks",
        lambda path: replace(path, ".jpg", Image.fromarray(MASK).save),
        r"3\.jpg is a JPEG.*PNG",
    ),
    "two conventions": ("masks", lambda path: save(path, MASK * 255), r"3\.png with 255; save all"),
    "stack": (
        "images",
        lambda path: replace(path, ".tif", lambda p: tifffile.imwrite(p, np.stack([IMAGE] * 5))),
        r"3\.tif is a stack of 5 pages .* add data.stack=depth",
    ),
    "pillow stack": (
        "images",
        lambda path: replace(
            path,
            ".tif",
            lambda p: save(p, IMAGE, save_all=True, append_images=[BLURRED.copy(), BLURRED.copy()]),
        ),
        "stack of 3",
    ),
    "truncated": (
        "images",
        lambda path: path.write_bytes(path.read_bytes()[:900]),
        r"3\.png is truncated.*again",
    ),
    "nan": (
        "images",
        lambda path: replace(
            path, ".tif", lambda p: tifffile.imwrite(p, np.where(MASK, np.nan, 1))
        ),
        r"3\.tif has NaN.*replace",
    ),
    "too large": ("images", huge_png, r"3\.png has more than 160,000,000 pixels; cut"),
    "same name": (
        "images",
        lambda path: save(path.with_suffix(".bmp"), IMAGE),
        "have the same name",
    ),
    "empty": (
        "images",
        lambda path: [p.unlink() for p in path.parent.iterdir()],
        "1 empty folder images/",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_are_named_before_training(tmp_path, fault):
    folder, damage, message = FAULTS[fault]
    damage(write_cells(tmp_path) / folder / "3.png")
    with pytest.raises(InputError, match=message):
        Folder(tmp_path).describe()
