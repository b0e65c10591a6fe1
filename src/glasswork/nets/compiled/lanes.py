"""Vectors of float32 that live in registers, for numba: it cannot keep a tile of sums there by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

#: Two AVX-512 registers.
LANES = 32
# numba keys its cache by this same tuple, so a kernel is never loaded on a processor with other features.
HAS_WIDE_REGISTERS = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]

_INDEX = ir.IntType(32)
_FLOATS, _MASK = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(1), LANES)


class _Vector(types.Type):
    pass


_VECTOR = _Vector("Lanes")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _everywhere(builder: Any, value: Any) -> Any:
    blank = ir.VectorType(value.type, LANES)(None)
    return builder.shuffle_vector(
        builder.insert_element(blank, value, _INDEX(0)), blank, ir.VectorType(_INDEX, LANES)(None)
    )


def _span(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """From an array, a start and a count: the address, its alignment, and which lanes are inside the count."""
    array, start, count = arguments[:3]
    address = builder.gep(context.make_array(signature.args[0])(context, builder, array).data, [start])
    positions = ir.VectorType(_INDEX, LANES)(list(range(LANES)))
    mask = builder.icmp_signed("<", positions, _everywhere(builder, builder.trunc(count, _INDEX)))
    return builder.bitcast(address, _FLOATS.as_pointer()), _INDEX(4), mask


@intrinsic
def zeros(typing: Any) -> Any:
    return _VECTOR(), lambda *_: _FLOATS(None)


@intrinsic
def load(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """`array[start:start + count]`, cut or filled with zeros to LANES values."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        span = _span(context, builder, signature, arguments)
        return _call(builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, *span, _FLOATS(None))

    return _VECTOR(array, types.int64, types.int64), build


@intrinsic
def store(typing: Any, array: Any, start: Any, count: Any, vector: Any) -> Any:
    """Write at most `count` values of `vector` at `array[start]`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        span = _span(context, builder, signature, arguments)
        _call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), arguments[3], *span)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.int64, _VECTOR), build


@intrinsic
def add_product(typing: Any, total: Any, factor: Any, vector: Any) -> Any:
    """`total + factor * vector`, for one number `factor`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, factor, vector = arguments
        return _call(
            builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, _everywhere(builder, factor), vector, total
        )

    return _VECTOR(_VECTOR, types.float32, _VECTOR), build
