"""From COCO's polygons and run lengths to pixels."""

from typing import Any

import numpy as np

from morphoscale.datasets.folder.masks import NO_DATA
from morphoscale.layout import Shape

_FARTHEST = 1e6  # pycocotools takes memory for each step along an edge, also outside the image


def rasterise(shapes: list[Shape], height: int, width: int) -> np.ndarray:
    """Each shape as its place in the list from 1, and crowds as `NO_DATA`.

    Small objects lie on large ones, which would else hide them, and all lie on crowds.
    """
    runs = [_runs(shape.segmentation, height, width) for shape in shapes]
    areas = [int(own[1::2].sum()) for own in runs]
    numbers = np.zeros(height * width, np.int32)
    for index in sorted(range(len(shapes)), key=lambda i: (not shapes[i].is_crowd, -areas[i])):
        numbers[_covered(runs[index])] = NO_DATA if shapes[index].is_crowd else index + 1
    return np.ascontiguousarray(numbers.reshape(width, height).T)


def _covered(runs: np.ndarray) -> np.ndarray:
    """The places of an object's pixels. Decoding would cost a whole image for each object."""
    lengths = runs[1::2]
    skipped = runs[::2].cumsum()[: len(lengths)]
    return np.arange(lengths.sum()) + np.repeat(skipped, lengths)


def _runs(segmentation: Any, height: int, width: int) -> np.ndarray:
    """Lengths of background and object in turn, down the columns."""
    if not isinstance(segmentation, dict):
        segmentation = _from_polygons(segmentation, height, width)
    if (size := list(segmentation["size"])) != [height, width]:
        raise ValueError(f"its run lengths are for the size {size}, not {[height, width]}")
    counts = segmentation["counts"]
    runs = np.array(_decompressed(counts) if isinstance(counts, str) else counts, np.int64)
    if runs.ndim != 1 or runs.sum() != height * width or runs.min() < 0:
        raise ValueError("its run lengths do not add up to the image")
    return runs


def _from_polygons(polygons: list[Any], height: int, width: int) -> dict[str, Any]:
    from pycocotools import mask

    nested = polygons if isinstance(polygons[0], list) else [polygons]
    outlines = [np.array(polygon, float).ravel() for polygon in nested]
    if any(len(outline) % 2 or not (abs(outline) < _FARTHEST).all() for outline in outlines):
        raise ValueError("a polygon is not a list of x and y in pixels")
    # Two points enclose nothing, and pycocotools would take them for a box.
    if not (areas := [outline.tolist() for outline in outlines if len(outline) >= 6]):
        return {"size": [height, width], "counts": [height * width]}
    merged = mask.merge(mask.frPyObjects(areas, height, width))
    return {"size": merged["size"], "counts": merged["counts"].decode()}


def _decompressed(text: str) -> list[int]:
    """A character holds five bits of a signed number, and a sixth that says if more follow.

    From the fourth on, a number is the difference to the run before last.
    """
    runs: list[int] = []
    number = bits = 0
    for character in text.encode():
        more, digit = divmod(character - ord("0"), 32)
        number, bits = number + (digit << bits), bits + 5
        if not more:
            number -= 1 << bits if digit >= 16 else 0
            runs.append(number + runs[-2] if len(runs) > 2 else number)
            number = bits = 0
    return runs
