"""Registering an op with `torch.library`, and going around that when nothing watches.

The dispatcher's way into Python costs 0.1 ms a call, which is as much as a small kernel, and its
first use imports `torch._dynamo`, which takes a second.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch._C._functorch import is_legacy_batchedtensor
from torch.library import custom_op
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from morphoscale.ops.transforms import is_transformed


class Op:
    """A function of tensors that is also `torch.ops.morphoscale.<name>`."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.registered = custom_op(f"morphoscale::{name}", mutates_args=())(function)
        self.register_fake = self.registered.register_fake
        self._direct = function

    def __call__(self, *arguments: Any) -> Any:
        if torch.compiler.is_compiling() or is_watched(arguments):
            return self.registered(*arguments)
        return self._direct(*arguments)

    def register_autograd(
        self, gradients: Callable[..., Any], remember: Callable[..., None]
    ) -> None:
        """As in `torch.library`, for a function that returns a tuple or a list of tensors."""
        self.registered.register_autograd(gradients, setup_context=remember)
        function = self._direct

        class Direct(torch.autograd.Function):
            @staticmethod
            def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, ...]:
                result = function(*inputs)
                outputs = tuple(y.detach() for y in result)  # a view could not change in place
                remember(ctx, inputs, outputs)
                ctx.is_list = isinstance(result, list)
                return outputs

            @staticmethod
            def backward(ctx: Any, *grads: Tensor | None) -> Any:
                return gradients(ctx, grads) if ctx.is_list else gradients(ctx, *grads)

        self._direct = Direct.apply


def op(name: str) -> Callable[[Callable[..., Any]], Op]:
    return lambda function: Op(name, function)


def is_watched(arguments: Sequence[Any]) -> bool:
    """By a tracer, a transform, a mode or a tensor subclass, all of which must see one op."""
    if is_transformed() or is_in_torch_dispatch_mode() or torch.jit.is_tracing():
        return True
    tensors = (x for x in arguments if isinstance(x, Tensor))
    return torch.overrides.has_torch_function(arguments) or not all(map(_is_plain, tensors))


def _is_plain(x: Tensor) -> bool:
    """Whether its memory holds its values."""
    if type(x) not in (Tensor, nn.Parameter):
        return False
    return not (x.is_meta or x.is_neg() or x._is_zerotensor() or is_legacy_batchedtensor(x))
