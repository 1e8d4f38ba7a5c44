"""A scale-space as a value: its levels, and the spacings that travel with them.

It has two forms, which behave alike. `ScaleSpace` itself keeps the levels apart, so that our
layers hand them on without a copy. `StackedScaleSpace` is a real tensor, which hooks, autograd
and other people's code need; it is what liftings return. A layer answers in the form it is given.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import torch
from torch import Tensor
from torch._subclasses import FakeTensor

from morphoscale.functional import propagation
from morphoscale.functional.checks import check_tensor
from morphoscale.functional.levels import (
    axis_steps,
    pack_levels,
    resample,
    stack_levels,
    unpack_levels,
)

Size = tuple[int, ...]
_GET_BASE = Tensor._base.__get__  # type: ignore[union-attr]
Operand = TypeVar("Operand", bound="Tensor | ScaleSpace")


class Geometry(NamedTuple):
    """What turns one tensor back into a scale-space."""

    spacings: tuple[float, ...]
    subsampled_from: Size | None
    sizes: tuple[Size, ...] | None
    """Of each level, if they are subsampled."""
    voxel_size: tuple[float, ...] | None = None


class ScaleSpace:
    """The levels of an image, finest first, with the spacing of each.

    It can be used as the tensor (B,C,S,H,W), or (B,C,S,D,H,W) of a volume. A result that keeps the
    axes and the S levels is a scale-space again, and so is a slice of the levels; any other is a
    plain tensor.

    Subsampled levels differ in size, so their tensor is (B,C,N,1,1), with all N pixels in a row.
    Functions that do not ask where a pixel lies work on it: arithmetic, activations, dropout,
    normalisation, joining channels. The others are refused; use `map` or `aligned`.

    Args:
        levels: S tensors (B,C,…), with any number of spatial axes.
        spacings: The scale of each level, in pixels of the image.
        subsampled_from: The image's size, if the level of spacing d keeps every d-th pixel only.
        voxel_size: One length for each axis. Spacings count in the finest, and a coarser axis is
            neither dilated nor subsampled until that one has caught up, to the nearest octave.

    Examples:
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
        voxel_size: Sequence[float] | None = None,
    ) -> None:
        if len(levels) != len(spacings) or len(levels) == 0:
            raise ValueError(f"got {len(levels)} levels and {len(spacings)} spacings")
        self._levels = tuple(levels)
        self.spacings = tuple(map(float, spacings))
        self.subsampled_from = None if subsampled_from is None else tuple(subsampled_from)
        self.voxel_size = None if voxel_size is None else tuple(voxel_size)

    @staticmethod
    def of(x: "Tensor | ScaleSpace") -> "ScaleSpace":
        """x with its levels apart. A plain tensor (B,C,S,H,W) has the spacings 1, 2, 4, …"""
        if isinstance(x, StackedScaleSpace):
            return x.with_levels(x.levels)
        if isinstance(x, ScaleSpace):
            return x
        check_tensor(x, "BCSDHW" if getattr(x, "ndim", 0) == 6 else "BCSHW")
        return ScaleSpace(x.unbind(2), _octaves(x.shape[2]))

    def like(self, x: "Operand") -> "Operand":
        """This in the form of x: as a plain tensor only where that loses no spacings."""
        if isinstance(x, StackedScaleSpace):
            return cast(Operand, self.stacked())
        if isinstance(x, ScaleSpace):
            return cast(Operand, self)
        is_plain = not (self.subsampled or self.voxel_size)
        is_plain = is_plain and self.spacings == _octaves(len(self.spacings))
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
        return ScaleSpace(levels, self.spacings, size, self.voxel_size)

    def map(self, function: Callable[[Tensor], Tensor], stride: int = 1) -> "ScaleSpace":
        """`function` of each level. `stride` is by how much it shrinks them."""
        levels = [function(level) for level in self.levels]
        return self.with_levels(levels, stride).like(self)

    def aligned(self) -> Tensor:
        """A plain (B,C,S,…), with subsampled levels interpolated linearly to the image's size."""
        levels = list(self.levels)
        if size := self.subsampled_from:
            for k, spacing in enumerate(self.spacings):
                steps = axis_steps(spacing, self.voxel_size, len(size))
                levels[k] = resample(levels[k], [1 / step for step in steps], size)
        elif len(levels) == 1:
            return levels[0].unsqueeze(2)
        elif isinstance(self, Tensor):
            return self.tensor()
        if torch.compiler.is_compiling() or levels[-1].stride(1) != 1:
            return torch.stack(levels).movedim(0, 2)
        return stack_levels(levels)

    def tensor(self) -> Tensor:
        """The plain tensor that this stands for."""
        return pack_levels(self.levels) if self.subsampled else stack_levels(self.levels)

    def stacked(self) -> "ScaleSpace":
        """The same as a real tensor, except during export."""
        return self if _is_traced(self.levels[0]) else label(self.tensor(), self.geometry)

    def relabel(self, result: Any) -> Any:
        """`result` with these spacings, if it is a plain tensor with these axes and levels."""
        if isinstance(result, ScaleSpace):
            return result
        return _label_if_fitting(result, self.geometry, self.levels[0].ndim + 1)

    @property
    def geometry(self) -> Geometry:
        sizes = tuple(tuple(x.shape[2:]) for x in self.levels) if self.subsampled else None
        return Geometry(self.spacings, self.subsampled_from, sizes, self.voxel_size)

    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        name = f"{function.__name__}"  # formatted, it is a constant to torch.compile
        with torch._C.DisableTorchFunctionSubclass():
            return _apply(function, name, args, kwargs or {})

    def __repr__(self) -> str:
        shapes = [tuple(level.shape) for level in self.levels]
        return f"ScaleSpace(levels={shapes}, spacings={self.spacings})"


