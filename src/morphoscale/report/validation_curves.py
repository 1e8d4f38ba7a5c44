"""A figure that shows how far from converged an experiment's runs are."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from morphoscale.report.results import Row
from morphoscale.report.style import line_style, panels, plot_seeds, title_of


def validation_curves(rows: Sequence[Row]) -> Figure | None:
    """The main metric against the step: the mean, and the range of the seeds.

    Each line is a value of the sweep's last setting, and each panel one of the others.
    """
    groups: dict[str, dict[str, list[dict[str, float]]]] = {}
    for row in rows:
        *others, last = row.label.values() or [row.name]
        curves = [
            result["validation"] for result in row.results.values() if result.get("validation")
        ]
        if curves:
            groups.setdefault(", ".join(others), {})[last] = curves
    if not groups:
        return None
    figure, [axes] = panels(1, len(groups), 5, 3.6)
    for panel, (title, lines) in zip(axes, groups.items()):
        for name, curves in lines.items():
            steps = [step for step in curves[0] if all(step in curve for curve in curves)]
            values = np.array([[curve[step] for curve in curves] for step in steps])
            style = line_style(name, list(lines))
            plot_seeds(panel, list(map(int, steps)), values, title_of(name), style)
        panel.set(title=title, xlabel="Step", ylabel="Validation score")
        panel.grid(alpha=0.3)
    axes[0].legend(frameon=False)
    return figure
