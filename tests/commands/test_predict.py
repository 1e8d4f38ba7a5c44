"""Predict and export lose nothing of the user's, and predict continues where it stopped."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from fixtures import ROOT, cells, save
from PIL import Image

from morphoscale.datasets.decoding import decode
from morphoscale.deploy import TrainedModel, load_run

RELEASED = ROOT / "tests/released"
FOLDERS = {
    name: RELEASED / "runs" / run["folder"]
    for name, run in json.loads((RELEASED / "index.json").read_text()).items()
}
SEGMENTER, CLASSIFIER, OTHER = (
    f"run={FOLDERS[name]}" for name in ("folder_segmenter", "folder_classifier", "paper")
)


def images(folder, *names, first=0):
    for index, name in enumerate(names, first):
        save(Path(folder, name), cells(index)[0])
    return f"input={folder}"


def visible(folder):
    return sorted(p.relative_to(folder).as_posix() for p in Path(folder).rglob("[!.]*.[ptc]??"))


def labels(index):
    return load_run(FOLDERS["folder_segmenter"])(cells(index)[0])


def rows():
    return list(csv.DictReader(Path("out/predictions.csv").read_text("utf-8-sig").splitlines()))


def test_a_folder_with_good_bad_and_other_files(cli):
    image, inbox = cells(0)[0], Path("new, é (1)")
    save(inbox / "a.png", image)
    save(inbox / "a.TIF", image.astype(np.uint16) * 16)
    save(inbox / "deeper" / "b.v2.gif", image)
    save(inbox / f"{'n' * 250}.png", image)
    (inbox / "broken.png").write_bytes(b"\x89PNG")
    (inbox / "scan.czi").touch()
    save(inbox / "too bright.png", image.astype(np.float32) * 1e3, format="TIFF")
    done = cli("predict", SEGMENTER, f"input={inbox}", "output=out", "overlays=true", fails=True)
    assert "broken.png is truncated" in done.err and "with white=4095" in done.err
    assert "4 of 6" in done.out and "passed over: 1 .czi" in done.out
    for name in ("a.png.png", "a.TIF.png", "deeper/b.v2.png", f"{'n' * 250}.png"):
        picture = Image.open(Path("out", name))
        assert picture.mode == "P" and (np.asarray(picture) == labels(0)).mean() > 0.999
        assert Path("out/overlays", name).exists()
    one = f"input={inbox / 'too bright.png'}"
    cli("predict", SEGMENTER, one, "output=out", "white=255000", "tile=16", "threads=1")
    assert np.array_equal(Image.open("out/too bright.png"), labels(0))


def test_absolute_intensities_far_from_training_are_named_and_hot_pixels_are_not(cli):
    twelve_bit = cells(0)[0].astype(np.uint16) * 16
    save(Path("in/bright.png"), twelve_bit * 2)
    expected = load_run(FOLDERS["folder_segmenter"])(twelve_bit)
    twelve_bit[0, 0] = 65535
    save(Path("in/hot.png"), twelve_bit)
    warned = cli("predict", SEGMENTER, "input=in", "output=out").err
    assert "bright.png has values from" in warned and "hot.png" not in warned
    assert np.array_equal(Image.open("out/hot.png"), expected)
    with pytest.warns(UserWarning, match="the array has values from"):
        load_run(FOLDERS["folder_segmenter"])(twelve_bit + 9000)


@pytest.mark.parametrize(
    "settings",
    [
        {"imagej": True, "resolution": (4, 2), "metadata": {"unit": "\\u00B5m"}},
        {"ome": True, "metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}},
        {"resolution": (4, 2), "resolutionunit": "centimeter"},
    ],
)
def test_tiff_labels_and_probabilities_keep_the_pixel_size(cli, settings):
    tifffile.imwrite("a.tif", cells(0)[0], **settings)
    cli("predict", SEGMENTER, "input=a.tif", "output=out", "format=tiff", "probabilities=true")
    shares = tifffile.imread("out/probabilities/a.tif")
    assert shares.dtype == np.float32 and np.allclose(shares.sum(0), 1)
    assert np.array_equal(tifffile.imread("out/a.tif"), labels(0))
    assert np.array_equal(shares.argmax(0), labels(0))
    unit = "cm" if "resolutionunit" in settings else "\\u00B5m"
    for name in ("a.tif", "probabilities/a.tif"):
        assert decode(Path("out", name)).placement.resolution == (4, 2, unit)


def test_tiff_labels_keep_their_place_on_earth(cli):
    keys = (1, 1, 0, 1, 3072, 0, 1, 32633)
    tags = [(33550, "d", 3, (10, 10, 0)), (34735, "H", 8, keys), (34737, "s", 0, "WGS 84|")]
    tifffile.imwrite("a.tif", cells(0)[0], extratags=tags)
    cli("predict", SEGMENTER, "input=a.tif", "output=out", "format=tiff")
    with tifffile.TiffFile("out/a.tif") as written:
        assert [written.pages.first.tags[tag[0]].value for tag in tags] == [t[3] for t in tags]


@pytest.mark.parametrize("output", ["in", "masks"])
def test_no_file_of_the_users_is_replaced(cli, output):
    images("in", "1.png"), images("masks", "1.png")
    before = Path(output, "1.png").read_bytes()
    error = cli("predict", SEGMENTER, "input=in", f"output={output}", fails=True).err
    assert "choose another output folder" in error
    assert Path(output, "1.png").read_bytes() == before


def test_a_second_folder_replaces_no_mask_of_the_first(cli):
    cli("predict", SEGMENTER, images("a", "1.png", "2.png"), "output=out")
    second = images("b", "1.tif", "2.png", first=2)
    assert "is named 1.tif" in cli("predict", SEGMENTER, second, "output=out").err
    names = ["1.png", "2.png", "1.tif.png", "2.png.png"]
    for index, name in enumerate(names):
        assert np.array_equal(Image.open(Path("out", name)), labels(index))
    shutil.move("b", "moved")
    assert "done before: 2" in cli("predict", SEGMENTER, "input=moved", "output=out").out
    assert visible("out") == sorted(names)


def test_a_corrected_mask_outlasts_a_new_model_and_a_new_image(cli):
    source = images("in", "1.png", "2.png")
    cli("predict", SEGMENTER, source, "output=out")
    mask = Image.open("out/1.png")
    mask.putpixel((0, 0), 1)
    mask.save("out/1.png")
    corrected, plain = (Path("out", name).read_bytes() for name in ("1.png", "2.png"))
    assert "kept as you changed them: 1" in cli("predict", OTHER, source, "output=out").out
    assert Path("out/2.png").read_bytes() != plain
    cli("predict", SEGMENTER, images("in", "1.png", "2.png", first=5), "output=out")
    assert Path("out/1.png").read_bytes() == corrected
    assert np.array_equal(Image.open("out/1.png.png"), labels(5))
    assert np.array_equal(Image.open("out/2.png"), labels(6))


def test_its_own_outputs_are_no_inputs(cli):
    source = images("in", "1.tif")
    for output in ("in", "in", "in/a", "in/b"):
        assert "1 of 1" in cli("predict", SEGMENTER, source, f"output={output}").out
        save(Path("in/1.png"), cells(0)[1])  # corrected, which drops the signature
    assert visible("in") == ["1.png", "1.tif", "a/1.png", "b/1.png"]


def test_a_classifier_adds_to_its_table_and_keeps_the_users_cells(cli):
    cli("predict", CLASSIFIER, images("a", "=1.png", "2.png"), "output=out")
    first = rows()
    shares = load_run(FOLDERS["folder_classifier"])(cells(0)[0])
    assert first[1]["file"] == "'=1.png" and float(first[1]["p(dim)"]) == pytest.approx(shares[1])
    first[0] |= {"class": "neither", "note": "=B2"}
    first[1] |= {"note": "-é"}
    with Path("out/predictions.csv").open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.DictWriter(file, list(first[0]))
        table.writeheader(), table.writerows(first)
    cli("predict", CLASSIFIER, images("b", "2.png", "3.png", first=2), "output=out")
    cli("predict", CLASSIFIER, "input=a", "output=out")
    assert rows()[:2] == first and [row["file"] for row in rows()[2:]] == ["b/2.png", "3.png"]
    cli("predict", CLASSIFIER, "input=a", "output=out", "white=500")
    assert rows()[0] == first[0] and len(rows()) == 4
    assert rows()[1]["p(dim)"] != first[1]["p(dim)"] and rows()[1]["note"] == "-é"


@pytest.mark.parametrize(
    "content", [b"file,truth\n1.png,a\n", b"file;class;probability\n", b"\xff"]
)
def test_a_table_that_is_not_ours_is_left_alone(cli, content):
    Path("out").mkdir(), Path("out/predictions.csv").write_bytes(content)
    error = cli("predict", CLASSIFIER, images("in", "1.png"), "output=out", fails=True).err
    assert "choose another" in error and Path("out/predictions.csv").read_bytes() == content


@pytest.mark.parametrize("run", [SEGMENTER, CLASSIFIER], ids=["segmenter", "classifier"])
def test_an_interrupted_predict_continues_and_cleans_up(cli, monkeypatch, run):
    source, predict, seen = images("in", *(f"{n}.png" for n in range(4))), TrainedModel.predict, []

    def stop_at_the_third(self, picture, *settings):
        seen.append(Path(picture.name).stem)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return predict(self, picture, *settings)

    monkeypatch.setattr(TrainedModel, "predict", stop_at_the_third)
    assert "Interrupted" in cli("predict", run, source, "output=out", fails=True).err
    # What a kill leaves: no table, half a file and half a line.
    Path("out/predictions.csv").unlink(missing_ok=True)
    Path("out/.partial-1-2.png").touch()
    with Path("out/.morphoscale/journal.jsonl").open("a") as journal:
        journal.write('\n["2.p')
    assert "4 of 4" in cli("predict", run, source, "output=out").out
    assert seen == list("01223") and not list(Path("out").glob(".partial*"))
    assert len(rows() if run == CLASSIFIER else visible("out")) == 4


def test_the_help_lists_every_setting(cli):
    text = cli("predict", "--help").out
    assert all(f"{key}=" in text for key in ("white", "tile", "device", "threads", "format"))


@pytest.fixture
def quick_export(monkeypatch):
    def write(predictor, *files):
        for file in files:
            file.write_text(repr(predictor))
        return [0.0, 0.0]

    monkeypatch.setattr("morphoscale.deploy.export._write_models", write)


@pytest.mark.parametrize("name", ["model.json", "model.onnx"])
@pytest.mark.parametrize("exported_before", [False, True])
def test_export_replaces_nothing_of_the_users(cli, quick_export, name, exported_before):
    Path("out").mkdir()
    if exported_before:
        cli("export", SEGMENTER, "output=out")
        cli("export", OTHER, "output=out")
        assert json.loads(Path("out/model.json").read_text())["classes"][1] == "disk"
    path = Path("out", name)
    path.write_text(path.read_text().replace("di", "Di") + " " if path.exists() else "{}")
    before = {file: file.read_bytes() for file in Path("out").iterdir()}
    assert f"{name} is not as an export" in cli("export", SEGMENTER, "output=out", fails=True).err
    assert before == {file: file.read_bytes() for file in Path("out").iterdir()}


def test_an_interrupted_export_leaves_the_earlier_one_whole(cli, quick_export, monkeypatch):
    cli("export", SEGMENTER, "output=out")
    before = {file: file.read_bytes() for file in Path("out").iterdir()}

    def stop_after_one(predictor, program, onnx):
        program.write_text("another model")
        raise KeyboardInterrupt

    monkeypatch.setattr("morphoscale.deploy.export._write_models", stop_after_one)
    cli("export", OTHER, "output=out", fails=True)
    assert before == {file: file.read_bytes() for file in Path("out").iterdir()}
