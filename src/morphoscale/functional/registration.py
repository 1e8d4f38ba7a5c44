"""Making `ScaleSpace` known to PyTorch's transforms, export and `torch.load`."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C._functorch import is_functorch_wrapped_tensor
from torch.utils import _pytree as pytree

from morphoscale.functional.scale_space import Geometry, ScaleSpace, StackedScaleSpace, label


def register() -> None:
    """As a pytree of one leaf, so that `vmap` and `jacrev` add axes as to the plain tensor."""
    for form in (ScaleSpace, StackedScaleSpace):
        pytree.register_pytree_node(
            form,
            _flatten,
            _unflatten,
            flatten_with_keys_fn=_flatten_with_keys,
            serialized_type_name=f"morphoscale.{form.__name__}",
        )
    torch.serialization.add_safe_globals([StackedScaleSpace])


def _leaf(space: ScaleSpace) -> Tensor:
    """Its plain tensor. `torch.func` needs the same one each time, and none made on its level."""
    if torch.compiler.is_dynamo_compiling():
        return space.tensor()
    if isinstance(space, StackedScaleSpace) and space._source is not None:
        with torch._C.DisableTorchFunctionSubclass():
            is_mere_view = type(space.grad_fn).__name__ == "AliasBackward0"
            if is_mere_view or not space.requires_grad or space._in_graph() is not space:
                return space._source
    if is_functorch_wrapped_tensor(space if isinstance(space, Tensor) else space.levels[0]):
        return space.tensor()
    with torch._C._DisableFuncTorch():
        return space.tensor()


def _flatten(space: ScaleSpace) -> tuple[list[Tensor], Geometry]:
    return [_leaf(space)], space.geometry


def _flatten_with_keys(space: ScaleSpace) -> tuple[list[tuple[Any, Tensor]], Geometry]:
    return [(pytree.SequenceKey(0), _leaf(space))], space.geometry


def _unflatten(leaves: Iterable[Any], geometry: Sequence[Any]) -> Any:
    [x] = leaves
    if not isinstance(x, Tensor) or x.ndim < 3:
        return x
    spacings, *rest = geometry  # lists, once an exported program has been through JSON
    return label(x, Geometry(tuple(spacings), *rest))
