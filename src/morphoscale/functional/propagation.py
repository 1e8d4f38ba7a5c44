"""What PyTorch's functions mean for a scale-space, told by their names."""

from collections.abc import Mapping, Sequence

from torch import Tensor

_BINARY = ("add", "sub", "mul", "truediv", "pow")
_IN_PLACE = ("__setitem__", *(f"__i{name}__" for name in _BINARY))
OPERATORS = (
    *(f"__{side}{name}__" for name in _BINARY for side in ("", "r")),
    *(f"__{name}__" for name in ("neg", "abs", "eq", "ne", "lt", "le", "gt", "ge")),
    *(f"__{name}__" for name in ("and", "or", "invert", "getitem")),
    *_IN_PLACE,
)

_ARITHMETIC = """
    abs add addcdiv addcmul and atan ceil clamp clamp_max clamp_min clip cos div eq erf exp expm1
    floor floordiv ge gt iadd idiv imul invert ipow isclose isfinite isinf isnan isub itruediv le
    lerp log log1p logaddexp lt masked_fill maximum minimum mod mul nan_to_num ne neg or pos pow
    radd rdiv reciprocal rmul round rpow rsqrt rsub rtruediv sign sin sqrt square sub truediv where
"""
_LAYERS = """
    alpha_dropout batch_norm celu dropout dropout3d elu feature_alpha_dropout gelu group_norm
    hardshrink hardsigmoid hardswish hardtanh instance_norm l1_loss leaky_relu log_sigmoid mish
    mse_loss prelu relu relu6 rrelu selu sigmoid silu softplus softshrink softsign tanh tanhshrink
    threshold
"""
_HOUSEKEEPING = """
    allclose backward bfloat16 bool clone contiguous copy cpu cuda data_ptr detach dim double
    element_size empty_like equal fill float full_like get grad half hash is_complex is_contiguous
    is_floating_point len ndimension new_empty new_full new_ones new_tensor new_zeros numel
    ones_like rand_like randn_like reduce_ex register_hook requires_grad retain_grad set size
    storage_offset stride to type type_as untyped_storage view_as zero zeros_like
"""
_ANYWHERE = frozenset((_ARITHMETIC + _LAYERS + _HOUSEKEEPING).split())
_ALONG_AXES = {
    # The place of `dim` among the positional arguments.
    **dict.fromkeys(("cat", "concat", "concatenate", "glu", "log_softmax", "softmax"), 1),
    **dict.fromkeys(("all", "amax", "amin", "any", "max", "mean", "min", "std", "sum", "var"), 1),
    **dict.fromkeys(("chunk", "norm", "normalize", "split"), 2),
}


def ignores_positions(
    name: str, args: Sequence[object], kwargs: Mapping[str, object], ndim: int
) -> bool:
    """Whether the function `name` treats alike all the pixels of its arguments of `ndim` axes.

    Only then is it right on subsampled levels. Any other would take their row of pixels for a grid.
    """
    name = name.strip("_")
    if name in ("getitem", "setitem"):
        index = args[1] if isinstance(args[1], tuple) else (args[1],)
        return len(index) <= 2 and all(isinstance(entry, (int, slice)) for entry in index)
    if name in ("conv2d", "conv3d"):
        return isinstance(args[1], Tensor) and all(side == 1 for side in args[1].shape[2:])
    if name in _ALONG_AXES:
        place = _ALONG_AXES[name]
        dim = args[place] if len(args) > place else kwargs.get("dim", kwargs.get("axis"))
        dims = dim if isinstance(dim, (tuple, list)) else [dim]
        positions = [d for d in dims if isinstance(d, int) and d % ndim >= 2]
        return len(positions) in (0, ndim - 2)
    return name in _ANYWHERE


def works_in_place(name: str, kwargs: Mapping[str, object]) -> bool:
    is_named_so = name.endswith("_") and not name.endswith("__")
    return is_named_so or name in _IN_PLACE or bool(kwargs.get("inplace"))


def selected(spacings: tuple[float, ...], index: object) -> tuple[float, ...]:
    """The spacings of `x[index]`. Those of `x[:, :, 1:, ::2, ::2]`, the downscaling, are halved."""
    if not isinstance(index, tuple) or len(index) < 3:
        return spacings
    if not all(isinstance(entry, slice) for entry in index[:2]):
        return spacings
    if isinstance(index[2], list):
        is_listed = all(type(k) is int for k in index[2])
        return tuple(spacings[k] for k in index[2]) if is_listed else spacings
    if not isinstance(index[2], slice):
        return spacings
    kept = spacings[index[2]]
    step = (index[3].step or 1) if len(index) > 3 and isinstance(index[3], slice) else 1
    if kept != spacings and all(d % step == 0 for d in kept):
        return tuple(d / step for d in kept)
    return kept
