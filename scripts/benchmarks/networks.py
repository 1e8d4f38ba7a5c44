"""The networks against the yardsticks, with the same weights."""

import copy
from collections.abc import Iterator
from functools import partial

import torch
from benchmarks import yardsticks
from benchmarks.timing import Case, Work, precisions, with_backward
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from morphoscale import models, nn


def cases(device: str) -> Iterator[Case]:
    twins = [
        ("classifier", models.ScaleClassifier, yardsticks.classifier, [(8, 72), (24, 128)]),
        ("segmenter", models.ScaleSegmenter, yardsticks.segmenter, [(4, 112), (3, 256)]),
    ]
    for name, build, build_peer, sizes in twins:
        for batch, side in sizes:
            ours, peer = build().to(device), build_peer().to(device)
            copy_weights(ours, peer)
            x = torch.rand(batch, 1, side, side, device=device)
            flops = flops_of(peer, x)
            for precision, dtype in precisions(device).items():
                label = f"{name} {batch}×{side}², {precision}"
                for mode, work, passes in [
                    ("training", training, 3),
                    ("inference", inference, 1),
                ]:
                    own, other = (work(network, x, dtype) for network in (ours, peer))
                    yield Case(
                        f"{label}, {mode}", own, {"yardstick": other}, 0, passes * flops, dtype
                    )
    for width, batch, side in [(16, 8, 160), (64, 2, 224)]:
        morph = models.DownUp(width=width).to(device)
        linear = models.DownUp(1, 13, nn.StridedPool2d, nn.BilinearUnpool2d, width).to(device)
        x = torch.rand(batch, 1, side, side, device=device)
        exact = copy.deepcopy(morph).double().eval()
        for precision, dtype in precisions(device).items():
            yield Case(
                f"down-up, width {width}, {batch}×{side}², {precision}, training",
                training(morph, x, dtype),
                {"Linear sampling": training(linear, x, dtype)},
                flops=3 * flops_of(exact, x.double()),
                dtype=dtype,
                agreement=(inference(morph, x, dtype), partial(exact, x.double())),
                may_flip=True,
            )


def forward_in(network: torch.nn.Module, x: Tensor, dtype: torch.dtype) -> Tensor:
    with torch.autocast(x.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
        return network(x)


def training(network: torch.nn.Module, x: Tensor, dtype: torch.dtype) -> Work:
    network = copy.deepcopy(network).train()
    return with_backward(partial(forward_in, network, x, dtype), *network.parameters())


def inference(network: torch.nn.Module, x: Tensor, dtype: torch.dtype) -> Work:
    return torch.no_grad()(partial(forward_in, copy.deepcopy(network).eval(), x, dtype))


def flops_of(network: torch.nn.Module, x: Tensor) -> int:
    with FlopCounterMode(display=False) as counter:
        copy.deepcopy(network)(x)
    return counter.get_total_flops()


def size_of(x: Tensor) -> str:
    return "×".join(map(str, x.shape))


def copy_weights(ours: models.Network, peer: yardsticks.ScaleNetwork) -> None:
    correlations = [layer for layer in ours.trunk if isinstance(layer, nn.ScaleCorrelation)]
    for correlation, convolution in zip(correlations, peer.convs, strict=True):
        convolution.weight.data.copy_(correlation.weight.data[:, :, 0])
    if peer.dense:
        peer.dense.load_state_dict(ours.dense.state_dict())
