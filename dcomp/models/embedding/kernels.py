"""Loss and gradient of the embeddings on one block of rows. A new loss needs only an entry in `LOSSES`.

Each row's terms are rounded to fixed point before they are added. Sums of integers do not depend on
their order, so the optimiser sees the same numbers however the rows are ordered, merged or
partitioned. Floating-point sums would differ in the last bit, and on a non-convex loss that can
lead to another minimum.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel
from dcomp.data.table.block import frozen

Floats = NDArray[np.float64]
Codes = NDArray[np.int32]
Sums = NDArray[np.int64]
#: A row's loss, and twice its derivatives by the squared distances of the near and of the far pair.
RowLoss = tuple[float, float, float]
#: What `_add_rows` unpacks.
Arguments = tuple[Codes, Sums, float, Floats, int, float, float, Sums]

# SOE's loss has no scale of its own: another margin gives the same embedding, rescaled.
MARGIN = 1.0


class Quadruplets(NamedTuple):
    """Answers as quadruplets: the columns of `codes` are near1, near2, far1 and far2."""

    codes: Codes
    votes: Sums


class Loss(NamedTuple):
    """A method, and the degrees of freedom of t-STE's Student distribution."""

    method: str
    freedom: float


class FixedPoint(NamedTuple):
    """How many fixed-point steps make 1."""

    loss: float
    gradient: float


def units_for(loss: Loss, points: Floats, total_votes: int) -> FixedPoint:
    """The finest units in which the sums over all votes cannot overflow at `points`."""
    diameter = math.sqrt(points.shape[1]) * float(points.max() - points.min())
    most_loss, steepest = LOSSES[loss.method].bounds(diameter, loss.freedom)
    room = 2.0**62 / total_votes
    return FixedPoint(*(2.0 ** math.floor(math.log2(room / bound)) for bound in (most_loss, steepest)))


def loss_and_gradient(rows: Quadruplets, loss: Loss, points: Floats, units: FixedPoint) -> Sums:
    """The flattened gradient followed by the loss, in `units`, summed over the votes."""
    sums = np.zeros(points.size + 1, np.int64)
    flat = np.array(points, np.float64).ravel()
    codes, votes = frozen(rows.codes, np.int32), frozen(rows.votes, np.int64)
    LOSSES[loss.method].add_rows((codes, votes, loss.freedom, flat, points.shape[1], *units, sums))
    return sums


@kernel(inline=True)
def _add_rows(row_loss: Callable[[float, float, float], RowLoss], arguments: Arguments) -> None:
    """Inlined into a kernel for each loss, because numba cannot cache one that is handed a function."""
    codes, votes, freedom, flat, dim, loss_unit, gradient_unit, sums = arguments
    # Unsigned offsets spare numba's check for negative indices.
    width = np.uint64(dim)
    total = 0
    for row in range(len(votes)):
        a, b = np.uint64(codes[row, 0]) * width, np.uint64(codes[row, 1]) * width
        c, d = np.uint64(codes[row, 2]) * width, np.uint64(codes[row, 3]) * width
        near = far = 0.0
        for axis in range(width):
            near += (flat[a + axis] - flat[b + axis]) ** 2
            far += (flat[c + axis] - flat[d + axis]) ** 2
        loss, pull, push = row_loss(near, far, freedom)
        count = votes[row]
        total += count * int(loss * loss_unit)
        pull *= gradient_unit
        push *= gradient_unit
        for axis in range(width):
            together = count * int(pull * (flat[a + axis] - flat[b + axis]))
            apart = count * int(push * (flat[c + axis] - flat[d + axis]))
            sums[a + axis] += together
            sums[b + axis] -= together
            sums[c + axis] += apart
            sums[d + axis] -= apart
    sums[-1] += total


@kernel(inline=True)
def _softplus(z: float) -> tuple[float, float]:
    """log(1 + e^z) and its derivative, without overflow."""
    small = math.exp(-abs(z))
    return max(z, 0.0) + math.log(1.0 + small), (1.0 if z > 0 else small) / (1.0 + small)


@kernel(inline=True)
def _tste(near: float, far: float, freedom: float) -> RowLoss:
    near += freedom
    far += freedom
    if freedom == 1.0:
        per_far, per_total = 1.0 / far, 2.0 / (near + far)
        return math.log(1.0 + near * per_far), per_total, -per_total * near * per_far
    loss, slope = _softplus((freedom + 1.0) / 2.0 * math.log(near / far))
    return loss, slope * (freedom + 1.0) / near, -slope * (freedom + 1.0) / far


@kernel(inline=True)
def _forte(near: float, far: float, freedom: float) -> RowLoss:
    loss, slope = _softplus(near - far)
    return loss, 2.0 * slope, -2.0 * slope


@kernel(inline=True)
def _soe(near: float, far: float, freedom: float) -> RowLoss:
    near, far = math.sqrt(near), math.sqrt(far)
    excess = max(near + MARGIN - far, 0.0)
    return excess * excess, 2.0 * excess / max(near, 1e-100), -2.0 * excess / max(far, 1e-100)


@kernel
def _add_tste(arguments: Arguments) -> None:
    _add_rows(_tste, arguments)


@kernel
def _add_forte(arguments: Arguments) -> None:
    _add_rows(_forte, arguments)


@kernel
def _add_soe(arguments: Arguments) -> None:
    _add_rows(_soe, arguments)


def _logarithmic_bounds(diameter: float, freedom: float) -> tuple[float, float]:
    return 1 + (freedom + 1) / 2 * math.log1p(diameter**2 / freedom), 2 * (freedom + 1) / math.sqrt(freedom)


def _quadratic_bounds(diameter: float, freedom: float) -> tuple[float, float]:
    return (diameter + MARGIN) ** 2, 4 * (diameter + MARGIN)


class LossDefinition(NamedTuple):
    """A loss's kernel, and the most that a vote's loss and gradient can be among points of some diameter."""

    add_rows: Callable[[Arguments], None]
    bounds: Callable[[float, float], tuple[float, float]]


LOSSES = {
    "tste": LossDefinition(_add_tste, _logarithmic_bounds),
    "forte": LossDefinition(_add_forte, _quadratic_bounds),
    "soe": LossDefinition(_add_soe, _quadratic_bounds),
}
