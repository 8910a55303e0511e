"""Eight floats, or four doubles, that a kernel treats as one value.

An item has few coordinates, and a round of boosting few labels. On loops so short, LLVM's own vectoriser spends more
on its checks than on the work, and it reorders sums only under `fastmath`, by the processor's width. These
operations go lane by lane, and round alike on every processor. They work only inside kernels, and check no bounds.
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

from dcomp.base.runtime.arrays import Floats, aligned_zeros
from dcomp.base.runtime.jit import kernel

LANES, DOUBLE_LANES = 8, 4

Lanes = Any

_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)
_SHORTS = ir.VectorType(ir.IntType(16), LANES)
_DOUBLES, _LONGS = (ir.VectorType(each, DOUBLE_LANES) for each in (ir.DoubleType(), ir.IntType(64)))


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any) -> None:
        self.number = number
        super().__init__(f"Lanes({number})")

    @property
    def vector(self) -> Any:
        return _FLOATS if self.number == types.float32 else _DOUBLES


_floats, _doubles = _LanesType(types.float32), _LanesType(types.float64)
# Counts travel in lanes of doubles, as the bits of integers.
_LANES_OF = {types.float32: _floats, types.float64: _doubles, types.int64: _doubles}
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def padded(n_columns: int) -> int:
    """The least width of whole lanes that holds so many columns."""
    return max(-(-n_columns // LANES), 1) * LANES


def widened(values: NDArray[Any], width: int | None = None) -> Floats:
    """A copy of a matrix, filled up with zeros to whole lanes, which starts on a cache line."""
    matrix = aligned_zeros(len(values), width or padded(values.shape[1]))
    matrix[:, : values.shape[1]] = values
    return matrix


def _operation(emit: Callable[..., Any], *, returns: Any = None, default: Any = _floats) -> Any:
    """An intrinsic on lanes of one type. A plain number stands for copies of itself, by `default` as floats."""

    def typed(*kinds: Any) -> Any:
        lanes, *others = {kind for kind in kinds if isinstance(kind, _LanesType)} or {default}

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return emit(
                builder,
                *(_spread(context, builder, lanes, *each) for each in zip(kinds, values, strict=True)),
            )

        return None if others else ((returns or lanes)(*kinds), generate)

    # numba reads the number of arguments from the function.
    by_count = (
        lambda _, a: typed(a),
        lambda _, a, b: typed(a, b),
        lambda _, a, b, c: typed(a, b, c),
        lambda _, a, b, c, d: typed(a, b, c, d),
    )
    return intrinsic(by_count[emit.__code__.co_argcount - 2])


def _spread(context: Any, builder: Any, lanes: Any, kind: Any, value: Any) -> Any:
    if kind == lanes:
        return value
    first = builder.insert_element(
        lanes.vector(None), context.cast(builder, value, kind, lanes.number), _INT(0)
    )
    return _shuffle(builder, first, [0] * lanes.vector.count)


def _shuffle(builder: Any, value: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.VectorType(_INT, len(order))(order))


def _call(builder: Any, name: str, value: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v8f32"), [value]
    )


def _total(builder: Any, value: Any) -> Any:
    for half in (4, 2, 1):
        value = builder.fadd(value, _shuffle(builder, value, [lane ^ half for lane in range(LANES)]))
    return builder.extract_element(value, _INT(0))


def _neighbour_sums(builder: Any, one: Any, two: Any) -> Any:
    evens, odds = (builder.shuffle_vector(one, two, _INTS(list(range(at, 2 * LANES, 2)))) for at in (0, 1))
    return builder.fadd(evens, odds)


def _times_power_of_two(builder: Any, value: Any, exponent: Any) -> Any:
    shift = builder.shl(builder.fptosi(exponent, _INTS), _INTS([23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(value, _INTS), shift), _FLOATS)


def _nearest_exponent(builder: Any, value: Any) -> Any:
    root_half = int(np.float32(0.5**0.5).view(np.int32))
    above = builder.sub(builder.bitcast(value, _INTS), _INTS([root_half] * LANES))
    return builder.sitofp(builder.ashr(above, _INTS([23] * LANES)), _FLOATS)


def _by_sign(builder: Any, signed: Any, if_plus: Any, if_minus: Any) -> Any:
    minus = builder.icmp_signed("<", builder.bitcast(signed, _LONGS), _LONGS([0] * DOUBLE_LANES))
    return builder.select(minus, if_minus, if_plus)


def _count_larger(builder: Any, counts: Any, signed: Any, threshold: Any) -> Any:
    size = builder.and_(builder.bitcast(signed, _LONGS), _LONGS([2**63 - 1] * DOUBLE_LANES))
    above = builder.fcmp_ordered(">", builder.bitcast(size, _DOUBLES), threshold)
    return builder.bitcast(
        builder.add(builder.bitcast(counts, _LONGS), builder.zext(above, _LONGS)), _DOUBLES
    )


spread = _operation(lambda builder, one: one)
spread_double = _operation(lambda builder, one: one, default=_doubles)
larger = _operation(lambda b, one, two: b.select(b.fcmp_ordered(">", one, two), one, two))
smaller = _operation(lambda b, one, two: b.select(b.fcmp_ordered("<", one, two), one, two))
if_greater = _operation(lambda b, one, two, then, other: b.select(b.fcmp_ordered(">", one, two), then, other))

# For floats.
total = _operation(_total, returns=types.float32)
sqrt = _operation(lambda builder, one: _call(builder, "sqrt", one))
# The sums of lanes 0 and 1, 2 and 3, ... of one value and then of another. Seven such calls total eight values.
neighbour_sums = _operation(_neighbour_sums)
_floor = _operation(lambda builder, one: _call(builder, "floor", one))
_ldexp = _operation(_times_power_of_two)
_exponent = _operation(_nearest_exponent)

# For doubles. `by_sign` chooses by the sign bit. `count_larger` adds one to counts where |signed| > threshold: they
# start at `spread_double(0.0)`, and are stored as int64.
by_sign = _operation(_by_sign)
count_larger = _operation(_count_larger)


def _define(symbols: tuple[Any, ...], instruction: str) -> None:
    apply = _operation(lambda builder, one, two: getattr(builder, instruction)(one, two))
    for symbol in symbols:
        overload(symbol)(
            lambda one, two: (lambda one, two: apply(one, two)) if {one, two} & {_floats, _doubles} else None
        )


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv,), "fdiv")


def _address(context: Any, builder: Any, signature: Any, values: Any, pointee: Any) -> Any:
    """Positions count through a contiguous array of any shape, as if it were flat."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    position = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [position]), pointee.as_pointer())


