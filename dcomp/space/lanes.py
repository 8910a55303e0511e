"""Eight float32 numbers that a kernel treats as one.

An item has 8 to 128 coordinates. On loops so short, LLVM's own vectoriser spends more on its checks than on
the work, and it reorders sums only under `fastmath`, by the processor's width. These operations are the
same on every processor. They work only inside kernels, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from dcomp.runtime.jit import kernel

LANES = 8

Floats = NDArray[np.float32]
Lanes = Any

_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)
_CACHE_LINE = 64


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def padded(n_columns: int) -> int:
    """The least width of whole lanes that holds so many columns."""
    return max(-(-n_columns // LANES), 1) * LANES


def widened(values: NDArray[Any], width: int | None = None) -> Floats:
    """A copy of a matrix, filled up with zeros to whole lanes, which starts on a cache line."""
    matrix = aligned_zeros(len(values), width or padded(values.shape[1]))
    matrix[:, : values.shape[1]] = values
    return matrix


def aligned_zeros(n_rows: int, width: int) -> Floats:
    """A row of 16 numbers then costs one cache miss, not two."""
    room = np.zeros(n_rows * width + _CACHE_LINE, np.float32)
    start = -room.ctypes.data % _CACHE_LINE // room.itemsize
    return room[start : start + n_rows * width].reshape(n_rows, width)


def _operation(returns: Any, emit: Callable[..., Any]) -> Any:
    """An intrinsic of one or two lanes. A plain number stands for eight copies of itself."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(
            builder, *(_spread(context, builder, *each) for each in zip(signature.args, values, strict=True))
        )

    if emit.__code__.co_argcount == 2:
        return intrinsic(lambda _, one: (returns(one), generate))
    return intrinsic(lambda _, one, two: (returns(one, two), generate))


def _spread(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _lanes:
        return value
    number = context.cast(builder, value, kind, types.float32)
    return _shuffle(builder, builder.insert_element(_FLOATS(None), number, _INT(0)), [0] * LANES)


def _shuffle(builder: Any, value: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(value, value, _INTS(order))


def _call(builder: Any, name: str, value: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v8f32"), [value]
    )


def _total(builder: Any, value: Any) -> Any:
    for half in (4, 2, 1):
        value = builder.fadd(value, _shuffle(builder, value, [lane ^ half for lane in range(LANES)]))
    return builder.extract_element(value, _INT(0))


def _times_power_of_two(builder: Any, value: Any, exponent: Any) -> Any:
    shift = builder.shl(builder.fptosi(exponent, _INTS), _INTS([23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(value, _INTS), shift), _FLOATS)


def _nearest_exponent(builder: Any, value: Any) -> Any:
    root_half = int(np.float32(0.5**0.5).view(np.int32))
    above = builder.sub(builder.bitcast(value, _INTS), _INTS([root_half] * LANES))
    return builder.sitofp(builder.ashr(above, _INTS([23] * LANES)), _FLOATS)


spread = _operation(_lanes, lambda builder, one: one)
total = _operation(types.float32, _total)
sqrt = _operation(_lanes, lambda builder, one: _call(builder, "sqrt", one))
larger = _operation(_lanes, lambda b, one, two: b.select(b.fcmp_ordered(">", one, two), one, two))
smaller = _operation(_lanes, lambda b, one, two: b.select(b.fcmp_ordered("<", one, two), one, two))
_floor = _operation(_lanes, lambda builder, one: _call(builder, "floor", one))
_ldexp = _operation(_lanes, _times_power_of_two)
_exponent = _operation(_lanes, _nearest_exponent)


def _define(symbols: tuple[Any, ...], instruction: str) -> None:
    apply = _operation(_lanes, lambda builder, one, two: getattr(builder, instruction)(one, two))
    for symbol in symbols:
        overload(symbol)(
            lambda one, two: (lambda one, two: apply(one, two)) if _lanes in (one, two) else None
        )


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv,), "fdiv")


def _address(context: Any, builder: Any, signature: Any, values: Any, pointee: Any = _FLOATS) -> Any:
    """Positions count through a contiguous array of any shape, as if it were flat."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    position = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [position]), pointee.as_pointer())


def _holds_floats(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _load(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_FLOATS)

    return (_lanes(array, position), generate) if _holds_floats(array) else None


def _store(_: Any, array: Any, position: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = _spread(context, builder, signature.args[2], values[2])
        builder.store(lanes, _address(context, builder, signature, values), align=4)

    return (types.void(array, position, value), generate) if _holds_floats(array) else None


def _prefetch(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, _INT(0), _INT(3), _INT(1)])

    return types.void(array, position), generate


load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
prefetch: Any = intrinsic(_prefetch)


@kernel
def exp(value: Lanes) -> Lanes:
    """Right to six digits between -40 and 40, and constant beyond."""
    value = smaller(larger(value, -40.0), 40.0)
    twos = _floor(value * 1.4426950409 + 0.5)
    rest = value - twos * 0.6931471806
    tail = 1 / 6 + rest * (1 / 24 + rest * (1 / 120 + rest * (1 / 720)))
    return _ldexp(1.0 + rest * (1.0 + rest * (0.5 + rest * tail)), twos)


@kernel
def log(value: Lanes) -> Lanes:
    """Right to six digits, for positive numbers."""
    twos = _exponent(value)
    rest = _ldexp(value, 0.0 - twos)
    ratio = (rest - 1.0) / (rest + 1.0)
    square = ratio * ratio
    return twos * 0.6931471806 + ratio * (2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))
