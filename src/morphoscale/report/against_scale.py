"""A figure for experiments that set `data.test_scales`."""

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from morphoscale.report.results import Row
from morphoscale.report.style import line_style, panels, plot_seeds, scale_axis

_MAIN_METRICS = {"dice": "Dice", "iou": "mIoU", "ap50": "AP50", "accuracy": "Accuracy"}


def against_scale(rows: Sequence[Row]) -> Figure | None:
    """The main metric against the test images' rescaling: the mean, and the range of the seeds."""
    if not (finished := [row for row in rows if row.results]):
        return None
    figure, axes = panels(1, 1, 6, 3.8)
    measured = next(iter(finished[0].results.values()))["metrics"]
    metric = next(m for m in _MAIN_METRICS if any(key.startswith(f"{m}/") for key in measured))
    names = [key for key in measured if re.fullmatch(rf"{metric}/[\d.]+", key)]
    scales = [float(name.split("/")[1]) for name in names]
    for row in finished:
        values = np.array([list(row.values(name).values()) for name in names])
        style = line_style(row.name, [other.name for other in rows])
        plot_seeds(axes[0, 0], scales, values, row.name, style)
    scale_axis(axes[0, 0], scales, "Rescaling of the test images", _MAIN_METRICS[metric])
    axes[0, 0].legend(frameon=False)
    return figure
