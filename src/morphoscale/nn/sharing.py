"""One batch normalisation for several calls of a network that knows nothing of levels."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack

from morphoscale.ops.transforms import is_transformed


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
        self.calls += 1
        if self.calls > len(self.statistics):
            if x.numel() < 2 * x.shape[1]:
                raise ValueError(
                    "batch normalisation needs more than one value per channel to train"
                )
            y, mean, inverse_std = torch.native_batch_norm(
                x, weight, bias, running_mean, running_var, True, momentum, eps
            )
            self.statistics.append(_of(x, mean, inverse_std, eps))
            return y
        mean, inverse_std = self.statistics[self.calls - 1]
        gain = inverse_std * (1 if weight is None else weight)
        shift = (0 if bias is None else bias) - mean * gain
        return _affine(x, gain, shift)


def _affine(x: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    per_channel = (-1, *[1] * (x.ndim - 2))
    return torch.addcmul(shift.view(per_channel), x, gain.view(per_channel)).to(x.dtype)


def _of(x: Tensor, mean: Tensor, inverse_std: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """PyTorch's statistics of x, with the gradients that it does not give them."""
    if not is_transformed():
        return _Statistics.apply(x, mean.detach(), inverse_std.detach())
    variance, mean = torch.var_mean(x.to(mean.dtype), [0, *range(2, x.ndim)], correction=0)
    return mean, (variance + eps).rsqrt()


class _Statistics(torch.autograd.Function):
    """One pass backward, where autograd on their definitions takes six."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, mean: Tensor, inverse_std: Tensor) -> tuple[Tensor, Tensor]:
        outputs = mean.clone(), inverse_std.clone()
        ctx.save_for_backward(x, *outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
        x, mean, inverse_std = ctx.saved_tensors
        count = x.numel() // x.shape[1]
        gain = -grads[1] * inverse_std**3 / count
        return _affine(x, gain, grads[0] / count - gain * mean), None, None