def _lanes_in(array: Any) -> Any:
    return _LANES_OF.get(array.dtype) if array.layout == "C" else None


def _load(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, lanes.vector)
        return builder.load(address, align=array.dtype.bitwidth // 8, typ=lanes.vector)

    lanes = _lanes_in(array)
    return (lanes(array, position), generate) if lanes else None


def _store(_: Any, array: Any, position: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, lanes.vector)
        builder.store(
            _spread(context, builder, lanes, value, values[2]), address, align=array.dtype.bitwidth // 8
        )

    lanes = _lanes_in(array)
    return (types.void(array, position, value), generate) if lanes else None


def _load_whole(_: Any, array: Any, position: Any) -> Any:
    """From 16-bit integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, _SHORTS)
        return builder.sitofp(builder.sext(builder.load(address, align=2, typ=_SHORTS), _INTS), _FLOATS)

    return (_floats(array, position), generate) if array.dtype == types.int16 else None


def _store_whole(_: Any, array: Any, position: Any, value: Any) -> Any:
    """As the nearest 16-bit integers, in whose range they must lie."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        nearest = _call(builder, "floor", builder.fadd(values[2], _FLOATS([0.5] * LANES)))
        address = _address(context, builder, signature, values, _SHORTS)
        builder.store(builder.trunc(builder.fptosi(nearest, _INTS), _SHORTS), address, align=2)

    return (types.void(array, position, _floats), generate) if array.dtype == types.int16 else None


def _prefetch(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, _INT(0), _INT(3), _INT(1)])

    return types.void(array, position), generate


load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
load_whole: Any = intrinsic(_load_whole)
store_whole: Any = intrinsic(_store_whole)
prefetch: Any = intrinsic(_prefetch)


@kernel(inline=True)
def exp(value: Lanes) -> Lanes:
    """Right to six digits between -40 and 40, and constant beyond."""
    value = smaller(larger(value, -40.0), 40.0)
    twos = _floor(value * 1.4426950409 + 0.5)
    rest = value - twos * 0.6931471806
    tail = 1 / 6 + rest * (1 / 24 + rest * (1 / 120 + rest * (1 / 720)))
    return _ldexp(1.0 + rest * (1.0 + rest * (0.5 + rest * tail)), twos)


@kernel(inline=True)
def log(value: Lanes) -> Lanes:
    """Right to six digits, for positive numbers."""
    twos = _exponent(value)
    rest = _ldexp(value, 0.0 - twos)
    ratio = (rest - 1.0) / (rest + 1.0)
    square = ratio * ratio
    return twos * 0.6931471806 + ratio * (2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))
