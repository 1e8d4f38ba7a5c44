"""What PyTorch's functions mean for a scale-space, told by their names."""

from collections.abc import Mapping, Sequence

from torch import Tensor

_BINARY = ("add", "sub", "mul", "truediv", "pow")
_IN_PLACE = ("__setitem__", *(f"__i{name}__" for name in _BINARY))
_NEED_ONE_TENSOR = ("grad", "register_hook", "retain_grad")
ATTRIBUTES = (
    *(name for name in dir(Tensor) if not name.startswith("_") and name not in _NEED_ONE_TENSOR),
    *(f"__{side}{name}__" for name in _BINARY for side in ("", "r")),
    *(f"__{name}__" for name in ("neg", "abs", "eq", "ne", "lt", "le", "gt", "ge")),
    *(f"__{name}__" for name in ("and", "or", "invert", "getitem")),
    *_IN_PLACE,
)
"""Those of a tensor that every scale-space has."""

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
    allclose array backward bfloat16 bool clone contiguous copy cpu cuda data_ptr detach dim double
    element_size empty_like equal fill flatten float full_like get get_device grad half hash len
    ndimension new_empty new_full new_ones new_tensor new_zeros numel numpy ones_like rand_like
    randn_like reduce_ex register_hook requires_grad reshape retain_grad set size storage_offset
    stride to type type_as untyped_storage view view_as zero zeros_like
"""
_ANYWHERE = frozenset((_ARITHMETIC + _LAYERS + _HOUSEKEEPING).split())
_ALONG_AXES = {
    # The place of `dim` among the positional arguments.
    **dict.fromkeys(("cat", "concat", "concatenate", "glu", "log_softmax", "softmax"), 1),
    **dict.fromkeys(("all", "amax", "amin", "any", "max", "mean", "min", "std", "sum", "var"), 1),
    **dict.fromkeys(("chunk", "norm", "normalize", "split"), 2),
}
_REARRANGING = {
    **dict.fromkeys(("cat", "concat", "concatenate", "flip", "index_select", "narrow"), 1),
    **dict.fromkeys(("chunk", "roll", "split", "tensor_split"), 2),
}


def ignores_positions(
    name: str, args: Sequence[object], kwargs: Mapping[str, object], ndim: int
) -> bool:
    """Whether the function `name` treats alike all the pixels of its arguments of `ndim` axes.

    Only then is it right on subsampled levels. Any other would take their row of pixels for a grid.
    """
    if name.startswith(("is_", "_is_", "_has_")) or "." in name:  # `view.default`: torch.compile's
        return True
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


def moves_levels(
    name: str, args: Sequence[object], kwargs: Mapping[str, object], ndim: int
) -> bool:
    """Whether the function `name` picks, joins or reorders whole levels."""
    if (place := _REARRANGING.get(name)) is None:
        return False
    dim = args[place] if len(args) > place else kwargs.get("dim", kwargs.get("dims"))
    dims = dim if isinstance(dim, (tuple, list)) else [dim]
    return len(dims) == 1 and isinstance(dims[0], int) and dims[0] % ndim == 2


def works_in_place(name: str, kwargs: Mapping[str, object]) -> bool:
    is_named_so = name.endswith("_") and not name.endswith("__")
    return is_named_so or name in _IN_PLACE or bool(kwargs.get("inplace"))


def selected(spacings: tuple[float, ...], index: object, ndim: int) -> tuple[float, ...]:
    """The spacings of `x[index]`, in its own pixels where they stay whole.

    So `x[:, :, 1:, ::2, ::2]`, the downscaling, turns octaves into octaves.
    """
    if not isinstance(index, tuple):
        return spacings
    entries: list[object] = []
    for entry in index:
        entries += [slice(None)] * (ndim - len(index) + 1) if entry is Ellipsis else [entry]
    entries += [slice(None)] * 4
    levels, rows = entries[2:4]
    if isinstance(levels, list) and all(type(k) is int for k in levels):
        return tuple(spacings[k] for k in levels if -len(spacings) <= k < len(spacings))
    kept = spacings[levels] if isinstance(levels, slice) else spacings
    step = (rows.step or 1) if isinstance(rows, slice) else 1
    return kept if any(d % step for d in kept) else tuple(d / step for d in kept)
