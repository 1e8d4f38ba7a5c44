"""Argument checks that the operators share."""

import math
from collections.abc import Sequence

from torch import Tensor


def check_tensor(x: Tensor, axes: str, name: str = "x") -> None:
    """x is floating-point, has the named axes, and is empty along the batch at most."""
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(x).__name__}")
    if not x.is_floating_point():
        raise TypeError(f"{name} must be floating-point, not {x.dtype}; convert it with .float()")
    if x.ndim != len(axes) or any(n == 0 for n in x.shape[1:]):
        raise ValueError(f"{name} must have shape ({','.join(axes)}), not {tuple(x.shape)}")


def check_image(x: Tensor, name: str = "x", signals: bool = False) -> None:
    """x is an image or a volume, or with `signals` may have one axis."""
    kinds = {3: "BCL", 4: "BCHW", 5: "BCDHW"} if signals else {4: "BCHW", 5: "BCDHW"}
    if isinstance(x, Tensor) and x.ndim not in kinds:
        shapes = " or ".join(f"({','.join(axes)})" for axes in kinds.values())
        raise ValueError(f"{name} must have shape {shapes}, not {tuple(x.shape)}")
    check_tensor(x, kinds[x.ndim] if isinstance(x, Tensor) else "", name)


def checked_voxel_size(voxel_size: Sequence[float] | None, axes: int) -> list[float]:
    if voxel_size is None:
        return [1.0] * axes
    lengths = [float(n) for n in voxel_size] if hasattr(voxel_size, "__len__") else []
    if len(lengths) != axes or not all(1e-9 < length < 1e9 for length in lengths):
        raise ValueError(f"voxel_size must be {axes} positive lengths, not {voxel_size}")
    return lengths


def check_spatial_dims(spatial_dims: int) -> None:
    if spatial_dims not in (2, 3):
        raise ValueError(f"spatial_dims must be 2 or 3, not {spatial_dims!r}")


def check_positive(**numbers: float) -> None:
    for name, number in numbers.items():
        if not 0 < number < math.inf:
            raise ValueError(f"{name} must be positive and finite, but is {number}")


def check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, int) or count < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, not {count!r}")
