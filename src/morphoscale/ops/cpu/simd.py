"""A vector of 16 numbers for numba kernels.

LLVM does not vectorise the short channel loops of these kernels by itself. It lowers this type to
whatever the processor has: one AVX-512 register, two AVX2 or four NEON.

`load` and `store` take a flat index into a contiguous array and touch `min(count, LANES)`
elements. They convert: uint16 holds bfloat16, int16 holds float16, and other integer arrays hold
whole numbers. Vectors support `+ - * < > == != & |`, with each other and with scalars.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from morphoscale.ops.cpu.compiler import inline, intrinsic

LANES = 16
_I1, _I16, _I32 = ir.IntType(1), ir.IntType(16), ir.IntType(32)
_F32, _F64 = ir.FloatType(), ir.DoubleType()
_LLVM = {types.boolean: _I1, types.float32: _F32, types.float64: _F64}


class Vector(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Vector({element})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, _lanes(_LLVM[vector.element]))


def _lanes(element: ir.Type) -> ir.VectorType:
    return ir.VectorType(element, LANES)


def _all(value: int) -> ir.Constant:
    return ir.Constant(_lanes(_I32), [value] * LANES)


def _broadcast(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(_lanes(scalar.type)(ir.Undefined), scalar, _I32(0))
    return builder.shuffle_vector(single, single, _all(0))


def _coerce(context: Any, builder: Any, value: Any, kind: Any, target: Vector) -> Any:
    if not isinstance(kind, Vector):
        return _broadcast(builder, context.cast(builder, value, kind, target.element))
    if kind == target:
        return value
    resize = builder.fpext if target.element == types.float64 else builder.fptrunc
    return resize(value, _lanes(_LLVM[target.element]))


def _widest(*kinds: Any) -> Vector:
    elements = [kind.element for kind in kinds if isinstance(kind, Vector)] or [types.float32]
    return Vector(types.float64 if types.float64 in elements else elements[0])


def _vector_of(array: Any) -> Vector:
    return Vector(types.float64 if array.dtype == types.float64 else types.float32)


def _call(builder: Any, name: str, result: ir.Type, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _access(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: Any) -> Any:
    """The address of a vector, whether all its lanes count, the mask of those that do, its name."""
    element = context.get_data_type(kind.dtype)
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    lanes = ir.Constant(_lanes(_I32), list(range(LANES)))
    mask = builder.icmp_signed("<", lanes, _broadcast(builder, builder.trunc(count, _I32)))
    whole = builder.icmp_signed(">=", count, count.type(LANES))
    address = builder.bitcast(first, _lanes(element).as_pointer())
    return address, whole, mask, f"v{LANES}{element.intrinsic_name}.p0"


def _converts_float16(context: Any) -> bool:
    """On x86 without F16C, LLVM calls helpers that numba does not link, and the process aborts."""
    triple, _, features = context.codegen().magic_tuple()
    return not triple.startswith("x86") or "+f16c" in features


_REBIAS = (127 - 15) << 23
_SMALLEST_NORMAL, _OVERFLOW, _INFINITY = (127 - 14) << 23, (127 + 16) << 23, 255 << 23
_ONE_HALF = 126 << 23  # between ½ and 1, float32 counts in float16's subnormal steps of 2⁻²⁴


def _from_float16(context: Any, builder: Any, raw: Any) -> Any:
    if _converts_float16(context):
        return builder.fpext(builder.bitcast(raw, _lanes(ir.HalfType())), _lanes(_F32))
    bits = builder.zext(raw, _lanes(_I32))
    magnitude = builder.and_(bits, _all(0x7FFF))
    normal = builder.add(builder.shl(magnitude, _all(13)), _all(_REBIAS))
    steps = builder.bitcast(builder.or_(magnitude, _all(_ONE_HALF)), _lanes(_F32))
    subnormal = builder.fsub(steps, builder.bitcast(_all(_ONE_HALF), _lanes(_F32)))
    is_subnormal = builder.icmp_signed("<", magnitude, _all(0x400))
    is_finite = builder.icmp_signed("<", magnitude, _all(0x7C00))
    result = builder.select(is_finite, normal, builder.or_(normal, _all(_INFINITY)))
    result = builder.select(is_subnormal, builder.bitcast(subnormal, _lanes(_I32)), result)
    sign = builder.shl(builder.xor(bits, magnitude), _all(16))
    return builder.bitcast(builder.or_(result, sign), _lanes(_F32))


def _to_float16(context: Any, builder: Any, value: Any) -> Any:
    if _converts_float16(context):
        return builder.bitcast(builder.fptrunc(value, _lanes(ir.HalfType())), _lanes(_I16))
    bits = builder.bitcast(value, _lanes(_I32))
    magnitude = builder.and_(bits, _all(0x7FFFFFFF))
    normal = _round_off(builder, builder.sub(magnitude, _all(_REBIAS)), 13)
    steps = builder.fadd(*(builder.bitcast(x, _lanes(_F32)) for x in (magnitude, _all(_ONE_HALF))))
    subnormal = builder.sub(builder.bitcast(steps, _lanes(_I32)), _all(_ONE_HALF))
    is_subnormal = builder.icmp_signed("<", magnitude, _all(_SMALLEST_NORMAL))
    is_in_range = builder.icmp_signed("<", magnitude, _all(_OVERFLOW))
    is_nan = builder.icmp_signed(">", magnitude, _all(_INFINITY))
    result = builder.select(is_in_range, normal, builder.select(is_nan, _all(0x7E00), _all(0x7C00)))
    result = builder.select(is_subnormal, subnormal, result)
    sign = builder.lshr(builder.xor(bits, magnitude), _all(16))
    return builder.trunc(builder.or_(result, sign), _lanes(_I16))


def _round_off(builder: Any, bits: Any, count: int) -> Any:
    """Drop the last `count` bits, rounding to nearest with ties to even."""
    odd = builder.and_(builder.lshr(bits, _all(count)), _all(1))
    almost_half = _all(2 ** (count - 1) - 1)
    return builder.lshr(builder.add(bits, builder.add(odd, almost_half)), _all(count))


def _decode(context: Any, builder: Any, raw: Any, dtype: Any) -> Any:
    if dtype == types.uint16:
        return builder.bitcast(builder.shl(builder.zext(raw, _lanes(_I32)), _all(16)), _lanes(_F32))
    if dtype == types.int16:
        return _from_float16(context, builder, raw)
    if dtype in types.integer_domain:
        return (builder.sitofp if dtype.signed else builder.uitofp)(raw, _lanes(_F32))
    return raw


def _encode(context: Any, builder: Any, value: Any, dtype: Any) -> Any:
    if dtype == types.uint16:
        rounded = _round_off(builder, builder.bitcast(value, _lanes(_I32)), 16)
        is_nan = builder.fcmp_unordered("uno", value, value)
        return builder.trunc(builder.select(is_nan, _all(0x7FC0), rounded), _lanes(_I16))
    if dtype == types.int16:
        return _to_float16(context, builder, value)
    if dtype in types.integer_domain:
        whole = builder.fptosi(value, _lanes(_I32))
        return builder.trunc(whole, _lanes(ir.IntType(dtype.bitwidth)))
    return value


@intrinsic
def load(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """Lanes from `count` on are 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, whole, mask, name = _access(context, builder, array, *arguments)
        stored = _lanes(context.get_data_type(array.dtype))
        raw = cgutils.alloca_once(builder, stored)
        with builder.if_else(whole, likely=True) as (all_lanes, some_lanes):
            with all_lanes:
                builder.store(builder.load(address, align=1, typ=stored), raw)
            with some_lanes:
                masked = (address, _I32(1), mask, stored(None))
                builder.store(_call(builder, f"llvm.masked.load.{name}", stored, *masked), raw)
        return _decode(context, builder, builder.load(raw), array.dtype)

    return _vector_of(array)(array, types.intp, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, count: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, whole, mask, name = _access(context, builder, array, *arguments[:3])
        converted = _coerce(context, builder, arguments[3], value, _vector_of(array))
        raw = _encode(context, builder, converted, array.dtype)
        with builder.if_else(whole, likely=True) as (all_lanes, some_lanes):
            with all_lanes:
                builder.store(raw, address, align=1)
            with some_lanes:
                masked = (raw, address, _I32(1), mask)
                _call(builder, f"llvm.masked.store.{name}", ir.VoidType(), *masked)

    return types.none(array, types.intp, types.intp, value), generate


@intrinsic
def splat(typing: Any, value: Any, like: Any) -> Any:
    """`value` in every lane, at the precision at which the array `like` loads."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _coerce(context, builder, arguments[0], value, signature.return_type)

    return _vector_of(like)(value, like), generate


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    result = _widest(chosen, otherwise)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _coerce(context, builder, arguments[1], chosen, result)
        second = _coerce(context, builder, arguments[2], otherwise, result)
        return builder.select(arguments[0], first, second)

    return result(mask, chosen, otherwise), generate


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = arguments[0]
        for distance in (8, 4, 2, 1):
            partners = ir.Constant(_lanes(_I32), [lane ^ distance for lane in range(LANES)])
            value = builder.fadd(value, builder.shuffle_vector(value, value, partners))
        return builder.extract_element(value, _I32(0))

    return vector.element(vector), generate


@inline
def scratch(vectors: int, like: np.ndarray) -> np.ndarray:
    """Zeros as (vectors, LANES), placed so that no vector straddles two cache lines."""
    memory = np.zeros((vectors + 1) * LANES, like.dtype)
    skip = (64 - np.int64(memory.ctypes.data) % 64) % 64 // like.itemsize
    return memory[skip : skip + vectors * LANES].reshape(vectors, LANES)


def _define(operation: Any, emit: Callable[[Any, Any, Any], Any], compares: bool = False) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        common = _widest(left, right)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = zip(arguments, signature.args)
            return emit(builder, *(_coerce(context, builder, *pair, common) for pair in operands))

        return (Vector(types.boolean) if compares else common)(left, right), generate

    @overload(operation, strict=False, jit_options={"forceinline": True})
    def _(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: apply(left, right)
        return None


# `contract` lets a product and a sum fuse. A difference never does, which keeps the morphology
# bit for bit equal to its definition.
_define(operator.add, lambda b, x, y: b.fadd(x, y, flags=["contract"]))
_define(operator.iadd, lambda b, x, y: b.fadd(x, y, flags=["contract"]))
_define(operator.mul, lambda b, x, y: b.fmul(x, y, flags=["contract"]))
_define(operator.sub, lambda b, x, y: b.fsub(x, y))
_define(operator.or_, lambda b, x, y: b.or_(x, y))
_define(operator.and_, lambda b, x, y: b.and_(x, y))
_define(operator.lt, lambda b, x, y: b.fcmp_ordered("<", x, y), compares=True)
_define(operator.gt, lambda b, x, y: b.fcmp_ordered(">", x, y), compares=True)
_define(operator.eq, lambda b, x, y: b.fcmp_ordered("==", x, y), compares=True)
_define(operator.ne, lambda b, x, y: b.fcmp_unordered("!=", x, y), compares=True)
