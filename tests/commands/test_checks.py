"""The trial before a run: on the real data's description, and at the real size."""

from pathlib import Path

import numpy as np
import pytest
from fixtures import run_folders, save, write_cells, write_classes

from morphoscale.datasets import Folder

SMOKE = ("budget=smoke", "recipe.steps=2")
FOLDER = (*SMOKE, "data=folder", "data.root=cells")


def save_in_colour(path, grey):
    save(path, np.dstack([grey, 255 - grey, grey // 2]))


def test_a_lifting_takes_the_channels_of_the_data(cli):
    write_cells(Path("cells"), save_image=save_in_colour)
    error = cli("train", *FOLDER, "lifting=dilation", "+lifting.channels=2", fails=True).err
    assert "(3,), not (2,)" in error and not Path("outputs").exists()
    cli("train", *FOLDER, "lifting=dilation", "+lifting.channels=3")
    assert len(run_folders()) == 1


def test_a_finished_run_does_not_read_its_folder_again(cli, monkeypatch):
    write_cells(Path("cells"))
    cli("train", *FOLDER, "model=cnn")
    monkeypatch.delattr(Folder, "survey")
    assert "Finished earlier" in cli("train", *FOLDER, "model=cnn").out


@pytest.mark.parametrize(
    ("overrides", "setting"),
    [
        ("model=unet recipe.crop=8", "recipe.crop"),
        ("model=unet model.poolings=5 model.width=2 recipe.crop=32", "recipe.crop"),
        ("model=cnn recipe.crop=1", "recipe.crop"),
        ("data=mnist_large_scale model=cnn recipe.centre_crop=[4,64]", "recipe.centre_crop"),
        (
            "model=unet recipe.crop=8 recipe.batch_size=2 trainer.devices=2 "
            "trainer.accelerator=cpu",
            "recipe.batch_size=2",
        ),
    ],
)
def test_one_pixel_is_too_little_to_normalise(cli, overrides, setting):
    batch = [] if "batch_size" in overrides else ["recipe.batch_size=1"]
    error = cli("train", *SMOKE, *batch, *overrides.split(), fails=True).err
    assert "raise recipe.batch_size" in error and setting in error and "\n" not in error.strip()
    assert not Path("outputs").exists()


@pytest.mark.parametrize("setting", ["recipe.tilt=10", "recipe.shift=2"])
def test_masks_are_not_tilted(cli, setting):
    assert "are for classes of images" in cli("train", *SMOKE, setting, fails=True).err


def test_tiny_images_among_larger_ones(cli):
    root = write_classes(Path("cells"), ("a", "b"))
    for index in range(5):
        save(root / "b" / f"{index}.png", np.full((3, 4), 40 * index, np.uint8))
    error = cli("train", *FOLDER, "model=cnn", "recipe.batch_size=1", fails=True).err
    assert "4×4" in error and "raise recipe.batch_size" in error


@pytest.mark.parametrize(("batch", "crop"), [(2, 8), (1, 9)])
def test_just_enough_trains(cli, batch, crop):
    write_cells(Path("cells"))
    cli("train", *FOLDER, "model=unet", f"recipe.batch_size={batch}", f"recipe.crop={crop}")
    assert len(run_folders()) == 1
