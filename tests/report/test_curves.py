from morphoscale.report.results import Row
from morphoscale.report.validation_curves import validation_curves


def row(source, pooling, *curves):
    results = {seed: {"validation": curve} if curve else {} for seed, curve in enumerate(curves)}
    return Row({"data.input": source, "pooling": pooling}, {}, {}, results)


def test_curves_are_means_over_seeds_with_a_panel_for_each_input():
    rows = [
        row("depth", "max", {"5": 0.25, "10": 0.5}, {"2": 0.1, "5": 0.75, "10": 1.0}, None),
        row("depth", "strided", None),
        row("rgb", "max", {"5": 0.125}),
    ]
    drawn = {
        panel.get_title(): [line.get_xydata().tolist() for line in panel.lines]
        for panel in validation_curves(rows).axes
    }
    assert drawn == {"depth": [[[5, 0.5], [10, 0.75]]], "rgb": [[[5, 0.125]]]}
    assert validation_curves(rows[1:2]) is None
