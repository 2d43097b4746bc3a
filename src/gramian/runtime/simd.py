"""SIMD vectors as values in Numba code, for the loops that no compiler vectorises unaided.

A vector spans several machine registers, which keeps that many independent sums in flight.
`+ - * /` work lane by lane, and a scalar operand takes the vector's own precision. LLVM lowers
the types for any processor. Loads and stores take a `raw` pointer and an offset.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike


def _register_bytes() -> int:
    # Numba keys its cache on these same features, so cached code agrees with this width.
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 64 if "+avx512f" in features else 32 if "+avx" in features else 16


WIDE_BYTES = 8 * _register_bytes()
NARROW_BYTES = 2 * _register_bytes()


def lanes(dtype: DTypeLike) -> int:
    """How many numbers a wide vector holds."""
    return WIDE_BYTES // np.dtype(dtype).itemsize


def padded(count: int, dtype: DTypeLike) -> int:
    """`count`, rounded up to whole wide vectors."""
    return count + -count % lanes(dtype)


def aligned_empty(count: int, dtype: DTypeLike) -> np.ndarray:
    """A flat array that starts on a cache line, so that no load straddles two."""
    raw = np.empty(count + 16, dtype)
    skip = -raw.__array_interface__["data"][0] % 64 // raw.itemsize
    return raw[skip : skip + count]


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _constant(like: Any, value: Any) -> Any:
    return ir.Constant(like, [value] * like.count)


def _shuffle(builder: Any, vector: Any, order: Any) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order))
    return builder.shuffle_vector(vector, vector, mask)


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """`value` as a vector: a scalar fills every lane."""
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, vector.dtype)
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * vector.count)


def _lanewise(emit: Callable[..., Any], function: Any = None) -> Any:
    """Make `emit(builder, *vectors)` callable on any mix of vectors and scalars."""
    operands = list(inspect.signature(emit).parameters.values())[1:]
    function = function or emit

    def result(*kinds: Any) -> Vector | None:
        return next((kind for kind in kinds if isinstance(kind, Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(values, signature.args, strict=True)
        vector = signature.return_type
        return emit(builder, *(_spread(context, builder, v, k, vector) for v, k in given))

    result.__signature__ = inspect.Signature(operands)  # type: ignore[attr-defined]
    type_callable(function)(lambda context: result)
    for position in range(len(operands)):
        later = [types.Any] * (len(operands) - position - 1)
        lower_builtin(function, *[types.Number] * position, Vector, *later)(lower)
    return function


_FUSE = ("contract",)  # a * b + c may be one instruction, but no sum is reordered
_lanewise(lambda builder, a, b: builder.fadd(a, b, flags=_FUSE), operator.add)
_lanewise(lambda builder, a, b: builder.fsub(a, b, flags=_FUSE), operator.sub)
_lanewise(lambda builder, a, b: builder.fmul(a, b, flags=_FUSE), operator.mul)
_lanewise(lambda builder, a, b: builder.fdiv(a, b), operator.truediv)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


maximum = _lanewise(_larger)  # b where a is NaN


@_lanewise
def where_greater(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@_lanewise
def filled(builder: Any, like: Any, value: Any) -> Any:
    return value


@_lanewise
def lane_numbers(builder: Any, like: Any) -> Any:
    return ir.Constant(like.type, [float(lane) for lane in range(like.type.count)])


def _call(builder: Any, function: str, a: Any) -> Any:
    name = f"llvm.{function}.v{a.type.count}{a.type.element.intrinsic_name}"
    signature = ir.FunctionType(a.type, [a.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [a])


@_lanewise
def magnitude(builder: Any, a: Any) -> Any:
    return _call(builder, "fabs", a)


@_lanewise
def square_root(builder: Any, a: Any) -> Any:
    return _call(builder, "sqrt", a)


@_lanewise
def exp2(builder: Any, t: Any) -> Any:
    """2**t for t <= 0 to an ulp, never so small that products with it are subnormal."""
    is_float32 = isinstance(t.type.element, ir.FloatType)
    bits, mantissa, degree, floor = (32, 23, 5, -80.0) if is_float32 else (64, 52, 10, -800.0)
    t = _larger(builder, t, _constant(t.type, floor))
    # Adding 1.5 * 2**mantissa rounds t to a whole number, which lands in the lowest bits.
    magic = _constant(t.type, 1.5 * 2.0**mantissa)
    whole = builder.fadd(t, magic)
    r = builder.fsub(t, builder.fsub(whole, magic))
    # 2**r = 1 + r p(r) on [-1/2, 1/2], with p interpolated at Chebyshev's nodes.
    nodes = np.cos(np.pi * (np.arange(4 * degree) + 0.5) / (4 * degree)) / 2
    terms = [*np.polyfit(nodes, np.expm1(nodes * np.log(2)) / nodes, degree).tolist(), 1.0]
    power = _constant(t.type, terms[0])
    for term in terms[1:]:
        product = builder.fmul(power, r, flags=_FUSE)
        power = builder.fadd(product, _constant(t.type, term), flags=_FUSE)
    integers = ir.VectorType(ir.IntType(bits), t.type.count)
    exponent = builder.shl(builder.bitcast(whole, integers), _constant(integers, mantissa))
    return builder.bitcast(builder.add(builder.bitcast(power, integers), exponent), t.type)


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    """The largest lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        v = values[0]
        while (half := v.type.count // 2) >= 1:
            low, high = range(half), range(half, 2 * half)
            v = _larger(builder, _shuffle(builder, v, low), _shuffle(builder, v, high))
        return builder.extract_element(v, ir.IntType(32)(0))

    return vector.dtype(vector), lower


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> Any:
    assert isinstance(signature.args[0], types.CPointer)
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(
        builder.gep(values[0], [offset]), context.get_value_type(vector).as_pointer()
    )


def _loader(size: int, widen: bool = False) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, offset: Any) -> Any:
        dtype = types.float64 if widen else array.dtype
        result = Vector(dtype, 8 * size // dtype.bitwidth)

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            stored = Vector(array.dtype, result.count)
            v = builder.load(_address(context, builder, signature, values, stored), align=4)
            return v if stored == result else builder.fpext(v, context.get_value_type(result))

        return result(array, offset), lower

    return load


load_wide = _loader(WIDE_BYTES)
load_narrow = _loader(NARROW_BYTES)
load_double = _loader(WIDE_BYTES, widen=True)  # a wide float64 vector from either precision
DOUBLE_LANES = lanes(np.float64)


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=4)
        return context.get_dummy_value()

    return (types.none(array, offset, vector), lower) if array.dtype == vector.dtype else None


def _counter(size: int) -> Any:
    @intrinsic
    def count(typing: Any, array: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return context.get_constant(types.intp, 8 * size // array.dtype.bitwidth)

        return types.intp(array), lower

    return count


wide_lanes = _counter(WIDE_BYTES)
narrow_lanes = _counter(NARROW_BYTES)
