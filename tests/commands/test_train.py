import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fixtures import TRAIN, result_of, run_folders, write_cells, write_classes, write_rgbd
from omegaconf import OmegaConf

from morphoscale.runs.grid import compose_grid

SMOKE = ("budget=smoke", "data.test_size=1")
SMALL_SCENES = "data.test_side=64"


def run_id(*overrides):
    [cell] = compose_grid(overrides)
    return cell.run().id


def test_a_run_from_the_shell_is_quiet_and_complete(tmp_path):
    done = subprocess.run([*TRAIN, *SMOKE], cwd=tmp_path, capture_output=True, text=True)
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


def test_help_has_examples_and_does_not_load_torch():
    commands = ["train", "evaluate", "predict", "export", "report", "prepare", "reproduce"]
    code = f"""
import contextlib, importlib, sys
sys.modules["torch"] = None
import morphoscale
assert not {{"hydra", "omegaconf", "pytorch_lightning"}} & sys.modules.keys()
for command in {commands}:
    with contextlib.suppress(SystemExit):
        importlib.import_module("morphoscale.commands." + command).main()
"""
    out = subprocess.check_output([sys.executable, "-c", code, "--help"], text=True)
    assert out.count("Examples:") == len(commands)


def test_cfg_and_info_show_what_a_run_would_get(cli):
    words = ["data=folder", f"data.root={write_classes(Path('kinds, é'))}", "budget=paper"]
    shown = OmegaConf.create(cli("train", *words, "--cfg", "job", "--resolve").out)
    assert OmegaConf.to_container(shown) == compose_grid(words)[0].config
    assert (shown.recipe.steps, shown.recipe.crop) == (20000, None)
    assert "recipe: class_folder" in cli("train", *words, "--info", "defaults-tree").out


def test_it_learns_to_find_the_shapes(cli):
    """Telling disks from stars takes a full run."""
    cli("train", *SMOKE, "recipe.steps=1,80", "lifting.levels=3")
    results = sorted(map(result_of, run_folders()), key=lambda r: r["config"]["recipe"]["steps"])
    before, after = (result["metrics"]["iou_background/1"] for result in results)
    assert before < 0.95 and after > 0.98


def test_a_seed_repeats_and_a_finished_run_is_skipped(cli, small_scenes):
    words = [*SMOKE, SMALL_SCENES, "lifting.levels=3"]
    cli("train", "-m", *words, "seed=0,1")
    cli("train", *words, "paths.outputs=again é, (2)=")
    first, second, again = [*run_folders(), *run_folders("again é, (2)=")]
    assert (
        (first / "curves.csv").read_text()
        == (again / "curves.csv").read_text()
        != (second / "curves.csv").read_text()
    )
    stamp = (first / "last.ckpt").stat().st_mtime_ns
    assert "Finished earlier" in cli("train", *words).out
    assert "2 finished, 0 partial, 1 to do; about" in cli("train", *words, "seed=0,1,2").out
    assert (first / "last.ckpt").stat().st_mtime_ns == stamp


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


@pytest.mark.parametrize("data", [f"shapes {SMALL_SCENES}", "mnist_large_scale"])
def test_liftings_and_poolings_sweep_together(cli, small_scenes, data):
    cli(
        "train",
        "-m",
        *f"data={data}".split(),
        "lifting=gaussian,dilation",
        "pooling=max,morph_parabolic,morph_general",
        *SMOKE,
        "recipe.steps=2",
        "lifting.levels=2",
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
        "data=mnist_large_scale pooling=none model.scale_size=2 model.widths=[4,4] "
        "recipe.scale_jitter=1",
    ],
)
def test_options_compose(cli, small_scenes, overrides):
    small = [] if "data=" in overrides else [SMALL_SCENES]
    cli("train", *SMOKE, *small, "recipe.steps=2", *overrides.split())
    assert len(run_folders()) == len(compose_grid(overrides.split()))


@pytest.mark.slow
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
        ("lifting=dilatoin", "choose from binomial, closing, dilation"),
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
        ("epochs=3", "this command takes budget, checkpoint_seconds, data,"),
        ("recipe.step=3", "recipe takes backbone_rate, batch_size"),
        ("+epochs=3", "nothing reads"),
        ("+model.depth=3", "unexpected keyword argument 'depth'"),
        ("+trainer.max_epochs=3", "recipe.steps"),
        ("+trainer.accumulate_grad_batches=2", "not supported"),
        ("+trainer.sync_batchnorm=true", "not supported"),
        ("recipe.steps=0", "whole number"),
        ("validations=0", "whole number"),
        ("validations=abc", "whole number"),
        ("lifting.c=-1", "positive"),
        ("seed=x", "whole number"),
        ("seed=range(3,3)", "is empty"),
        ("seed=range(99999)", "more than 10,000 runs"),
        ("data=folder", "data.root is required"),
        ("data=folder data.root=nowhere", "not a folder"),
        ("gaussian", "key=value"),
        ("--fast", "the flags are"),
        ("--config-dir nowhere", "needs a folder"),
        ("budget=tiny", "choose from smoke, laptop, paper"),
        ("layout=classes", "has no effect here"),
        ("launcher=basic,joblib", "takes one value"),
        ("hydra.launcher.n_jobs=2", "hydra.launcher.n_jobs"),
        ("init=nowhere", "holds no last.ckpt"),
        ("lifting._target_=nowhere.Box", "nowhere.Box cannot be imported"),
        ("experiment=beyond-shapes variant=dilation budget=laptop", "add recipe.steps="),
        ("seed=0,1 trainer.devices=2 trainer.accelerator=cpu", "launcher=joblib"),
    ],
)
def test_mistakes_get_one_line_before_training(cli, overrides, message):
    error = cli("train", "budget=smoke", *overrides.split(), fails=True).err
    assert message in error and "\n" not in error.strip()
    assert not Path("outputs").exists()
