"""A training layer for the CPU: batch normalisation, ReLU, then the next correlation.

Cutting the network before the normalisation, not after the ReLU, means that a layer stores one
tensor for the backward pass instead of two: the activation is recomputed, a level at a time.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C._functorch import is_legacy_batchedtensor

from morphoscale.ops.cpu.convolution import convolve, convolve_backward
from morphoscale.ops.cpu.normalization import activate, gradient_sums, input_gradient
from morphoscale.ops.transforms import needs_plain_backward


class Plan(NamedTuple):
    """What a layer needs beside its differentiable inputs."""

    definition: Callable[..., Sequence[Tensor]]
    """The layer in plain PyTorch, as a function of its differentiable inputs."""
    dilations: Sequence[int]
    stride: int
    dtype: torch.dtype
    mean: Tensor | None = None
    inverse_std: Tensor | None = None


class FusedLayer(torch.autograd.Function):
    """`apply(plan, norm_weight, norm_bias, weight, bias, *levels)`; either half may be None.

    The plan's mean and deviation must be those of `levels`: the gradient accounts for them.
    """

    @staticmethod
    def forward(
        ctx: Any,
        plan: Plan,
        norm_weight: Tensor | None,
        norm_bias: Tensor | None,
        weight: Tensor | None,
        bias: Tensor | None,
        *levels: Tensor,
    ) -> tuple[Tensor, ...]:
        affine = None
        if norm_weight is not None:
            affine = torch.stack([plan.mean, norm_weight * plan.inverse_std, norm_bias])  # type: ignore[list-item, operator]
        ctx.plan = plan
        ctx.save_for_backward(affine, norm_weight, norm_bias, weight, bias, *levels)
        outputs = []
        for z, dilation in zip(levels, plan.dilations):
            a, step = _activation(z, affine, plan.stride, dilation)
            if weight is not None:
                a = convolve(a, weight, plan.stride // step, dilation // step, plan.dtype, bias)
            outputs.append(a)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        plan: Plan = ctx.plan
        affine, *inputs = ctx.saved_tensors
        # Legacy batches come from `is_grads_batched` and `jacobian(vectorize=True)`.
        if needs_plain_backward() or any(map(is_legacy_batchedtensor, grads)):
            return None, *_plain_gradients(plan, inputs, grads)
        _, _, weight, _, *levels = inputs
        grad_weight = None if weight is None else torch.zeros_like(weight)
        grad_bias: Any = None
        if ctx.needs_input_grad[4]:
            grad_bias = sum(grad.sum((0, 2, 3), dtype=torch.float32) for grad in grads)
        sums = torch.zeros(2, levels[0].shape[1], dtype=torch.float64)
        passed: list[Any] = []
        for z, grad, dilation, needed in zip(
            levels, grads, plan.dilations, ctx.needs_input_grad[5:]
        ):
            step = 1
            if grad_weight is not None:
                a, step = _activation(z, affine, plan.stride, dilation)
                geometry = (plan.stride // step, dilation // step)
                for_input = needed or affine is not None
                grad, share = convolve_backward(grad, a, weight, *geometry, for_input)  # type: ignore[assignment]
                grad_weight += share
            if affine is not None:
                sums += gradient_sums(z, grad, affine, step)
            passed.append((grad, step))
        if affine is None:
            return None, None, None, grad_weight, grad_bias, *(grad for grad, _ in passed)

        assert plan.inverse_std is not None
        grad_norm_bias, grad_norm_weight = sums[0].float(), sums[1].float() * plan.inverse_std
        count = sum(z.numel() for z in levels) // levels[0].shape[1]
        correction = torch.stack([grad_norm_bias, grad_norm_weight * plan.inverse_std])
        correction *= affine[1] / count
        for k, (z, (grad, step)) in enumerate(zip(levels, passed)):
            passed[k] = input_gradient(z, grad, affine, correction, step, reuse=weight is not None)
        return None, grad_norm_weight, grad_norm_bias, grad_weight, grad_bias, *passed


def _plain_gradients(
    plan: Plan, inputs: Sequence[Tensor | None], grads: Sequence[Tensor]
) -> list[Tensor | None]:
    """The gradients by autograd on the definition, so that they have gradients of their own."""
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # Views keep the inputs apart: a level may itself depend on a shared weight.
        views = [x if x is None else x.view_as(x) for x in inputs]
        outputs = plan.definition(*views)
    wanted = {k: x for k, x in enumerate(views) if x is not None and x.requires_grad}
    live = [k for k, y in enumerate(outputs) if y.requires_grad]
    found = torch.autograd.grad(
        [outputs[k] for k in live],
        list(wanted.values()),
        [grads[k] for k in live],
        create_graph=create_graph,
    )
    gradients = dict(zip(wanted, found))
    return [gradients.get(k) for k in range(len(inputs))]


def _activation(z: Tensor, affine: Tensor | None, stride: int, dilation: int) -> tuple[Tensor, int]:
    """What the correlation reads: with stride 2 and an even dilation, only the even pixels."""
    if affine is None:
        return z, 1
    step = math.gcd(stride, dilation)
    return activate(z, affine, step), step
