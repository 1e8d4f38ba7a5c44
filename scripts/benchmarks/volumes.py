"""The dilation and the U-Net in three dimensions, against plain PyTorch, SciPy and MONAI."""

import copy
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from benchmarks import networks, yardsticks
from benchmarks.timing import Case, precisions, with_backward
from monai.networks.nets import BasicUNet
from scipy import ndimage
from torch import Tensor

from morphoscale import functional as MF
from morphoscale import models


def cases(device: str) -> Iterator[Case]:
    for shape in [(2, 1, 36, 50, 35), (1, 1, 96, 150, 130)]:
        for radius in (4, 16):
            yield from _dilation(torch.rand(shape, device=device, requires_grad=True), radius)
    ours = models.UNet(1, 3, width=16, poolings=4, spatial_dims=3).to(device)
    exact = copy.deepcopy(ours).double()
    # The widths are ours. Its stages have no convolution after the unpooling, so it does less.
    peer = BasicUNet(3, 1, 3, (16, 32, 64, 128, 256, 16), "relu", "batch").to(device)
    for shape in [(2, 1, 32, 48, 32), (1, 1, 48, 64, 48)]:
        x = torch.rand(shape, device=device)
        for precision, dtype in precisions(device).items():
            yield Case(
                f"U-Net {networks.size_of(x)}, {precision}, training",
                networks.training(ours, x, dtype),
                {"MONAI BasicUNet": networks.training(peer, x, dtype)},
                flops=3 * networks.flops_of(ours, x),
                dtype=dtype,
                agreement=(
                    networks.inference(ours, x, dtype),
                    networks.inference(exact, x.double(), x.dtype),
                ),
            )


def _scipy_dilation(x: Tensor, t: float, radius: int) -> Tensor:
    y, heights = x.detach().numpy(), -(np.arange(-radius, radius + 1) ** 2) / (4 * t)
    for axis in range(2, y.ndim):
        structure = heights.reshape([-1 if own == axis else 1 for own in range(y.ndim)])
        y = ndimage.grey_dilation(y, structure=structure, mode="constant", cval=-np.inf)
    return torch.from_numpy(y)


def _dilation(x: Tensor, radius: int) -> Iterator[Case]:
    t = torch.tensor(radius**2 / 4, device=x.device, requires_grad=True)
    name = f"dilation {networks.size_of(x)}, radius {radius}"
    ours = partial(MF.quadratic_dilation, x, t)
    if x.is_cpu:
        scipy = {"SciPy": partial(_scipy_dilation, x, t.item(), radius)}
        yield Case(f"{name}, forward", torch.no_grad()(ours), scipy, 2 * x.nbytes)
    plain = {"yardstick": with_backward(partial(yardsticks.quadratic_dilation, x, t, radius), x, t)}
    yield Case(f"{name}, + backward", with_backward(ours, x, t), plain, 4 * x.nbytes)
