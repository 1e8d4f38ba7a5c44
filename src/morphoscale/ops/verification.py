"""Comparing a backend's kernels with the definitions. Run as a module, it does so for the CPU."""

import math
import sys
from importlib import import_module
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from morphoscale.ops import definitions

_SHAPE = (2, 19, 31, 34)  # enough for several threads, and no multiple of the vector lanes


class DisagreementError(Exception):
    """A kernel's result is not that of its definition."""


def verify(device: torch.device) -> None:
    """Raise whatever loading or running the kernels raises, or a `DisagreementError`."""
    kernels = import_module(f"morphoscale.ops.{device.type}")

    def compared(name: str, *arguments: Any) -> Any:
        moved = [x.to(device) if isinstance(x, Tensor) else x for x in arguments]
        expected = getattr(definitions, name)(*arguments)
        _compare(name, getattr(kernels, name)(*moved), expected)
        return expected

    x = _whole_numbers(*_SHAPE)
    for dim in (2, 3):
        curvature = _whole_numbers(_SHAPE[1]).exp2() / 4
        _, winner = compared("parabolic_dilation", x, curvature, dim)
        compared("parabolic_dilation_backward", x, winner, dim)
    x, size, window = _last(x), list(_SHAPE[2:]), (3, 2, 1)
    y, winner = map(_last, compared("window_dilation", x, _whole_numbers(_SHAPE[1], 3, 3), 2, 1))
    compared("window_dilation_backward", y, winner, size, *window)
    _, owner = compared("place", y, winner, size, *window, -math.inf)
    compared("place_backward", x, winner, _last(owner), *window)
    if device.type == "cpu":
        for inputs, outputs in [(1, 16), (16, 16), (16, 3)]:
            _verify_fused_layer(inputs, outputs)


def _verify_fused_layer(inputs: int, outputs: int) -> None:
    from morphoscale.ops.cpu.fused import FusedLayer, Plan
    from morphoscale.ops.cpu.normalization import moments

    def definition(gain: Tensor, shift: Tensor, weight: Tensor, _: None, x: Tensor) -> list[Tensor]:
        normal = F.batch_norm(x, None, None, gain, shift, training=True)
        return [F.conv2d(normal.relu(), weight, padding=2, dilation=2)]

    x = _last(_whole_numbers(2, inputs, 33, 34))
    gain, shift = _whole_numbers(2, inputs) + 0.3
    leaves = [gain, shift, _whole_numbers(outputs, inputs, 3, 3), x]
    gain, shift, weight, x = (leaf.requires_grad_() for leaf in leaves)
    mean, variance = moments([x])
    plan = Plan(definition, [2], 1, torch.float32, mean, (variance + 1e-5).rsqrt())
    arguments = (gain, shift, weight, None, x)
    results = [
        (y, *torch.autograd.grad(y, leaves, _last(_whole_numbers(*y.shape))))
        for [y] in (FusedLayer.apply(plan, *arguments), definition(*arguments))
    ]
    _compare("the fused layer", *results)


def _whole_numbers(*shape: int) -> Tensor:
    """So that ties abound, and rounding decides none of them."""
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randint(-3, 4, shape, generator=generator, device="cpu", dtype=torch.float32)


def _last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def _compare(name: str, actual: Any, expected: Any) -> None:
    pairs = [(actual, expected)] if isinstance(expected, Tensor) else zip(actual, expected)
    for found, wanted in pairs:
        found, wanted = found.cpu().double(), wanted.double()
        tolerance = 1e-3 * wanted.nan_to_num(neginf=0).abs().max().item()
        if found.shape != wanted.shape or not torch.allclose(found, wanted, 0, tolerance):
            raise DisagreementError(f"{name} differs from its definition")


if __name__ == "__main__":
    torch.set_num_threads(2)
    try:
        verify(torch.device("cpu"))
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {' '.join(str(error).split())}")
