"""Check everything on a GPU, time it, and write one Markdown file. It needs no network."""

import argparse
import math
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

import torch
from benchmarks import compiled
from benchmarks.timing import Machine, compare, precisions
from gpu_checks import agreement, runs
from tabulate import tabulate

from morphoscale.files import write_text
from morphoscale.runs.provenance import COMMIT, processor

Row = dict[str, str]
Checks = Iterable[tuple[str, Callable[[], Row]]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, with tiny benchmarks")
    parser.add_argument(
        "--output", type=Path, default="outputs/gpu-check.md", help="default: %(default)s"
    )
    options = parser.parse_args()
    if not (options.rehearse or torch.cuda.is_available()):
        sys.exit("error: PyTorch sees no GPU; --rehearse runs the same steps on the CPU")
    device = "cpu" if options.rehearse else "cuda"
    name = f"a rehearsal on {processor()}" if options.rehearse else torch.cuda.get_device_name()
    sections = {
        "Operators, against plain PyTorch on the CPU": agreement.operators(device),
        "Models, likewise": agreement.networks(device),
        "Training, interrupting, resuming and predicting": runs.tasks(device),
        "Speed": _timings(device, options.rehearse),
    }
    parts = [f"# GPU check: {name}", f"PyTorch {torch.__version__}, commit {COMMIT or 'unknown'}."]
    failures, started = 0, time.monotonic()
    for title, checks in sections.items():
        rows = [_outcome(*check) for check in checks]
        failures += sum(row["outcome"] != "passed" for row in rows)
        parts += [f"## {title}", tabulate(rows, "keys", "github", disable_numparse=True)]
        write_text(options.output, "\n\n".join([*parts, "The check did not finish.\n"]))
    verdict = f"{failures} failed" if failures else "All passed"
    parts.append(f"{verdict}, in {time.monotonic() - started:.0f} seconds.\n")
    write_text(options.output, "\n\n".join(parts))
    print(f"{verdict}; see {options.output}")
    sys.exit(bool(failures))


def _timings(device: str, is_rehearsal: bool) -> Checks:
    # A rehearsal's cases are too small for a floor to mean anything.
    unlimited = Machine(device, math.inf, dict.fromkeys(precisions(device).values(), math.inf))
    measured = cache(partial(Machine.measure, device))

    def timed(build: Callable[[], compiled.Case]) -> Row:
        return compare(build(), unlimited if is_rehearsal else measured(), each_peer=True)

    for name, build in compiled.cases(device, is_rehearsal):
        yield name, partial(timed, build)


def _outcome(name: str, check: Callable[[], Row]) -> Row:
    torch.manual_seed(0)
    try:
        row = {"case": name, "outcome": "passed"} | check()
    except Exception as error:  # the other checks go on
        traceback.print_exc()
        cause = " ".join(str(error).replace("|", " ").split())[:200]
        row = {"case": name, "outcome": f"FAILED: {type(error).__name__}: {cause}"}
    print(f"{name}: {row['outcome']}", flush=True)
    return row


if __name__ == "__main__":
    main()
