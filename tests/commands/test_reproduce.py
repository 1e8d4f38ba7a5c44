import csv
import json
import subprocess
from pathlib import Path

import pytest
from fixtures import ROOT, result_of, run_folders

from morphoscale.commands.reproduce import BEYOND, EXPERIMENTS
from morphoscale.report.dashboards import dashboard
from morphoscale.report.study import load_study

SMOKE = ("budget=smoke", "data.test_size=1", "recipe.steps=2")


def test_every_experiment_on_one_page(cli):
    cli("reproduce", *SMOKE, "seed=0")
    reports = Path("outputs/reports")
    page = (reports / "index.md").read_text()
    assert "Missing" not in page and "Skipped" not in page and "derived data" in page
    for name in EXPERIMENTS:
        study = load_study(name)
        assert study.title in page
        for figure in study.figures:
            assert f"({name}/{figure}.png)" in page and (reports / name / f"{figure}.pdf").exists()
        assert (reports / name / "table.tex").exists() == bool(study.metrics)
        if study.claims:
            with (reports / name / "claims.csv").open() as file:
                assert [row["seeds"] for row in csv.DictReader(file)] == ["1"] * len(study.claims)
    assert "2 steps for 100 epochs" in page and "model.width 16 for 64" in page


def test_beyond_the_papers(cli):
    cli("reproduce", "experiment=beyond", "budget=smoke", "recipe.steps=2", "seed=0")
    page = Path("outputs/reports/beyond/index.md").read_text()
    assert "missing" not in page.lower() and "Skipped" not in page
    assert all(load_study(name).title in page for name in BEYOND)


@pytest.mark.parametrize("name", ["best_segmenter", "best_classifier"])
def test_the_best_recipes_run_alone_and_with_no_scale_augmentation(cli, name):
    cli("train", f"experiment={name}", "budget=smoke", "data.test_size=1")
    [folder] = run_folders()
    assert result_of(folder)["config"]["recipe"]["scale_jitter"] == 0


def test_absent_data_is_skipped_with_its_remedy(cli, monkeypatch):
    monkeypatch.setattr(
        "morphoscale.commands.reproduce.EXPERIMENTS", ["figure2", "figure4", "morphpool-depth"]
    )
    out = cli("reproduce", *SMOKE, "paths.data=empty").out
    assert (
        "morphoscale-prepare data=mnist_large_scale" in out
        and "morphoscale-prepare data=nyuv2" in out
    )
    assert "figure4.png" in Path("outputs/reports/index.md").read_text()


def test_make_passes_its_settings_on():
    def make(*words):
        return subprocess.check_output(["make", "-s", "-o", "install", *words], cwd=ROOT, text=True)

    assert all(f"reproduce-{name}" in make("help") for name in EXPERIMENTS)
    line = make(
        "-n",
        "reproduce-table1",
        "BUDGET=smoke",
        "SEEDS=0,1",
        "LOGGER=wandb",
        "LAUNCHER=slurm",
        "ARGS=a=1",
    )
    assert line.split()[1:] == [
        "experiment=table1",
        "budget=smoke",
        "logger=wandb",
        "launcher=slurm",
        "seed=0,1",
        "a=1",
    ]


def test_a_users_sweep_with_a_missing_run(cli):
    grid = [*SMOKE, "model=cnn", "recipe.optimizer.lr=0.1,0.01"]
    cli("train", *grid, "seed=0,1")
    lost, *kept = sorted(
        run_folders(), key=lambda f: result_of(f)["config"]["recipe"]["optimizer"]["lr"]
    )
    (lost / "result.json").unlink()
    for folder, iou in zip(kept, (0.9, 0.2, 0.4)):
        (folder / "result.json").write_text(
            json.dumps(result_of(folder) | {"metrics": {"iou/1": iou}, "commit": str(iou)})
        )
    out = cli("report", *grid, "seed=0,1").out
    assert "0.3000 ± 0.1414" in out and "1 of 2" in out and "Missing: 0.01, seed" in out
    assert "different commits" in out and "Budget: smoke" in out and len(run_folders()) == 3
    out = cli("report", "experiment=table1", "seed=0").out
    assert "| missing" in out and "Missing: seed 0 throughout" in out
    undone = ["experiment=table1", "variant=dilation,closing", "lifting=gaussian"]
    assert "the same runs" in cli("report", *undone, fails=True).err
    assert "never mixes budgets" in cli("report", "budget=smoke,laptop", fails=True).err


def wandb_records(folder):
    """The records of an offline run: LevelDB's log format, with a header of seven bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, position, pending = next(folder.glob("*.wandb")).read_bytes(), 7, b""
    while position + 7 <= len(content):
        if (left := -position % 32768) and left < 7:
            position += left
        length, kind = (
            int.from_bytes(content[position + 4 : position + 6], "little"),
            content[position + 6],
        )
        pending += content[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""


def wandb_runs():
    runs = {}
    for folder in Path("outputs/wandb").glob("offline-run-*"):
        records = list(wandb_records(folder))
        run = next(record.run for record in records if record.HasField("run"))
        history = {
            item.key or ".".join(item.nested_key): item.value_json
            for r in records
            for item in r.history.item
        }
        assert run.display_name not in runs
        runs[run.display_name] = run, history, list(folder.glob("files/media/images/**/*.png"))
    return runs


def test_wandb_gets_one_run_for_each_job_and_then_the_report(cli):
    grid = [*SMOKE, "experiment=table1", "variant=dilation"]
    cli("train", *grid, "seed=0,1,2", "logger=wandb", "logger.mode=offline")
    runs = wandb_runs()
    assert len(runs) == 3
    for folder in run_folders():
        result = result_of(folder)
        run, history, images = runs[f"dilation-seed{result['config']['seed']}"]
        config = {item.key: json.loads(item.value_json) for item in run.config.update}
        assert run.run_group == "table1" and config["model"] == result["config"]["model"]
        assert float(history["iou/0.25-4"]) == pytest.approx(result["metrics"]["iou/0.25-4"])
        assert {"train/loss", "val/iou", "lifting/c", "lifting/radius_px"} <= history.keys()
        assert any(key.startswith("iou_by_scale") for key in history)
        assert any("mask" in path.name for path in images)

    cli("train", *grid, "seed=3")
    assert len(wandb_runs()) == 3
    assert "wandb sync" in cli("report", *grid, "seed=0,1,2,3", "logger=wandb").out
    runs = wandb_runs()
    assert len(runs) == 5 and "train/loss" in runs["dilation-seed3"][1]
    assert any(key.startswith("report/table") for key in runs["report-table1-smoke"][1])


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_dashboard_is_a_valid_workspace(name):
    study = load_study(name)
    view = dashboard(
        "team", "morphoscale", study, ["abc123"], ["table"], list(map(Path, study.figures))
    )
    spec = view._to_model().model_dump_json()
    shown = [*(metric for metric in study.metrics if "*" not in metric), *study.figures]
    assert all(word in spec for word in ["abc123", *shown])
