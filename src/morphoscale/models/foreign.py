"""Calling other people's networks on images of any size."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphoscale.functional.levels import LINEAR, crop, take


def fixed_size_of(network: nn.Module) -> int | None:
    """The only side that a network takes, where torchvision or timm record one."""
    described = getattr(network, "pretrained_cfg", {})
    if described.get("fixed_input_size"):
        own = getattr(getattr(network, "patch_embed", None), "img_size", None)
        return int((own or described["input_size"])[-1])
    size = getattr(network, "image_size", None)
    return size if isinstance(size, int) else None


def call_padded(network: nn.Module, x: Tensor, multiple: int, least: int) -> Tensor:
    """`network(x)`, with each side replicated at its end to a `multiple`, and to `least` or more.

    A dense output comes back at the size of x, interpolated if it is coarser.
    """
    padded = _padded(x, multiple, least)
    return _cropped(_output(network, padded), x)


def call_in_windows(network: nn.Module, x: Tensor, side: int) -> Tensor:
    """The same for a network of one size: on adjoining windows, averaged or put together."""
    padded = _padded(x, side, side)
    return _cropped(_in_windows(network, padded, side, 2), x)


def _in_windows(network: nn.Module, x: Tensor, side: int, dim: int) -> Tensor:
    if dim == x.ndim:
        return _output(network, x)
    parts = [_in_windows(network, part, side, dim + 1) for part in x.split(side, dim)]
    return torch.stack(parts).mean(0) if parts[0].ndim == 2 else torch.cat(parts, dim)


def _padded(x: Tensor, multiple: int, least: int) -> Tensor:
    for dim in range(2, x.ndim):
        length = x.shape[dim]
        count: Any = torch.sym_max((length + multiple - 1) // multiple, -(-least // multiple))
        if torch.compiler.is_exporting():
            # As a symbol of its own, which spares every layer the formula that it came from.
            count = torch.full((), count).item()
            torch._check(count >= -(-least // multiple))
        if torch.compiler.is_exporting() or count * multiple != length:
            index = torch.arange(count * multiple, device=x.device).clamp(max=length - 1)
            x = take(x, dim, index)
    return x


def _output(network: nn.Module, x: Tensor) -> Tensor:
    y = _main_output(network(x))
    if y.ndim not in (2, x.ndim):
        raise ValueError(
            f"the network must give (B,K) or (B,K,…) with the image's axes, not {tuple(y.shape)}"
        )
    y = y.to(torch.promote_types(y.dtype, torch.float32))
    if y.ndim > 2 and y.shape[2:] != x.shape[2:]:
        if not torch.compiler.is_exporting():
            _check_stride(x.shape[-1], y.shape[-1])
        y = F.interpolate(y, x.shape[2:], mode=LINEAR[x.ndim - 2])
    return y


def _check_stride(given: int, returned: int) -> None:
    """Unpadded convolutions cut the border off, and stretching the rest would misplace it."""
    if returned < given and abs(given / round(given / returned) - returned) > 1:
        raise ValueError(
            f"the network turns a side of {given} pixels into {returned}, which no stride does; "
            "pad its convolutions, or pad its input by what they cut off"
        )


def _main_output(result: Any) -> Tensor:
    """torchvision's segmenters return a mapping, and networks with auxiliary heads a tuple."""
    if isinstance(result, Mapping):
        named = [result[key] for key in ("out", "logits") if key in result]
        result = named or list(result.values())
    if isinstance(result, Sequence):
        result = result[0]
    if not isinstance(result, Tensor):
        raise TypeError(f"the network must give a tensor, not {type(result).__name__}")
    return result


def _cropped(y: Tensor, x: Tensor) -> Tensor:
    return y if y.ndim == 2 else crop(y, x.shape[2:])
