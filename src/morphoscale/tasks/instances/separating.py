"""From the predicted maps to numbered objects."""

from typing import NamedTuple

import numpy as np
from skimage.segmentation import watershed

from morphoscale.models.level_tiles import regions
from morphoscale.tasks.instances.maps import CENTRALITY, DEPTH, INSIDE

_BLOCK = {2: 1024, 3: 128}


class Thresholds(NamedTuple):
    """Each from 0 to 1, and none in pixels, so that they hold at any magnification."""

    inside: float = 0.5
    """A pixel belongs to an object if it is more likely to than this."""
    saddle: float = 0.85
    """Two hills are one object if the pass between them is above this share of the lower one."""
    confidence: float = 0.35
    """A hill that is no higher joins a neighbour, or is dropped if it has none."""


class Hills(NamedTuple):
    """The watershed of the height `√(depth · centrality)`, which has one hill for each object."""

    labels: np.ndarray
    peaks: np.ndarray
    """The height of each label, from 0 to 255."""
    passes: np.ndarray
    """(N,3): the height at which two hills meet, and their labels; the highest first."""


def separate(maps: np.ndarray, thresholds: Thresholds) -> tuple[np.ndarray, np.ndarray]:
    """Objects numbered from 1 as int32, and the height of each, from (3,…) maps as uint8."""
    hills = find_hills(maps, thresholds.inside)
    numbers, confidences = join_hills(hills, thresholds)
    for block in regions(hills.labels.shape, _BLOCK[hills.labels.ndim]):
        hills.labels[block] = numbers[hills.labels[block]]
    return hills.labels, confidences


def find_hills(maps: np.ndarray, inside: float) -> Hills:
    """Block by block. A hill that a block cuts has a pass as high as its lower part."""
    size = maps.shape[1:]
    labels, heights = np.zeros(size, np.int32), np.zeros(size, np.uint8)
    peaks, passes, count = [np.zeros(1, np.uint8)], [], 0
    for block in regions(size, _BLOCK[len(size)]):
        is_inside = maps[INSIDE][block] > 255 * inside
        depth, centrality = (maps[kind][block].astype(np.float32) for kind in (DEPTH, CENTRALITY))
        heights[block] = np.sqrt(depth * centrality).clip(1) * is_inside
        own = _watershed(heights[block], is_inside)
        tops = np.zeros(own.max() + 1, np.uint8)
        np.maximum.at(tops, own[is_inside], heights[block][is_inside])
        labels[block] = (own + count) * is_inside
        peaks.append(tops[1:])
        count += len(tops) - 1
        with_earlier = tuple(slice(max(part.start - 1, 0), part.stop) for part in block)
        passes.append(_passes(labels[with_earlier], heights[with_earlier]))
    every = np.concatenate(passes)
    return Hills(labels, np.concatenate(peaks), every[np.argsort(-every[:, 0], kind="stable")])


def _watershed(heights: np.ndarray, is_inside: np.ndarray) -> np.ndarray:
    if heights.min() == heights.max():  # flat ground has no maximum
        return is_inside.astype(np.int32)
    return watershed(~heights, mask=is_inside)


def _passes(labels: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The highest for each pair of neighbouring hills."""
    found = []
    for axis in range(labels.ndim):
        own, height = np.moveaxis(labels, axis, 0), np.moveaxis(heights, axis, 0)
        meet = (own[:-1] != own[1:]) & (own[:-1] > 0) & (own[1:] > 0)
        lower = np.minimum(height[:-1][meet], height[1:][meet])
        found.append(np.stack([lower, own[:-1][meet], own[1:][meet]], 1).astype(np.int64))
    every = np.concatenate(found)
    every = every[np.argsort(-every[:, 0], kind="stable")]
    return every[np.unique(every[:, 1] << 32 | every[:, 2], return_index=True)[1]]


def join_hills(hills: Hills, thresholds: Thresholds) -> tuple[np.ndarray, np.ndarray]:
    """Each hill's object, or 0, and each object's height from 0 to 1."""
    peaks, least = hills.peaks.tolist(), 255 * thresholds.confidence
    parents = list(range(len(peaks)))

    def summit(hill: int) -> int:
        while parents[hill] != hill:
            parents[hill] = parents[parents[hill]]
            hill = parents[hill]
        return hill

    for height, one, other in hills.passes.tolist():
        lower, higher = sorted((summit(one), summit(other)), key=peaks.__getitem__)
        if height >= thresholds.saddle * peaks[lower] or peaks[lower] <= least:
            parents[lower] = higher
    summits = np.array([summit(hill) for hill in range(len(peaks))])
    is_object = (summits == np.arange(len(peaks))) & (hills.peaks > least)
    numbers = (np.cumsum(is_object) * is_object).astype(np.int32)
    return numbers[summits], hills.peaks[is_object] / 255
