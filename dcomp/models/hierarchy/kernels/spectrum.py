"""Products with the matrix over pairs, without making it square."""

from __future__ import annotations

import numpy as np

from dcomp.base.runtime.jit import kernel
from dcomp.models.hierarchy.kernels.pairs import Floats, Ints

_STRIPE_CELLS = 2**18


@kernel
def _fill_stripe(matrix: Ints, starts: Ints, top: int, stripe: Floats) -> None:
    """The rows from `top` on, and the columns from `top` on, with zeros up to the diagonal."""
    for row in range(len(stripe)):
        first = starts[top + row] + top
        stripe[row, : row + 1] = 0
        for column in range(row + 1, stripe.shape[1]):
            stripe[row, np.uint64(column)] = matrix[np.uint64(first + column)]


def multiply(matrix: Ints, starts: Ints, columns: Floats) -> Floats:
    """The symmetric matrix, with a zero diagonal, times some columns."""
    n, product = len(starts), np.zeros_like(columns)
    step = max(_STRIPE_CELLS // n, 64)
    for top in range(0, n, step):
        stripe = np.empty((min(step, n - top), n - top))
        _fill_stripe(matrix, starts, top, stripe)
        product[top : top + step] += stripe @ columns[top:]
        product[top:] += stripe.T @ columns[top : top + step]
    return product


@kernel(fastmath=True)
def sum_squares(matrix: Ints, starts: Ints, inverse_sizes: Floats) -> float:
    """The sum over pairs of clusters of their cell's square, divided by both sizes."""
    total = 0.0
    for i in range(len(starts)):
        row = 0.0
        for j in range(i + 1, len(starts)):
            row += float(matrix[np.uint64(starts[i] + j)]) ** 2 * inverse_sizes[np.uint64(j)]
        total += row * inverse_sizes[i]
    return total
