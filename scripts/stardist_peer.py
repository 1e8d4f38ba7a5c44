"""Train StarDist for a given time on a folder, and predict its test images.

It runs in an environment of its own, which needs no morphoscale:

    python -m venv peer && peer/bin/pip install stardist tensorflow-cpu
    peer/bin/python scripts/stardist_peer.py data/dsb2018 predicted --seconds 600
    python scripts/score_objects.py data/dsb2018 predicted

The model and the augmentation are those of StarDist's 2-D example. Its patches are smaller, which
gives it more steps in that time, and its learning rate falls to 0 as the time runs out.
"""

import argparse
import json
import math
import time
from pathlib import Path

import numpy as np
import tifffile
from csbdeep.utils import normalize
from skimage import io
from stardist.models import Config2D, StarDist2D
from tensorflow import keras

PATCH, PEAK_RATE = 128, 1e-3


class Deadline(keras.callbacks.Callback):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds, self.started, self.steps = seconds, time.monotonic(), 0

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        self.steps += 1
        share = min((time.monotonic() - self.started) / self.seconds, 1)
        self.model.optimizer.learning_rate = PEAK_RATE * (1 + math.cos(math.pi * share)) / 2
        self.model.stop_training = share == 1


def read_image(path: Path) -> np.ndarray:
    return normalize(io.imread(path), 1, 99.8)


def read_pairs(folder: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """Padded to a patch, which StarDist needs."""
    pairs = []
    for path in sorted((folder / "images").iterdir()):
        image, mask = read_image(path), io.imread(folder / "masks" / f"{path.stem}.png")
        margins = [(0, max(PATCH - length, 0)) for length in mask.shape]
        pairs.append((np.pad(image, margins), np.pad(mask, margins).astype(np.int32)))
    return pairs


def augment(image: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    turns, step = np.random.randint(4), np.random.choice([1, -1])
    image, mask = (np.rot90(x, turns)[::step] for x in (image, mask))
    image = image * np.random.uniform(0.6, 2) + np.random.uniform(-0.2, 0.2)
    return image + np.random.normal(0, np.random.uniform(0, 0.02), image.shape), mask


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("root", type=Path, help="holds train and test, of grey images and masks")
    parser.add_argument("output", type=Path)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    keras.utils.set_random_seed(options.seed)
    pairs = read_pairs(options.root / "train")
    pairs = [pairs[index] for index in np.random.permutation(len(pairs))]
    held = len(pairs) // 10
    validation, train = (tuple(map(list, zip(*part))) for part in (pairs[:held], pairs[held:]))
    config = Config2D(
        n_rays=32,
        grid=(2, 2),
        train_patch_size=(PATCH, PATCH),
        train_learning_rate=PEAK_RATE,
        train_reduce_lr=None,
        train_tensorboard=False,
    )
    model = StarDist2D(config, basedir=None)
    model.prepare_for_training()
    model.callbacks.append(deadline := Deadline(options.seconds))
    model.train(
        *train, validation_data=validation, augmenter=augment, epochs=1, steps_per_epoch=10**6
    )
    model.optimize_thresholds(*validation, save_to_json=False)

    options.output.mkdir(parents=True, exist_ok=True)
    started = time.monotonic()
    for path in sorted((options.root / "test/images").iterdir()):
        labels, _ = model.predict_instances(read_image(path))
        tifffile.imwrite(options.output / f"{path.stem}.tif", labels)
    print(json.dumps({"steps": deadline.steps, "predict_seconds": time.monotonic() - started}))


if __name__ == "__main__":
    main()
