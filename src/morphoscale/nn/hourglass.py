"""Pooling, some layers, and the matching unpooling."""

import torch
from torch import Tensor, nn

from morphoscale.functional import ScaleSpace
from morphoscale.functional.scale_space import Operand
from morphoscale.nn.layers import Footprint, ScaleLayer
from morphoscale.nn.members import call, footprint_of
from morphoscale.nn.pooling import Pooling, Unpooling


class Hourglass(ScaleLayer):
    """`unpool(inner(pool(x)))` on every level, with windows dilated by the level's spacing.

    With morphological pooling, equivariance holds from level 1 up, on the pixels that the strides
    keep.

    Args:
        pool: A `Pooling` that returns its provenance.
        inner: A module on scale-spaces that keeps their size and number of channels.
        unpool: An `Unpooling`.
        skip: Whether to append x to the result, which doubles the channels.
    """

    def __init__(
        self, pool: Pooling, inner: nn.Module, unpool: Unpooling, skip: bool = False
    ) -> None:
        super().__init__()
        self.pool = pool
        self.inner = inner
        self.unpool = unpool
        self.skip = skip

    def forward(self, x: Operand) -> Operand:
        space = ScaleSpace.of(x)
        pooled, provenances = [], []
        for level, dilation in zip(space.levels, space.dilations):
            result = self.pool(level, dilation)
            if isinstance(result, Tensor):
                raise ValueError("unpooling needs a pooling with return_provenance=True")
            pooled.append(result[0])
            provenances.append(result[1])
        inner = call(self.inner, space.with_levels(pooled, self.pool.stride))
        restored = [self.unpool(*pair) for pair in zip(ScaleSpace.of(inner).levels, provenances)]
        if self.skip:
            restored = [torch.cat(pair, 1) for pair in zip(restored, space.levels)]
        return space.with_levels(restored).like(x)

    def footprint(self, dilation: int) -> Footprint | None:
        if (inner := footprint_of(self.inner, dilation)) is None:
            return None
        inner_reach, _, inner_period = inner
        stride = self.pool.stride
        # The pooling window counts twice: a value comes from within it, and goes back within it.
        windows = 2 * (self.pool.kernel_size // 2) + self.unpool.kernel_size // 2
        reach = dilation * windows + stride - 1 + stride * inner_reach
        return Footprint(reach, 1, stride * inner_period)
