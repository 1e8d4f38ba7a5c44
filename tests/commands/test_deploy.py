"""Evaluating, loading and exporting a trained run."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from fixtures import cells, result_of, run_folders, save, write_cells, write_classes
from skimage import measure

from morphoscale.deploy import load_run
from morphoscale.errors import InputError
from morphoscale.runs.checkpoints import read_checkpoint

QUICK = ("data=folder", "model=cnn", "budget=smoke", "recipe.steps=2")


@pytest.fixture
def segmenter(cli):
    root = write_cells(Path("cells"), 10)
    cli("train", "data=folder", f"data.root={root}", "model=cnn", "budget=smoke", "recipe.steps=60")
    return run_folders()[0]


def evaluated():
    return list(json.loads(Path("scores/evaluation.json").read_text()).values())


def on_folder(cli, run, root, *overrides, **settings):
    arguments = [f"run={run}", "data=folder", f"data.root={root}", "output=scores", *overrides]
    return cli("evaluate", *arguments, **settings)


def test_evaluate_repeats_the_result_and_takes_other_data(cli, segmenter):
    cli("evaluate", f"run={segmenter}", "output=scores")
    assert evaluated()[0]["metrics"] == result_of(segmenter)["metrics"]
    shifted = lambda path, mask: save(path, np.roll(mask, 1) * 255)  # noqa: E731
    on_folder(cli, segmenter, write_cells(Path("other"), 3, save_mask=shifted, first=10))
    assert 0.7 < evaluated()[0]["metrics"]["iou"] < result_of(segmenter)["metrics"]["iou"]
    error = cli("evaluate", f"run={segmenter}", "data=shapes", fails=True).err
    assert "(task, channels, classes)" in error
    write_cells(Path("cells"), 11)
    out = cli("evaluate", f"run={segmenter}").out
    assert "4 test" in out and "7 copies of training images" in out


def test_evaluate_keeps_curves_until_the_scores_change(cli, segmenter):
    command = ["evaluate", f"run={segmenter}", "output=scores"]
    assert "equivariance error" in cli(*command, "scales=[1,2]", "layers=true").out
    fuller = evaluated()
    cli(*command)
    assert evaluated() == fuller and Path("scores/scales.png").exists()
    on_folder(cli, segmenter, write_cells(Path("other"), 3, first=10))
    assert set(evaluated()[0]) == {"data", "metrics"} and not list(Path("scores").glob("scales.*"))


def test_a_report_says_how_to_name_runs(cli):
    assert "No finished run has these settings" in cli("report", "budget=smoke").out
    assert "settings that you trained with" in cli("report", "run=somewhere", fails=True).err


def test_evaluate_splits_a_moved_folder_as_the_run_did(cli):
    root = write_cells(Path("cells"), 20)
    cli("train", *QUICK, f"data.root={root}", "data.split_seed=3")
    [run] = run_folders()
    assert "4 test" in on_folder(cli, run, root.rename("moved")).out
    assert evaluated()[0]["metrics"] == result_of(run)["metrics"]
    assert "3 copies of training" in on_folder(cli, run, "moved", "data.split_seed=0").out


@pytest.mark.parametrize(
    ("setting", "encode", "classes"),
    [
        ("data.merge_instances=true", measure.label, "0 1"),
        ("data.ignore_255=false", lambda mask: np.uint8([0, 1, 255])[mask], "0 1 255"),
    ],
)
def test_evaluate_reads_masks_as_training_did(cli, setting, encode, classes):
    def write(path, mask):
        save(path, encode(mask).astype(np.uint8))

    cli("train", *QUICK, f"data.root={write_cells(Path('a'), 8, 3, save_mask=write)}", setting)
    on_folder(cli, run_folders()[0], write_cells(Path("b"), 2, 3, save_mask=write, first=8))
    scored = {key for key in evaluated()[0]["metrics"] if key.startswith("iou_")}
    assert scored == {f"iou_{name}" for name in classes.split()}


def test_evaluate_names_absolute_intensities_far_from_training(cli):
    def counts(offset):
        return lambda path, image: save(path, image.astype(np.uint16) + offset)

    root = write_cells(Path("a"), save_image=counts(1000))
    cli("train", *QUICK, f"data.root={root}", "data.intensity=absolute")
    out = on_folder(cli, run_folders()[0], write_cells(Path("b"), 1, 2, counts(0), first=8)).out
    assert "b/images/0.png has values from 20 to" in out


@pytest.mark.parametrize("write", [write_cells, write_classes])
def test_a_run_inside_its_own_data_folder_is_found_again(cli, write):
    Path("data").unlink()
    write(Path())
    cli("train", *QUICK, "data.root=.")
    cli(
        "predict", f"run={run_folders()[0]}", f"input={min(Path().glob('[ir]*/0.png'))}", "output=p"
    )
    assert "Finished earlier" in cli("train", *QUICK, "data.root=.").out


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


@pytest.mark.slow
def test_exported_models_run_without_morphoscale(cli):
    """And normalise by themselves, whatever the gain, the hot pixels and the gaps."""
    cli("train", *QUICK, f"data.root={write_cells(Path('cells'))}")
    cli("export", f"run={run_folders()[0]}", "output=out")
    image = torch.tensor(np.tile(cells(7)[0], (1, 6))).float()[None, None]
    image[0, 0, 5, 5], image[0, 0, 40:] = 65535, torch.nan
    torch.save((image, load_run(run_folders()[0]).predictor(image).detach()), "expected.pt")
    code = """
import sys; sys.modules["morphoscale"] = None
import onnxruntime, torch
image, expected = torch.load("expected.pt")
image = image * 16 + 1000
onnx = onnxruntime.InferenceSession("out/model.onnx").run(None, {"image": image.numpy()})[0]
for output in (torch.tensor(onnx), torch.export.load("out/model.pt2").module()(image)):
    torch.testing.assert_close(output, expected, atol=1e-5, rtol=1e-4)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
