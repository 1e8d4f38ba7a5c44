"""Three orthogonal slices of a volume, side by side as one image."""

from collections.abc import Sequence

import numpy as np

from morphoscale.datasets.transforms import nearest

_GAP, _SHOWN_SIDE = 2, 192


def fullest_point(labels: np.ndarray) -> list[int]:
    """The plane with the most marked voxels, then its fullest row, then that row's middle one."""
    point, marked = [], labels > 0
    if not marked.any():
        return [n // 2 for n in labels.shape]
    while marked.ndim > 1:
        point.append(int(marked.reshape(len(marked), -1).sum(1).argmax()))
        marked = marked[point[-1]]
    columns = np.flatnonzero(marked)
    return [*point, int(columns[len(columns) // 2])]


def as_sections(
    image: np.ndarray, targets: Sequence[np.ndarray], voxel_size: Sequence[float] | None
) -> list[np.ndarray]:
    """An image (C,D,H,W) and its targets, cut through the first target's objects, in true shape.

    A small volume is enlarged. A planar image comes back as it is, and so does a class.
    """
    if image.ndim == 3:
        return [image, *targets]
    size, lengths = image.shape[1:], np.array(voxel_size or [1] * 3)
    point = fullest_point(targets[0]) if targets[0].ndim else [n // 2 for n in size]
    shown = np.round(size * (lengths / lengths.min()).clip(max=16)).astype(int).tolist()
    shown = [side * max(_SHOWN_SIDE // max(shown), 1) for side in shown]

    def montage(volume: np.ndarray, fill: float) -> np.ndarray:
        parts = []
        for axis in range(3):
            cut = nearest(volume.take(point[axis], axis), shown[:axis] + shown[axis + 1 :])
            margins = [(0, max(shown[:2]) - len(cut)), (0, _GAP * (axis < 2))]
            cut = cut.astype(np.float32) if np.isnan(fill) else cut
            parts.append(np.pad(cut, margins, constant_values=fill))
        return np.concatenate(parts, 1)

    channels = np.stack([montage(channel, np.nan) for channel in image[:3]])
    return [channels, *(montage(target, 0) if target.ndim else target for target in targets)]
