import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fixtures import ROOT, TRAIN, result_of, run_folders, write_cells, write_classes, write_rgbd

from morphoscale.runs.checkpoints import read_checkpoint
from morphoscale.runs.grid import compose_grid
from morphoscale.runs.machine import claim_gpu, is_first_process

SMOKE = ("budget=smoke", "data.test_size=1")


def run_id(*overrides):
    [cell] = compose_grid(overrides)
    return cell.run().id


def test_a_run_from_the_shell_is_quiet_and_complete(tmp_path):
    code = (
        "import sys; from morphoscale.commands.train import main; main();"
        "assert 'wandb' not in sys.modules or sys.modules['wandb'].run is None"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, *SMOKE], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert all(
        line.startswith(("Training", "Testing")) for line in done.stderr.splitlines() if line
    )
    [folder] = run_folders(tmp_path / "outputs")
    assert done.stdout.rstrip().endswith(folder.name)
    assert [path.name for path in (tmp_path / "outputs").iterdir()] == ["runs"]
    files = {
        "last.ckpt",
        "train.log",
        "curves.csv",
        "predictions.png",
        "examples.npz",
        "result.json",
    }
    assert {path.name for path in folder.iterdir()} == files
    result = result_of(folder)
    assert {"iou/1", "iou/0.5-2", "iou/0.25-4", "iou_star/1"} <= result["metrics"].keys()
    assert f"{result['metrics']['iou/1']:.4f}" in done.stdout
    assert str(tmp_path) not in json.dumps(result)


@pytest.mark.parametrize(
    "command", ["train", "evaluate", "predict", "export", "report", "prepare", "reproduce"]
)
def test_help_has_examples_and_does_not_load_torch(command):
    code = "import sys; sys.modules['torch'] = None;"
    code += f"from morphoscale.commands.{command} import main; main()"
    assert "Examples:" in subprocess.check_output([sys.executable, "-c", code, "--help"], text=True)


def test_it_learns_to_find_the_shapes(cli):
    """Telling disks from stars takes a full run."""
    cli("train", *SMOKE, "recipe.steps=1,80", "lifting.levels=3")
    results = sorted(map(result_of, run_folders()), key=lambda r: r["config"]["recipe"]["steps"])
    before, after = (result["metrics"]["iou_background/1"] for result in results)
    assert before < 0.95 and after > 0.98


def test_a_seed_repeats_and_a_finished_run_is_skipped(cli):
    cli("train", "-m", *SMOKE, "seed=0,1")
    cli("train", *SMOKE, "paths.outputs=again é, (2)=")
    first, second, again = [*run_folders(), *run_folders("again é, (2)=")]
    assert (
        (first / "curves.csv").read_text()
        == (again / "curves.csv").read_text()
        != (second / "curves.csv").read_text()
    )
    stamp = (first / "last.ckpt").stat().st_mtime_ns
    assert "Finished earlier" in cli("train", *SMOKE).out
    assert "2 finished, 0 partial, 1 to do; about" in cli("train", *SMOKE, "seed=0,1,2").out
    assert (first / "last.ckpt").stat().st_mtime_ns == stamp


def test_the_id_holds_the_science_and_nothing_else():
    same = [
        "lifting=dilation",
        "lifting.c=2",
        "logger=wandb",
        "workers=3",
        "paths.data=x",
        "trainer.devices=2",
    ]
    assert {run_id(override) for override in same} == {run_id()}
    other = [
        "seed=1",
        "budget=smoke",
        "lifting.c=3",
        "recipe.optimizer.lr=1",
        "trainer.precision=32-true",
        "+trainer.gradient_clip_val=1",
    ]
    assert len({run_id(), *map(run_id, other)}) == len(other) + 1


def test_changed_data_is_never_taken_for_the_old(cli, data_folder):
    shutil.copytree(data_folder, "own")
    overrides = ["data=nyuv2_half", "paths.data=own", *SMOKE]
    cli("train", *overrides)
    write_rgbd(Path("own/nyuv2_half"), seed=1)
    assert "0 of 1" in cli("report", *overrides).out
    assert "The data has changed" in cli("train", *overrides).out
    [old] = Path("outputs/superseded").iterdir()
    assert result_of(old)["data"] != result_of(run_folders()[0])["data"]

    root = write_cells(Path("cells"))
    before = run_id("data=folder", f"data.root={root}")
    assert run_id("data=folder", f"data.root={shutil.copytree(root, 'moved')}") == before
    assert run_id("data=folder", f"data.root={write_cells(root, classes=3)}") != before


