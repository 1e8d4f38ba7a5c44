"""What commit 917975d stored still opens, predicts the same, and is found by its command."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from fixtures import ROOT, result_of
from PIL import Image

from morphoscale.deploy import load_run
from morphoscale.fingerprints import format_1_fingerprint
from morphoscale.layout import list_folder
from morphoscale.runs.checkpoints import read_checkpoint, write_checkpoint

RELEASED = ROOT / "tests/released"
RUNS = json.loads((RELEASED / "index.json").read_text())
FINISHED = [name for name in RUNS if not name.startswith("unfinished")]


@pytest.fixture
def stored(cli):
    """A user's working folder, as that release left it."""
    shutil.copytree(RELEASED / "runs", "outputs/runs")
    for data in ("cells", "kinds"):
        shutil.copytree(RELEASED / data, data)
    return {name: Path("outputs/runs", run["folder"]) for name, run in RUNS.items()}


def command(name):
    """With the changelog's upgrade step for folders."""
    words = RUNS[name]["command"].split()
    return [*words, "data.intensity=absolute"] if "data=folder" in words else words


def assert_predicts_as_released(name, folder, tolerance):
    expected = np.load(RELEASED / "expected.npz")
    model, image = load_run(folder), np.asarray(Image.open(RELEASED / "input.png"))
    logits = model.predictor(torch.tensor(image / 255).float()[None, None]).detach()
    np.testing.assert_allclose(logits, expected[f"{name}/logits"], atol=tolerance)
    for kind, pixels in {"uint8": image, "uint16": image.astype(np.uint16) * 12}.items():
        if f"{name}/{kind}" in expected:
            assert (
                np.abs(model(pixels) - expected[f"{name}/{kind}"].astype(float)).mean() < tolerance
            )


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_run(cli, stored, name):
    assert_predicts_as_released(name, stored[name], 1e-4)
    assert f"Finished earlier in {stored[name]}" in cli("train", *command(name)).out
    assert "1 of 1" in cli("report", *command(name)).out
    cli("evaluate", f"run={stored[name]}", "output=scores")
    [evaluated] = json.loads(Path("scores/evaluation.json").read_text()).values()
    assert evaluated["metrics"] == pytest.approx(result_of(stored[name])["metrics"], abs=1e-3)


@pytest.mark.parametrize("name", ["unfinished", "unfinished_folder"])
def test_an_unfinished_run_ends_as_it_would_have(cli, stored, name):
    assert f"Resuming {stored[name].name}" in cli("train", *command(name)).out
    assert_predicts_as_released(name, stored[name], 0.05)  # other processors round otherwise


def test_a_changed_default_does_not_take_a_stored_run(cli, stored):
    assert "0 of 1" in cli("report", *RUNS["folder_segmenter"]["command"].split()).out


def test_a_run_is_never_scored_on_what_it_was_trained_on(cli, stored):
    """That release pooled `images/train` and `images/test`, and split them anew."""
    for kind in ("images", "masks"):
        for path in sorted(Path("cells", kind).iterdir()):
            (split := path.parent / ("test" if path.stem < "5" else "train")).mkdir(exist_ok=True)
            path.rename(split / path.name)
    checkpoint = read_checkpoint(file := stored["folder_segmenter"] / "last.ckpt")
    checkpoint["morphoscale"]["fingerprint"] = format_1_fingerprint(list_folder(Path("cells")))
    write_checkpoint(checkpoint, file)
    assert "may have trained on any" in cli("evaluate", f"run={file}", fails=True).err
