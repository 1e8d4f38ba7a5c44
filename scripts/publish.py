"""Redraw the tables in the docs from `docs/results`, after storing new results there.

A table stands between `<!-- report: OVERRIDES -->` and `<!-- end -->`.
"""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path

from morphoscale.commands.shell import quote_paths
from morphoscale.report.writing import write_report
from morphoscale.runs.grid import compose_grid
from morphoscale.runs.run import Run

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r"(<!-- report: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
_LEFT_OUT = ("# ", "![", "Missing: figure", "- Paper:", "- Assumed:")


def store(overrides: list[str], runs: Path) -> None:
    for cell in compose_grid([*overrides, *quote_paths([f"paths.runs={runs}"])], "report"):
        run = Run(cell.config, cell.choices)
        if run.result():
            target = next(DOCS.glob(f"results/*-{run.id}"), DOCS / "results" / run.folder.name)
            target.mkdir(parents=True, exist_ok=True)
            shutil.copy(run.result_file, target)


def table(overrides: list[str]) -> str:
    with tempfile.TemporaryDirectory() as empty:
        paths = [f"paths.runs={DOCS / 'results'}", f"paths.outputs={empty}", f"paths.data={empty}"]
        _, text = write_report(compose_grid([*overrides, *quote_paths(paths)], "report"))
    kept = "\n".join(line for line in text.splitlines() if not line.startswith(_LEFT_OUT))
    return re.sub(r"\n{3,}", "\n\n", kept).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", type=Path, help="take results from here, such as outputs/runs")
    parser.add_argument("--check", action="store_true", help="fail if a page would change")
    options = parser.parse_args()

    def redraw(block: re.Match[str]) -> str:
        if options.store:
            store(block[2].split(), options.store)
        return f"{block[1]}\n{table(block[2].split())}\n\n{block[3]}"

    for page in sorted(DOCS.glob("*.md")):
        old = page.read_text("utf-8")
        if (new := BLOCK.sub(redraw, old)) != old:
            if options.check:
                sys.exit(f"{page} disagrees with docs/results; run make docs")
            page.write_text(new, "utf-8")


if __name__ == "__main__":
    main()