@pytest.mark.parametrize("data", ["shapes", "mnist_large_scale"])
def test_liftings_and_poolings_sweep_together(cli, data):
    cli(
        "train",
        "-m",
        f"data={data}",
        "lifting=gaussian,dilation",
        "pooling=max,morph_parabolic,morph_general",
        *SMOKE,
        "recipe.steps=2",
    )
    assert len(run_folders()) == 6


@pytest.mark.parametrize(
    "overrides",
    [
        "lifting=erosion,opening,top_hat,self_dual,gaussian_cascade,dilation_cascade",
        "scale_reduction=mean,logsumexp,softmax scale_reduction.dropout=0.5 recipe.scale_jitter=1",
        "lifting.levels=[1,1.5,3] lifting.subsample=true pooling=strided model.skip=true",
        "data=nyuv2_half data.input=rgb pooling=morph_flat unpooling=bilinear,max",
        "data=nyuv2_half model=scale_segmenter,unet data.target=depth data.holdout=true",
        "data=mnist_large_scale pooling=none model.scale_size=2 recipe.scale_jitter=1",
    ],
)
def test_options_compose(cli, overrides):
    cli("train", *SMOKE, "recipe.steps=2", *overrides.split())
    assert len(run_folders()) == len(compose_grid(overrides.split()))


@pytest.mark.parametrize(
    "data", ["shapes", "mnist_large_scale", "nyuv2_half", "nyuv2", "sunrgbd", "stanford2d3ds"]
)
def test_the_papers_budget_starts(cli, data):
    least = ["recipe.steps=1", "recipe.batch_size=1", "data.test_size=1"]
    if data in ("shapes", "mnist_large_scale"):
        least += ["data.validation_size=1"]
    else:
        write_rgbd(Path("frames", data))
        least += ["paths.data=frames"]
    cli("train", f"data={data}", "budget=paper", *least)
    assert result_of(run_folders()[0])["config"]["budget"] == "paper"


def test_gradients_are_clipped_under_mixed_precision(cli):
    mixed = [*SMOKE, "model=cnn", "trainer.precision=bf16-mixed"]
    cli("train", *mixed, "+trainer.gradient_clip_val=1e-12,1e12")
    ends = {}
    for folder in run_folders():
        limit = result_of(folder)["config"]["trainer"]["gradient_clip_val"]
        [optimizer] = read_checkpoint(folder / "last.ckpt")["optimizer_states"]
        ends[limit] = max(state["exp_avg"].abs().max() for state in optimizer["state"].values())
    assert ends[1e-12] < 1e-11 and ends[1e12] > 1e-4


