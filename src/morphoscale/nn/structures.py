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
        spatial_dims: 3 gives h one axis more, for volumes.
    """

    h: Tensor

    def __init__(self, channels: int, side: int, spatial_dims: int = 2) -> None:
        super().__init__()
        self.register_buffer("h", torch.zeros([side] * spatial_dims), persistent=False)

    def forward(self) -> Tensor:
        return self.h


class ParabolicStructure(nn.Module):
    """`h(z) = −|z|² / (4t)` around the window's centre, as (C,k,k), with a learned t per channel.

    Args:
        channels: C.
        side: k.
        t: Its starting value. The default is nearly flat for normalised features.
        spatial_dims: 3 gives h one axis more, for volumes.
    """

    squared_distance: Tensor

    def __init__(self, channels: int, side: int, t: float = 8.0, spatial_dims: int = 2) -> None:
        super().__init__()
        check_positive(t=t)
        self.log_t = nn.Parameter(torch.full((channels, *[1] * spatial_dims), math.log(t)))
        squares = (torch.arange(side) - (side - 1) / 2).square()
        by_axis = torch.meshgrid([squares] * spatial_dims, indexing="ij")
        self.register_buffer("squared_distance", torch.stack(by_axis).sum(0), persistent=False)

    def forward(self) -> Tensor:
        return -self.squared_distance / (4 * self.log_t.exp())


class GeneralStructure(nn.Module):
    """A free h of shape (C,k,k), which starts flat.

    Args:
        channels: C.
        side: k.
        spatial_dims: 3 gives h one axis more, for volumes.
    """

    def __init__(self, channels: int, side: int, spatial_dims: int = 2) -> None:
        super().__init__()
        self.h = nn.Parameter(torch.zeros(channels, *[side] * spatial_dims))

    def forward(self) -> Tensor:
        return self.h
