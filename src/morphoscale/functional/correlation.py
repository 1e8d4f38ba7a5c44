"""Scale cross-correlation."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from morphoscale.functional.checks import check_counts, check_tensor
from morphoscale.functional.levels import split_levels, stack_levels


def scale_correlation(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int = 1
) -> Tensor:
    """`out[o,k,p] = bias[o] + Σ_c Σ_l Σ_y x[c, k+l, stride·p + 2^k·y] · weight[o,c,l,y]`.

    x is (B,C,S,H,W), weight (O,C,P,K,K) and the result (B,O,S,⌈H/stride⌉,⌈W/stride⌉). The offset
    y runs from −(K//2); x is zero outside the image and above its top level. The operator commutes
    exactly with the action `x(k,p) → x(k+1,2p)`.

    >>> scale_correlation(torch.ones(2, 1, 5, 9, 9), torch.ones(8, 1, 2, 3, 3), stride=2).shape
    torch.Size([2, 8, 5, 5, 5])
    """
    return stack_levels(correlate_levels(*split_levels(x), weight, bias, stride))


def correlate_levels(
    levels: Sequence[Tensor],
    dilations: Sequence[int],
    weight: Tensor,
    bias: Tensor | None,
    stride: int,
) -> list[Tensor]:
    """`scale_correlation` on a list of levels, each with its own dilation."""
    check_correlation(levels[0], weight, stride)
    depth, side = weight.shape[2:4]
    if side % 2 == 0:
        weight = F.pad(weight, (0, 1, 0, 1))
    outputs = []
    for k, dilation in enumerate(dilations):
        reached = levels[k : k + depth]
        x = reached[0] if len(reached) == 1 else torch.cat(list(reached), 1)
        filters = weight[:, :, : len(reached)].transpose(1, 2).flatten(1, 2)
        outputs.append(F.conv2d(x, filters, bias, stride, dilation * (side // 2), dilation))
    return outputs


def check_correlation(level: Tensor, weight: Tensor, stride: int) -> None:
    check_tensor(weight, "OCPKK", "weight")
    check_counts(stride=stride)
    if weight.shape[3] != weight.shape[4]:
        raise ValueError(f"filters must be square, not {weight.shape[3]}×{weight.shape[4]}")
    if weight.shape[1] != level.shape[1]:
        raise ValueError(f"expected {weight.shape[1]} input channels, got {level.shape[1]}")
