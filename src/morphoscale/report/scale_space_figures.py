"""The figures of Sangalli et al. Each returns None while a run that it needs is missing."""

from collections.abc import Sequence

import numpy as np
import torch
from matplotlib.figure import Figure

from morphoscale import nn
from morphoscale.datasets.pictures import PALETTE
from morphoscale.datasets.shapes import draw_scene
from morphoscale.models import Network
from morphoscale.report.results import Row
from morphoscale.report.style import line_style, panels, scale_axis, show, title_of
from morphoscale.runs.checkpoints import load_composed
from morphoscale.runs.examples import load_examples
from morphoscale.runs.sources import build_source


def figure1(rows: Sequence[Row]) -> Figure | None:
    """Translation equivariance of a CNN's features, and the range of scales in the test sets."""
    if not (run := rows[0].first_finished()) or not run.checkpoint.exists():
        return None
    network, source = load_composed(run).predictor.network, build_source(run.config)
    assert isinstance(network, Network)
    source.check()
    tests = source.tests()
    digit = torch.from_numpy(tests["2.000"][0][0])[None]
    images = torch.cat([digit, digit.roll((-24, 24), (2, 3))])
    with torch.no_grad():
        features = nn.ScaleSequential(*list(network.trunk)[:6])(images[:, :, None])[:, :, 0]
    liveliest = features[0].flatten(1).std(1).topk(4).indices.tolist()
    figure, axes = panels(3, 5, 1.7, 1.9)
    for line, image, maps, name in zip(axes, images, features, ("digit", "translated")):
        show(line[0], image[0].numpy(), name)
        for panel, channel in zip(line[1:], liveliest):
            show(panel, maps[channel].numpy(), f"feature map {channel}", cmap="viridis")
    for panel, scale in zip(axes[2], (0.5, 1, 2, 4, 8)):
        show(panel, tests[f"{scale:.3f}"][0][0][0], f"scale {scale:g}")
    for panel, label in zip(
        axes[:, 0], ("(a) CNN, layer 2", "(a) CNN, layer 2", "(b) test scales")
    ):
        panel.set_ylabel(label)
    return figure


def figure2(rows: Sequence[Row]) -> Figure | None:
    """Accuracy and feature distance against the test scale: the mean ± one standard deviation."""
    if not (finished := [row for row in rows if row.results]):
        return None
    figure, axes = panels(1, 2, 5, 3.8)
    labels = {"accuracy": "(a) Accuracy", "feature_distance": "(b) Relative feature distance"}
    for panel, (metric, label) in zip(axes[0], labels.items()):
        for row in finished:
            names = [
                n for n in next(iter(row.results.values()))["metrics"] if n.startswith(f"{metric}/")
            ]
            scales = [float(name.split("/")[1]) for name in names]
            values = np.array([list(row.values(name).values()) for name in names])
            mean, seeds = values.mean(1), len(row.results)
            style = line_style(row.name, [other.name for other in finished])
            panel.plot(scales, mean, label=f"{title_of(row.name)} (n = {seeds})", **style)
            if seeds > 1:
                spread = values.std(1, ddof=1)
                panel.fill_between(
                    scales, mean - spread, mean + spread, color=style["color"], alpha=0.15, lw=0
                )
        scale_axis(panel, scales, "Test scale", label[4:])
        panel.set_title(label)
        panel.axvline(float(finished[0].settings["data.train_scale"]), color="grey", linestyle=":")
    figure.legend(
        *axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    return figure


def figure3(rows: Sequence[Row]) -> Figure | None:
    """A training and a test scene, each with every model's segmentation."""
    runs = [row.first_finished() for row in rows]
    examples = [
        load_examples(run.folder) for run in runs if run and (run.folder / "examples.npz").exists()
    ]
    if len(examples) < len(rows):
        return None
    figure, axes = panels(2, 1 + len(rows), 2.6, 2.9)
    letters = (f"({chr(code)})" for code in range(ord("a"), 0x250))
    for line, (name, title) in zip(
        axes, {"train 0": "Training scene", "0.25-4 0": "Test scene, [¼, 4]"}.items()
    ):
        show(line[0], examples[0][name].image[0], f"{next(letters)} {title}")
        for panel, row, own in zip(line[1:], rows, examples):
            show(panel, PALETTE[own[name].prediction], f"{next(letters)} {title_of(row.name)}")
    figure.supxlabel("Predicted: disks red, stars blue", fontsize=10)
    return figure


def figure4(rows: Sequence[Row]) -> Figure:
    """One scene through two scale-spaces, with level i subsampled by 2^i."""
    labels = draw_scene(np.random.default_rng(3), octaves=2)
    image = torch.from_numpy(labels > 0).float()[None, None]
    liftings = {"(a) Gaussian": nn.GaussianLifting, "(b) Dilation, c = 2": nn.DilationLifting}
    figure, axes = panels(2, 5, 1.9, 2.1)
    for line, (name, lifting) in zip(axes, liftings.items()):
        for i, (panel, level) in enumerate(zip(line, lifting(subsample=True)(image).levels)):
            title = f"i = {i}: {level.shape[2]}×{level.shape[3]}"
            show(panel, level[0, 0].detach().numpy(), title, vmin=0, vmax=1)
        line[0].set_ylabel(name)
    return figure
