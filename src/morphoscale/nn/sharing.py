"""One batch normalisation for several calls of a network that knows nothing of levels."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack


def map_with_shared_statistics(
    function: Callable[[Tensor], Tensor], levels: Sequence[Tensor], network: nn.Module
) -> list[Tensor]:
    """`function` of each level. The batch normalisations of `network` use the first's statistics.

    Those are differentiated, and enter the running statistics once. With statistics of its own,
    each level would meet another function in training than in evaluation.
    """
    outputs, statistics = [], list[tuple[Tensor, Tensor]]()
    counters = [b for name, b in network.named_buffers() if name.endswith("num_batches_tracked")]
    for index, level in enumerate(levels):
        with _Sharing(statistics):
            outputs.append(function(level))
        if index == 0:
            counts = [counter.clone() for counter in counters]
    for counter, count in zip(counters, counts):  # all the levels were one batch
        counter.copy_(count)
    return outputs


def is_sharing() -> bool:
    """If so, a layer must call `F.batch_norm`, and no kernel in its place."""
    return any(isinstance(mode, _Sharing) for mode in _get_current_function_mode_stack())


class _Sharing(TorchFunctionMode):
    """The n-th normalisation takes the n-th of `statistics`, and adds it if it is missing."""

    def __init__(self, statistics: list[tuple[Tensor, Tensor]]) -> None:
        super().__init__()
        self.statistics, self.calls = statistics, 0

    def __torch_function__(
        self, function: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (self._normalize if function is F.batch_norm else function)(*args, **(kwargs or {}))

    def _normalize(
        self,
        x: Tensor,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        training: bool = False,
        momentum: float = 0.1,
        eps: float = 1e-5,
    ) -> Tensor:
        if not training:
            return F.batch_norm(x, running_mean, running_var, weight, bias, eps=eps)
        if self.calls == len(self.statistics):
            self.statistics.append(_measure(x, running_mean, running_var, momentum))
        mean, variance = self.statistics[self.calls]
        self.calls += 1
        gain = (variance + eps).rsqrt() * (1 if weight is None else weight)
        shift = (0 if bias is None else bias) - mean * gain
        per_channel = (-1, *[1] * (x.ndim - 2))
        return torch.addcmul(shift.view(per_channel), x, gain.view(per_channel)).to(x.dtype)


def _measure(
    x: Tensor, running_mean: Tensor | None, running_var: Tensor | None, momentum: float
) -> tuple[Tensor, Tensor]:
    rows = x.movedim(1, -1).flatten(0, -2).to(torch.promote_types(x.dtype, torch.float32))
    if (count := len(rows)) < 2:
        raise ValueError("batch normalisation needs more than one value per channel to train")
    mean = rows.mean(0)
    variance = (rows - mean).square().mean(0)  # several times as fast as `var` on the CPU
    if running_mean is not None and running_var is not None:
        running_mean.lerp_(mean.detach().to(running_mean), momentum)
        running_var.lerp_(variance.detach().to(running_var) * count / (count - 1), momentum)
    return mean, variance
