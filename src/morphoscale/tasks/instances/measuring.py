"""The table of objects, and the plot of their sizes."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from math import prod
from pathlib import Path

import numpy as np
from skimage import measure

from morphoscale.datasets import nifti
from morphoscale.datasets.images import Picture
from morphoscale.datasets.writing import SIGNATURE
from morphoscale.tasks.instances.balls import equivalent_radius
from morphoscale.tasks.task import Row

COLUMNS = {
    2: ("label", "centroid_y", "centroid_x", "area", "equivalent_diameter", "unit"),
    3: ("label", "centroid_z", "centroid_y", "centroid_x", "volume", "equivalent_diameter", "unit"),
}
_PIXEL_COUNT = {2: "area_px", 3: "volume_px"}


def further_columns(axes: int, channels: int) -> list[str]:
    intensities = (f"mean_intensity_{channel}" for channel in range(1, channels + 1))
    return [_PIXEL_COUNT[axes], *intensities, "confidence", "touches_border"]


def object_rows(picture: Picture, labels: np.ndarray, confidences: np.ndarray) -> list[Row]:
    """Lengths are in `unit`, from the first pixel's centre. Intensities are the file's values."""
    lengths, unit = picture.placement.pixel_size()
    header, rows = picture.placement.nifti, []
    to_scanner = None if header is None or labels.ndim == 2 else nifti.upright_affine(header)[:3]
    further = further_columns(labels.ndim, len(picture.pixels))
    for region in measure.regionprops(labels, cache=False):
        points = region.coords
        centre, size = points.mean(0), len(points) * prod(lengths)
        # A scan's first voxel depends on how it is stored, and the scanner's origin does not.
        centre = centre * lengths if to_scanner is None else (to_scanner @ [*centre[::-1], 1])[::-1]
        measures = (*centre, size, 2 * equivalent_radius(size, labels.ndim))
        row: Row = dict(zip(COLUMNS[labels.ndim], [region.label, *map(_rounded, measures), unit]))
        means = map(_rounded, picture.pixels[:, *points.T].mean(1, dtype=float))
        confidence = round(float(confidences[region.label - 1]), 3)
        touches = any(s.start == 0 or s.stop == n for s, n in zip(region.slice, labels.shape))
        rows.append(row | dict(zip(further, [len(points), *means, confidence, int(touches)])))
    return rows


def _rounded(value: float) -> float:
    return float(f"{value:.7g}")


def plot_sizes(path: Path, rows: Iterable[dict[str, str]]) -> None:
    """A histogram of the diameters for each unit."""
    from matplotlib.figure import Figure

    by_unit = defaultdict(list)
    for row in rows:
        with suppress(ValueError):  # a row that the user has typed in
            if 0 < (diameter := float(row["equivalent_diameter"])) < np.inf:
                by_unit[row["unit"]].append(diameter)
    groups: dict[str, list[float]] = by_unit or {"px": []}
    figure = Figure((6, 3.2 * len(groups)), layout="constrained")
    for axes, (unit, sizes) in zip(
        figure.subplots(len(groups), squeeze=False).flat, groups.items()
    ):
        axes.hist(sizes, min(max(round(len(sizes) ** 0.5), 5), 60), color="#0072b2")
        median = f", median {np.median(sizes):.4g} {unit}" if sizes else ""
        axes.set_title(f"{len(sizes):,} object{'s' * (len(sizes) != 1)}{median}", parse_math=False)
        axes.set_xlabel(f"Equivalent diameter ({unit})", parse_math=False)
        axes.set_ylabel("Objects")
    figure.savefig(path, dpi=150, metadata={"Software": SIGNATURE})
