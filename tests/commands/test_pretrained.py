import csv
import json

import numpy as np
import pytest
import tifffile
import timm
import torch
from fixtures import run_folders, save
from PIL import Image
from skimage import draw, measure

from morphoscale.datasets import Folder
from morphoscale.deploy import load_run
from morphoscale.deploy.evaluation import Evaluation
from morphoscale.errors import InputError
from morphoscale.models.backbones import Backbone
from morphoscale.nn import MorphPool2d
from morphoscale.runs.checkpoints import load_trained
from morphoscale.runs.grid import compose_grid

TINY = ["budget=smoke", "model.backbone=test_resnet"]


def scene(seed, radius, count, side=96):
    """Disks on a grid, which never touch."""
    rng, labels = np.random.default_rng(seed), np.zeros((side, side), np.uint16)
    step = 2 * radius + 4
    places = [(y, x) for y in range(step // 2, side, step) for x in range(step // 2, side, step)]
    for number, place in enumerate(rng.permutation(places)[:count], 1):
        labels[draw.disk(place, radius, shape=labels.shape)] = number
    return (40 + 150 * (labels > 0) + rng.normal(0, 4, labels.shape)).astype(np.uint8), labels


def write_folder(root, radius, numbered=False, count=8):
    for part in ("images", "masks"):
        (root / part).mkdir(parents=True)
    for index in range(count):
        image, labels = scene(index, radius, 5 + index % 4 if radius < 20 else 1)
        Image.fromarray(image).save(root / f"images/{index}.png")
        mask = labels if numbered else (labels > 0).astype(np.uint8)
        Image.fromarray(mask).save(root / f"masks/{index}.png")
    return root


def write_classes(root, side):
    for index in range(8):
        (folder := root / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(scene(index, 4, 3, side)[0]).save(folder / f"{index}.png")
    return root


def model_of(root, *overrides):
    [cell] = compose_grid(["data=folder", f"data.root={root}", *overrides])
    return cell.choices["model"], cell.choices["recipe"]


def test_a_folder_chooses_its_model_by_the_size_of_what_it_shows(tmp_path):
    small, large = write_folder(tmp_path / "small", 6), write_folder(tmp_path / "large", 30)
    assert model_of(small) == ("pyramid_segmenter", "folder")
    assert model_of(large) == ("pretrained", "large_masks")
    assert model_of(write_folder(tmp_path / "n", 6, True)) == ("pretrained_objects", "objects")
    assert model_of(tmp_path / "n", "data.merge_instances=true") == model_of(small)
    assert model_of(write_classes(tmp_path / "a", 40)) == ("scale_classifier", "class_folder")
    assert model_of(write_classes(tmp_path / "b", 120)) == ("pretrained", "large_classes")
    for asked in ("model.backbone=resnet34", "model.overlap=64", "model=pretrained"):
        assert model_of(small, asked) == model_of(large)
    for asked in ("model.width=8", "pooling=max", "lifting=dilation", "variant=best_segmenter"):
        assert model_of(large, asked) == model_of(small)
    assert model_of(large, "model=unet") == ("unet", "folder")


@pytest.fixture
def offline(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)


def test_with_no_network_one_line_names_a_model_that_needs_none(cli, tmp_path, offline):
    root = write_folder(tmp_path / "large", 30)
    said = cli("train", "data=folder", f"data.root={root}", fails=True).err
    assert "model=pyramid_segmenter" in said and len(said.strip().splitlines()) == 1


@pytest.mark.parametrize("name", ["resnet81", "resnet18.nothing", "'hf-hub:timm/resnet18.a1_in1k'"])
def test_only_names_of_timm_are_backbones(cli, tmp_path, offline, name):
    root = write_folder(tmp_path / "large", 30)
    said = cli("train", "data=folder", f"data.root={root}", f"model.backbone={name}", fails=True)
    assert "timm.list_models" in said.err


def test_a_run_from_a_file_of_weights_predicts_and_continues_without_it(cli, tmp_path, offline):
    root, file = write_folder(tmp_path / "large", 30), tmp_path / "my weights.pt"
    torch.save(timm.create_model("test_resnet").state_dict(), file)
    settings = ["data=folder", f"data.root={root}", *TINY]
    said = cli("train", *settings, f"model.weights={file}").out
    assert "usual radius of 29" in said or "usual radius of 30" in said
    [run] = run_folders()
    assert str(tmp_path) not in (run / "result.json").read_text()
    cli("train", *settings, f"model.weights={file.rename(tmp_path / 'moved.pt')}")
    assert run_folders() == [run]
    (tmp_path / "moved.pt").unlink()
    assert "FeatureDecoder" in cli("evaluate", f"run={run}", "layers=true").out
    cli("predict", f"run={run}", f"input={root}/images", "output=out", "scales=true")
    scales = tifffile.imread("out/scales/0.tif")
    assert scales.shape == (96, 96) and 0.25 <= scales.min() < scales.max() <= 1
    cli("train", *settings, "model.weights=null", f"init={run}", "recipe.optimizer.lr=1e-12")
    first, second = (load_run(folder).predictor.state_dict() for folder in run_folders())
    torch.testing.assert_close(first, second)


def test_numbered_masks_as_people_save_them(tmp_path):
    def folder(name, change):
        for index in range(8):
            image, labels = scene(index, 6, 5 + index % 4)
            save(tmp_path / name / f"train/images/{index}.png", image)
            save(tmp_path / name / f"train/masks/{index}.png", change(index, labels))
        return Folder(tmp_path / name, task="instances" if name == "mixed" else None)

    def with_strays(_, labels):
        labels[0, 0], labels[0, -1] = 1, 2
        return labels

    mixed = folder("mixed", lambda index, own: own if index % 3 else (own > 0) * np.uint8(255))
    assert min(labels.max() for _, labels in map(mixed.train().__getitem__, range(5))) >= 5
    stretched = folder("stretched", lambda _, own: (own * 255.0 / own.max()).astype(np.uint8))
    for doubtful in (stretched, folder("strays", with_strays)):
        with pytest.raises(InputError, match=r"data\.task=instances"):
            doubtful.describe()


def test_class_folders_are_tested_at_each_scale(cli, tmp_path):
    root = write_classes(tmp_path / "photos", 120)
    cli("train", "data=folder", f"data.root={root}", *TINY, "data.test_scales=[0.5,2]")
    metrics = json.loads((run_folders()[0] / "result.json").read_text())["metrics"]
    assert list(metrics) == ["accuracy/0.5", "accuracy/2"]
    run = load_trained(run_folders()[0])
    assert Evaluation(run, run.config)._at_training_scale()[0][0].shape == (1, 120, 120)


def test_morphpool_starts_as_the_backbones_own_pooling_and_learns_at_the_full_rate():
    plain = Backbone("test_resnet", 3, load_weights=False).eval()
    pooled = Backbone("test_resnet", 3, load_weights=False, pooling=MorphPool2d).eval()
    [added] = pooled.load_state_dict(plain.state_dict(), strict=False).missing_keys
    image = torch.rand(2, 3, 45, 64)
    torch.testing.assert_close(pooled(image), plain(image))
    assert pooled.get_parameter(added) not in set(pooled.pretrained_parameters())


def write_objects(root, count):
    for split, first in (("train", 0), ("test", count)):
        for index in range(first, first + count):
            for part, pixels in zip(("images", "masks"), scene(index, 4, 3 + index % 3, 40)):
                save(root / split / part / f"{'ab'[index % 2]}_{index}.png", pixels)
    return root


@pytest.mark.parametrize(("page", "sets"), [("photos", ["pets"]), ("objects", ["dsb2018", "emps"])])
def test_a_page_of_comparisons(cli, tmp_path, page, sets):
    for name in sets:
        write_objects(tmp_path / "public" / name, 8)
    for mask in tmp_path.glob("public/pets/*/masks/*"):
        save(mask, (np.asarray(Image.open(mask)) > 0).astype(np.uint8))
    small = [*TINY, "paths.data=public", "recipe.steps=1", "lifting.levels=[1,2]", "seed=0"]
    cli("reproduce", f"experiment={page}", *small)
    text = (tmp_path / f"outputs/reports/{page}/index.md").read_text("utf-8")
    assert "missing" not in text.lower() and "Skipped" not in text
    assert text.count("one_level_jitter") >= 2 and ".png)" in text


def read_table(path):
    with open(path, encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def test_from_numbered_masks_to_a_table_of_sizes(cli, tmp_path):
    root = write_folder(tmp_path / "cells", 8, numbered=True, count=10)
    recipe = ["recipe.steps=150", "recipe.batch_size=4", "recipe.optimizer.lr=1e-2"]
    settings = ["model.strides=[2,4]", "model.width=16", "lifting.levels=[1,2]", *recipe]
    cli("train", "data=folder", f"data.root={root}", *TINY, *settings, "trainer.precision=32")
    [run] = run_folders()
    result = json.loads((run / "result.json").read_text())
    assert result["metrics"]["ap50"] > 0.8
    assert load_run(run).task.thresholds._asdict() == result["thresholds"]

    (tmp_path / "new").mkdir()
    image, truth = scene(99, 8, 7)
    size = {"resolution": (2, 4), "metadata": {"unit": "um"}}
    tifffile.imwrite("new/a.tif", image, imagej=True, **size)
    predict = ["predict", f"run={run}", "input=new", "output=out", "overlays=true"]
    cli(*predict)
    with tifffile.TiffFile("out/a.tif") as file:
        labels, resolution = file.asarray(), file.pages.first.resolution
    rows = read_table("out/objects.csv")
    assert len(rows) == labels.max() == truth.max() and resolution == (2, 4)
    for row, region in zip(rows, measure.regionprops(labels, image, spacing=(1 / 4, 1 / 2))):
        names = ["centroid_y", "centroid_x", "area", "equivalent_diameter", "mean_intensity_1"]
        own = [*region.centroid, region.area, region.equivalent_diameter_area]
        assert [float(row[n]) for n in names] == pytest.approx([*own, region.intensity_mean], 1e-5)
        assert (row["file"], row["label"], row["unit"]) == ("a.tif", str(region.label), "µm")
    assert all((tmp_path / "out" / name).exists() for name in ("sizes.png", "overlays/a.png"))

    tifffile.imwrite("new/a.tif", scene(98, 8, 3)[0])
    cli(*predict)
    assert [row["unit"] for row in read_table("out/objects.csv")] == ["px"] * 3

    def counts_after(edit):
        table = tmp_path / "out/objects.csv"
        header, *lines = table.read_text("utf-8").splitlines(keepends=True)
        table.write_text("".join([header, *edit(lines)]), "utf-8")
        said = cli(*predict).out
        return [row["objects"] for row in read_table("out/counts.csv")], "you changed" in said

    tifffile.imwrite("new/empty.tif", scene(97, 8, 0)[0])
    assert counts_after(reversed) == (["3", "0"], False)
    assert counts_after(lambda lines: []) == (["0", "0"], True)

    cli("predict", f"run={run}", "input=new/empty.tif", "output=none")
    assert (tmp_path / "none/objects.csv").read_text("utf-8-sig").split() == [",".join(rows[0])]
