"""`conv3d` without PyTorch's two slow paths for float32 on x86.

It keeps a single small volume away from oneDNN, which is three times as fast on it. And where the
processor stops at AVX2, the planar kernel gives the filters' gradient twice as fast.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from morphoscale.ops.backends import has_kernels
from morphoscale.ops.registry import is_watched
from morphoscale.ops.transforms import is_transformed, needs_plain_backward

_IS_X86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")


def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: int,
    padding: int | Sequence[int],
    dilation: int | Sequence[int],
    groups: int = 1,
) -> Tensor:
    """As `torch.nn.functional.conv3d`."""
    if x.is_cpu and not torch.compiler.is_compiling() and not is_transformed():
        # Then the result is channels-last too, which oneDNN and our pooling take with no copy.
        weight = weight.clone(memory_format=torch.channels_last_3d)
    is_usual = stride == groups == 1 and weight.shape[2:] == (3, 3, 3)
    if is_usual and padding == dilation == [1, 1, 1] and _suits(x, weight, bias):
        return _Convolution.apply(x, weight, bias)
    return F.conv3d(x, weight, bias, stride, padding, dilation, groups)


def _suits(*given: Tensor | None) -> bool:
    tensors = [x for x in given if x is not None]
    if torch.compiler.is_compiling() or is_watched(tensors) or torch.is_autocast_enabled("cpu"):
        return False
    has_onednn = _IS_X86 and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    are_floats = all(x.is_cpu and x.dtype == torch.float32 and x.numel() for x in tensors)
    return bool(has_onednn) and are_floats and has_kernels(tensors[0])


def _by_onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.mkldnn_convolution(x, weight, bias, [1] * 3, [1] * 3, [1] * 3, 1)


class _Convolution(torch.autograd.Function):
    """3×3×3, undilated, and padded with zeros to keep the size."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _by_onednn(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        from morphoscale.ops.cpu import filter_gradient

        (x, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        if needs_plain_backward() or is_watched([grad]) or not filter_gradient.beats_torch(grad, x):
            geometry = ([1] * 3, [1] * 3, [1] * 3, False, [0] * 3, 1)
            return torch.ops.aten.convolution_backward(
                grad, x, weight, [len(weight)], *geometry, wanted
            )
        grad = grad.contiguous(memory_format=torch.channels_last_3d)
        return (
            _by_onednn(grad, weight.transpose(0, 1).flip(2, 3, 4)) if wanted[0] else None,
            filter_gradient.of_volumes(grad, x) if wanted[1] else None,
            grad.sum((0, 2, 3, 4)) if wanted[2] else None,
        )
