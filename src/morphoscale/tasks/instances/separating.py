"""From the predicted maps to numbered objects."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from morphoscale.models.level_tiles import Region, regions
from morphoscale.tasks.instances.maps import CENTRALITY, DEPTH, INSIDE

_BLOCK = 1024


class Thresholds(NamedTuple):
    """Each from 0 to 1, and none in pixels, so that they hold at any magnification."""

    inside: float = 0.5
    """A pixel belongs to an object if it is at least this likely to."""
    seed: float = 0.5
    """Each connected region where `√(depth · centrality)` exceeds this starts one object."""
    confidence: float = 0.6
    """An object is kept if that value exceeds this somewhere in it."""


def separate(maps: np.ndarray, thresholds: Thresholds) -> tuple[np.ndarray, np.ndarray]:
    """Objects numbered from 1 as int32, and the confidence of each, from (3,…) maps as uint8.

    Seeds are found on the whole image, and grow by a watershed of the depth, block by block. So an
    object comes out once, wherever the blocks end.
    """
    size = maps.shape[1:]
    core = np.empty(size, np.uint8)
    for block in regions(size, _BLOCK):
        depth, centrality = (maps[kind, *block].astype(np.float32) for kind in (DEPTH, CENTRALITY))
        core[block] = np.sqrt(depth * centrality) * (maps[INSIDE, *block] > 255 * thresholds.inside)
    seeds, count = ndimage.label(core > 255 * thresholds.seed, np.ones([3] * len(size)))
    peaks = np.zeros(count + 1, np.uint8)
    for block in regions(size, _BLOCK):
        is_seed = seeds[block] > 0
        np.maximum.at(peaks, seeds[block][is_seed], core[block][is_seed])
    is_kept = peaks > 255 * thresholds.confidence
    numbers = (np.cumsum(is_kept) * is_kept).astype(np.int32)
    labels, reaches = np.zeros(size, np.int32), _reaches(seeds, is_kept)
    for block in regions(size, _BLOCK):
        labels[block] = _grow(maps, seeds, numbers, thresholds, block, _context(block, reaches))
    return labels, peaks[is_kept] / 255


def _reaches(seeds: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """(objects,axes,2): a box that surely holds each object: its seed's, with a wide margin."""
    boxes = [box for box, kept in zip(ndimage.find_objects(seeds), is_kept[1:]) if kept]
    ends = np.array([[(part.start, part.stop) for part in box] for box in boxes], int)
    ends = ends.reshape(-1, seeds.ndim, 2)
    margins = 64 + 3 * np.diff(ends).max(1, keepdims=True)
    return ends + margins * [-1, 1]


def _context(block: Region, reaches: np.ndarray) -> Region:
    """The block, and all the objects that may reach into it."""
    ends = np.array([(part.start, part.stop) for part in block])
    meets = ((reaches[..., 0] < ends[:, 1]) & (reaches[..., 1] > ends[:, 0])).all(1)
    boxes = np.concatenate([reaches[meets], [ends]])
    return tuple(map(slice, boxes[..., 0].min(0).clip(0), boxes[..., 1].max(0)))


def _grow(
    maps: np.ndarray,
    seeds: np.ndarray,
    numbers: np.ndarray,
    thresholds: Thresholds,
    block: Region,
    context: Region,
) -> np.ndarray:
    inside = maps[INSIDE, *context] > 255 * thresholds.inside
    grown = watershed(~maps[DEPTH, *context], numbers[seeds[context]], mask=inside)
    return grown[*(slice(b.start - c.start, b.stop - c.start) for b, c in zip(block, context))]