class StackedScaleSpace(Tensor, ScaleSpace):  # type: ignore[misc]
    """A `ScaleSpace` that is the tensor it stands for."""

    _sizes: tuple[Size, ...] | None
    _source: Tensor | None = None
    """The plain tensor of which this is a view."""

    @property
    def levels(self) -> tuple[Tensor, ...]:
        return tuple(_split(self.tensor(), self.geometry))

    def tensor(self) -> Tensor:
        with torch._C.DisableTorchFunctionSubclass():
            return self._in_graph()[...]

    def _in_graph(self) -> Tensor:
        """`torch.func.grad` makes the source differentiable only after this view was taken."""
        if torch.compiler.is_compiling() or self._source is None:
            return self
        return self._source if self._source.requires_grad and self.grad_fn is None else self

    def stacked(self) -> ScaleSpace:
        return self

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.spacings, self.subsampled_from, self._sizes, self.voxel_size)

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):  # type: ignore[no-untyped-def]
        return ScaleSpace.__torch_function__(function, types, args, kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> ScaleSpace:
        if not self.is_leaf:
            raise RuntimeError("only a scale-space without a history can be copied; detach it")
        twin = label(self.tensor().detach().clone(), self.geometry)
        cast(Tensor, twin).requires_grad_(self.requires_grad)
        return twin

    def __repr__(self) -> str:  # type: ignore[override]
        if self.subsampled:
            return ScaleSpace.__repr__(self)
        return f"ScaleSpace({self.tensor()!r}, spacings={self.spacings})"


def _octaves(count: int) -> tuple[float, ...]:
    return tuple(2.0**k for k in range(count))


def _is_traced(x: Tensor) -> bool:
    """The stand-ins that PyTorch traces with cannot be given another class."""
    if torch.compiler.is_dynamo_compiling():  # which follows subclasses by itself
        return False
    return torch.compiler.is_exporting() or isinstance(x, FakeTensor)


def _split(x: Tensor, geometry: Geometry) -> Sequence[Tensor]:
    return x.unbind(2) if geometry.sizes is None else unpack_levels(x, geometry.sizes)


def label(x: Tensor, geometry: Geometry) -> ScaleSpace:
    """The scale-space that x stands for."""
    if _is_traced(x):
        spacings, size, _, voxel_size = geometry
        return ScaleSpace(_split(x, geometry), spacings, size, voxel_size)
    space = x.as_subclass(StackedScaleSpace)
    space.spacings, space.subsampled_from, space._sizes, space.voxel_size = geometry
    if not torch.compiler.is_compiling():
        space._source = x
    return space


def _label_if_fitting(x: Any, geometry: Geometry, ndim: int) -> Any:
    if not isinstance(x, Tensor) or isinstance(x, ScaleSpace) or x.ndim != ndim:
        return x
    spacings, _, sizes, _ = geometry
    length = len(spacings) if sizes is None else sum(map(math.prod, sizes))
    return label(x, geometry) if x.shape[2] == length else x


def _operand(space: ScaleSpace) -> Tensor:
    """The tensor itself, for autograd's sake; but torch.compile forgets its class if it changes."""
    if isinstance(space, StackedScaleSpace) and not torch.compiler.is_dynamo_compiling():
        return space._in_graph()
    return space.tensor()


def _apply(
    function: Callable[..., Any], name: str, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """A function of tensors, on arguments among which are scale-spaces."""
    found: list[tuple[ScaleSpace, Tensor]] = []

    def as_tensors(value: Any) -> Any:
        if isinstance(value, ScaleSpace):
            found.append((value, _operand(value)))
            return found[-1][1]
        return type(value)(map(as_tensors, value)) if type(value) in (list, tuple) else value

    def labelled(value: Any) -> Any:
        if type(value) in (list, tuple) or type(value).__module__ == "torch.return_types":
            return type(value)([labelled(item) for item in value])
        for geometry in geometries:
            value = _label_if_fitting(value, geometry, x.ndim)
        return value

    given, args = args, as_tensors(tuple(args))
    kwargs = {key: as_tensors(value) for key, value in kwargs.items()}
    if not found or name == "grad" or (name == "__get__" and function == _GET_BASE):
        return function(*args, **kwargs)
    space, x = found[0]
    if space.subsampled and not propagation.ignores_positions(name, args, kwargs, x.ndim):
        raise ValueError(
            f"{name} needs levels of one size, but these are subsampled; "
            "apply it to each with .map(function), or to .aligned()"
        )
    result = function(*args, **kwargs)
    if propagation.works_in_place(name, kwargs) and args and x is args[0]:
        if not isinstance(space, Tensor):
            space._levels = tuple(_split(x, space.geometry))
        return space
    if propagation.moves_levels(name, args, kwargs, x.ndim):
        return _with_moved_spacings(result, function, given, kwargs)
    # The finest that fits: a difference of neighbouring levels lies on the lower one.
    geometries = sorted((other.geometry for other, _ in found), key=lambda g: g.spacings)
    if name == "__getitem__" and not space.subsampled:
        kept = propagation.selected(space.spacings, args[1], x.ndim)
        geometries = [space.geometry._replace(spacings=kept)]
    return labelled(result)


def _with_moved_spacings(
    result: Any, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """What the function does to the levels, it does to a tensor of their spacings too."""
    is_joining = isinstance(args[0], (list, tuple))
    spaces = args[0] if is_joining else [args[0]]
    if not all(isinstance(space, ScaleSpace) for space in spaces):
        return result
    axes = [1] * (spaces[0].levels[0].ndim - 2)
    rows = [torch.tensor(s.spacings, device=s.device).view(1, 1, -1, *axes) for s in spaces]
    moved = function(rows if is_joining else rows[0], *args[1:], **kwargs)

    def labelled(part: Tensor, row: Tensor) -> Any:
        return label(
            part, Geometry(tuple(row.flatten().tolist()), None, None, spaces[0].voxel_size)
        )

    return (
        labelled(result, moved)
        if isinstance(moved, Tensor)
        else tuple(map(labelled, result, moved))
    )


def _tensor_attribute(name: str) -> Any:
    """A method or property of tensors, for a scale-space whose levels are apart."""
    if not callable(getattr(Tensor, name)):
        return property(lambda space: getattr(space.tensor(), name))

    def method(*args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            return _apply(getattr(Tensor, name), name, args, kwargs)

    return method


for _name in propagation.ATTRIBUTES:
    setattr(ScaleSpace, _name, _tensor_attribute(_name))
