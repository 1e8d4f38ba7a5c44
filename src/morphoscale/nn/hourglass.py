"""Pooling, some layers, and the matching unpooling."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from morphoscale.nn.layers import ScaleLayer


class Hourglass(ScaleLayer):
    """`unpool(inner(pool(x)))` on every level, with windows dilated by 2^k on level k.

    `inner` must keep the size and the number of channels. With `skip`, x is appended to the
    result, which doubles the channels. With morphological pooling, equivariance holds from level 1
    up, on the pixels that the strides keep.
    """

    def __init__(
        self, pool: nn.Module, inner: ScaleLayer, unpool: nn.Module, skip: bool = False
    ) -> None:
        super().__init__()
        self.pool: Any = pool
        self.inner = inner
        self.unpool: Any = unpool
        self.skip = skip

    def on_levels(self, levels: list[Tensor], dilations: Sequence[int]) -> list[Tensor]:
        pooled, provenances = zip(*map(self.pool, levels, dilations))
        restored = map(self.unpool, self.inner.on_levels(list(pooled), dilations), provenances)
        if self.skip:
            return [torch.cat(pair, 1) for pair in zip(restored, levels)]
        return list(restored)

    def footprint(self, dilation: int) -> tuple[int, int, int]:
        stride = self.pool.stride
        inner_reach, _, inner_period = self.inner.footprint(dilation)
        # The pooling window counts twice: a value comes from within it, and goes back within it.
        windows = 2 * (self.pool.kernel_size // 2) + self.unpool.kernel_size // 2
        return dilation * windows + stride - 1 + stride * inner_reach, 1, stride * inner_period
