"""Scale-equivariant networks on morphological scale-spaces, and morphological pooling.

The layers are in `morphoscale.nn` and `morphoscale.functional`, the networks in
`morphoscale.models`, and trained runs load through `morphoscale.deploy`. The commands can be
called as `train`, `evaluate` and `make_report`, which load Hydra and Lightning on first use.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path

    from morphoscale.runs.run import Run

__all__ = ["evaluate", "make_report", "train"]


def train(*overrides: object) -> "Run | list[Run]":
    """Train and test as `morphoscale-train` does, or resume, or find the run finished.

    Each of `overrides` is one word of that command, such as `"lifting=gaussian"` or
    `"--config-dir=conf"`. The result has the run's `folder` and its test `metrics`; a sweep gives a
    list of them. A wrong setting raises `InputError`, and a sweep with failed runs `SweepError`.
    """
    from morphoscale.commands import process, train
    from morphoscale.runs.grid import compose_grid

    with process.python_call(overrides) as arguments:
        cells = compose_grid(arguments)
        runs = train.train(cells, may_start_again=False)
    return runs if cells[0].is_swept else runs[0]


def evaluate(*overrides: object) -> dict[str, dict[str, Any]]:
    """Test trained runs as `morphoscale-evaluate` does, with the words of it as `overrides`.

    The result is that of `evaluation.json`: by each run's name, its `data` and `metrics`, and
    `by_scale` and `equivariance_error` if they were asked for.
    """
    from morphoscale.commands import evaluate, process

    with process.python_call(overrides) as arguments:
        return evaluate.evaluate(arguments, may_start_again=False)


def make_report(*overrides: object) -> "Path":
    """Report as `morphoscale-report` does, with its words as `overrides`; return the folder."""
    from morphoscale.commands import process, report

    with process.python_call(overrides) as arguments:
        return report.report(report.cells_to_report(arguments))
