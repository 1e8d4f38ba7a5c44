"""The look that all figures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

# Okabe and Ito's colours, with a marker each for print in grey.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#000000", "#56b4e9", "#999999"]
_MARKERS = "os^vDxP*"
_METHODS = ["gaussian", "dilation", "closing", "identity", "unet", "cnn"]


def line_style(name: str, names: Sequence[str]) -> dict[str, Any]:
    """Of one line among `names`. A method of the paper has one colour throughout."""
    if name in _METHODS:
        slot = _METHODS.index(name)
    else:
        taken = [_METHODS.index(other) for other in names if other in _METHODS]
        free = [slot for slot in range(len(_COLOURS)) if slot not in taken]
        slot = free[[other for other in names if other not in _METHODS].index(name) % len(free)]
    return {"color": _COLOURS[slot], "marker": _MARKERS[slot], "markersize": 4}


def title_of(method: str) -> str:
    names = {"unet": "U-Net", "cnn": "CNN", "strided": "Linear", "max": "Standard Pool"}
    if method.startswith("morph_"):
        return f"MorphPool ({method.removeprefix('morph_')})"
    return names.get(method, method.capitalize() if method in _METHODS else method)


def panels(rows: int, columns: int, width: float, height: float) -> tuple[Figure, Any]:
    """A grid of axes of the given size in inches each."""
    figure = Figure((columns * width, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def show(axes: Any, picture: np.ndarray, title: str = "", **settings: Any) -> Any:
    axes.set(xticks=[], yticks=[])
    axes.set_title(title, fontsize=10)
    return axes.imshow(picture, **{"cmap": "gray", "interpolation": "nearest"} | settings)


def plot_seeds(
    axes: Any, x: Sequence[float], values: np.ndarray, label: str, style: dict[str, Any]
) -> None:
    """The mean of `values` (len(x), seeds) as a line, and their range as a band."""
    axes.plot(x, values.mean(1), label=label, **style)
    axes.fill_between(x, values.min(1), values.max(1), color=style["color"], alpha=0.2, linewidth=0)


def scale_axis(axes: Any, scales: Sequence[float], name: str, metric: str) -> None:
    ticks = 2.0 ** np.arange(np.ceil(np.log2(min(scales))), np.floor(np.log2(max(scales))) + 1)
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set(xlabel=name, ylabel=metric)
    axes.grid(alpha=0.3)
