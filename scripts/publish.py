"""Redraw the reports in the docs from `docs/results`, after storing new results there.

A report stands between `<!-- report: OVERRIDES -->` and `<!-- end -->`. It has the tables, and the
figures that need no weights or images.
"""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image, PngImagePlugin

from morphoscale.files import atomic
from morphoscale.fingerprints import digest
from morphoscale.report.writing import write_report
from morphoscale.runs.grid import compose_grid
from morphoscale.runs.run import Run

BLOCK = re.compile(r"(<!-- report: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
_LEFT_OUT = ("# ", "Missing: ", "- Paper:")
_STAMP = "Results"


class Docs:
    """With `check`, nothing is written, and `outdated` lists what would have been."""

    def __init__(self, folder: Path, new_runs: Path | None, check: bool) -> None:
        self.folder, self.new_runs, self.check = folder, new_runs, check
        self.results = folder / "results"
        self.outdated: list[Path] = []
        self._shown: set[Path] = set()

    def redraw(self) -> None:
        for page in sorted(self.folder.glob("*.md")):
            old = page.read_text("utf-8")
            new = BLOCK.sub(
                lambda block: f"{block[1]}\n{self._report(block[2])}\n\n{block[3]}", old
            )
            if new != old and self._may_write(page):
                page.write_text(new, "utf-8")

    def unused_results(self) -> list[Path]:
        return sorted({path.parent for path in self.results.glob("*/result.json")} - self._shown)

    def _report(self, overrides: str) -> str:
        with tempfile.TemporaryDirectory() as empty:
            paths = [f"paths.runs={self.results}", f"paths.outputs={empty}", f"paths.data={empty}"]
            cells = compose_grid([*overrides.split(), *paths], "report")
            runs = [cell.run() for cell in cells]
            if self.new_runs:
                for run in runs:
                    _store(run, self.new_runs)
            self._shown |= {run.folder for run in runs}
            folder, text = write_report(cells)
            stamp = digest(run.result_file.read_bytes() for run in runs if run.result())
            for picture in folder.glob("*.png"):
                self._keep(picture, stamp)
        kept = "\n".join(line for line in text.splitlines() if not line.startswith(_LEFT_OUT))
        kept = re.sub(r"(?m)^(!\[\w+\]\()", r"\1pictures/", kept)
        return re.sub(r"\n{3,}", "\n\n", kept).strip()

    def _keep(self, picture: Path, stamp: str) -> None:
        """Pixels differ between versions of Matplotlib, so a picture names the results it shows."""
        target = self.folder / "pictures" / picture.name
        is_current = target.exists() and Image.open(target).info.get(_STAMP) == stamp
        if not (self.check and is_current) and self._may_write(target):
            notes = PngImagePlugin.PngInfo()
            notes.add_text(_STAMP, stamp)
            Image.open(picture).save(target, pnginfo=notes)

    def _may_write(self, path: Path) -> bool:
        self.outdated.append(path)
        return not self.check


def _store(run: Run, new_runs: Path) -> None:
    """Reading the new result first keeps a damaged one from replacing the stored one."""
    new = Run(run.config | {"paths": {"runs": new_runs}}, run.choices)
    if new.result():
        with atomic(run.result_file) as partial:
            shutil.copy(new.result_file, partial)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("docs", nargs="?", type=Path, default=Path(__file__).parents[1] / "docs")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--store", type=Path, help="take results from here, such as outputs/runs")
    action.add_argument("--check", action="store_true", help="fail if anything would change")
    options = parser.parse_args()
    if options.store and not options.store.is_dir():
        parser.error(f"{options.store} is not a folder")

    docs = Docs(options.docs, options.store, options.check)
    docs.redraw()
    faults = [f"{path} is in no report; delete it" for path in docs.unused_results()]
    if options.check:
        faults += [f"{path} disagrees with the results; run make docs" for path in docs.outdated]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
