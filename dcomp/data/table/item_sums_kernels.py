"""The inner loop of every sum by item."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel


@kernel
def add_rows(codes: NDArray[Any], totals: NDArray[np.int32]) -> None:
    """Add one to each code's total. Four codes are loaded before any is added, which is a third faster."""
    for step in range(len(codes) // 4):
        # Unsigned, so that numba emits no test for a negative index.
        one, two = np.uint32(codes[np.uint64(4 * step)]), np.uint32(codes[np.uint64(4 * step + 1)])
        three, four = np.uint32(codes[np.uint64(4 * step + 2)]), np.uint32(codes[np.uint64(4 * step + 3)])
        totals[one] += 1
        totals[two] += 1
        totals[three] += 1
        totals[four] += 1
    for code in codes[len(codes) // 4 * 4 :]:
        totals[np.uint32(code)] += 1


@kernel
def count_rows(codes: NDArray[np.int32], size: int) -> NDArray[np.int32]:
    """`np.bincount` without its copy to int64 and its pass for the range, in half the cache."""
    totals = np.zeros(size, np.int32)
    add_rows(codes, totals)
    return totals


@kernel
def sum_weights(codes: NDArray[np.int32], weights: NDArray[Any], size: int) -> NDArray[Any]:
    totals = np.zeros(size, weights.dtype)
    for row in range(len(codes)):
        totals[np.uint32(codes[row])] += weights[row]
    return totals
