"""A figure for studies on disks and stars, where a mean can hide that some runs fail."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from morphoscale.report.results import Row
from morphoscale.report.style import line_style, panels


def each_seed(rows: Sequence[Row]) -> Figure | None:
    """A dot for each run's IoU on [¼, 4], coloured by the sweep's last setting."""
    if not any(row.results for row in rows):
        return None
    figure, [[axes]] = panels(1, 1, 6.5, 0.9 + 0.35 * len(rows))
    kinds = [row.name.split(", ")[-1] for row in rows]
    for place, (row, kind) in enumerate(zip(rows, kinds)):
        scores = list(row.values("iou/0.25-4").values())
        style = line_style(kind, list(dict.fromkeys(kinds))) | {"markersize": 6}
        axes.plot(scores, [place] * len(scores), linestyle="none", alpha=0.6, **style)
    axes.set_yticks(range(len(rows)), [row.name for row in rows])
    axes.set(xlabel="IoU on [¼, 4], one mark for each seed", ylim=(len(rows) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    return figure
