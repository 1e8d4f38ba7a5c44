"""Time morphoscale beside its peers, and print Markdown tables. Run it on an idle machine."""

import argparse
from pathlib import Path

import torch
from benchmarks import commands, exporting, networks, operators, paper, predicting, volumes
from benchmarks.timing import Machine, compare
from tabulate import tabulate

from morphoscale.runs.allocator import tune_allocator
from morphoscale.runs.provenance import processor

SECTIONS = (
    *("operators", "networks", "volumes", "growth", "paper"),
    *("commands", "large", "predicting", "exporting", "runs"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of {', '.join(SECTIONS)}")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--data", type=Path, default=Path("data"), help="paths.data, for `runs`")
    parser.add_argument("--images", type=Path, help="a folder of images and masks, for `runs`")
    parser.add_argument("--outputs", type=Path, help="keep the runs here")
    parser.add_argument("--trained", type=Path, nargs="*", default=[], help="for `predicting`")
    parser.add_argument("--files", type=int, default=2000, help="of small images, likewise")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"unknown section {unknown.pop()}")

    tune_allocator()
    torch.manual_seed(0)
    on_cpu = options.device == "cpu"
    machine = Machine.measure(options.device)
    name = processor() if on_cpu else torch.cuda.get_device_name(options.device)
    print(f"{name}, {torch.get_num_threads()} threads, PyTorch {torch.__version__}: {machine}")
    tables = {
        "operators": lambda: [compare(case, machine) for case in operators.cases(options.device)],
        "networks": lambda: [compare(case, machine) for case in networks.cases(options.device)],
        "volumes": lambda: [compare(case, machine) for case in volumes.cases(options.device)],
        "growth": lambda: list(operators.growth(options.device)),
        "paper": lambda: list(paper.costs(options.device)),
        "commands": lambda: list(commands.start_up()),
        "large": lambda: list(predicting.large_image(machine)),
        "predicting": lambda: list(predicting.network_shares(options.trained, options.files)),
        "exporting": lambda: list(exporting.rows()),
        "runs": lambda: list(commands.whole_runs(options.data, options.images, options.outputs)),
    }
    for section in options.sections or (SECTIONS if on_cpu else SECTIONS[:5]):
        table = tabulate(tables[section](), "keys", "github", disable_numparse=True)
        print(f"\n## {section.capitalize()}\n\n{table}", flush=True)


if __name__ == "__main__":
    main()
