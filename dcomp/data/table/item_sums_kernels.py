"""The inner loop of every sum by item."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel


@kernel
def add_rows(codes: NDArray[Any], lowest: NDArray[np.uint8], totals: NDArray[np.int32]) -> None:
    """Add one to each code's count, which is its total plus its `lowest` byte.

    Bytes take a quarter of the cache, and only every 256th step touches a total.
    """
    for row in range(len(codes)):
        code = np.uint32(codes[row])  # Unsigned, so that numba emits no test for a negative index.
        lowest[code] = byte = np.uint8(lowest[code] + np.uint8(1))
        if byte == 0:
            totals[code] += 256


@kernel
def count_rows(codes: NDArray[np.int32], size: int) -> NDArray[np.int32]:
    """`np.bincount` without its copy to int64 and its pass for the range, in less of the cache."""
    lowest, totals = np.zeros(size, np.uint8), np.zeros(size, np.int32)
    add_rows(codes, lowest, totals)
    for code in range(size):
        totals[code] += lowest[code]
    return totals


@kernel
def sum_weights(codes: NDArray[np.int32], weights: NDArray[Any], size: int) -> NDArray[Any]:
    totals = np.zeros(size, weights.dtype)
    for row in range(len(codes)):
        totals[np.uint32(codes[row])] += weights[row]
    return totals
