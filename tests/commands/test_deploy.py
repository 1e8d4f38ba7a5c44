"""Evaluate, predict and export."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from fixtures import cells, result_of, run_folders, save, write_cells, write_classes
from PIL import Image

from morphoscale.deploy import load_run
from morphoscale.errors import InputError
from morphoscale.runs.checkpoints import read_checkpoint


@pytest.fixture
def segmenter(cli):
    root = write_cells(Path("cells"), 10)
    cli("train", "data=folder", f"data.root={root}", "model=cnn", "budget=smoke", "recipe.steps=60")
    return run_folders()[0]


def evaluated():
    return list(json.loads(Path("scores/evaluation.json").read_text()).values())


def test_evaluate_repeats_the_result_and_takes_other_data(cli, segmenter):
    cli("evaluate", f"run={segmenter}", "output=scores")
    assert evaluated()[0]["metrics"] == result_of(segmenter)["metrics"]
    other = write_cells(
        Path("other"), 3, save_mask=lambda path, mask: save(path, np.roll(mask, 1) * 255)
    )
    cli("evaluate", f"run={segmenter}", "data=folder", f"data.root={other}", "output=scores")
    assert 0.7 < evaluated()[0]["metrics"]["iou"] < result_of(segmenter)["metrics"]["iou"]
    assert (
        "(task, channels, classes)"
        in cli("evaluate", f"run={segmenter}", "data=shapes", fails=True).err
    )
    write_cells(Path("cells"), 11)
    assert "changed since training" in cli("evaluate", f"run={segmenter}", fails=True).err


def test_evaluate_over_scales_and_layers(cli):
    cli("train", "budget=smoke", "data.test_size=1", "lifting=dilation,dilation_cascade")
    runs = [f"run={folder}" for folder in run_folders()]
    cli("evaluate", *runs, "scales=[0.5,2]", "layers=true", "data.test_side=96", "output=scores")
    paper, cascade = evaluated()
    assert list(paper["by_scale"]) == [
        "iou/0.500",
        "iou/0.707",
        "iou/1.000",
        "iou/1.414",
        "iou/2.000",
    ]
    assert paper["by_scale"]["iou/1.000"] == paper["metrics"]["iou/1"]
    assert (
        max(cascade["equivariance_error"].values())
        < 1e-5
        < paper["equivariance_error"]["DilationLifting"]
    )
    assert Path("scores/scales.pdf").exists()


def test_predict_a_folder(cli, segmenter):
    image, mask = cells(99)
    inbox = Path("new, é (1)")
    save(inbox / "a.png", image)
    save(inbox / "a.TIF", image[::-1].astype(np.uint16) * 257)
    save(inbox / "deeper" / "b.v2.bmp", np.dstack([image] * 3))
    (inbox / "broken.png").write_bytes(b"\x89PNG")
    save(inbox / "twelve.png", image.astype(np.uint16) * 16)
    done = cli(
        "predict", f"run={segmenter}", f"input={inbox}", "output=out", "overlays=true", fails=True
    )
    assert (
        "broken.png is truncated" in done.err and "white=4095" in done.err and "3 of 5" in done.out
    )
    expected = load_run(segmenter)(image)
    assert (expected == mask).mean() > 0.97
    for name in ("a.png.png", "deeper/b.v2.png"):
        picture = Image.open(Path("out", name))
        assert picture.mode == "P" and np.array_equal(picture, expected)
        assert Path("out/overlays", name).exists()
    assert (np.asarray(Image.open("out/a.TIF.png"))[::-1] == mask).mean() > 0.97
    cli(
        "predict",
        f"run={segmenter}",
        f"input={inbox / 'twelve.png'}",
        "output=out",
        "white=4080",
        "tile=16",
    )
    assert np.array_equal(Image.open("out/twelve.png"), expected)


@pytest.mark.parametrize("output", ["cells/images", "cells/masks"])
def test_predict_overwrites_no_file_of_the_users(cli, segmenter, output):
    before = {path: path.read_bytes() for path in Path("cells").rglob("*.png")}
    error = cli(
        "predict", f"run={segmenter}", "input=cells/images", f"output={output}", fails=True
    ).err
    assert "choose another output folder" in error
    assert before == {path: path.read_bytes() for path in Path("cells").rglob("*.png")}


def test_a_classifier_writes_one_csv(cli):
    cli("train", "data=folder", f"data.root={write_classes(Path('kinds'))}", "budget=smoke")
    [run] = run_folders()
    cli("predict", f"run={run}", "input=kinds", "output=out")
    rows = list(csv.DictReader(Path("out/predictions.csv").read_text().splitlines()))
    assert len(rows) == 10 and rows[0]["file"] == "'=square/0.png"
    probabilities = load_run(run)(np.asarray(Image.open("kinds/round/4.png")))
    assert float(rows[-1]["p(round)"]) == pytest.approx(probabilities[1])


def test_a_model_of_generated_data_reads_255_as_1(cli):
    cli("train", "data=mnist_large_scale", "budget=smoke", "data.test_size=1")
    model, image = load_run(run_folders()[0]), cells(0)[0]
    expected = model.predictor(torch.tensor(image / 255).float()[None, None]).softmax(1)[0].detach()
    for form in (image, image / 255, image.astype(np.uint16) * 257):
        np.testing.assert_allclose(model(form), expected, atol=1e-6)


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    "change",
    [
        {
            "_target_": "pathlib.Path.touch",
            "_args_": [{"_target_": "pathlib.Path", "_args_": ["ran"]}],
        },
        {"lifting": {"_target_": "builtins.open", "file": "ran", "mode": "w"}},
        {"lifting": "${oc.create:{_target_:builtins.open,file:ran,mode:w}}"},
        {"lifting": Payload()},
    ],
)
def test_loading_runs_no_code_that_the_file_names(cli, change):
    cli("train", "budget=smoke", "data.test_size=1", "recipe.steps=1", "model=cnn")
    checkpoint = read_checkpoint(run_folders()[0] / "last.ckpt")
    checkpoint["morphoscale"]["config"]["model"] |= change
    torch.save(checkpoint, "last.ckpt")
    with pytest.raises(InputError, match=r"not part of morphoscale|unresolved|not a morphoscale"):
        load_run(".")
    assert not Path("ran").exists()


def test_exported_models_run_without_morphoscale(cli, segmenter):
    cli("export", f"run={segmenter}", "output=out")
    image = torch.tensor(cells(7)[0] / 255).float()[None, None]
    torch.save((image, load_run(segmenter).predictor(image).detach()), "expected.pt")
    code = """
import sys; sys.modules["morphoscale"] = None
import onnxruntime, torch
image, expected = torch.load("expected.pt")
onnx = onnxruntime.InferenceSession("out/model.onnx").run(None, {"image": image.numpy()})[0]
for output in (torch.tensor(onnx), torch.export.load("out/model.pt2").module()(image)):
    torch.testing.assert_close(output, expected, atol=1e-4, rtol=1e-4)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
