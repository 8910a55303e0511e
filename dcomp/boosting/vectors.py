"""Four doubles as one value in a kernel.

A round works on a few labels of each of many scattered items. Those loops are too short for the
compiler to vectorise, so the kernel says it outright. LLVM maps the type onto the vector
registers that the machine has. Every operation is lane by lane and rounds like its scalar twin.
"""

# numba's extension API has no types.
# mypy: disable-error-code="misc, untyped-decorator"

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

WIDTH = 4
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)


def aligned_copy(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Copy an array to the start of a cache line, so that no vector straddles two."""
    spare = np.empty(values.size + WIDTH)
    start = -spare.ctypes.data % (8 * WIDTH) // 8
    copy = spare[start : start + values.size].reshape(values.shape)
    copy[...] = values
    return copy


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


def _row_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    row = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


@intrinsic
def load(_: Any, rows: Any, row: Any) -> Any:
    """Read a row of a contiguous array whose last axis is WIDTH long."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, args), align=8)

    return _LANES(rows, row), emit


@intrinsic
def store(_: Any, rows: Any, row: Any, lanes: Any) -> Any:
    """Write a row of a contiguous array whose last axis is WIDTH long."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _row_pointer(context, builder, signature, args), align=8)
        return context.get_dummy_value()

    return types.void(rows, row, lanes), emit


@intrinsic
def every(_: Any, value: Any) -> Any:
    """Put one number in every lane."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        lanes = ir.Constant(_VECTOR, ir.Undefined)
        for lane in range(WIDTH):
            lanes = builder.insert_element(lanes, args[0], ir.IntType(32)(lane))
        return lanes

    return _LANES(types.float64), emit


@intrinsic
def if_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Take `then` in the lanes where left > right, and `otherwise` in the rest."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[2], args[3])

    return _LANES(_LANES, _LANES, _LANES, _LANES), emit


@intrinsic
def by_sign(_: Any, signed: Any, if_plus: Any, if_minus: Any) -> Any:
    """Choose in each lane by the sign bit of `signed`."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        minus = builder.icmp_signed("<", builder.bitcast(args[0], _BITS), ir.Constant(_BITS, [0] * WIDTH))
        return builder.select(minus, args[2], args[1])

    return _LANES(_LANES, _LANES, _LANES), emit


@intrinsic
def count_larger(_: Any, counts: Any, signed: Any, threshold: Any) -> Any:
    """Add one to `counts` where |signed| > threshold. Counts start at every(0.0), and are stored as int64."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        size = builder.and_(builder.bitcast(args[1], _BITS), ir.Constant(_BITS, [2**63 - 1] * WIDTH))
        larger = builder.fcmp_ordered(">", builder.bitcast(size, _VECTOR), args[2])
        return builder.bitcast(
            builder.add(builder.bitcast(args[0], _BITS), builder.zext(larger, _BITS)), _VECTOR
        )

    return _LANES(_LANES, _LANES, _LANES), emit


def _define(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args)

        return _LANES(_LANES, _LANES), emit

    @overload(python_operator)
    def resolve(left, right):  # type: ignore[no-untyped-def]  # numba matches it to the lambda
        return (lambda left, right: apply(left, right)) if left == right == _LANES else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
