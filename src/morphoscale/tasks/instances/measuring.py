"""The table of objects, and the plot of their sizes."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from skimage import measure

from morphoscale.datasets.decoding import Resolution
from morphoscale.datasets.images import Picture
from morphoscale.datasets.writing import SIGNATURE
from morphoscale.tasks.task import Row

COLUMNS = ("label", "centroid_y", "centroid_x", "area", "equivalent_diameter", "unit")
_PIXELS = Resolution(1, 1, "px")
_SCREEN_DPIS = (1, 72, 96)
_MICROMETRES_IN = {"cm": 10_000, "inch": 25_400}


def object_rows(picture: Picture, labels: np.ndarray, confidences: np.ndarray) -> list[Row]:
    """Lengths are in `unit`, from the first pixel's centre. Intensities are the file's values."""
    across, down, unit = _calibration(picture.placement.resolution)
    rows = []
    for region in measure.regionprops(labels, cache=False):
        points = region.coords
        y, x = points.mean(0)
        area = len(points) / (across * down)
        measures = (y / down, x / across, area, 2 * np.sqrt(area / np.pi))
        row: Row = dict(zip(COLUMNS, [region.label, *map(_rounded, measures), unit]))
        row["area_px"] = len(points)
        for channel, mean in enumerate(picture.pixels[:, *points.T].mean(1, dtype=float), 1):
            row[f"mean_intensity_{channel}"] = _rounded(mean)
        row["confidence"] = round(float(confidences[region.label - 1]), 3)
        touches = any(s.start == 0 or s.stop == n for s, n in zip(region.slice, labels.shape))
        rows.append(row | {"touches_border": int(touches)})
    return rows


def _calibration(resolution: Resolution | None) -> Resolution:
    """Programs write a screen's resolution where they know none."""
    if resolution is None or resolution.unit in ("pixel", "pixels"):
        return _PIXELS
    x, y, unit = resolution
    if unit == "inch" and round(x) in _SCREEN_DPIS:
        return _PIXELS
    if unit in _MICROMETRES_IN and _MICROMETRES_IN[unit] / x < 20:  # TIFF has no smaller unit
        return Resolution(x / _MICROMETRES_IN[unit], y / _MICROMETRES_IN[unit], "µm")
    unit = unit.replace("\\u00B5", "µ")
    return Resolution(x, y, "µm" if unit in ("um", "μm", "micron", "microns") else unit)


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
        axes.set_title(f"{len(sizes):,} objects{median}", parse_math=False)
        axes.set_xlabel(f"Equivalent diameter ({unit})", parse_math=False)
        axes.set_ylabel("Objects")
    figure.savefig(path, dpi=150, metadata={"Software": SIGNATURE})
