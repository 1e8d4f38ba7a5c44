import csv

import pytest
from scipy import stats

from morphoscale.files import write_csv
from morphoscale.report.claims import judge
from morphoscale.report.results import Row
from morphoscale.report.study import Claim
from morphoscale.report.tables import as_latex, as_markdown

BASE = [0.50, 0.60, 0.55]


def verdict(within=None, **scores):
    rows = [
        Row(
            {"variant": name},
            {"variant": name},
            {},
            {s: {"metrics": {"iou": v}} for s, v in enumerate(values) if v},
        )
        for name, values in (scores | {"base": BASE}).items()
    ]
    claim = Claim(
        "It wins", {"variant": list(scores)}, {"variant": "base"}, {"metric": "iou"}, within
    )
    [found] = judge(claim, rows)
    return found


@pytest.mark.parametrize(
    ("scores", "within", "outcome"),
    [
        ([0.70, 0.81, 0.74], None, "reproduced"),
        ([0.30, 0.41, 0.34], None, "contradicted"),
        ([0.60, 0.55, 0.60], None, "inconclusive"),
        ([0.501, 0.598, 0.552], 0.02, "reproduced"),
        ([0.70, 0.81, 0.74], 0.02, "contradicted"),
        ([0.60, 0.55, 0.60], 0.02, "inconclusive"),
    ],
)
def test_verdicts_and_intervals(scores, within, outcome):
    found = verdict(within, ours=scores)
    assert found.outcome == outcome
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_rel(scores, BASE).confidence_interval()
    )


def test_the_weakest_comparison_decides():
    found = verdict(good=[0.70, 0.81, 0.74], bad=[0.30, 0.41, 0.34])
    assert (found.outcome, found.comparison) == ("contradicted", "bad − base (iou)")


@pytest.mark.parametrize(("scores", "seeds"), [([], 0), ([None, 0.99], 1)])
def test_missing_runs_prove_nothing(scores, seeds):
    found = verdict(good=[0.70, 0.81, 0.74], ours=scores)
    assert (found.outcome, found.seeds) == ("inconclusive", seeds)


def test_text_stays_text(tmp_path):
    table = [["name", "n"], ["=1+1 | *a_b* & \\input{x} 5%", -1], ["[1,2]", 2]]
    assert r"=1+1 \| \*a_b\* \& \\input{x} 5%" in as_markdown(table)
    assert r"a\_b* \& \textbackslash{}input\{x\} 5\%" in as_latex(table) and "{}[1,2]" in as_latex(
        table
    )
    write_csv(tmp_path / "t.csv", table)
    assert list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))[1] == [
        "'" + table[1][0],
        "-1",
    ]
