"""Halving and restoring the resolution of (B,C,H,W) images. For volumes, see `volumes`."""

from collections.abc import Callable
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphoscale.functional import Provenance
from morphoscale.functional.correlation import CONVOLUTIONS
from morphoscale.functional.levels import LINEAR, crop
from morphoscale.functional.pooling import max_unpool, morph_pool, morph_unpool
from morphoscale.nn.structures import GeneralStructure

Structure = Callable[..., nn.Module]
"""Takes `channels` and a side, and for volumes `spatial_dims`."""


class Pooling(Protocol):
    """A module from (B,C,H,W) and a dilation to (B,C,⌈H/stride⌉,⌈W/stride⌉) and its provenance.

    Its window has `kernel_size` taps along a side. One that nothing unpools may return the values
    alone.
    """

    kernel_size: int
    stride: int

    def __call__(self, x: Tensor, dilation: int, /) -> tuple[Tensor, Provenance] | Tensor: ...


class Unpooling(Protocol):
    """A module from pooled values and their provenance to the size before pooling.

    It looks `kernel_size // 2` taps to each side.
    """

    kernel_size: int

    def __call__(self, y: Tensor, provenance: Provenance, /) -> Tensor: ...


class _Resampler(nn.Module):
    spatial_dims = 2

    def _built(self, structure: Structure, channels: int, side: int) -> nn.Module:
        if self.spatial_dims == 2:
            return structure(channels, side)
        return structure(channels, side, spatial_dims=self.spatial_dims)


class _Convolving(_Resampler):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = (nn.Conv2d if self.spatial_dims == 2 else nn.Conv3d)(channels, channels, 3)

    def _convolved(self, x: Tensor, stride: int, dilation: int) -> Tensor:
        convolve = CONVOLUTIONS[self.spatial_dims]
        return convolve(x, self.conv.weight, self.conv.bias, stride, dilation, dilation)


class MorphPool2d(_Resampler):
    """`morph_pool2d` with a structuring function of its own; replaces `torch.nn.MaxPool2d`.

    `MorphPool2d(C, return_provenance=False)` starts out equal to `MaxPool2d(3, 2, padding=1)`.

    Args:
        channels: C.
        kernel_size: The window's side, 16 at most.
        stride: The step from one window to the next.
        structure: Builds the module that holds h, from `channels` and `kernel_size`.
        return_provenance: Whether to return `(y, provenance)`, or y alone.

    Examples:
        >>> pool, unpool = MorphPool2d(8), MorphUnpool2d(8)
        >>> y, provenance = pool(torch.rand(1, 8, 15, 20))
        >>> y.shape, unpool(y, provenance).shape
        (torch.Size([1, 8, 8, 10]), torch.Size([1, 8, 15, 20]))
    """

    def __init__(
        self,
        channels: int,
        kernel_size: int = 3,
        stride: int = 2,
        structure: Structure = GeneralStructure,
        return_provenance: bool = True,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, stride
        self.return_provenance = return_provenance
        self.structure = self._built(structure, channels, kernel_size)

    def forward(self, x: Tensor, dilation: int = 1) -> tuple[Tensor, Provenance] | Tensor:
        y, provenance = morph_pool(x, self.structure(), self.stride, dilation, self.spatial_dims)
        return (y, provenance) if self.return_provenance else y


class MorphUnpool2d(_Resampler):
    """`morph_unpool2d` with a structuring function of its own; replaces `torch.nn.MaxUnpool2d`.

    Args:
        channels: C.
        kernel_size: The fill's side, 16 at most. After k×k pooling at stride 2, 2k − 1 is enough.
        structure: Builds the module that holds h, from `channels` and `kernel_size`.
    """

    def __init__(
        self, channels: int, kernel_size: int = 5, structure: Structure = GeneralStructure
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.structure = self._built(structure, channels, kernel_size)

    def forward(self, y: Tensor, provenance: Provenance) -> Tensor:
        return morph_unpool(y, provenance, self.structure(), self.spatial_dims)


class StridedPool2d(_Convolving):
    """A zero-padded 3×3 convolution with stride 2. Its provenance names each window's centre.

    Args:
        channels: C, which it keeps.
    """

    kernel_size, stride = 3, 2

    def forward(self, x: Tensor, dilation: int = 1) -> tuple[Tensor, Provenance]:
        y = self._convolved(x, self.stride, dilation)
        centres = y.new_zeros((), dtype=torch.uint8).expand(y.shape)
        return y, Provenance(centres, tuple(x.shape[2:]), 1, self.stride, dilation)


class BilinearUnpool2d(_Convolving):
    """Bilinear interpolation, then a zero-padded 3×3 convolution.

    Args:
        channels: C, which it keeps.
    """

    kernel_size = 7  # the convolution, and a pooled pixel on either side

    def forward(self, y: Tensor, provenance: Provenance) -> Tensor:
        return self._convolved(enlarged(y, provenance), 1, provenance.dilation)


def enlarged(y: Tensor, provenance: Provenance) -> Tensor:
    """Linearly, by a whole factor and a crop, so that an odd size does not stretch the image."""
    size = [n * provenance.stride for n in y.shape[2:]]
    return crop(F.interpolate(y, size, mode=LINEAR[y.ndim - 2]), provenance.size)


class MaxUnpool2d(_Convolving):
    """`max_unpool2d`, then a 3×3 transposed convolution to fill the zeros.

    Args:
        channels: C, which it keeps.
    """

    kernel_size = 3

    def forward(self, y: Tensor, provenance: Provenance) -> Tensor:
        # At stride 1 a transposed convolution is an ordinary one with its weights laid out anew.
        x = max_unpool(y, provenance, self.spatial_dims)
        return self._convolved(x, 1, provenance.dilation)
