"""Outputs and gradients on a device, against the definitions on the CPU."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from benchmarks.timing import in_plain_pytorch
from torch import Tensor

from morphoscale import functional as MF
from morphoscale import models, nn
from morphoscale.ops import backends

Check = tuple[str, Callable[[], dict[str, str]]]
_TOLERANCES = {torch.float64: 1e-7, torch.float32: 1e-4, torch.bfloat16: 3e-2}
_SIZES = {1: [300], 2: [45, 70], 3: [9, 20, 17]}
_LIFTINGS = (
    *(nn.IdentityLifting, nn.GaussianLifting, nn.BinomialLifting, nn.DilationLifting),
    *(nn.ErosionLifting, nn.ClosingLifting, nn.OpeningLifting, nn.TopHatLifting),
    *(nn.SelfDualLifting, nn.GaussianCascade, nn.DilationCascade),
)


def operators(device: str) -> Iterator[Check]:
    yield "the kernels are in use", partial(_has_kernels, device)
    quadratic = [getattr(MF, name) for name in MF.__all__ if name.startswith("quadratic_")]
    for axes, size in _SIZES.items():
        x, t = torch.rand(2, 5, *size), torch.rand(5) * 30 + 1
        cases = {function.__name__: (function, x, t) for function in quadratic}
        cases["discrete_gaussian"] = (partial(MF.discrete_gaussian, t=3.0), x)
        if axes > 1:
            h, fill = (torch.rand(5, *[side] * axes) for side in (3, 5))
            levels, weight = torch.stack([x, x.flip(2)], 2), torch.rand(4, 5, 2, *[3] * axes)
            cases["morph_pool and morph_unpool"] = (_down_and_up, x, h, fill)
            cases["max_unpool"] = (_down_and_up, x, h)
            cases["scale_correlation"] = (MF.scale_correlation, levels, weight)
        for name, (function, *inputs) in cases.items():
            yield f"{name}, {axes}-D", partial(_operator_errors, device, function, inputs)


def networks(device: str) -> Iterator[Check]:
    segmenter = partial(models.ScaleSegmenter, width=4)
    pooled = {"pooling": nn.MorphPool2d, "unpooling": nn.MorphUnpool2d}
    backbone = partial(models.pretrained_pyramid, 1, 3, backbone="resnet10t", weights="none")
    planes = {
        f"ScaleSegmenter, {kind.__name__}": partial(segmenter, lifting=kind(3))
        for kind in _LIFTINGS
    }
    planes["pretrained_pyramid, dense"] = partial(backbone, per_pixel=True)
    planes["pretrained_pyramid, classifier"] = partial(backbone, per_pixel=False)
    any_axes = {
        "ScaleSegmenter, pooled": partial(segmenter, **pooled),
        "ScaleClassifier": partial(models.ScaleClassifier, widths=[4] * 5),
        "UNet": partial(models.UNet, width=4),
        "DownUp": partial(models.DownUp, width=4, stages=2),
        "unet_pyramid": partial(models.unet_pyramid, 1, 3, width=4),
    }
    for name, build in (planes | any_axes).items():
        yield name, partial(_network_error, device, build, _SIZES[2])
    for name, build in any_axes.items():
        volume = partial(build, spatial_dims=3)
        yield f"{name}, 3-D", partial(_network_error, device, volume, _SIZES[3])


def _has_kernels(device: str) -> dict[str, str]:
    assert backends.has_kernels(torch.ones(1, device=device)), "see the line on the terminal"
    return {}


def _down_and_up(x: Tensor, h: Tensor, fill: Tensor | None = None) -> Tensor:
    axes = x.ndim - 2
    pooled = MF.pooling.morph_pool(x, h, 2, 1, axes)
    if fill is None:
        return MF.pooling.max_unpool(*pooled, axes)
    return MF.pooling.morph_unpool(*pooled, fill, axes)


def _operator_errors(
    device: str, function: Callable[..., Tensor], inputs: Sequence[Tensor]
) -> dict[str, str]:
    def results(where: str, dtype: torch.dtype) -> list[Tensor]:
        leaves = [x.to(where, dtype, copy=True).requires_grad_() for x in inputs]
        return _with_gradients(function(*leaves), leaves)

    return {
        str(dtype).removeprefix("torch."): _error(partial(results, dtype=dtype), device, tolerance)
        for dtype, tolerance in _TOLERANCES.items()
    }


def _network_error(
    device: str, build: Callable[[], torch.nn.Module], size: Sequence[int]
) -> dict[str, str]:
    """In float64, where rounding changes no winner."""
    network, image = build().double(), torch.rand(2, 1, *size, dtype=torch.float64)

    def results(where: str) -> list[Tensor]:
        twin, x = copy.deepcopy(network).to(where), image.to(where, copy=True).requires_grad_()
        return _with_gradients(twin(x), [x, *twin.parameters()])

    return {"float64": _error(results, device, _TOLERANCES[torch.float64])}


def _with_gradients(y: Tensor, leaves: Sequence[Tensor]) -> list[Tensor]:
    upstream = torch.rand(y.shape, generator=torch.Generator().manual_seed(0)).to(y)
    return [y, *torch.autograd.grad(y, leaves, upstream, materialize_grads=True)]


def _error(results: Callable[[str], list[Tensor]], device: str, tolerance: float) -> str:
    """The largest relative error among the output and the gradients."""
    with in_plain_pytorch():
        expected = [x.double() for x in results("cpu")]
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        found = [x.cpu().double() for x in results(device)]
    # A gradient that should vanish, as before a normalisation, holds nothing but rounding.
    least = 1e-6 * max(x.norm() for x in expected)
    errors = [(a - b).norm() / (b.norm() + least) for a, b in zip(found, expected, strict=True)]
    error = torch.stack(errors).max().item()
    assert error <= tolerance, f"the error is {error:.1e}, and {tolerance:.0e} is allowed"
    return f"{error:.0e}"
