"""Folders as people lay them out are read as they mean them, or stop with both readings."""

import shutil

import pytest
from fixtures import cells, save, write_cells, write_classes

from morphoscale.datasets import Folder
from morphoscale.datasets.folder import survey
from morphoscale.errors import InputError
from morphoscale.fingerprints import folder_fingerprint
from morphoscale.layout import find_layout, list_folder


def touch(root, *patterns):
    """Each pattern for n = 0 and 1. Layouts are told from names alone."""
    for name in (pattern.format(n=n) for pattern in patterns for n in range(2)):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def pairs(*templates):
    return [tuple(t.format(n=n) for t in templates) for n in range(2)]


ONE_SPLIT = [
    ("imagesTr/{n}.png", "labelsTr/{n}.png"),
    ("imagesTr/c_{n}_0000.png", "labelsTr/c_{n}.png"),
    ("train/image/{n}.png", "train/label/{n}.png"),
    ("images/{n}.png", "masks/{n}_masks.tif"),
    ("Images/img_{n}.jpg", "Ground Truth/gt_{n}.png"),
    ("{n}_img.tif", "{n}_masks.tif"),
    ("train/{n}.tif", "train/{n}_mask.png"),
    ("day{n}/a.tif", "day{n}/a_cp_masks.png"),
    ("case{n}/image.png", "case{n}/mask.png"),
    ("{n}.tif", "{n}_Simple Segmentation.png"),
    ("images/{n}.ome.tif", "masks/Mask of {n}.tif"),
    ("images/{n}.ome.tif", "masks/{n}.ome_mask.png"),
    ("train_images/{n}.gif", "train_masks/{n}.png"),
    ("patient{n}/images/a.png", "patient{n}/masks/a.png"),
    ("images/day{n}/a.webp", "annotations/day{n}/a.png"),
]


@pytest.mark.parametrize(("image", "mask"), ONE_SPLIT)
def test_pairs(tmp_path, image, mask):
    layout = find_layout(touch(tmp_path, image, mask))
    assert layout.has_masks and layout.items == pairs(image, mask) and not layout.passed_over


@pytest.mark.parametrize(
    "place", ["{kind}/{split}", "{split}/{kind}", "{split}_{kind}", "set/{kind}/{split}"]
)
@pytest.mark.parametrize(
    "names", [("train", "val", "test"), ("Training", "validation", "testing"), ("tr", "dev", "ts")]
)
def test_the_users_split_is_kept(tmp_path, place, names):
    expected = {}
    for split, name in zip(("train", "val", "test"), names):
        files = [place.format(kind=kind, split=name) + "/{n}.png" for kind in ("images", "masks")]
        touch(tmp_path, *files)
        expected[split] = pairs(*files)
    assert find_layout(tmp_path).splits == expected


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("bus car train", {"all": {"bus", "car", "train"}}),
        ("control test", {"all": {"control", "test"}}),
        ("mask no_mask", {"all": {"mask", "no_mask"}}),
        ("train/bus train/train testing/bus", {"train": {"bus", "train"}, "test": {"bus"}}),
        ("a/train b/train a/test", {"train": {"a", "b"}, "test": {"a"}}),
        ("a/day a/night b", {"all": {"a", "b"}}),
    ],
)
def test_classes(tmp_path, folders, expected):
    layout = find_layout(touch(tmp_path, *(f"{name}/{{n}}.png" for name in folders.split())))
    assert not layout.has_masks and not layout.passed_over
    assert {split: {i.target for i in items} for split, items in layout.splits.items()} == expected


def test_names_that_differ_in_case_are_kept_apart_and_in_one_order(tmp_path):
    touch(tmp_path, *(f"{name}/{{n}}.png" for name in "bAaB"))
    if len(list(tmp_path.iterdir())) < 4:
        pytest.skip("this file system ignores case")
    assert [item.target for item in find_layout(tmp_path).items] == list("AABBaabb")


