import csv
import io
import json
import subprocess
from pathlib import Path

import pytest
from fixtures import ROOT, result_of, run_folders, write_cells

from morphoscale.report.study import experiments_on, load_study

SMOKE = ("budget=smoke", "data.test_size=1", "recipe.steps=2")
PAPERS = [
    *("table1", "figure1", "figure2", "figure3", "figure4"),
    *("morphpool-kernels", "morphpool-sampling", "morphpool-depth", "morphpool-figures"),
    "lifting-pooling",
]
BEYOND = ["beyond-ablation", "beyond-shapes", "beyond-digits", "beyond-nuclei"]
pytestmark = pytest.mark.usefixtures("small_scenes")


def test_each_experiment_says_its_place():
    assert (experiments_on("papers"), experiments_on("beyond")) == (PAPERS, BEYOND)


def test_every_experiment_on_one_page(cli):
    cli("reproduce", *SMOKE, "seed=0")
    reports = Path("outputs/reports")
    page = (reports / "index.md").read_text()
    assert "Missing" not in page and "Skipped" not in page and "derived data" in page
    for name in PAPERS:
        study = load_study(name)
        assert study.title in page
        for figure in study.figures:
            assert f"({name}/{figure}.png)" in page and (reports / name / f"{figure}.pdf").exists()
        assert (reports / name / "table.tex").exists() == bool(study.metrics)
        if study.claims:
            with (reports / name / "claims.csv").open() as file:
                assert [row["seeds"] for row in csv.DictReader(file)] == ["1"] * len(study.claims)
    assert "2 steps for 100 epochs" in page and "model.width 16 for 64" in page


@pytest.mark.slow
@pytest.mark.parametrize("name", ["beyond", "causes"])
def test_beyond_the_papers(cli, name):
    cli("reproduce", f"experiment={name}", "budget=smoke", "recipe.steps=2", "seed=0")
    page = Path(f"outputs/reports/{name}/index.md").read_text()
    assert "missing" not in page.lower() and "Skipped" not in page
    assert all(load_study(part).title in page for part in experiments_on(name))


@pytest.mark.parametrize("name", ["best_segmenter", "best_classifier", "pooled_segmenter"])
def test_the_best_recipes_run_alone_and_with_no_scale_augmentation(cli, name):
    cli("train", f"experiment={name}", "budget=smoke", "data.test_size=1")
    [folder] = run_folders()
    assert result_of(folder)["config"]["recipe"]["scale_jitter"] == 0


def test_absent_data_is_skipped_with_its_remedy(cli, monkeypatch):
    monkeypatch.setattr(
        "morphoscale.commands.reproduce.experiments_on",
        lambda *_: ["figure2", "figure4", "morphpool-depth"],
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

    assert all(f"reproduce-{name}" in make("help") for name in PAPERS)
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


def test_a_papers_table_on_a_folder(cli):
    root = write_cells(Path("cells, é"))
    out = cli("report", "experiment=table1", "data=folder", f"data.root={root}", "variant=cnn").out
    assert "0 of 10 runs" in out and "recipe.steps 1500 for 20000" in out


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_output_survives_a_narrow_encoding(cli, monkeypatch, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr("sys.stdout", stream)
    cli("report", "experiment=beyond-shapes", "paths.outputs=結果")
    printed = stream.buffer.getvalue().decode(encoding)
    assert "best_segmenter - unet" in printed and r"Written to \u7d50\u679c" in printed
    assert "best_segmenter − unet" in Path("結果/reports/beyond-shapes/report.md").read_text(
        "utf-8"
    )
    assert stream.errors == "strict"
