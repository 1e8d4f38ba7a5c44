"""Starting from earlier weights, and choosing the loss."""

from pathlib import Path

import pytest
import torch
from fixtures import write_cells, write_classes

import morphoscale
from morphoscale.deploy import load_run
from morphoscale.errors import InputError
from morphoscale.runs.checkpoints import read_checkpoint

QUICK = ("data=folder", "model=cnn", "budget=smoke", "recipe.steps=2")
STILL = "recipe.optimizer.lr=1e-12"


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def weights(run):
    return dict(load_run(run.folder).predictor.network.named_parameters())


def test_init_matches_classes_by_name():
    first = morphoscale.train(*QUICK, f"data.root={write_classes(Path('a'), ['cat', 'dog'])}")
    root = write_classes(Path("b"), ["ant", "bee", "cat"])
    second = morphoscale.train(*QUICK, f"data.root={root}", f"init={first.folder}", STILL, "seed=1")
    old, new = weights(first), weights(second)
    torch.testing.assert_close(new["dense.weight"][2], old["dense.weight"][0])
    assert not torch.allclose(new["dense.weight"][1], old["dense.weight"][1])
    for name in old.keys() - {"dense.weight", "dense.bias"}:
        torch.testing.assert_close(new[name], old[name])


def test_init_on_a_grown_folder_scores_nothing_that_was_trained_on():
    def trained(run):
        reading = read_checkpoint(run.checkpoint)["morphoscale"]["description"]["reading"]
        return set(reading["trained"].split())

    first = morphoscale.train(*QUICK, f"data.root={write_cells(Path('a'), 20)}")
    write_cells(Path("a"), 25, classes=3)
    second = morphoscale.train(*QUICK, "data.root=a", f"init={first.folder}")
    assert trained(first) < trained(second) and len(trained(second)) == 25 - 5 - 2
    [again] = morphoscale.evaluate(f"run={second.folder}").values()
    assert again["metrics"] == second.metrics
    with pytest.raises(InputError, match="is another network"):
        morphoscale.train(*QUICK, "data.root=a", f"init={first.folder}", "model=unet")


def test_each_loss_is_a_run_of_its_own():
    choices = [
        "recipe.loss=cross_entropy",
        "+recipe.loss._target_=torch.nn.CrossEntropyLoss",
        "recipe.loss=dice",
        "recipe.class_weights=[1,9]",
    ]
    root = write_cells(Path("a"))
    runs = [morphoscale.train(*QUICK, f"data.root={root}", choice) for choice in choices]
    ours, theirs, dice, weighted = (
        float((run.folder / "curves.csv").read_text().splitlines()[1].split(",")[1]) for run in runs
    )
    assert len({run.id for run in runs}) == 4 and ours == pytest.approx(theirs)
    assert abs(dice - ours) > 0.01 and abs(weighted - ours) > 0.01


def test_a_users_own_model_trains_and_predicts(cli, lab):
    code = """
import torch
class Plain(torch.nn.Conv2d):
    def __init__(self, in_channels, num_classes, padding=1):
        super().__init__(in_channels, num_classes, 3, padding=padding)
"""
    lab(code, model__plain="_target_: lab.Plain")
    words = ["--config-dir=conf", *QUICK, "model=plain", f"data.root={write_cells(Path('a'))}"]
    predict = [f"run={morphoscale.train(*words).folder}", "input=a/images", "output=out", "tile=16"]
    assert "add trust=lab" in cli("predict", *predict, fails=True).err
    assert "8 of 8" in cli("predict", *predict, "trust=lab").out
    assert "must give a tensor" in cli("train", *words, "+model.padding=0", fails=True).err


SOURCE = """
import numpy as np, torch
from morphoscale.datasets import Description, Samples, Source
class Own(Source):
    def describe(self): return Description("segmentation", ["a", "b"], "")
    def fingerprint(self): return "1"
    def train(self): return Samples(self.read, range(4))
    def tests(self): return {{"": Samples(self.read, [9])}}
    def read(self, index):
        image, mask = np.ones((1, 8, 8)), np.ones((8, 8), int)
        return {sample}
"""
DATA = """# @package _global_
defaults: [_self_, /model: cnn, /recipe: folder]
data: {_target_: lab.Own}
"""


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ("image, mask * 257", "sample 0 has the label 257"),
        ("image, mask * 0.9", "has the label 0.9"),
        ("image, mask * (5 if index == 9 else 1)", "has the label 5"),
        ("image, mask[None]", r"target of shape \(1, 8, 8\)"),
        ("image.repeat(3, 0), mask", "an offset and a span for each"),
        ("torch.tensor(image), mask", "NumPy array"),
    ],
)
def test_a_wrong_sample_of_the_users_is_named(lab, sample, message):
    lab(SOURCE.format(sample=sample), data__own=DATA)
    with pytest.raises(InputError, match=message):
        morphoscale.train("--config-dir=conf", "data=own", "budget=smoke", "recipe.steps=1")


def test_a_run_does_not_load_under_another_default_that_it_could_not_store(lab):
    code = """
import torch
class Net(torch.nn.Sequential):
    def __init__(self, last=torch.nn.ReLU):
        super().__init__(torch.nn.Conv2d(1, 2, 1), last())
"""
    lab(code, model__net="_target_: lab.Net")
    root = write_cells(Path("a"))
    run = morphoscale.train("--config-dir=conf", *QUICK, "model=net", f"data.root={root}")
    load_run(run.folder, trust="lab")
    lab(code.replace("ReLU", "Tanh"))
    with pytest.raises(InputError, match=r"default of last in lab\.Net was <ReLU>"):
        load_run(run.folder, trust="lab")
