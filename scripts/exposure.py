"""Train on a folder of 8-bit images as 12-bit files, and test at other exposures.

`python scripts/exposure.py FOLDER`, where FOLDER holds `{train,test}/{images,masks}`.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage
from tabulate import tabulate

import morphoscale
from morphoscale.deploy import TrainedModel, load_run
from morphoscale.layout import find_layout

rng = np.random.default_rng(0)


def with_hot_pixels(image: np.ndarray) -> np.ndarray:
    return np.where(rng.random(image.shape) < 0.001, np.uint16(65535), image)


CHANGES = {
    "as trained": lambda image: image,
    "gain ¼": lambda image: image // 4,
    "gain 4": lambda image: image * 4,
    "1,000 counts added": lambda image: image + 1000,
    "a thousandth of the pixels at 65535": with_hot_pixels,
    "gain 4, saturating at 4095": lambda image: np.minimum(image * 4, 4095),
}


def write_as_twelve_bits(source: Path, target: Path) -> None:
    for image, mask in find_layout(source).items:
        for name in (image, mask):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.asarray(Image.open(source / image)).astype(np.uint16) * 16
        tifffile.imwrite((target / image).with_suffix(".tif"), pixels)
        shutil.copyfile(source / mask, target / mask)


def foreground_ious(model: TrainedModel, root: Path) -> dict[str, float]:
    counts = {name: np.zeros(2) for name in CHANGES}
    for image, mask in find_layout(root).splits["test"]:
        pixels, truth = tifffile.imread(root / image), np.asarray(Image.open(root / mask)) > 0
        for name, change in CHANGES.items():
            found = model(change(pixels)) > 0
            counts[name] += (found & truth).sum(), (found | truth).sum()
    return {name: shared / union for name, (shared, union) in counts.items()}


def foreground_of_empty_fields(model: TrainedModel) -> dict[str, float]:
    noise = rng.normal(size=(512, 512))
    fields = {
        "Gaussian noise": 640 + 128 * noise,
        "sparse counts": rng.poisson(0.05, noise.shape),
        "noise smoothed over 2 pixels": 640 + 600 * ndimage.gaussian_filter(noise, 2),
        "noise on a slope of 10 deviations": 640 + 20 * noise + np.linspace(-100, 100, 512),
    }
    return {name: model(field.clip(0).astype(np.uint16)).mean() for name, field in fields.items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_as_twelve_bits(Path(sys.argv[1]), Path(folder))
        run = morphoscale.train("data=folder", f"data.root={folder}", "data.merge_instances=true")
        model = load_run(run.folder)
        ious = foreground_ious(model, Path(folder))
    print(tabulate(ious.items(), ["test images", "foreground IoU"], floatfmt=".3f"), end="\n\n")
    shares = foreground_of_empty_fields(model)
    print(tabulate(shares.items(), ["empty field", "foreground"], floatfmt=".2%"))


if __name__ == "__main__":
    main()
