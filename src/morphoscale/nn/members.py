"""How a container calls the modules in it, ours and other people's, and how far those look."""

import math
from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn
from torch.nn.modules import module as every_module

from morphoscale.functional import ScaleSpace
from morphoscale.nn.layers import Footprint, ScaleLayer

_ACTIVATIONS = (
    *(nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.PReLU, nn.ELU, nn.SELU, nn.CELU, nn.GELU, nn.SiLU),
    *(nn.Mish, nn.Softplus, nn.Softsign, nn.Tanh, nn.Sigmoid, nn.LogSigmoid, nn.Threshold),
    *(nn.Hardtanh, nn.Hardswish, nn.Hardsigmoid, nn.Identity),
)
_POINTWISE_IN_EVALUATION = (nn.Dropout, nn.Dropout3d, nn.AlphaDropout, nn.RReLU)


def is_hooked(module: nn.Module) -> bool:
    """Whether calling the module does more than run the `forward` of its class."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or every_module._global_forward_hooks
        or every_module._global_forward_pre_hooks
        or every_module._global_backward_hooks
        or every_module._global_backward_pre_hooks
        or "forward" in module.__dict__
    )


def call(module: nn.Module, x: Any) -> Any:
    """`module(x)`. Hooks and other people's code get one real tensor; ours the levels apart."""
    if not isinstance(x, ScaleSpace):
        is_layer = isinstance(module, ScaleLayer) and not isinstance(module, nn.Sequential)
        return call(module, ScaleSpace.of(x)) if is_layer else module(x)
    if not is_hooked(module):
        if type(module).forward.__module__.startswith("morphoscale.nn."):
            return module(ScaleSpace.of(x))
        if type(module) in _ACTIVATIONS and not isinstance(x, Tensor):
            in_place = getattr(module, "inplace", False)  # a level may be one view of several
            return x.map(lambda level: module(level.clone() if in_place else level))
    return x.relabel(module(x.stacked()))


def footprint_of(module: nn.Module, dilation: int) -> Footprint | None:
    """None for a module that is not known to look only so far."""
    if isinstance(module, ScaleLayer):
        return module.footprint(dilation)
    if type(module) is nn.Sequential:
        return footprint_of_chain(module, dilation)
    if type(module) is nn.BatchNorm3d:
        return None if module.running_mean is None else Footprint()
    return Footprint() if type(module) in _ACTIVATIONS + _POINTWISE_IN_EVALUATION else None


def footprint_of_chain(modules: Iterable[nn.Module], dilation: int) -> Footprint | None:
    reach, stride, period = Footprint()
    for module in modules:
        if (own := footprint_of(module, dilation)) is None:
            return None
        own_reach, own_stride, own_period = own
        reach += stride * own_reach
        period = math.lcm(period, stride * own_period)
        stride *= own_stride
    return Footprint(reach, stride, period)
