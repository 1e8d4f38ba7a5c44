"""Wrote the runs in this folder, with commit 917975d installed: `python make_runs.py FOLDER`.

They stand for what users have stored. Never make them again with later code.
"""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image

sys.path.append(str(Path(__file__).parents[1]))
from fixtures import cells, save, write_cells, write_classes

from morphoscale.commands.train import train
from morphoscale.deploy import load_run
from morphoscale.runs.checkpoints import read_checkpoint, write_checkpoint
from morphoscale.runs.saving import Saving

SHARED = "budget=smoke trainer.precision=32-true threads=1 recipe.steps=60"
SMALL = "data=folder data.root=cells model.width=4"
COMMANDS = {
    "paper": "lifting=dilation data.test_size=1",
    "pooled": "pooling=morph_general model.width=4 model.skip=true data.test_size=1",
    "folder_segmenter": SMALL,
    "folder_classifier": "data=folder data.root=kinds model=scale_classifier model.widths=[4,4,8] "
    "recipe.crop=null recipe.flip=false",
    "unfinished": "model.width=4 lifting.levels=3 data.test_size=1",
    "unfinished_folder": f"{SMALL} seed=1",
}


def run_of(name, outputs):
    before = set(Path(outputs).glob("runs/[!.]*"))
    with suppress(SystemExit):
        train([*SHARED.split(), *COMMANDS[name].split(), f"paths.outputs={outputs}"])
    [folder] = set(Path(outputs).glob("runs/[!.]*")) - before
    return folder


def stop_halfway(self, trainer, save=Saving.save):
    save(self, trainer)
    if trainer.global_step >= 24:
        raise KeyboardInterrupt


def without_local_paths(folder):
    checkpoint = read_checkpoint(folder / "last.ckpt")
    config = checkpoint["morphoscale"]["config"]
    for section, key in [("paths", "data"), ("data", "root")]:
        if key in config[section]:
            config[section][key] = Path(config[section][key]).name
    write_checkpoint(checkpoint, folder / "last.ckpt")
    for extra in ("train.log", "predictions.png", "data.png"):
        (folder / extra).unlink(missing_ok=True)


os.chdir(sys.argv[1])
write_cells(Path("cells"), 10, save_image=lambda path, x: save(path, x.astype(np.uint16) * 16))
write_classes(Path("kinds"), ("bright", "dim"))
image = cells(99)[0]
Image.fromarray(image).save("input.png")
index, outputs = {}, {}
for name, command in COMMANDS.items():
    if name.startswith("unfinished"):
        finished = run_of(name, "straight")
        with patch.object(Saving, "save", stop_halfway):
            folder = run_of(name, "outputs")
    else:
        finished = folder = run_of(name, "outputs")
    model = load_run(finished)
    outputs[f"{name}/logits"] = (
        model.predictor(model.predictor.span.new_tensor(image / 255)[None, None]).detach().numpy()
    )
    outputs[f"{name}/uint8"] = model(image)
    if "folder_segmenter" in name:
        outputs[f"{name}/uint16"] = model(image.astype(np.uint16) * 12)
    without_local_paths(folder)
    index[name] = {"command": f"{SHARED} {command}", "folder": folder.name}
Path("outputs/runs").rename("runs")
for scratch in ("outputs", "straight", "runs/.locks"):
    shutil.rmtree(scratch)
np.savez_compressed("expected.npz", **outputs)
Path("index.json").write_text(json.dumps(index, indent=1) + "\n")
