"""Argument checks that the operators share."""

import math

from torch import Tensor


def check_tensor(x: Tensor, axes: str, name: str = "x") -> None:
    """x is floating-point, has the named axes, and is empty along the batch at most."""
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(x).__name__}")
    if not x.is_floating_point():
        raise TypeError(f"{name} must be floating-point, not {x.dtype}; convert it with .float()")
    if x.ndim != len(axes) or any(n == 0 for n in x.shape[1:]):
        raise ValueError(f"{name} must have shape ({','.join(axes)}), not {tuple(x.shape)}")


def check_positive(**numbers: float) -> None:
    for name, number in numbers.items():
        if not 0 < number < math.inf:
            raise ValueError(f"{name} must be positive and finite, but is {number}")


def check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, int) or count < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, not {count!r}")
