"""The operators against the yardsticks, kornia and PyTorch's pooling."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from benchmarks import yardsticks
from benchmarks.networks import size_of
from benchmarks.timing import Case, take_turns, with_backward
from kornia import morphology
from torch import Tensor

from morphoscale import functional as MF
from morphoscale import models


def cases(device: str) -> Iterator[Case]:
    for shape in [(2, 3, 100, 130), (4, 1, 500, 380)]:
        for radius in (4, 16, 64):
            yield from _dilation(torch.rand(shape, device=device, requires_grad=True), radius)
    for shape in [(4, 24, 60, 80), (6, 48, 150, 200)]:
        x = torch.randn(shape, device=device).contiguous(memory_format=torch.channels_last)
        yield from _pooling(x.requires_grad_())


def _kornia_dilation(x: Tensor, t: Tensor, radius: int, engine: str) -> Tensor:
    heights = -(torch.arange(-radius, radius + 1, device=x.device) ** 2) / (4 * t)
    for element in (heights[None], heights[:, None]):
        x = morphology.dilation(x, torch.ones_like(element), element, engine=engine)
    return x


def _dilation(x: Tensor, radius: int) -> Iterator[Case]:
    t = torch.tensor(radius**2 / 4, device=x.device, requires_grad=True)
    name = f"dilation {size_of(x)}, radius {radius}"
    ours = partial(MF.quadratic_dilation, x, t)
    # kornia's third engine, convolution, is slower than both and rounds.
    kornia = {
        f"kornia {e}": partial(_kornia_dilation, x, t, radius, e) for e in ("shift", "unfold")
    }
    peers = kornia | {"yardstick": partial(yardsticks.quadratic_dilation, x, t, radius)}
    inference = {name: torch.no_grad()(peer) for name, peer in kornia.items()}
    yield Case(f"{name}, forward", torch.no_grad()(ours), inference, 2 * x.nbytes)
    training = {name: with_backward(peer, x, t) for name, peer in peers.items()}
    yield Case(f"{name}, + backward", with_backward(ours, x, t), training, 4 * x.nbytes)


def _pooling(x: Tensor) -> Iterator[Case]:
    h, fill = (torch.randn(x.shape[1], n, n, device=x.device, requires_grad=True) for n in (3, 5))
    flat = partial(F.max_pool2d, x, 3, 2, 1)
    yield Case(
        f"general pool {size_of(x)}, + backward",
        with_backward(lambda: MF.morph_pool2d(x, h)[0], x, h),
        {"flat max_pool2d": with_backward(flat, x)},
        2.5 * x.nbytes,
        agreement=(lambda: MF.morph_pool2d(x, 0 * h)[0], flat),
    )

    def yardstick() -> Tensor:
        return yardsticks.morph_unpool(*yardsticks.morph_pool(x, h), x.shape[2:], 3, fill)

    yield Case(
        f"pool + unpool {size_of(x)}, + backward",
        with_backward(lambda: MF.morph_unpool2d(*MF.morph_pool2d(x, h), fill), x, h, fill),
        {"yardstick": with_backward(yardstick, x, h, fill)},
        5 * x.nbytes,
    )


def growth(device: str) -> Iterator[dict[str, str]]:
    """Nanoseconds for each pixel, which must not grow with the image, and must level off in t."""
    segmenter, h = models.ScaleSegmenter().to(device), torch.zeros(3, 3, device=device)
    operations = {
        f"dilation, t = {t:g}": (16, 1, partial(MF.quadratic_dilation, t=t))
        for t in (4, 1e3, 1e5, 1e9)
    }
    operations["general pool"] = (2, 32, lambda x: MF.morph_pool2d(x, h)[0])
    operations["segmenter"] = (2, 1, segmenter)
    for name, (batch, channels, operation) in operations.items():
        row = {"forward + backward, ns per pixel": name}
        for side in (224, 708):
            x = torch.rand(batch, channels, side, side, device=device)
            x = x.contiguous(memory_format=torch.channels_last).requires_grad_()
            [seconds] = take_turns([with_backward(partial(operation, x), x)])
            row[f"{side}×{side}"] = f"{seconds * 1e9 / (batch * side * side):.1f}"
        yield row
