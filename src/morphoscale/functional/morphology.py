"""The quadratic morphological scale-spaces."""

from collections.abc import Sequence

import torch
from torch import Tensor

from morphoscale.functional.checks import check_image, check_positive, checked_voxel_size
from morphoscale.ops import parabolic_dilation as _dilate

VoxelSize = Sequence[float] | None


def quadratic_dilation(x: Tensor, t: float | Tensor, voxel_size: VoxelSize = None) -> Tensor:
    """`δ_t x(p) = max_y x(p − y) − |y|² / (4t)`, exact for any t and any range of values.

    Only pixels inside the image compete, and all of them do: one NaN or +∞ takes over its whole
    channel. Gradients flow to the winning pixel and to t. The maximum is taken along one axis after
    another, from the last; in each pass a tie goes to the nearer pixel, then to the lower index.

    Args:
        x: (B,C,L), (B,C,H,W) or (B,C,D,H,W). The result has its shape and dtype.
        t: The time, above 0: a number, or a tensor of shape () or (C,).
        voxel_size: One length for each axis, which multiplies its offsets; 1 by default.

    Examples:
        >>> quadratic_dilation(torch.tensor([[[[0.0, 0.0, 1.0, 0.0]]]]), t=2.0)
        tensor([[[[0.5000, 0.8750, 1.0000, 0.8750]]]])
    """
    return _dilate(*_operands(x, t, voxel_size)).to(x.dtype)


def quadratic_erosion(x: Tensor, t: float | Tensor, voxel_size: VoxelSize = None) -> Tensor:
    """`ε_t x = −δ_t(−x)`. Borders and ties are those of `quadratic_dilation`.

    Args:
        x: (B,C,L), (B,C,H,W) or (B,C,D,H,W). The result has its shape and dtype.
        t: The time, above 0: a number, or a tensor of shape () or (C,).
        voxel_size: One length for each axis, which multiplies its offsets; 1 by default.
    """
    return _erode(*_operands(x, t, voxel_size)).to(x.dtype)


def quadratic_closing(x: Tensor, t: float | Tensor, voxel_size: VoxelSize = None) -> Tensor:
    """`ε_t δ_t x`: fills narrow dark details. Borders and ties as in `quadratic_dilation`.

    Args:
        x: (B,C,L), (B,C,H,W) or (B,C,D,H,W). The result has its shape and dtype.
        t: The time, above 0: a number, or a tensor of shape () or (C,).
        voxel_size: One length for each axis, which multiplies its offsets; 1 by default.
    """
    image, times, lengths = _operands(x, t, voxel_size)
    return _erode(_dilate(image, times, lengths), times, lengths).to(x.dtype)


def quadratic_opening(x: Tensor, t: float | Tensor, voxel_size: VoxelSize = None) -> Tensor:
    """`δ_t ε_t x`: removes narrow bright details. Borders and ties as in `quadratic_dilation`.

    Args:
        x: (B,C,L), (B,C,H,W) or (B,C,D,H,W). The result has its shape and dtype.
        t: The time, above 0: a number, or a tensor of shape () or (C,).
        voxel_size: One length for each axis, which multiplies its offsets; 1 by default.
    """
    image, times, lengths = _operands(x, t, voxel_size)
    return _dilate(_erode(image, times, lengths), times, lengths).to(x.dtype)


def _erode(x: Tensor, t: Tensor, lengths: list[float]) -> Tensor:
    return -_dilate(-x, t, lengths)


def _operands(
    x: Tensor, t: float | Tensor, voxel_size: VoxelSize
) -> tuple[Tensor, Tensor, list[float]]:
    """x in at least float32, so that 16-bit results are rounded once, and one t per channel."""
    check_image(x, signals=True)
    lengths = checked_voxel_size(voxel_size, x.ndim - 2)
    dtype, channels = torch.promote_types(x.dtype, torch.float32), x.shape[1]
    if not isinstance(t, Tensor):
        check_positive(t=t)
        limits = torch.finfo(dtype)
        t = x.new_full((), min(max(t, limits.tiny), limits.max), dtype=dtype)
    if t.shape not in ((), (1,), (channels,)):
        raise ValueError(f"t must have shape () or ({channels},), not {tuple(t.shape)}")
    return x.to(dtype), t.to(x.device, dtype).expand(channels), lengths
