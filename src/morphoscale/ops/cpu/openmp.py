"""Running a compiled kernel on PyTorch's own OpenMP team.

PyTorch's idle threads spin, so threads of our own would fight them for the cores, and each
hand-over of the GIL would cost as much as a small kernel. Here no Python runs inside the team.
"""

import ctypes
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils

from morphoscale.ops.cpu.compiler import intrinsic, kernel


def _entry_points() -> tuple[int | None, ...]:
    names = ("GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads")
    try:
        library = ctypes.CDLL(torch._C.__file__)
        return tuple(ctypes.cast(library[name], ctypes.c_void_p).value for name in names)
    except (OSError, AttributeError):
        return ()


ENTRY_POINTS = _entry_points()
"""Empty where PyTorch has no GNU-compatible OpenMP."""

_compiled: dict[tuple[Any, ...], tuple[Any, int]] = {}


def run(function: Any, parts: int, arguments: tuple[Any, ...]) -> None:
    key = (function, *map(_kind, arguments))
    if key not in _compiled:
        signature = (types.intp, types.intp, *map(numba.typeof, arguments))
        function.compile(signature)
        result = function.overloads[signature]
        address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        call = ((*ENTRY_POINTS, address, parts), arguments)
        _compiled[key] = _start_team.compile(tuple(map(numba.typeof, call))), address
    start_team, address = _compiled[key]
    if start_team((*ENTRY_POINTS, address, parts), arguments):
        raise MemoryError("a kernel could not allocate its scratch space")


def _kind(argument: Any) -> Any:
    """Tells numba's types apart, far faster than `numba.typeof`."""
    if isinstance(argument, np.ndarray):
        return argument.dtype, argument.ndim, argument.flags.num
    return tuple(map(type, argument)) if isinstance(argument, tuple) else type(argument)


@intrinsic
def _fork(typing: Any, header: Any, arguments: Any) -> Any:
    """Each thread calls the kernel for parts `thread, thread + threads, …`; True if any raised."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        int32, void = ir.IntType(32), ir.VoidType()
        frame = cgutils.alloca_once_value(
            builder, cgutils.make_anonymous_struct(builder, [*values, cgutils.false_byte])
        )

        def call(builder: Any, address: Any, result: Any, *given: Any) -> Any:
            kind = ir.FunctionType(result, [value.type for value in given])
            return builder.call(builder.inttoptr(address, kind.as_pointer()), given)

        worker = ir.Function(builder.module, ir.FunctionType(void, [frame.type]), "team_member")
        worker.linkage = "internal"
        member = ir.IRBuilder(worker.append_basic_block())
        fields = [cgutils.gep_inbounds(member, worker.args[0], 0, field) for field in range(3)]
        _, *queries, address, parts = cgutils.unpack_tuple(member, member.load(fields[0]))
        thread, threads = (member.sext(call(member, query, int32), parts.type) for query in queries)
        given = cgutils.unpack_tuple(member, member.load(fields[1]), len(arguments))
        kinds = (types.intp, types.intp, *arguments)
        convention = context.call_conv
        target = member.inttoptr(
            address, convention.get_function_type(types.none, kinds).as_pointer()
        )
        with cgutils.for_range_slice(member, thread, parts, threads) as (part, _):
            status, _ = convention.call_function(
                member, target, types.none, kinds, [part, parts, *given]
            )
            with member.if_then(status.is_error):
                member.store(cgutils.true_byte, fields[2])
        member.ret_void()

        parallel, *_, count = cgutils.unpack_tuple(builder, values[0])
        call(builder, parallel, void, worker, frame, builder.trunc(count, int32), int32(0))
        return cgutils.is_true(builder, builder.load(cgutils.gep_inbounds(builder, frame, 0, 2)))

    return types.boolean(header, arguments), generate


@kernel
def _start_team(header: tuple[int, ...], arguments: tuple[Any, ...]) -> bool:
    return _fork(header, arguments)