def test_only_the_first_node_writes(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")
    assert is_first_process()
    monkeypatch.setenv("NODE_RANK", "1")
    assert not is_first_process()


def test_a_folder_needs_no_other_setting(cli):
    out = cli(
        "train",
        "data=folder",
        f"data.root={write_cells(Path('cellules, été (1)'), 10)}",
        "budget=smoke",
    ).out
    assert "7 train, 1 val, 2 test" in out and "uint8" in out and "40×56 to 54×56" in out
    cli("train", "data=folder", f"data.root={write_classes(Path('kinds'))}", "budget=smoke")
    assert [
        folder.name.split("-")[1] for folder in run_folders() if (folder / "data.png").exists()
    ] == ["pyramid_segmenter", "scale_classifier"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("lifting=dilatoin", "choose from closing, dilation"),
        ("model=unet lifting=gaussian", "needs model=scale_segmenter or scale_classifier"),
        ("model=unet +lifting=gaussian", "needs model=scale_segmenter"),
        ("-m model=scale_segmenter,cnn lifting=gaussian", "needs model=scale_segmenter"),
        ("unpooling=max", "a pooling other than none"),
        (
            "data=mnist_large_scale pooling=max unpooling=max",
            "needs model=scale_segmenter or down_up",
        ),
        ("pooling=strided unpooling=max", "choose unpooling=bilinear"),
        ("pooling=morph_flat unpooling.kernel_size=3", "at least 5×5"),
        ("data=nyuv2_half pooling=none", "needs a pooling"),
        ("model=scale_classifier", "choose model from scale_segmenter, unet"),
        ("data=nyuv2_half data.input=ir", "choose from depth, rgb"),
        ("epochs=3", "this command takes ablation, budget,"),
        ("recipe.step=3", "recipe takes batch_size"),
        ("+epochs=3", "nothing reads"),
        ("+model.depth=3", "unexpected keyword argument 'depth'"),
        ("+trainer.max_epochs=3", "recipe.steps"),
        ("+trainer.accumulate_grad_batches=2", "not supported"),
        ("+trainer.sync_batchnorm=true", "not supported"),
        ("recipe.steps=0", "whole number"),
        ("lifting.c=-1", "positive"),
        ("seed=x", "whole number"),
        ("seed=range(3,3)", "is empty"),
        ("seed=range(99999)", "more than 10,000 runs"),
        ("data=folder", "data.root is required"),
        ("data=folder data.root=nowhere", "not a folder"),
        ("gaussian", "key=value"),
        ("seed=0,1 trainer.devices=2 trainer.accelerator=cpu", "launcher=joblib"),
    ],
)
def test_mistakes_get_one_line_before_training(cli, overrides, message):
    error = cli("train", "budget=smoke", *overrides.split(), fails=True).err
    assert message in error and "\n" not in error.strip()
    assert not Path("outputs").exists()


def test_launchers_agree(tmp_path):
    curves = []
    for launcher in ("basic", "joblib", "submitit_local"):
        overrides = [
            f"launcher={launcher}",
            f"paths.outputs={launcher}",
            "seed=0,1",
            "threads=1",
            "workers=1",
        ]
        done = subprocess.run(
            [*TRAIN, *SMOKE, "recipe.steps=3", *overrides],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        folders = run_folders(tmp_path / launcher)
        curves.append([(result_of(f)["metrics"], (f / "curves.csv").read_text()) for f in folders])
    assert len(curves[0]) == 2 and curves[0] == curves[1] == curves[2]


def test_a_slurm_job_keeps_to_its_cores(cli, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setattr("morphoscale.runs.machine._DEFAULT_THREADS", 8)
    cli("train", *SMOKE, "model=cnn")
    assert result_of(run_folders()[0])["hardware"]["threads"] == 1


def test_parallel_jobs_take_different_gpus(tmp_path):
    with (
        claim_gpu(tmp_path, 0, 2) as first,
        claim_gpu(tmp_path, 2, 2) as second,
        claim_gpu(tmp_path, 3, 2) as third,
    ):
        assert (first, second, third) == (0, 1, 1)


def test_the_wheel_trains_and_reports_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    packaged = {"src", "configs", "pyproject.toml", "README.md", "LICENSE"}
    shutil.copytree(
        ROOT,
        source,
        ignore=lambda folder, names: (
            set(names) - packaged if Path(folder) == ROOT else ["__pycache__"]
        ),
    )
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, source],
        check=True,
    )
    subprocess.run(
        [*pip, "install", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("*.whl")],
        check=True,
    )
    shutil.rmtree(source)
    shipped = {
        p.relative_to(tmp_path / "site/morphoscale")
        for p in (tmp_path / "site/morphoscale").rglob("*.*")
    }
    for base, folder in [(ROOT, "configs"), (ROOT / "src/morphoscale", ".")]:
        assert {
            p.relative_to(base) for p in (base / folder).rglob("*") if p.suffix in (".py", ".yaml")
        } <= shipped
    overrides = ["experiment=table1", "variant=cnn", "seed=0", *SMOKE]
    for command in ("train", "report"):
        script = tmp_path / f"site/bin/morphoscale-{command}"
        subprocess.run(
            [script, *overrides],
            cwd=tmp_path,
            env={"PYTHONPATH": "site", "OMP_NUM_THREADS": "1", "HOME": tmp_path},
            check=True,
        )
    assert result_of(run_folders(tmp_path / "outputs")[0])["commit"] is None
    assert "0.9083" in (tmp_path / "outputs/reports/table1/table.md").read_text()
