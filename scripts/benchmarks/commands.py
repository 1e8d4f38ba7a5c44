"""The commands, and how much of a whole run goes to data and metrics."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from PIL import Image
from torch.utils.data._utils.fetch import _MapDatasetFetcher

from morphoscale import train
from morphoscale.errors import MissingDataError
from morphoscale.tasks import metrics

_FIRST_CALL = """
import time, torch
from morphoscale import models
network, x, times = models.ScaleSegmenter(), torch.rand(4, 1, 96, 96), []
torch.optim.Adam(network.parameters())  # as any training does; it loads much of PyTorch
for _ in range(2):
    start = time.perf_counter()
    network(x).sum().backward()
    times.append(time.perf_counter() - start)
print(times[0] - times[1])
"""


def start_up() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        for label in ("first start, compiling and checking", "second start"):
            environment = os.environ | dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), folder)
            added = subprocess.check_output([sys.executable, "-c", _FIRST_CALL], env=environment)
            yield {"command": f"kernels: {label}", "seconds": f"{float(added):.2f}", "peak MB": ""}

        started = time.perf_counter()
        subprocess.check_call([sys.executable, "-c", "import torch"])
        yield {"command": "import torch", "seconds": f"{time.perf_counter() - started:.1f}"}
        yield timed(folder, "train", "--help")
        yield timed(folder, "train", "budget=smoke")
        run = f"run={next(Path(folder).glob('outputs/runs/shapes-*'))}"
        yield timed(folder, "report", "budget=smoke")
        yield timed(folder, "evaluate", run)
        for side in (256, 3162):
            blocks = np.random.default_rng(0).integers(0, 256, (side // 8 + 1,) * 2, np.uint8)
            Image.fromarray(blocks).resize((side, side)).save(f"{folder}/{side}.tif")
            yield timed(folder, "predict", run, f"input={side}.tif", "output=masks")


def timed(folder: str, command: str, *arguments: str) -> dict[str, str]:
    # Through a small go-between, because a child inherits its parent's peak of memory.
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    script, start = Path(sys.executable).with_name(f"morphoscale-{command}"), time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", measure, script, *arguments], cwd=folder)
    return {
        "command": " ".join(
            [command, *(a for a in arguments if not a.startswith(("run=", "output=")))]
        ),
        "seconds": f"{time.perf_counter() - start:.1f}",
        "peak MB": f"{int(peak) / (1e6 if sys.platform == 'darwin' else 1e6 / 1024):.0f}",
    }


def whole_runs(data: Path, images: Path | None, outputs: Path | None) -> Iterator[dict[str, str]]:
    """The default run on each data set at hand."""
    sets = [["data=shapes"], ["data=mnist_large_scale"], ["data=nyuv2_half"]]
    for overrides in sets + ([["data=folder", f"data.root={images}"]] if images else []):
        spent: Counter[str] = Counter()
        with ExitStack() as stack:
            folder = outputs or stack.enter_context(tempfile.TemporaryDirectory())
            stack.enter_context(redirect_stdout(sys.stderr))
            watched = [(_MapDatasetFetcher, "fetch", "data")]
            watched += [(metrics, name, "metrics") for name in ("confusion", "boundary_f1")]
            for owner, name, part in watched:
                stack.enter_context(
                    patch.object(owner, name, counting(getattr(owner, name), spent, part))
                )
            start = time.perf_counter()
            try:
                train(*overrides, f"paths.data={data}", f"paths.outputs={folder}")
            except MissingDataError as error:
                print(error)
                continue
        seconds = time.perf_counter() - start
        shares = {part: f"{spent[part] / seconds:.1%}" for part in ("data", "metrics")}
        yield {"run": overrides[0], "seconds": f"{seconds:.0f}", **shares}


def counting(function: Callable[..., Any], spent: Any, part: str) -> Callable[..., Any]:
    def counted(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments)
        spent[part] += time.perf_counter() - start
        return result

    return counted
