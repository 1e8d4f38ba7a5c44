"""Metrics on the terminal."""

from collections import defaultdict

from tabulate import tabulate


def metrics_table(metrics: dict[str, float]) -> str:
    """One row for each test set, or for each metric if there is a single test set."""
    by_test: dict[str, dict[str, float]] = defaultdict(dict)
    for key, value in metrics.items():
        name, _, test = key.partition("/")
        by_test[test][name] = value
    if list(by_test) == [""]:
        return tabulate(by_test[""].items(), floatfmt=".4f", tablefmt="plain")
    rows = [{"scale": test, **scores} for test, scores in by_test.items()]
    return tabulate(rows, "keys", floatfmt=".4f", disable_numparse=[0])
