"""What a command line stands for."""

from pathlib import Path

import pytest
from fixtures import ROOT, result_of, run_folders, write_cells, write_classes

import morphoscale
from morphoscale.runs.grid import compose_data, compose_grid


def config_of(*words):
    return compose_grid(words)[0].config


def name_of(part):
    return part["_target_"].rpartition(".")[2]


@pytest.mark.parametrize("asked", ["experiment", "variant"])
def test_class_folders_get_the_model_that_is_asked_for(tmp_path, asked):
    config = config_of(
        f"{asked}=best_classifier", "data=folder", f"data.root={write_classes(tmp_path)}"
    )
    assert config["model"] == config_of("experiment=best_classifier")["model"]
    assert name_of(config["model"]["lifting"]) == "GaussianLifting"
    assert (config["recipe"]["crop"], config["recipe"]["flip"]) == (None, False)


def test_the_defaults_of_class_folders_are_below_everything_else(lab):
    write_classes(Path("kinds"))
    write_cells(Path("cells"))
    lab(
        "",
        data__kinds="# @package _global_\ndefaults: [folder, _self_]\ndata: {root: kinds}",
        experiment__flipped="# @package _global_\nrecipe: {flip: true, crop: 32}",
    )
    plain = config_of("--config-dir=conf", "data=kinds")
    assert name_of(plain["model"]) == "ScaleClassifier" and not plain["recipe"]["flip"]
    recipe = config_of("--config-dir=conf", "data=kinds", "experiment=flipped")["recipe"]
    assert (recipe["crop"], recipe["flip"]) == (32, True)
    masks = config_of("--config-dir=conf", "data=kinds", "data.root=cells")
    assert name_of(masks["model"]) == "ScaleSegmenter"


def test_a_setting_that_follows_the_seed_has_one_value_for_each_run(cli):
    words = ["data=folder", f"data.root={write_cells(Path('cells'))}", "model=cnn", "budget=smoke"]
    words += ["recipe.steps=1", "seed=0,1,2", "data.split_seed=${seed}"]
    assert [cell.config["data"]["split_seed"] for cell in compose_grid(words)] == [0, 1, 2]
    cli("train", "-m", *words)
    assert [result_of(f)["config"]["data"]["split_seed"] for f in run_folders()] == [0, 1, 2]
    assert "3 of 3" in cli("report", *words).out


def test_a_file_may_follow_the_seed_and_choose_the_budget(lab):
    text = "# @package _global_\nbudget: paper\ndata:\n  train_size: ${seed}\n"
    lab("", experiment__long=text)
    cells = compose_grid(["-cd", "conf", "experiment=long", "seed=1,2"])
    assert [cell.config["data"]["train_size"] for cell in cells] == [1, 2]
    assert cells[0].config["recipe"]["epochs"] == 10


@pytest.mark.parametrize("name", ["beyond-shapes", "beyond-digits", "beyond-nuclei"])
def test_equal_time_is_known_only_for_the_experiments_variants(name):
    words = [f"experiment={name}", "variant=closing"]
    with pytest.raises(ValueError, match=r"add recipe\.steps="):
        compose_grid(words)
    assert config_of(*words, "recipe.steps=700")["recipe"]["steps"] == 700


OWN = {
    "_target_": "morphoscale.datasets.Folder",
    "root": "/a/${b}",
    "split_seed": 3,
    "merge_instances": True,
    "ignore_255": False,
}


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        ([], {}),
        (["data=folder"], {}),
        (["data.root=é, new"], {"root": "é, new"}),
        (["data=folder", "data.root=new"], {"root": "new"}),
        (["data=folder", "data.root=new", "data.split_seed=0"], {"root": "new", "split_seed": 0}),
    ],
)
def test_data_settings_that_are_not_typed_stay_the_runs_own(words, changes):
    assert compose_data(words, OWN) == OWN | changes


def test_another_data_set_keeps_the_settings_that_it_shares():
    own = config_of("data=nyuv2", "data.input=rgb")["data"]
    other = compose_data(["data=sunrgbd"], own)
    assert (name_of(other), other["input"]) == ("SunRGBD", "rgb")
    assert name_of(compose_data(["data.root=new"], own)) == "Folder"
    with pytest.raises(ValueError, match=r"data\.split_seed is unknown; data takes holdout"):
        compose_data(["data.split_seed=1"], own)


def test_evaluating_a_moved_folder_scores_the_runs_own_test_images(cli):
    root = write_cells(Path("cells"), 10)
    words = ["data=folder", "model=cnn", "budget=smoke", "data.split_seed=3", "recipe.steps=20"]
    run = morphoscale.train(*words, f"data.root={root}")
    moved = root.rename("moved")
    [found] = morphoscale.evaluate(
        f"run={run.folder}", "data=folder", f"data.root={moved}"
    ).values()
    assert found["metrics"] == run.metrics


def test_a_data_set_copied_from_the_first_release(lab):
    text = (ROOT / "configs/data/nuclei.yaml").read_text()
    assert "/recipe: folder" in text
    lab("", data__copy=text.replace("/recipe: folder", "/recipe/folder: ${budget}"))
    copied = config_of("--config-dir=conf", "data=copy", "budget=paper")
    assert copied == config_of("data=nuclei", "budget=paper")
