"""Train on generated stacks of touching spheres, and count them at three magnifications.

Any words are passed on to the training, such as recipe.steps=600.
"""

import sys
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage
from tabulate import tabulate

import morphoscale
from morphoscale.deploy import load_run
from morphoscale.tasks.instances.matching import match, object_scores

ROOT = Path("outputs/spheres")
SIDE, RADII, TRIES = 48, (4.5, 6.5), 40
TRAIN_STACKS, TEST_STACKS = 80, 8  # a tenth of the former set the thresholds


def stack(seed: int, magnification: float = 1) -> tuple[np.ndarray, np.ndarray]:
    """An image and its labels. Each sphere but the first is pressed against an earlier one."""
    rng = np.random.default_rng(seed)
    centres, radii = [np.full(3, SIDE / 2)], [rng.uniform(*RADII)]
    for _ in range(TRIES):
        radius, other, way = rng.uniform(*RADII), rng.integers(len(radii)), rng.normal(size=3)
        centre = centres[other] + 0.9 * (radius + radii[other]) * way / np.linalg.norm(way)
        is_free = np.linalg.norm(centres - centre, axis=1) > 0.89 * np.add(radii, radius)
        if is_free.all() and radius < centre.min() and centre.max() < SIDE - radius:
            centres.append(centre)
            radii.append(radius)
    grid = (np.indices([round(SIDE * magnification)] * 3).T + 0.5) / magnification
    away = np.stack([np.linalg.norm(grid - c, axis=-1) / r for c, r in zip(centres, radii)])
    labels = ((away.argmin(0) + 1) * (away.min(0) < 1)).astype(np.uint16)
    image = 60 + 100 * ndimage.gaussian_filter(np.float32(labels > 0), 0.7 * magnification)
    return rng.normal(image, 8).clip(0, 255).astype(np.uint8), labels


def main() -> None:
    for seed in range(TRAIN_STACKS):
        for kind, pixels in zip(("images", "masks"), stack(seed)):
            path = ROOT / kind / f"{seed}.tif"
            path.parent.mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": "ZYX"})
    run = morphoscale.train("data=folder", f"data.root={ROOT}", *sys.argv[1:])
    assert not isinstance(run, list), "give one run, and no sweep"
    model, rows = load_run(run.folder), []
    for magnification in (0.5, 1, 2):
        stacks = [stack(TRAIN_STACKS + index, magnification) for index in range(TEST_STACKS)]
        pairs = [(model(image), labels) for image, labels in stacks]
        found, true = np.sum([[labels.max() for labels in pair] for pair in pairs], 0)
        scores = object_scores([match(*pair) for pair in pairs])
        rows.append([magnification, true, found, scores["ap50"], scores["count_error"]])
    print(tabulate(rows, ["magnification", "spheres", "found", "AP50", "count error"], "github"))


if __name__ == "__main__":
    main()
