"""The quadratic morphological scale-spaces."""

import torch
from torch import Tensor

from morphoscale.functional.checks import check_positive, check_tensor
from morphoscale.ops import parabolic_dilation as _dilate


def quadratic_dilation(x: Tensor, t: float | Tensor) -> Tensor:
    """`δ_t x(p) = max_y x(p − y) − |y|² / (4t)`, exact for any t and any range of values.

    Only pixels inside the image compete, and all of them do: one NaN or +∞ takes over its whole
    plane. Gradients flow to the winning pixel and to t. The maximum is taken along rows, then
    along columns; in each pass a tie goes to the nearer pixel, then to the lower index.

    Args:
        x: (B,C,H,W). The result has its shape and dtype.
        t: The time, above 0: a number, or a tensor of shape () or (C,).

    >>> quadratic_dilation(torch.tensor([[[[0.0, 0.0, 1.0, 0.0]]]]), t=2.0)
    tensor([[[[0.5000, 0.8750, 1.0000, 0.8750]]]])
    """
    return _dilate(*_working_precision(x, t)).to(x.dtype)


def quadratic_erosion(x: Tensor, t: float | Tensor) -> Tensor:
    """`ε_t x = −δ_t(−x)`. Borders and ties are those of `quadratic_dilation`.

    Args:
        x: (B,C,H,W). The result has its shape and dtype.
        t: The time, above 0: a number, or a tensor of shape () or (C,).
    """
    return _erode(*_working_precision(x, t)).to(x.dtype)


def quadratic_closing(x: Tensor, t: float | Tensor) -> Tensor:
    """`ε_t δ_t x`: fills narrow dark details. Borders and ties as in `quadratic_dilation`.

    Args:
        x: (B,C,H,W). The result has its shape and dtype.
        t: The time, above 0: a number, or a tensor of shape () or (C,).
    """
    image, times = _working_precision(x, t)
    return _erode(_dilate(image, times), times).to(x.dtype)


def quadratic_opening(x: Tensor, t: float | Tensor) -> Tensor:
    """`δ_t ε_t x`: removes narrow bright details. Borders and ties as in `quadratic_dilation`.

    Args:
        x: (B,C,H,W). The result has its shape and dtype.
        t: The time, above 0: a number, or a tensor of shape () or (C,).
    """
    image, times = _working_precision(x, t)
    return _dilate(_erode(image, times), times).to(x.dtype)


def _erode(x: Tensor, t: Tensor) -> Tensor:
    return -_dilate(-x, t)


def _working_precision(x: Tensor, t: float | Tensor) -> tuple[Tensor, Tensor]:
    """x in at least float32, so that 16-bit results are rounded once, and one t per channel."""
    check_tensor(x, "BCHW")
    dtype, channels = torch.promote_types(x.dtype, torch.float32), x.shape[1]
    if not isinstance(t, Tensor):
        check_positive(t=t)
        limits = torch.finfo(dtype)
        t = x.new_full((), min(max(t, limits.tiny), limits.max), dtype=dtype)
    if t.shape not in ((), (1,), (channels,)):
        raise ValueError(f"t must have shape () or ({channels},), not {tuple(t.shape)}")
    return x.to(dtype), t.to(x.device, dtype).expand(channels)
