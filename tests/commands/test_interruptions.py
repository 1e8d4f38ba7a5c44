"""Nothing finished is lost, and nothing broken passes as a result."""

import json
import os
import resource
import signal
import time
from pathlib import Path

import pytest
import torch
from fixtures import result_of, run_folders
from processes import Command

from morphoscale.runs.checkpoints import read_checkpoint
from morphoscale.runs.saving import Saving

SMOKE = ("budget=smoke", "data.test_size=1")
BRIEF = (*SMOKE, "recipe.steps=2", "recipe.batch_size=2")
TASKS = {
    "segmentation": ("scale_reduction.dropout=0.4", "recipe.scale_jitter=1", "lifting.levels=3"),
    "classification": ("data=mnist_large_scale", "model.widths=[4,4,4]"),
    "depth": ("data=nyuv2_half", "data.target=depth", "model.stages=3"),
}
pytestmark = pytest.mark.usefixtures("small_scenes")


def outcome(outputs):
    [folder] = run_folders(outputs)
    weights = read_checkpoint(folder / "last.ckpt")["state_dict"]
    weights = {name: tensor.tolist() for name, tensor in weights.items()}
    return weights, (folder / "curves.csv").read_text(), result_of(folder)["metrics"]


@pytest.mark.parametrize(
    ("task", "stop", "workers"),
    [
        ("segmentation", signal.SIGINT, 2),
        ("classification", signal.SIGTERM, 0),
        ("depth", signal.SIGKILL, 1),
    ],
)
def test_a_killed_run_resumes_bit_for_bit(cli, task, stop, workers):
    overrides = [*SMOKE, *TASKS[task], "recipe.steps=30", "threads=1"]
    cli("train", *overrides, "paths.outputs=straight")
    command = Command("train", *overrides, f"workers={workers}")
    while not list(Path("outputs").glob("runs/*/last.ckpt")):
        assert command.process.is_alive(), command.output
        time.sleep(0.005)
    os.killpg(command.process.pid, stop)
    assert command.wait() not in (0, None) and not run_folders()
    error = command.output
    assert stop == signal.SIGKILL or ("Interrupted" in error and "Traceback" not in error)
    assert "Resuming" in cli("train", *overrides, f"workers={workers}").out
    assert outcome("outputs") == outcome("straight")


def test_resuming_after_every_single_step(cli, monkeypatch):
    overrides = [*SMOKE, *TASKS["segmentation"], "recipe.steps=11", "checkpoint_seconds=0"]
    overrides.append("recipe.batch_size=3")  # batches straddle the epochs of eight samples
    cli("train", *overrides, "paths.outputs=straight")
    save, stops = Saving.save, []

    def save_and_stop(self, trainer):
        save(self, trainer)
        if trainer.global_step not in stops:
            stops.append(trainer.global_step)
            raise KeyboardInterrupt

    monkeypatch.setattr(Saving, "save", save_and_stop)
    for _ in range(11):
        cli("train", *overrides, fails=True)
    cli("train", *overrides)
    assert stops == list(range(1, 12))
    assert outcome("outputs") == outcome("straight")


def test_a_full_disk(cli):
    cli("train", *BRIEF)
    [earlier] = run_folders()
    before = outcome("outputs")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        error = cli("train", *BRIEF, "seed=1", fails=True).err
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "the disk is full" in error
    assert run_folders() == [earlier] and outcome("outputs") == before
    assert not [*Path("outputs").glob("runs/*seed1*/*.ckpt")]
    cli("train", *BRIEF, "seed=1")


def test_a_damaged_checkpoint(cli):
    cli("train", *BRIEF)
    [folder] = run_folders()
    (folder / "result.json").unlink()
    whole = (folder / "last.ckpt").read_bytes()
    for damaged in (whole[:5000], whole[:90_000] + b"\xff" * 200 + whole[90_200:]):
        (folder / "last.ckpt").write_bytes(damaged)
        assert "last.ckpt is damaged" in cli("train", *BRIEF, fails=True).err
        assert not run_folders() and (folder / "last.ckpt").read_bytes() == damaged


def test_a_diverged_job_does_not_stop_a_sweep(cli):
    error = cli("train", "-m", *SMOKE, "model=cnn", "recipe.optimizer.lr=1e38,0.01", fails=True).err
    assert "1 of 2 runs failed" in error and "training diverged" in error.splitlines()[-1]
    assert [result_of(f)["config"]["recipe"]["optimizer"]["lr"] for f in run_folders()] == [0.01]


def test_running_out_of_memory(cli, monkeypatch):
    monkeypatch.setattr(
        "morphoscale.tasks.losses.CrossEntropy.forward",
        lambda *_: torch.empty(1 << 60, dtype=torch.uint8),
    )
    assert "out of memory; lower recipe.batch_size" in cli("train", *SMOKE, fails=True).err
    assert not run_folders()


def test_two_processes_train_one_run_once(cli):
    for command in [Command("train", *SMOKE, "model=cnn", "recipe.steps=40") for _ in range(2)]:
        command.check()
    [folder] = run_folders()
    log = (folder / "train.log").read_text()
    assert log.count("INFO Starting") == log.count("INFO Finished") == 1 and "Resuming" not in log


@pytest.mark.parametrize("data", ["nyuv2_half", "mnist_large_scale"])
def test_ddp_counts_each_test_sample_once(cli, data):
    """Five samples over two ranks: in training's own test, and in a later evaluation."""
    ddp = ["trainer.accelerator=cpu", "trainer.devices=2", "trainer.strategy=ddp"]
    if data == "nyuv2_half":
        cli("train", f"data={data}", "budget=smoke", "data.test_size=5")
        Command("evaluate", f"run={run_folders()[0]}", "output=scores", *ddp).check()
    else:
        Command("train", f"data={data}", "budget=smoke", *ddp).check()
        assert result_of(run_folders()[0])["hardware"]["devices"] == 2
        cli("evaluate", f"run={run_folders()[0]}", "output=scores")
    [evaluated] = json.loads(Path("scores/evaluation.json").read_text()).values()
    assert evaluated["metrics"] == pytest.approx(result_of(run_folders()[0])["metrics"], rel=1e-6)
