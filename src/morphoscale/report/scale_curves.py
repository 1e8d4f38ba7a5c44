"""A metric against the rescaling of the test images, for several runs together."""

from pathlib import Path

from morphoscale.files import write_csv
from morphoscale.report import style
from morphoscale.report.figure_files import save_figure


def write_scale_curves(folder: Path, curves: dict[str, dict[str, float]]) -> None:
    rows = [
        [run, *key.split("/"), value]
        for run, scores in curves.items()
        for key, value in scores.items()
    ]
    write_csv(folder / "scales.csv", [["run", "metric", "scale", "value"], *rows])
    figure, axes = style.panels(1, 1, 7, 4.2 + 0.2 * len(curves))
    for run, scores in curves.items():
        scales = [float(key.split("/")[1]) for key in scores]
        axes[0, 0].plot(
            scales,
            list(scores.values()),
            label=run.replace("$", r"\$"),
            **style.line_style(run, list(curves)),
        )
    style.scale_axis(axes[0, 0], scales, "Rescaling of the test images", str(rows[0][1]))
    figure.legend(loc="outside lower center", frameon=False, fontsize=8)
    save_figure(figure, folder / "scales")
