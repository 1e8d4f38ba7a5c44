"""A change that keeps the behaviour keeps a run's id, and no other change does."""

import inspect
import json
import shutil
from pathlib import Path

import pytest
import torch
from fixtures import ROOT

from morphoscale import nn
from morphoscale.errors import InputError
from morphoscale.runs import history, trust
from morphoscale.runs.checkpoints import load_trained, read_checkpoint
from morphoscale.runs.grid import compose_grid

RELEASED = ROOT / "tests/released"
# As commit 917975d computed them.
RELEASED_IDS = json.loads(Path(__file__).with_name("released_ids.json").read_text())
STORED = RELEASED / "runs/shapes-scale_segmenter-dilation-smoke-seed0-7a16b1a67b"
BOX = """
from morphoscale import nn

class Base(nn.GaussianLifting):
    def __init__(self, edge={edge}, activation=nn.MaxReduction, **settings):
        super().__init__(**settings)

class {name}(Base):
    {attribute}
    def __init__(self, gain={gain}, {extra} **settings):
        super().__init__(**settings)
"""


def run_id(*overrides):
    [cell] = compose_grid(overrides)
    return cell.run().id


@pytest.mark.parametrize("line", RELEASED_IDS)
def test_released_ids_stay(line, monkeypatch):
    """If this fails after a new argument or a new name, see `morphoscale.runs.history`."""
    monkeypatch.chdir(RELEASED)
    # The upgrade steps are those of the changelog.
    upgrade = ["data.intensity=absolute"] if "data=folder" in line else []
    cells = compose_grid([*line.split(), *upgrade])
    if "=morphpool-" in line:
        for cell in cells:
            cell.config["data"]["validate"] = False
            if cell.config["budget"] == "laptop":
                cell.config["recipe"] |= {"steps": 800, "crop": 160}
    assert [cell.run().id for cell in cells] == RELEASED_IDS[line].split()


def test_the_id_holds_the_science_and_nothing_else():
    same = ["lifting=dilation", "lifting.c=2", "logger=wandb", "workers=3", "paths.data=x"]
    assert {run_id(override) for override in [*same, "trainer.devices=2", "init=null"]} == {
        run_id()
    }
    other = ["seed=1", "budget=smoke", "lifting.c=3", "recipe.optimizer.lr=1"]
    other += ["trainer.precision=32-true", "+trainer.gradient_clip_val=1"]
    assert len({run_id(), *map(run_id, other)}) == len(other) + 1


def with_default(monkeypatch, kind, **defaults):
    """As after editing its signature."""
    signature = inspect.signature(kind)
    parameters = dict(signature.parameters)
    for name, default in defaults.items():
        parameters[name] = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
    ordered = sorted(parameters.values(), key=lambda parameter: parameter.kind)
    monkeypatch.setattr(kind, "__signature__", signature.replace(parameters=ordered), raising=False)


def test_our_changed_python_default_is_a_new_run_and_old_runs_load_as_trained(monkeypatch):
    before = run_id()
    with_default(monkeypatch, nn.DilationLifting, channels=3)
    assert run_id() != before
    assert load_trained(STORED).config["model"]["lifting"]["channels"] == 1


def test_our_added_setting_counts_unless_it_has_its_old_value(monkeypatch):
    before = run_id()
    monkeypatch.setitem(history.ADDED_SETTINGS, "morphoscale.nn.DilationLifting", {"edge": "old"})
    with_default(monkeypatch, nn.DilationLifting, edge="old")
    assert run_id() == run_id("+lifting.edge=old") == before != run_id("+lifting.edge=new")
    with_default(monkeypatch, nn.DilationLifting, edge="new")
    assert run_id() == run_id("+lifting.edge=new") != before == run_id("+lifting.edge=old")


def test_our_renamed_class_keeps_its_runs(monkeypatch):
    before, name = run_id(), "morphoscale.nn.Spreading"
    monkeypatch.setattr(nn, "Spreading", nn.DilationLifting, raising=False)
    monkeypatch.delattr(nn, "DilationLifting")
    monkeypatch.setattr("morphoscale.runs.trust._OURS", {*trust._OURS, name})
    monkeypatch.setitem(history.FORMER_NAMES, name, "morphoscale.nn.DilationLifting")
    assert run_id(f"lifting._target_={name}") == before
    assert load_trained(STORED).config["model"]["lifting"]["_target_"] == name


def test_a_users_class(lab, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())

    def id_with(name="Box", attribute="", gain=1, edge=0, extra=""):
        lab(BOX.format(**locals()))
        return run_id("lifting=gaussian", f"lifting._target_=lab.{name}")

    first = id_with()
    assert len({first, id_with(gain=2), id_with(edge=1), id_with(extra="bias=0,")}) == 4
    assert id_with() == first
    assert id_with("Square", "former_name = 'lab.Box'") == first
    assert id_with(attribute="added_settings = {'bias': 0}", extra="bias=0,") == first
    assert id_with(attribute="added_settings = {'bias': 0}", extra="bias=1,") != first


def test_init_enters_by_its_weights(tmp_path):
    moved = shutil.copytree(STORED, tmp_path / "é, (moved)")
    started = run_id(f"init={STORED}")
    assert run_id() != started == run_id(f"init={moved}") == run_id(f"init={moved}/last.ckpt")
    checkpoint = read_checkpoint(moved / "last.ckpt")
    next(w for w in checkpoint["state_dict"].values() if w.ndim > 3).add_(1e-3)
    torch.save(checkpoint, moved / "last.ckpt")
    assert run_id(f"init={moved}") != started
    with pytest.raises(InputError, match="has not finished"):
        run_id(f"init={RELEASED}/runs/shapes-scale_segmenter-dilation-smoke-seed0-8510892a6f")
