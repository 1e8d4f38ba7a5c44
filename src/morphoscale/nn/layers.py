"""Layers from one scale-space to another."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from morphoscale.functional.checks import check_counts
from morphoscale.functional.correlation import correlate_levels
from morphoscale.functional.levels import split_levels, stack_levels


class ScaleLayer(nn.Module):
    """A module on (B,C,S,H,W) that can also take the levels as a list, which saves stacking them.

    A subclass defines `on_levels`, and `footprint` if it looks beyond a single pixel.
    """

    def forward(self, x: Tensor) -> Tensor:
        return stack_levels(self.on_levels(*split_levels(x)))

    def on_levels(self, levels: list[Tensor], dilations: Sequence[int]) -> list[Tensor]:
        raise NotImplementedError

    def footprint(self, dilation: int) -> tuple[int, int, int]:
        """In input pixels: how far it looks, its stride, and the shifts that it commutes with."""
        return 0, 1, 1


class ScaleCorrelation(ScaleLayer):
    """`scale_correlation` with learned filters of `scale_size × kernel_size × kernel_size`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 3,
        scale_size: int = 1,
        stride: int = 1,
        bias: bool = True,
    ) -> None:
        super().__init__()
        check_counts(
            in_channels=in_channels,
            out_channels=out_channels,
            kernel_size=kernel_size,
            scale_size=scale_size,
            stride=stride,
        )
        self.stride = stride
        shape = (out_channels, in_channels, scale_size, kernel_size, kernel_size)
        bound = 1 / math.sqrt(math.prod(shape[1:]))
        self.weight = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(out_channels)) if bias else None

    def on_levels(self, levels: list[Tensor], dilations: Sequence[int]) -> list[Tensor]:
        return correlate_levels(levels, dilations, self.weight, self.bias, self.stride)

    def footprint(self, dilation: int) -> tuple[int, int, int]:
        return dilation * (self.weight.shape[-1] // 2), self.stride, self.stride

    def extra_repr(self) -> str:
        return f"weight={tuple(self.weight.shape)}, stride={self.stride}"


class ScaleBatchNorm(ScaleLayer):
    """Batch normalisation whose statistics and weights are shared by all levels.

    Sharing is what keeps it equivariant, in evaluation mode. It equals `torch.nn.BatchNorm3d`.
    """

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int, eps: float = 1e-5, momentum: float = 0.1) -> None:
        super().__init__()
        self.eps, self.momentum = eps, momentum
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def on_levels(self, levels: list[Tensor], dilations: Sequence[int]) -> list[Tensor]:
        if not self.training or len(levels) == 1:
            return [self._normalize(level) for level in levels]
        pixels = [level.permute(0, 2, 3, 1) for level in levels]
        rows = [level.flatten(0, 2) for level in pixels]
        normalized = self._normalize(torch.cat(rows)).split([len(row) for row in rows])
        return [y.view(x.shape).permute(0, 3, 1, 2) for x, y in zip(pixels, normalized)]

    def _normalize(self, x: Tensor) -> Tensor:
        statistics = (self.running_mean, self.running_var)
        return nn.functional.batch_norm(
            x, *statistics, self.weight, self.bias, self.training, self.momentum, self.eps
        )


class ScalePool(ScaleLayer):
    """A pooling module on every level, with its window dilated by 2^k on level k."""

    def __init__(self, pool: nn.Module) -> None:
        super().__init__()
        self.pool: Any = pool

    def on_levels(self, levels: list[Tensor], dilations: Sequence[int]) -> list[Tensor]:
        return [self.pool(level, dilation)[0] for level, dilation in zip(levels, dilations)]

    def footprint(self, dilation: int) -> tuple[int, int, int]:
        return dilation * (self.pool.kernel_size // 2), self.pool.stride, self.pool.stride
