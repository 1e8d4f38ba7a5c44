"""A few cases beside the yardsticks both eager and compiled, for `make gpu-check`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from benchmarks import networks, yardsticks
from benchmarks.timing import Case, Work, precisions, with_backward
from torch import Tensor

from morphoscale import functional as MF
from morphoscale import models

Compile = Callable[[Any], Any]


def cases(device: str, is_tiny: bool) -> Iterator[tuple[str, Callable[[], Case]]]:
    """Each is built when it is wanted. Tiny ones are only traced, which needs no C++ compiler."""
    compile = partial(torch.compile, backend="eager" if is_tiny else "inductor", dynamic=False)
    batch, side = (2, 24) if is_tiny else (16, 224)

    def image(channels: int) -> Tensor:
        return torch.rand(batch, channels, side, side, device=device)

    yield "dilation", lambda: _dilation(image(1), compile)
    yield "pooling", lambda: _pooling(image(32), compile)
    twins = {"segmenter": (models.ScaleSegmenter, yardsticks.segmenter)}
    if not is_tiny:
        twins["classifier"] = (models.ScaleClassifier, yardsticks.classifier)

    def step(name: str) -> Case:
        ours, peer = (build() for build in twins[name])
        return _step(name, ours, peer, image(1), compile)

    for name in twins:
        yield name, partial(step, name)


def _dilation(x: Tensor, compile: Compile, radius: int = 16) -> Case:
    x = x.clone().requires_grad_()
    t = torch.tensor(radius**2 / 4, device=x.device, requires_grad=True)
    plain = yardsticks.quadratic_dilation
    peers = {"eager": plain, "compiled": compile(plain)}
    return Case(
        f"dilation {networks.size_of(x)}, radius {radius}, + backward",
        with_backward(partial(MF.quadratic_dilation, x, t), x, t),
        {name: with_backward(partial(peer, x, t, radius), x, t) for name, peer in peers.items()},
        4 * x.nbytes,
    )


def _pooling(x: Tensor, compile: Compile) -> Case:
    h, fill = (torch.randn(x.shape[1], n, n, device=x.device) for n in (3, 5))
    inputs = [y.requires_grad_() for y in (x.to(memory_format=torch.channels_last), h, fill)]

    def ours(x: Tensor, h: Tensor, fill: Tensor) -> Tensor:
        return MF.morph_unpool2d(*MF.morph_pool2d(x, h), fill)

    def plain(x: Tensor, h: Tensor, fill: Tensor) -> Tensor:
        return yardsticks.morph_unpool(*yardsticks.morph_pool(x, h), x.shape[2:], 3, fill)

    own, eager, compiled = (
        with_backward(partial(function, *inputs), *inputs)
        for function in (ours, plain, compile(plain))
    )
    name = f"pool + unpool {networks.size_of(x)}, + backward"
    return Case(name, own, {"eager": eager, "compiled": compiled}, 5 * x.nbytes)


def _step(name: str, ours: Any, peer: Any, x: Tensor, compile: Compile) -> Case:
    ours, peer = ours.to(x.device), peer.to(x.device)
    networks.copy_weights(ours, peer)
    *_, (precision, dtype) = precisions(x.device.type).items()
    flops = 3 * networks.flops_of(peer, x)

    def step(network: Any) -> Work:
        forward = partial(networks.forward_in, network, x, dtype)
        return with_backward(forward, *network.parameters())

    peers = {"eager": step(peer), "compiled": step(compile(peer))}
    label = f"{name} {networks.size_of(x)}, {precision}, training"
    return Case(label, step(ours), peers, 0, flops, dtype)
