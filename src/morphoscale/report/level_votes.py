"""A figure of what each level of a segmenter says about a star that is too large for some."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from morphoscale.datasets.pictures import PALETTE
from morphoscale.datasets.shapes import DISK, RADIUS, STAR, draw_star
from morphoscale.models import Network
from morphoscale.report.results import Row
from morphoscale.report.style import panels, plot_seeds, scale_axis
from morphoscale.runs.checkpoints import load_composed

_SIDE, _FACTOR = 224, 4


def level_votes(rows: Sequence[Row]) -> Figure | None:
    """The logits of disk and star on each level: the mean, and the range of the seeds."""
    trained = {
        row.name: [run for seed in row.results if (run := row.runs[seed]).checkpoint.exists()]
        for row in rows
    }
    if not all(trained.values()):
        return None
    figure, [axes] = panels(1, len(rows), 2.4, 3.2)
    for panel, (name, runs) in zip(axes, trained.items()):
        networks = [cast(Network, load_composed(run).predictor.network) for run in runs]
        spacings = networks[0].lifting.spacings
        votes = np.stack([logits_in_a_star(network).numpy() for network in networks], -1)
        for kind, label, marker in ((DISK, "disk (wrong)", "o"), (STAR, "star", "*")):
            style = {"color": PALETTE[kind] / 255, "marker": marker}
            plot_seeds(panel, spacings, votes[kind], label, style)
        scale_axis(panel, spacings, "The level's spacing", "")
        panel.set_title(name)
    axes[0].set_ylabel(f"Logit in a star of {_FACTOR} times the size")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    return figure


@torch.no_grad()
def logits_in_a_star(network: Network) -> Tensor:
    """(classes, levels): the mean over the star's pixels."""
    image = np.zeros((_SIDE, _SIDE), np.float32)
    image[draw_star([_SIDE / 2] * 2, _FACTOR * RADIUS[STAR], np.random.default_rng(0))] = 1
    star = torch.from_numpy(image)
    logits = network.eval().scale_space(star[None, None]).aligned()[0]
    return logits[:, :, star > 0].mean(2)
