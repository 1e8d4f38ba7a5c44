"""What the network learns of each object. No map changes when the image is magnified."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from morphoscale.tasks.instances.balls import equivalent_radius

INSIDE, DEPTH, CENTRALITY, FIT = range(4)
"""The network's outputs, as logits.

Depth is the distance to the object's edge over its largest. Centrality falls from 1 at its centre
to 0 at its farthest pixel. Fit is how well the object's size suits the level; it weights levels.
"""
OUTPUTS = 4
NEAR, SIZE, KNOWN = 3, 4, 5
"""The stored maps that follow the first three: whether an object lies within its own radius,
`log2` of that radius, and whether the pixel is labelled."""

_STEPS_PER_OCTAVE = 20
_FIT_WIDTH, _BEST_FIT = 0.8, 0.8  # in octaves; below 1, so that neighbouring levels share the vote
_UNFIT_WEIGHT = 0.15


def object_maps(labels: np.ndarray, voxel_size: Sequence[float] | None = None) -> np.ndarray:
    """(6,…) as uint8, from objects numbered from 1, with −1 where nothing is known.

    Exactly one pixel of each object has the centrality 255. The image's border is no edge.
    Lengths count in pixels of the finest axis.
    """
    lengths = np.array(voxel_size or [1] * labels.ndim, float)
    lengths /= lengths.min()
    maps = np.zeros((6, *labels.shape), np.uint8)
    maps[INSIDE], maps[KNOWN] = (labels > 0) * np.uint8(255), (labels >= 0) * np.uint8(255)
    gaps = np.full(labels.shape, np.inf, np.float32)
    for number, tight in enumerate(ndimage.find_objects(labels.clip(0)), 1):
        if tight is None:
            continue
        box = _grown(tight, 1)
        radius = _draw_inside(maps[:, *box], labels[box] == number, lengths)
        box = _grown(tight, round(radius) + 1)
        gap = ndimage.distance_transform_edt(labels[box] != number, lengths)
        is_nearest = (gap <= radius + 1) & (gap < gaps[box])
        gaps[box][is_nearest] = gap[is_nearest]
        maps[NEAR][box][is_nearest] = 255
        maps[SIZE][box][is_nearest] = min(round(np.log2(radius) * _STEPS_PER_OCTAVE), 255)
    return maps


def _grown(box: tuple[slice, ...], margin: int) -> tuple[slice, ...]:
    return tuple(slice(max(part.start - margin, 0), part.stop + margin) for part in box)


def _draw_inside(maps: np.ndarray, inside: np.ndarray, lengths: np.ndarray) -> float:
    """Returns the object's radius: between its inner one, and that of a disk of its area."""
    points = np.argwhere(inside) * lengths
    if inside.all():
        distances = np.full(len(points), max(inside.shape) / 2 + 1)
    else:
        distances = ndimage.distance_transform_edt(inside, lengths)[inside]
    depth = (distances - 0.5) / (distances.max() - 0.5)
    deep = points[depth >= 0.7]  # a crescent's centroid lies outside it
    centre = deep[np.square(deep - points.mean(0)).sum(1).argmin()]
    away = np.linalg.norm(points - centre, axis=1)
    maps[DEPTH][inside] = np.round(255 * depth)
    maps[CENTRALITY][inside] = np.floor(255 * (1 - away / (away.max() + 0.5)))
    outer = equivalent_radius(len(points) * lengths.prod(), inside.ndim)
    return max(float(np.sqrt(distances.max() * outer)), 1)


def centres_and_radii(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centres = np.argwhere(maps[CENTRALITY] == 255)
    return centres, 2 ** (maps[SIZE][*centres.T] / _STEPS_PER_OCTAVE)


def as_targets(maps: np.ndarray, zoom: float, best_radius: float) -> np.ndarray:
    """The four outputs' targets, then the weight of the first three and that of the fit.

    `maps` have been magnified by `zoom`, and are floats. A level need not outline objects that do
    not suit it, but it must know that they do not.
    """
    near, known = maps[NEAR] / 255, maps[KNOWN] / 255
    octaves = maps[SIZE] / near.clip(1e-3) / _STEPS_PER_OCTAVE + np.log2(zoom / best_radius)
    fit = np.exp(-0.5 * np.square(octaves / _FIT_WIDTH))
    weight = 1 - near * (1 - fit) * (1 - _UNFIT_WEIGHT)
    rest = [_BEST_FIT * near * fit, known * weight, known]
    return np.concatenate([maps[:FIT] / 255, rest], dtype=np.float32)


def maps_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The weighted binary cross-entropy of each map, summed over maps and averaged over pixels."""
    losses = F.binary_cross_entropy_with_logits(logits, targets[:, :OUTPUTS], reduction="none")
    weight, known = targets[:, OUTPUTS], targets[:, OUTPUTS + 1]
    outline = losses[:, INSIDE] + 2 * (losses[:, DEPTH] + losses[:, CENTRALITY])
    total = (outline * weight + losses[:, FIT] * known).sum()
    return total / known.sum().clamp(min=torch.finfo(known.dtype).eps)