def test_the_order_is_not_that_of_the_systems_paths(tmp_path, monkeypatch):
    touch(tmp_path, "a{n}.png", "B{n}.png")
    as_on_windows = lambda a, b: str(a).lower() < str(b).lower()  # noqa: E731
    monkeypatch.setattr(type(tmp_path), "__lt__", as_on_windows)
    assert list_folder(tmp_path).images == ["B0.png", "B1.png", "a0.png", "a1.png"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("images/{n}.png annotations/all.json", r"other than COCO.*annotations/all\.json"),
        ("train/{n}.jpg train/_annotations.coco.json valid/{n}.jpg", "coco.json is damaged"),
        ("train2017/{n}.jpg val2017/{n}.jpg annotations/a.json", "other than COCO"),
        ("{n}.jpg {n}.json", "LabelMe"),
        ("images/train/{n}.jpg labels/train/{n}.txt", "YOLO"),
        ("images/{n}.png labels/{n}.png gt/{n}.png", "could be gt/ or labels/; add data.masks"),
        ("train/a/{n}.png others/a/{n}.png", "could be a split, or a class"),
        ("train/a/{n}.png train/b/{n}.png test/{n}.png", "test has no folder for each class"),
        ("image/a{n}.png label/b{n}.png", "has no mask.*data.masks=false"),
        ("train/images/{n}.png train/masks/{n}.png test/images/{n}.png", "0.png has no mask"),
        ("scans/{n}.czi", r"2 \.czi in scans/"),
    ],
)
def test_what_cannot_be_told_is_asked(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        find_layout(touch(tmp_path, *files.split()))


def test_siblings_that_pair_up_are_not_taken_for_classes_unasked(tmp_path):
    write_cells(tmp_path)
    (tmp_path / "images").rename(tmp_path / "dapi")
    (tmp_path / "masks").rename(tmp_path / "outlines")
    with pytest.raises(InputError, match=r"data\.masks=outlines, or data\.masks=false"):
        Folder(tmp_path).describe()
    assert Folder(tmp_path, masks="outlines").describe().classes == ["0", "1"]
    assert Folder(tmp_path, masks=False).describe().classes == ["dapi", "outlines"]
    for index in range(8):
        save(tmp_path / f"outlines/{index}.png", 255 - cells(index)[0])
    assert "dapi/ and outlines/ have files of the same names" in Folder(tmp_path).summary()


def test_masks_of_any_name_are_not_taken_for_images_of_classes(tmp_path):
    for index in range(6):
        for name, pixels in zip(("dapi", "outline"), cells(index)):
            save(tmp_path / f"day{index % 2}/{name}{index}.png", pixels)
    with pytest.raises(InputError, match=r"day0/outline0\.png, could be masks"):
        Folder(tmp_path).describe()


def test_one_image_in_two_classes_is_named(tmp_path):
    shutil.copy(write_classes(tmp_path, "ab") / "a/0.png", tmp_path / "b/x.png")
    assert "a/0.png and b/x.png are one image" in Folder(tmp_path).summary()


def test_whatever_is_passed_over_is_counted_and_changes_nothing(tmp_path):
    before = folder_fingerprint(write_cells(tmp_path / "train").parent)
    touch(tmp_path, "train/images/{n}.czi", "extra/images/{n}.png", "extra/masks/{n}.png")
    touch(tmp_path, "imagesTs/{n}.png")
    (tmp_path / "test").mkdir()
    (tmp_path / "train/loop").symlink_to(tmp_path)
    summary = Folder(tmp_path).summary()
    for part in ("2 .czi in train/images/", "2 .png in extra/masks/", "2 .png in imagesTs/"):
        assert part in summary
    assert "1 empty folder test/" in summary and folder_fingerprint(tmp_path) == before


def names(samples):
    return {item.image for item in samples.keys}


def test_copies_of_training_images_are_not_scored(tmp_path):
    write_cells(tmp_path / "train")
    as_float = lambda path, x: save(path.with_suffix(".tif"), x.astype("f"))  # noqa: E731
    write_cells(tmp_path / "test", 3, first=7, save_image=as_float)
    source = Folder(tmp_path)
    assert names(source.tests()[""]) == {"test/images/1.tif", "test/images/2.tif"}
    assert "1 copies of training images: test/images/0.tif" in source.summary()
    write_cells(tmp_path / "train", 10)
    with pytest.raises(InputError, match=r"every test image.*is a copy"):
        Folder(tmp_path).describe()


@pytest.mark.parametrize("seed", range(3))
def test_our_own_split_keeps_copies_together(tmp_path, seed):
    for path in list(write_cells(tmp_path, 10).rglob("*.png")):
        shutil.copy(path, path.with_stem(f"{path.stem} copy"))
    source = Folder(tmp_path, split_seed=seed)
    for samples, count in [(source.train(), 7), (source.validation(), 1), (source.tests()[""], 2)]:
        assert len(samples) == 2 * len({name.replace(" copy", "") for name in names(samples)})
        assert len(samples) == 2 * count


def test_a_second_start_reads_only_the_files_that_changed(tmp_path, monkeypatch):
    first = Folder(write_cells(tmp_path))
    first.describe(), first.fingerprint()
    read, survey_mask = [], survey.survey_mask
    monkeypatch.setattr(
        survey, "survey_mask", lambda p, *codes: read.append(p.name) or survey_mask(p, *codes)
    )
    assert Folder(tmp_path).describe() == first.describe() and not read
    save(tmp_path / "masks/3.png", 1 - cells(3)[1])
    second = Folder(tmp_path)
    second.describe()
    assert read == ["3.png"] and second.fingerprint() != first.fingerprint()
