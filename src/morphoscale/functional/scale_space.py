"""A scale-space as a value: its levels, and the spacings that travel with them.

It has two forms, which behave alike. `ScaleSpace` itself keeps the levels apart, so that our
layers hand them on without a copy. `StackedScaleSpace` is a real tensor, which hooks, autograd
and other people's code need; it is what liftings return. A layer answers in the form it is given.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import torch
from torch import Tensor
from torch._subclasses import FakeTensor
from torch.utils import _pytree as pytree

from morphoscale.functional import propagation
from morphoscale.functional.checks import check_tensor
from morphoscale.functional.levels import pack_levels, resample, stack_levels, unpack_levels

Size = tuple[int, ...]
Operand = TypeVar("Operand", bound="Tensor | ScaleSpace")


class Layout(NamedTuple):
    """What turns one tensor back into a scale-space."""

    spacings: tuple[float, ...]
    subsampled_from: Size | None
    sizes: tuple[Size, ...] | None
    """Of each level, if they are subsampled."""


class ScaleSpace:
    """The levels of an image, finest first, with the spacing of each.

    It can be used as the tensor (B,C,S,H,W). A result that keeps the axes and the S levels is a
    scale-space again, and so is a slice of the levels; any other is a plain tensor.

    Subsampled levels differ in size, so their tensor is (B,C,N,1,1), with all N pixels in a row.
    Functions that do not ask where a pixel lies work on it: arithmetic, activations, dropout,
    normalisation, joining channels. The others are refused; use `map` or `aligned`.

    Args:
        levels: S tensors (B,C,…), with any number of spatial axes.
        spacings: The scale of each level, in pixels of the image.
        subsampled_from: The image's size, if the level of spacing d keeps every d-th pixel only.

    >>> space = ScaleSpace([torch.rand(2, 3, 8, 8), torch.rand(2, 3, 8, 8)], spacings=[1, 3])
    >>> doubled = torch.cat([space, space.relu()], 1)
    >>> doubled.shape, doubled.spacings
    (torch.Size([2, 6, 2, 8, 8]), (1.0, 3.0))
    """

    def __init__(
        self,
        levels: Sequence[Tensor],
        spacings: Sequence[float],
        subsampled_from: Sequence[int] | None = None,
    ) -> None:
        if len(levels) != len(spacings) or len(levels) == 0:
            raise ValueError(f"got {len(levels)} levels and {len(spacings)} spacings")
        self._levels = tuple(levels)
        self.spacings = tuple(map(float, spacings))
        self.subsampled_from = None if subsampled_from is None else tuple(subsampled_from)

    @staticmethod
    def of(x: "Tensor | ScaleSpace") -> "ScaleSpace":
        """x with its levels apart. A plain tensor (B,C,S,H,W) has the spacings 1, 2, 4, …"""
        if isinstance(x, StackedScaleSpace):
            return x.with_levels(x.levels)
        if isinstance(x, ScaleSpace):
            return x
        check_tensor(x, "BCSHW")
        return ScaleSpace(x.unbind(2), _octaves(x.shape[2]))

    def like(self, x: "Operand") -> "Operand":
        """This in the form of x: as a plain tensor only where that loses no spacings."""
        if isinstance(x, StackedScaleSpace):
            return cast(Operand, self.stacked())
        if isinstance(x, ScaleSpace):
            return cast(Operand, self)
        is_plain = not self.subsampled and self.spacings == _octaves(len(self.spacings))
        return cast(Operand, self.tensor() if is_plain else self.stacked())

    @property
    def levels(self) -> tuple[Tensor, ...]:
        return self._levels

    @property
    def subsampled(self) -> bool:
        return self.subsampled_from is not None

    @property
    def dilations(self) -> list[int]:
        """How far apart a filter's taps lie on each level."""
        if self.subsampled:
            return [1] * len(self.spacings)
        if any(d % 1 or d < 1 for d in self.spacings):
            raise ValueError(f"spacings must be whole unless subsampled, not {self.spacings}")
        return [int(d) for d in self.spacings]

    def with_levels(self, levels: Sequence[Tensor], stride: int = 1) -> "ScaleSpace":
        """Other `levels` at these spacings, computed on every `stride`-th pixel of these."""
        size = self.subsampled_from
        if size is not None:
            size = tuple((n + stride - 1) // stride for n in size)
        return ScaleSpace(levels, self.spacings, size)

    def map(self, function: Callable[[Tensor], Tensor], stride: int = 1) -> "ScaleSpace":
        """`function` of each level. `stride` is by how much it shrinks them."""
        levels = [function(level) for level in self.levels]
        return self.with_levels(levels, stride).like(self)

    def aligned(self) -> Tensor:
        """A plain (B,C,S,…), with subsampled levels interpolated linearly to the image's size."""
        if self.subsampled_from is None:
            return self.levels[0].unsqueeze(2) if len(self.spacings) == 1 else self.tensor()
        steps = [1 / Fraction(spacing) for spacing in self.spacings]
        size = self.subsampled_from
        return stack_levels([resample(x, step, size) for x, step in zip(self.levels, steps)])

    def tensor(self) -> Tensor:
        """The plain tensor that this stands for."""
        return pack_levels(self.levels) if self.subsampled else stack_levels(self.levels)

    def stacked(self) -> "ScaleSpace":
        """The same as a real tensor, except while PyTorch traces a graph."""
        return self if _is_traced(self.levels[0]) else _label(self.tensor(), self._layout)

    def relabel(self, result: Any) -> Any:
        """`result` with these spacings, if it is a plain tensor with these axes and levels."""
        if isinstance(result, Tensor) and not isinstance(result, ScaleSpace):
            return _label_if_fitting(result, self._layout, self.levels[0].ndim + 1)
        return result

    @property
    def _layout(self) -> Layout:
        sizes = tuple(tuple(x.shape[2:]) for x in self.levels) if self.subsampled else None
        return Layout(self.spacings, self.subsampled_from, sizes)

    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            return _apply(function, function.__name__, args, kwargs or {})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(Tensor, name):
            raise AttributeError(f"a scale-space has no attribute {name!r}")
        if name in ("grad", "register_hook", "retain_grad"):
            raise AttributeError(f"{name} needs one tensor; pass on .stacked() and use that")
        if callable(getattr(Tensor, name)):
            return partial(_method(name), self)
        return getattr(self.tensor(), name)

    def __repr__(self) -> str:
        shapes = [tuple(level.shape) for level in self.levels]
        return f"ScaleSpace(levels={shapes}, spacings={self.spacings})"


class StackedScaleSpace(Tensor, ScaleSpace):  # type: ignore[misc]
    """A `ScaleSpace` that is the tensor it stands for."""

    _sizes: tuple[Size, ...] | None

    @property
    def levels(self) -> tuple[Tensor, ...]:
        return tuple(_split(self.tensor(), self._layout))

    def tensor(self) -> Tensor:
        return self.as_subclass(Tensor)

    def stacked(self) -> ScaleSpace:
        return self

    @property
    def _layout(self) -> Layout:
        return Layout(self.spacings, self.subsampled_from, self._sizes)

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):  # type: ignore[no-untyped-def]
        return ScaleSpace.__torch_function__(function, types, args, kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> ScaleSpace:
        if not self.is_leaf:
            raise RuntimeError("only a scale-space without a history can be copied; detach it")
        twin = _label(self.tensor().detach().clone(), self._layout)
        return twin.requires_grad_(self.requires_grad)

    def __repr__(self) -> str:  # type: ignore[override]
        return f"ScaleSpace({self.tensor()!r}, spacings={self.spacings})"


def _octaves(count: int) -> tuple[float, ...]:
    return tuple(2.0**k for k in range(count))


def _is_traced(x: Tensor) -> bool:
    """The stand-ins that PyTorch traces with cannot be given another class."""
    return torch.compiler.is_compiling() or isinstance(x, FakeTensor)


def _split(x: Tensor, layout: Layout) -> Sequence[Tensor]:
    return x.unbind(2) if layout.sizes is None else unpack_levels(x, layout.sizes)


def _label(x: Tensor, layout: Layout) -> ScaleSpace:
    if _is_traced(x):
        return ScaleSpace(_split(x, layout), layout.spacings, layout.subsampled_from)
    space = x.as_subclass(StackedScaleSpace)
    space.spacings, space.subsampled_from, space._sizes = layout
    return space


def _label_if_fitting(x: Tensor, layout: Layout, ndim: int) -> Tensor | ScaleSpace:
    length = len(layout.spacings) if layout.sizes is None else sum(map(math.prod, layout.sizes))
    return _label(x, layout) if x.ndim == ndim and x.shape[2] == length else x


def _apply(
    function: Callable[..., Any], name: str, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """A function of tensors, on arguments among which are scale-spaces."""
    found: list[tuple[ScaleSpace, Tensor]] = []

    def as_tensors(value: Any) -> Any:
        if isinstance(value, ScaleSpace):
            found.append((value, value if isinstance(value, Tensor) else value.tensor()))
            return found[-1][1]
        return type(value)(map(as_tensors, value)) if type(value) in (list, tuple) else value

    def labelled(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(labelled, value))
        if not isinstance(value, Tensor) or isinstance(value, ScaleSpace):
            return value
        result = _label_if_fitting(value, layout, x.ndim)
        others = [other.spacings for other, _ in found if other.spacings != space.spacings]
        if others and result is not value and value.is_floating_point():
            raise ValueError(f"cannot combine the spacings {space.spacings} and {others[0]}")
        return value if others else result

    args = as_tensors(tuple(args))
    kwargs = {key: as_tensors(value) for key, value in kwargs.items()}
    if not found or name == "grad":
        return function(*args, **kwargs)
    space, x = found[0]
    layout = space._layout
    if space.subsampled and not propagation.ignores_positions(name, args, kwargs, x.ndim):
        raise ValueError(
            f"{name} needs levels of one size, but these are subsampled; "
            "apply it to each with .map(function), or to .aligned()"
        )
    result = function(*args, **kwargs)
    if x is not space and propagation.works_in_place(name, kwargs) and x is args[0]:
        space._levels = tuple(_split(x, layout))
        return space
    if name == "__getitem__" and not space.subsampled:
        layout = layout._replace(spacings=propagation.selected(space.spacings, args[1]))
    return labelled(result)


def _method(name: str) -> Callable[..., Any]:
    def method(*args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            return _apply(getattr(Tensor, name), name, args, kwargs)

    return method


def _unflatten(leaves: Iterable[Any], layout: Sequence[Any]) -> Any:
    [x] = leaves
    if not isinstance(x, Tensor) or x.ndim < 3:
        return x
    spacings, *rest = layout  # lists, once an exported program has been through JSON
    return _label(x, Layout(tuple(spacings), *rest))


for _name in propagation.OPERATORS:
    setattr(ScaleSpace, _name, _method(_name))

# One leaf, so that `vmap` and `jacrev` add their axes as they would to the plain tensor.
for _form in (ScaleSpace, StackedScaleSpace):
    pytree.register_pytree_node(
        _form,
        lambda space: ([space.tensor()], space._layout),
        _unflatten,
        flatten_with_keys_fn=lambda space: (
            [(pytree.SequenceKey(0), space.tensor())],
            space._layout,
        ),
        serialized_type_name=f"morphoscale.{_form.__name__}",
    )
torch.serialization.add_safe_globals([StackedScaleSpace])
