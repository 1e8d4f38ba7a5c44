"""Scale cross-correlation."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from morphoscale import ops
from morphoscale.functional.checks import check_counts, check_image, check_tensor
from morphoscale.functional.levels import axis_steps
from morphoscale.functional.scale_space import Operand, ScaleSpace
from morphoscale.ops.tiny_inputs import guarded

CONVOLUTIONS = {2: guarded(F.conv2d), 3: guarded(ops.conv3d)}
"""By the number of spatial axes."""


def scale_correlation(
    x: Operand, weight: Tensor, bias: Tensor | None = None, stride: int = 1, groups: int = 1
) -> Operand:
    """`out[o,k,p] = bias[o] + Σ_c Σ_l Σ_y x[c, k+l, stride·p + d_k·y] · weight[o,c,l,y]`.

    d_k is the spacing of level k, or 1 if the levels are subsampled. Along a side of K taps, the
    offset y runs from −(K//2). x is zero outside the image and above its top level. On octaves,
    the operator commutes exactly with the action `x(k,p) → x(k+1,2p)`.

    Args:
        x: A `ScaleSpace`, or a tensor (B,C,S,H,W) with d_k = 2^k. The result is of the same kind,
            and (B,O,S,⌈H/stride⌉,⌈W/stride⌉). Of volumes, both have one axis more.
        weight: (O,C/groups,P,KH,KW) or (O,C/groups,P,KD,KH,KW), over P levels. Subsampled levels
            need P = 1.
        bias: (O,), or None.
        stride: The step from one output pixel to the next.
        groups: Into how many separate blocks the channels fall, as in `torch.nn.Conv2d`.

    Examples:
        >>> scale_correlation(torch.ones(2, 1, 5, 9, 9), torch.ones(8, 1, 2, 3, 3), stride=2).shape
        torch.Size([2, 8, 5, 5, 5])
    """
    space = ScaleSpace.of(x)
    _check(space, weight, stride, groups)
    depth, *sides = weight.shape[2:]
    if any(side % 2 == 0 for side in sides):
        weight = F.pad(weight, [n for side in reversed(sides) for n in (0, 1 - side % 2)])
    convolve, outputs = CONVOLUTIONS[len(sides)], []
    whole = weight.transpose(1, 2).flatten(1, 2)
    for k, dilation in enumerate(space.dilations):
        reached = space.levels[k : k + depth]
        filters = whole if len(reached) == depth else whole[:, : len(reached) * weight.shape[1]]
        gaps = [dilation] * len(sides)
        if space.voxel_size:
            gaps = [int(step) for step in axis_steps(dilation, space.voxel_size, len(sides))]
        padding = [gap * (side // 2) for gap, side in zip(gaps, sides)]
        joined = _join_channels(reached, groups)
        outputs.append(convolve(joined, filters, bias, stride, padding, gaps, groups))
    return space.with_levels(outputs, stride).like(x)


def _join_channels(levels: Sequence[Tensor], groups: int) -> Tensor:
    """Ordered by group, then by level, then by channel."""
    if len(levels) == 1:
        return levels[0]
    blocks = zip(*(level.chunk(groups, 1) for level in levels))
    return torch.cat([part for block in blocks for part in block], 1)


def _check(space: ScaleSpace, weight: Tensor, stride: int, groups: int) -> None:
    level = space.levels[0]
    check_image(level, "a level")
    if isinstance(weight, Tensor) and {weight.ndim - 3, level.ndim - 2} == {2, 3}:
        raise ValueError(
            f"the levels have {level.ndim - 2} spatial axes and the filters {weight.ndim - 3}; "
            f"build the layer with spatial_dims={level.ndim - 2}"
        )
    check_tensor(weight, "OCP" + "K" * (level.ndim - 2), "weight")
    check_counts(stride=stride, groups=groups)
    if weight.shape[0] % groups:
        raise ValueError(f"{weight.shape[0]} output channels do not fall into {groups} groups")
    if weight.shape[1] * groups != level.shape[1]:
        expected = weight.shape[1] * groups
        raise ValueError(f"expected {expected} input channels, got {level.shape[1]}")
    if space.subsampled and weight.shape[2] > 1:
        raise ValueError("subsampled levels differ in size, so scale_size must be 1")
