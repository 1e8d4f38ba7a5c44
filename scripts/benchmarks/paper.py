"""What `budget=paper` would cost on this machine, from a few timed steps of each network."""

import json
from collections.abc import Iterator
from functools import cache, partial

import torch
from benchmarks.networks import forward_in
from benchmarks.timing import precisions, seconds_of, with_backward

from morphoscale.runs.build import build_network, build_recipe
from morphoscale.runs.grid import Cell, compose_grid

_TABLES = ["morphpool-kernels", "morphpool-sampling", "morphpool-depth"]
# The experiments, the number of training images, their side if they are not cropped, the classes.
_PROTOCOLS = [
    ("shapes", ["table1"], 10_000, 224, 3),
    ("shapes", ["lifting-pooling"], 10_000, 224, 3),
    ("mnist_large_scale", ["figure2"], 50_000, 112, 10),
    ("nyuv2_half", _TABLES, 795, None, 13),
    ("nyuv2", _TABLES, 795, None, 13),
    ("sunrgbd", _TABLES, 5285, None, 13),
    ("stanford2d3ds", _TABLES, 53_000, None, 13),  # about three quarters of its 70,496
]
_PIXELS_ON_CPU = 300_000  # enough to fill the cores; time is proportional beyond that


def costs(device: str) -> Iterator[dict[str, str]]:
    for data, experiments, images, side, classes in _PROTOCOLS:
        hours = []
        for cell in _distinct_runs(data, experiments):
            recipe = build_recipe(cell.config)
            model, steps = json.dumps(cell.config["model"]), recipe.total_steps(images)
            shape = (recipe.batch_size, recipe.crop or side, classes, data != "mnist_large_scale")
            hours.append(steps * _step_seconds(model, *shape, device) / 3600)
        yield {
            "experiment": "MorphPool's tables" if experiments is _TABLES else experiments[0],
            "data": data,
            "runs": str(len(hours)),
            "steps a run": f"{steps:,}",
            "hours a run": f"{min(hours):.1f} to {max(hours):.1f}",
            "hours in all": f"{sum(hours):,.0f}",
        }


def _distinct_runs(data: str, experiments: list[str]) -> list[Cell]:
    grids = (compose_grid([f"experiment={e}", f"data={data}", "budget=paper"]) for e in experiments)
    return list({c.run().id: c for grid in grids for c in grid}.values())


@cache
def _step_seconds(
    model: str, batch: int, side: int, classes: int, per_pixel: bool, device: str
) -> float:
    """Forward and backward at the default precision: the fastest of three steps."""
    timed = min(batch, max(_PIXELS_ON_CPU // side**2, 1)) if device == "cpu" else batch
    network = build_network(json.loads(model), 1, classes, per_pixel).to(device)
    x = torch.rand(timed, 1, side, side, device=device)
    dtype = precisions(device).get("bfloat16", torch.float32)
    step = with_backward(partial(forward_in, network, x, dtype), *network.parameters())
    return min(seconds_of(step) for _ in range(3)) * batch / timed
