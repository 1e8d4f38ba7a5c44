"""Working under `torch.func`, forward mode and second derivatives, which no kernel knows of.

There a kernel only finds the winners. Values and gradients follow from them in plain PyTorch,
which can be batched and differentiated to any order.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.library import CustomOpDef


def is_transformed() -> bool:
    """Whether a transform of `torch.func`, or forward mode, is running."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def needs_plain_backward() -> bool:
    """Whether the backward pass that is running will be differentiated or transformed."""
    return torch.is_grad_enabled() or is_transformed()


def batch_as_channels(op: CustomOpDef, channel_axes: Sequence[int]) -> None:
    """Teach `vmap` an op that treats each channel by itself, and returns images.

    `channel_axes` has an entry for each tensor argument; those come first.
    """

    def rule(info: object, mapped_axes: Sequence[int | None], *arguments: object) -> object:
        count: int = info.batch_size  # type: ignore[attr-defined]
        tensors = []
        for x, mapped, axis in zip(arguments, mapped_axes, channel_axes):
            assert isinstance(x, Tensor)
            if mapped is None:
                x, mapped = x.expand(count, *x.shape), 0
            tensors.append(x.movedim(mapped, axis).flatten(axis, axis + 1))
        outputs = op(*tensors, *arguments[len(tensors) :])
        kind = type(outputs)
        return kind(y.unflatten(1, (count, -1)) for y in outputs), kind(1 for _ in outputs)

    op.register_vmap(rule)
