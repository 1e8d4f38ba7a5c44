"""COCO JSON, as labelling tools export it."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from fixtures import cells, run_folders, save, write_cells
from PIL import Image, ImageOps
from pycocotools import mask as rle
from skimage import measure

from morphoscale.datasets import IGNORED, Folder
from morphoscale.datasets.folder import UnseenImages
from morphoscale.errors import InputError
from morphoscale.layout import coco, find_layout


def square(left, top, side):
    return [left, top, left + side, top, left + side, top + side, left, top + side]


def compressed(mask):
    encoded = rle.encode(np.asfortranarray(mask, np.uint8))
    return encoded | {"counts": encoded["counts"].decode()}


def uncompressed(mask):
    changes = np.flatnonzero(np.diff(np.r_[0, mask.T.ravel()]))
    return {"size": list(mask.shape), "counts": np.diff([0, *changes, mask.size]).tolist()}


def export(root, file="result.json", image="images/{}.png", name=None, indices=range(6), edit=None):
    """Four disks in each image, of the categories "cell" and "dust"."""
    kinds = [{"id": i, "name": kind} for i, kind in enumerate(["unused", "dust", "cell"])]
    content = {"images": [], "annotations": [], "categories": kinds}
    for number, index in enumerate(indices):
        pixels, mask = cells(index)
        save(root / image.format(number), pixels)
        size = dict(zip(("height", "width"), mask.shape))
        content["images"].append({"id": number, "file_name": (name or image).format(number)} | size)
        for label in range(1, 5):
            outline = compressed(measure.label(mask) == label)
            content["annotations"].append(
                {"image_id": number, "category_id": 1 + label % 2, "segmentation": outline}
            )
    if edit:
        edit(content)
    (root / file).parent.mkdir(parents=True, exist_ok=True)
    (root / file).write_text(json.dumps(content))
    return root


def drawn(root, *annotations, **header):
    """The target of a 40×56 image with these annotations."""
    own = [{"image_id": 0, "category_id": 1} | annotation for annotation in annotations]
    export(root, "train.json", edit=lambda content: content.update(header, annotations=own))
    export(root, "test.json", "images/t{}.png", indices=[9])
    return Folder(root).train()[0][1]


LAYOUTS = {
    "Roboflow": ("{s}/_annotations.coco.json", "{s}/{{}}.png", "{{}}.png"),
    "CVAT": ("annotations/instances_{s}.json", "images/{s}/{{}}.png", "{{}}.png"),
    "flat CVAT": ("annotations/instances_{s}.json", "images/{s}{{}}.png", "{s}{{}}.png"),
    "COCO": ("annotations/instances_{s}2017.json", "{s}2017/{{}}.png", "{{}}.png"),
    "Label Studio": ("{s}/result.json", "{s}/images/{{}}.png", "images\\1/{{}}.png"),
    "server": ("{s}/result.json", "{s}/images/{{}}.png", "..\\..\\media\\upload\\4\\{{}}.png"),
    "address": ("{s}.json", "data/{s} {{}}.png", "/data/local-files/?d={s}%20{{}}.png"),
}


@pytest.mark.parametrize("tool", LAYOUTS)
def test_exports_are_read_with_their_splits(tmp_path, tool):
    for first, split in [(0, "train"), (3, "valid"), (6, "test")]:
        export(tmp_path, *(p.format(s=split) for p in LAYOUTS[tool]), range(first, first + 3))
    source = Folder(tmp_path)
    assert source.describe().task == "instances" and not source.layout.passed_over
    for first, samples in [(0, source.train()), (3, source.validation()), (6, source.tests()[""])]:
        target = pickle.loads(pickle.dumps(samples))[1][1]
        assert len(samples) == 3 and target.dtype == np.int32
        np.testing.assert_array_equal(target, measure.label(cells(first + 1)[1]))


def test_subsets_of_any_name_keep_their_own_images(tmp_path):
    for subset in ("default", "day_2"):
        export(
            tmp_path, f"annotations/instances_{subset}.json", f"images/{subset}/{{}}.png", "{}.png"
        )
    items = find_layout(tmp_path).splits["all"]
    assert len(items) == 12 and all(image.split("/")[1] in file for image, file in items)


@pytest.mark.parametrize("encode", [compressed, uncompressed])
def test_run_lengths(tmp_path, encode):
    mask = np.random.default_rng(0).random((40, 56)) < 0.5
    mask[:, :9], mask[:, 20:50] = True, False
    np.testing.assert_array_equal(drawn(tmp_path, {"segmentation": encode(mask)}), mask)


def test_polygons_of_one_object_are_one_and_the_smaller_object_wins(tmp_path):
    shapes = [[square(4, 4, 4)], [[1, 1, 9, 9], square(2, 2, 20), square(50, 30, 20)]]
    expected = np.zeros((40, 56))
    expected[2:22, 2:22] = expected[30:, 50:] = 2
    expected[4:8, 4:8] = 1
    np.testing.assert_array_equal(drawn(tmp_path, *({"segmentation": s} for s in shapes)), expected)


def test_crowds_are_ignored_but_brush_masks_are_objects(tmp_path):
    crowd = {"segmentation": uncompressed(np.ones((40, 56), bool)), "iscrowd": 1}
    single = {"segmentation": [square(4, 4, 4)], "iscrowd": 0}
    assert set(drawn(tmp_path, single, crowd).flat) == {-1, 1}
    assert "1 marked iscrowd are ignored" in Folder(tmp_path).summary()
    assert set(Folder(tmp_path, merge_instances=True).train()[0][1].flat) == {1, IGNORED}
    assert set(drawn(tmp_path, single, crowd | {"attributes": {"occluded": False}}).flat) == {1, 2}
    licenses = [{"name": "", "id": 0, "url": ""}]
    assert set(drawn(tmp_path, single, crowd, licenses=licenses).flat) == {1, 2}
    assert set(drawn(tmp_path, crowd).flat) == {1}


def test_the_summary_tells_of_categories_empty_images_and_other_files(tmp_path):
    def unlabelled(content):
        content["images"][5].update(width=None, height=None)
        del content["annotations"][20:]

    save(export(tmp_path, edit=unlabelled) / "images/extra.png", cells(9)[0])
    for name, text in {"a": "[1]", "b": "{oops", "c": '{"images": [1], "annotations": []}'}.items():
        (tmp_path / f"{name}.json").write_text(text)
    summary = Folder(tmp_path).summary()
    assert "2 categories (cell, dust) count as one kind of object" in summary
    assert "1 images without any" in summary and "3 .json, 1 .png in images/" in summary


def test_one_foreground_or_the_categories_as_classes(tmp_path):
    merged, classes = (
        Folder(export(tmp_path), merge_instances=True),
        Folder(tmp_path, task="classes"),
    )
    assert merged.describe().task == classes.describe().task == "segmentation"
    assert classes.describe().classes == ["background", "cell", "dust"]
    objects = Folder(tmp_path).train()[0][1]
    np.testing.assert_array_equal(merged.train()[0][1], objects > 0)
    np.testing.assert_array_equal(classes.train()[0][1], np.array([0, 1, 2, 1, 2])[objects])


def test_another_folder_is_read_as_the_model_needs(tmp_path):
    def target(own, other):
        return UnseenImages(Folder(other), own.describe(), "").tests()[""][0][1]

    def only(name):
        kinds = [{"id": i, "name": name} for i in (1, 2)]
        edit = lambda content: content.update(categories=kinds)  # noqa: E731
        return export(tmp_path / name, indices=[9], edit=edit)

    own = export(tmp_path / "own")
    assert set(target(Folder(own), only("dust")).flat) == {0, 1, 2, 3, 4}
    assert set(target(Folder(own, task="classes"), only("dust")).flat) == {0, 2}
    assert set(target(Folder(write_cells(tmp_path / "masks")), only("dust")).flat) == {0, 1}
    with pytest.raises(InputError, match=r"category 'hair'.*background, cell, dust"):
        target(Folder(own, task="classes"), only("hair"))


def first(part, **changes):
    return lambda content: content[part][0].update(changes)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (first("annotations", segmentation=[]), "only a box and no outline for 1 of its 24"),
        (first("annotations", segmentation=[[1, 2, 3]]), "damaged annotation of images/0.png"),
        (first("annotations", segmentation=[[0, 0, 1e12, 0, 5, 5]]), "x and y in pixels"),
        (first("annotations", segmentation={"size": [40, 56], "counts": "9a"}), "do not add up"),
        (first("annotations", segmentation={"size": [4, 5], "counts": [20]}), "for the size"),
        (first("annotations", image_id=77), "image id 77, which it does not list"),
        (first("images", id=1), "two images the id 1"),
        (first("images", file_name="gone.png"), "gone.png, which is not among the images"),
        (first("images", file_name="1.png"), "listed twice"),
        (first("images", height=56, width=40), "0.png is 40×56 but result.json says 56×40"),
        (lambda content: content["images"][0].pop("id"), "an entry has no 'id'"),
        (lambda content: content["annotations"].clear(), "no object in any training image"),
    ],
)
def test_faults_are_named(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        Folder(export(tmp_path, edit=edit)).describe()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_bom_is_read_and_a_truncated_file_is_not(tmp_path, encoding):
    text = (file := export(tmp_path) / "result.json").read_text()
    file.write_text(text, encoding)
    assert Folder(tmp_path).describe().task == "instances"
    file.write_text(text[:-99], encoding)
    with pytest.raises(InputError, match=r"result\.json is damaged"):
        Folder(tmp_path).describe()


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("is_drawn_upright", [False, True])
def test_annotations_stay_on_their_objects_in_turned_jpegs(tmp_path, orientation, is_drawn_upright):
    export(tmp_path, image="images/{}.jpg")
    (exif := Image.Exif())[274] = orientation
    for index in range(6):
        path, pixels = tmp_path / f"images/{index}.jpg", cells(index)[0]
        if is_drawn_upright:
            inverse = {5: 5, 6: 8, 7: 7, 8: 6}[orientation]
            (image := Image.fromarray(pixels)).getexif()[274] = inverse
            pixels = ImageOps.exif_transpose(image)
        save(path, pixels, exif=exif, quality=95)
    image, target = Folder(tmp_path).train()[0]
    np.testing.assert_array_equal(image[0] > (image.min() + image.max()) / 2, target > 0)


def test_masks_win_unless_the_json_is_chosen(tmp_path):
    before = Folder(write_cells(tmp_path, 6)).fingerprint()
    source = Folder(export(tmp_path))
    assert source.describe().task == "segmentation" and source.fingerprint() == before
    assert "result.json is not; data.masks=coco" in source.summary()
    assert Folder(tmp_path, masks="coco").describe().task == "instances"
    (tmp_path / "masks/0.png").unlink()
    with pytest.raises(InputError, match=r"has no mask.*data\.masks=coco"):
        find_layout(tmp_path)


def test_classes_win_unless_they_hold_the_json(tmp_path):
    export(tmp_path, "all.json", "cat/{}.png")
    save(tmp_path / "dog/0.png", cells(9)[0])
    assert not find_layout(tmp_path).has_masks
    (tmp_path / "all.json").rename(tmp_path / "cat/all.json")
    with pytest.raises(InputError, match=r"data\.masks=coco.*data\.masks=false"):
        find_layout(tmp_path)
    assert find_layout(tmp_path, "coco").has_masks and not find_layout(tmp_path, False).has_masks


def test_a_json_is_parsed_once_and_anew_after_an_edit(tmp_path, monkeypatch):
    parsed, drawings = [], coco._drawings
    monkeypatch.setattr(coco, "_drawings", lambda *both: parsed.append(1) or drawings(*both))
    before = Folder(export(tmp_path))
    assert "4 to 4 in an image" in before.summary() and before.train()[0]
    assert before.fingerprint() == Folder(tmp_path).fingerprint() and len(parsed) == 1
    content = json.loads((file := tmp_path / "result.json").read_text())
    file.write_text(json.dumps(content | {"annotations": content["annotations"][::2]}))
    after = Folder(tmp_path)
    assert "2 to 2 in an image" in after.summary() and after.fingerprint() != before.fingerprint()


def test_training_and_evaluating(cli):
    cli("train", "data=folder", f"data.root={export(Path('own'))}", "budget=smoke")
    [run] = run_folders()
    other = export(Path("other"), indices=range(10, 13))
    out = cli("evaluate", f"run={run}", f"data.root={other}").out
    assert "3 test" in out and "12 numbered" in out
