"""Figures for MorphPool. Each returns None while a run that it needs is missing."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from morphoscale import functional as MF
from morphoscale.datasets import IGNORED
from morphoscale.datasets.pictures import PALETTE, to_rgb
from morphoscale.nn import Hourglass
from morphoscale.report.results import Row
from morphoscale.report.style import panels, show, title_of
from morphoscale.runs.checkpoints import load_composed
from morphoscale.runs.examples import load_examples, stored_task


def steps(rows: Sequence[Row]) -> Figure:
    """Flat pooling and unpooling, step by step on a small grid."""
    x = torch.from_numpy(np.random.default_rng(4).permutation(36) + 1.0).view(1, 1, 6, 6)
    y, provenance = MF.morph_pool2d(x, torch.zeros(3, 3))
    placed = MF.max_unpool2d(y, provenance)
    stages = {
        "Input, winners framed": x,
        "Pooled: 3×3, stride 2": y,
        "Put back by provenance": placed.masked_fill(placed == 0, -math.inf),
        "Filled by a 5×5 dilation": MF.morph_unpool2d(y, provenance, torch.zeros(5, 5)),
    }
    figure, axes = panels(1, 4, 2.6, 2.9)
    for panel, (title, grid) in zip(axes[0], stages.items()):
        show(panel, grid[0, 0].numpy(), title, cmap="Blues", vmin=0, vmax=60)
        for (row, column), value in np.ndenumerate(grid[0, 0].numpy()):
            panel.text(column, row, f"{value:.0f}" if value > 0 else "−∞", ha="center", va="center")
    for row, column in (placed[0, 0] > 0).nonzero().tolist():
        axes[0, 0].add_patch(
            Rectangle((column - 0.45, row - 0.45), 0.9, 0.9, fill=False, ec="#d55e00", lw=2)
        )
    return figure


def structuring_functions(rows: Sequence[Row]) -> Figure | None:
    """The first channels of the outermost pooling and unpooling, each less its maximum."""
    learned = {}
    for row in rows:
        run, pooling = row.first_finished(), row.settings["pooling"]
        if pooling in ("morph_parabolic", "morph_general") and run and run.checkpoint.exists():
            layers = load_composed(run).predictor.modules()
            outermost = next(layer for layer in layers if isinstance(layer, Hourglass))
            for part in ("pool", "unpool"):
                h = getattr(outermost, part).structure().detach()[:8]
                learned[f"{pooling.removeprefix('morph_')}\n{part}"] = h - h.amax(
                    (1, 2), keepdim=True
                )
    if not learned:
        return None
    figure, axes = panels(len(learned), min(map(len, learned.values())), 1.2, 1.25)
    for index, (line, (name, functions)) in enumerate(zip(axes, learned.items())):
        for channel, (panel, h) in enumerate(zip(line, functions)):
            title = "" if index else f"channel {channel}"
            drawn = show(panel, h.numpy(), title, cmap="viridis", vmin=functions.min(), vmax=0)
        line[0].set_ylabel(name)
        figure.colorbar(drawn, ax=line, label="h − max h", aspect=8, pad=0.01)
    return figure


def predictions(rows: Sequence[Row]) -> Figure | None:
    """Test frames with each model's prediction, for the first data set."""
    found = [
        (row, row.first_finished())
        for row in rows
        if row.settings["data"] == rows[0].settings["data"]
    ]
    runs = {
        row.settings["pooling"]: run
        for row, run in found
        if run and (run.folder / "examples.npz").exists() and run.checkpoint.exists()
    }
    if not runs:
        return None
    examples = {pooling: load_examples(run.folder) for pooling, run in runs.items()}
    first, task = next(iter(examples.values())), stored_task(next(iter(runs.values())).checkpoint)
    names = [name for name in first if name.startswith("test")][:4]
    figure, axes = panels(len(names), 2 + len(runs), 2.1, 1.65 + 0.7 / len(names))
    for index, (line, name) in enumerate(zip(axes, names)):
        drawn = {key: task.draw_prediction(name, *own[name]) for key, own in examples.items()}
        pictures = {"Input": to_rgb(first[name].image), "Truth": next(iter(drawn.values()))[1][1]}
        pictures |= {title_of(pooling): own[-1][1] for pooling, own in drawn.items()}
        for panel, (title, picture) in zip(line, pictures.items()):
            show(panel, picture, "" if index else title)
    classes = next(r for row, _ in found for r in row.results.values())["data"]["classes"]
    legend = [
        Patch(fc=PALETTE[i] / 255, ec="black", label=name)
        for i, name in [*enumerate(classes), (IGNORED, "void")]
    ]
    figure.legend(handles=legend, loc="outside lower center", ncols=7, frameon=False)
    return figure
