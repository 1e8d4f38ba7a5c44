"""Score any program's label TIFFs against the test masks of a folder, as our runs are scored."""

import argparse
from pathlib import Path

import tifffile

from morphoscale.commands.printing import metrics_table
from morphoscale.datasets import Folder
from morphoscale.tasks.instances.matching import match, object_scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("predicted", type=Path, help="holds <stem>.tif for each test image")
    options = parser.parse_args()
    [samples] = Folder(options.root, task="instances").tests().values()
    matches = []
    for index in range(len(samples)):
        labels = tifffile.imread(options.predicted / f"{Path(samples.name(index)).stem}.tif")
        matches.append(match(labels, samples[index][1]))
    print(metrics_table(object_scores(matches)))


if __name__ == "__main__":
    main()
