"""Structuring functions. Each takes `(channels, side)`, and calling it returns h."""

import math

import torch
from torch import Tensor, nn

from morphoscale.functional.checks import check_positive


class FlatStructure(nn.Module):
    """h = 0, as (k,k), with no parameters: plain max pooling.

    Args:
        channels: Not used: all channels share h.
        side: k.
    """

    h: Tensor

    def __init__(self, channels: int, side: int) -> None:
        super().__init__()
        self.register_buffer("h", torch.zeros(side, side), persistent=False)

    def forward(self) -> Tensor:
        return self.h


class ParabolicStructure(nn.Module):
    """`h(z) = −|z|² / (4t)` around the window's centre, as (C,k,k), with a learned t per channel.

    Args:
        channels: C.
        side: k.
        t: Its starting value. The default is nearly flat for normalised features.
    """

    squared_distance: Tensor

    def __init__(self, channels: int, side: int, t: float = 8.0) -> None:
        super().__init__()
        check_positive(t=t)
        self.log_t = nn.Parameter(torch.full((channels, 1, 1), math.log(t)))
        squares = (torch.arange(side) - (side - 1) / 2).square()
        self.register_buffer("squared_distance", squares[:, None] + squares, persistent=False)

    def forward(self) -> Tensor:
        return -self.squared_distance / (4 * self.log_t.exp())


class GeneralStructure(nn.Module):
    """A free h of shape (C,k,k), which starts flat.

    Args:
        channels: C.
        side: k.
    """

    def __init__(self, channels: int, side: int) -> None:
        super().__init__()
        self.h = nn.Parameter(torch.zeros(channels, side, side))

    def forward(self) -> Tensor:
        return self.h
