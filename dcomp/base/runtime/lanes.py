"""Eight floats, sixteen (wide lanes), or four doubles, that a kernel treats as one value.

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

LANES, WIDE_LANES, DOUBLE_LANES = 8, 16, 4

Lanes = Any

_INT = ir.IntType(32)
_SHORT = ir.IntType(16)
_DOUBLES, _LONGS = (ir.VectorType(each, DOUBLE_LANES) for each in (ir.DoubleType(), ir.IntType(64)))


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any, count: int) -> None:
        self.number, self.count = number, count
        super().__init__(f"Lanes({number}, {count})")

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.FloatType(), self.count) if self.number == types.float32 else _DOUBLES


_floats, _wide = _LanesType(types.float32, LANES), _LanesType(types.float32, WIDE_LANES)
_doubles = _LanesType(types.float64, DOUBLE_LANES)
# Counts travel in lanes of doubles, as the bits of integers.
_LANES_OF = {types.float32: _floats, types.float64: _doubles, types.int64: _doubles}
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def padded(n_columns: int, lanes: int = LANES) -> int:
    """The least width of whole lanes that holds so many columns."""
    return max(-(-n_columns // lanes), 1) * lanes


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


def _like(value: Any, number: Any = _INT) -> Any:
    return ir.VectorType(number, value.type.count)


def _call(builder: Any, name: str, value: Any) -> Any:
    signature, name = ir.FunctionType(value.type, [value.type]), f"llvm.{name}.v{value.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [value])


def _total(builder: Any, value: Any) -> Any:
    half = count = value.type.count
    while half := half // 2:
        value = builder.fadd(value, _shuffle(builder, value, [lane ^ half for lane in range(count)]))
    return builder.extract_element(value, _INT(0))


def _totals(builder: Any, values: list[Any]) -> Any:
    """Lane k gets the total of value k. Each step halves the values, and the lanes that each still has."""
    order = ir.VectorType(_INT, WIDE_LANES)
    while half := len(values) // 2:
        own = [lane + WIDE_LANES * bool(lane & half) for lane in range(WIDE_LANES)]
        orders = order(own), order([lane ^ half for lane in own])
        values = [
            builder.fadd(*(builder.shuffle_vector(one, two, each) for each in orders))
            for one, two in zip(values[:half], values[half:], strict=True)
        ]
    return values[0]


def _times_power_of_two(builder: Any, value: Any, exponent: Any) -> Any:
    ints = _like(value)
    shift = builder.shl(builder.fptosi(exponent, ints), ints([23] * ints.count))
    return builder.bitcast(builder.add(builder.bitcast(value, ints), shift), value.type)


def _nearest_exponent(builder: Any, value: Any) -> Any:
    ints, root_half = _like(value), int(np.float32(0.5**0.5).view(np.int32))
    above = builder.sub(builder.bitcast(value, ints), ints([root_half] * ints.count))
    return builder.sitofp(builder.ashr(above, ints([23] * ints.count)), value.type)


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
spread_wide = _operation(lambda builder, one: one, default=_wide)
spread_double = _operation(lambda builder, one: one, default=_doubles)
larger = _operation(lambda b, one, two: b.select(b.fcmp_ordered(">", one, two), one, two))
smaller = _operation(lambda b, one, two: b.select(b.fcmp_ordered("<", one, two), one, two))
if_greater = _operation(lambda b, one, two, then, other: b.select(b.fcmp_ordered(">", one, two), then, other))

# For floats.
total = _operation(_total, returns=types.float32)
sqrt = _operation(lambda builder, one: _call(builder, "sqrt", one))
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
            lambda one, two: (
                (lambda one, two: apply(one, two)) if {one, two} & {_floats, _wide, _doubles} else None
            )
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


def _loading(lanes: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, lanes.vector)
        return builder.load(address, align=array.dtype.bitwidth // 8, typ=lanes.vector)

    return (lanes(array, position), generate) if lanes else None


def _load(_: Any, array: Any, position: Any) -> Any:
    return _loading(_lanes_in(array), array, position)


def _load_wide(_: Any, array: Any, position: Any) -> Any:
    return _loading(_lanes_in(array) == _floats and _wide, array, position)


def _wide_totals(_: Any, array: Any, position: Any) -> Any:
    """The total of each of the sixteen wide values from this position on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, signature, values, _wide.vector)
        rows = [builder.gep(first, [_INT(row)], source_etype=_wide.vector) for row in range(WIDE_LANES)]
        return _totals(builder, [builder.load(row, align=4, typ=_wide.vector) for row in rows])

    return (_wide(array, position), generate) if _lanes_in(array) == _floats else None


def _store(_: Any, array: Any, position: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, lanes.vector)
        builder.store(
            _spread(context, builder, lanes, value, values[2]), address, align=array.dtype.bitwidth // 8
        )

    lanes = value if value == _wide and _lanes_in(array) == _floats else _lanes_in(array)
    return (types.void(array, position, value), generate) if lanes else None


def _load_whole(_: Any, array: Any, position: Any) -> Any:
    """Wide lanes, from 16-bit integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shorts = ir.VectorType(_SHORT, WIDE_LANES)
        found = builder.load(_address(context, builder, signature, values, shorts), align=2, typ=shorts)
        return builder.sitofp(builder.sext(found, _like(found)), _wide.vector)

    return (_wide(array, position), generate) if array.dtype == types.int16 else None


def _store_whole(_: Any, array: Any, position: Any, value: Any) -> Any:
    """As the nearest 16-bit integers, in whose range they must lie."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        nearest = _call(builder, "floor", builder.fadd(values[2], _floats.vector([0.5] * LANES)))
        shorts = builder.trunc(builder.fptosi(nearest, _like(nearest)), _like(nearest, _SHORT))
        builder.store(shorts, _address(context, builder, signature, values, shorts.type), align=2)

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
load_wide: Any = intrinsic(_load_wide)
wide_totals: Any = intrinsic(_wide_totals)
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
