"""Sums over pairs of clusters, held as SciPy holds distances: the upper triangle, row by row."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel

Ints = NDArray[np.int64]
Codes = NDArray[np.int32]
Floats = NDArray[np.float64]
#: An integer of any width. Kernels index with unsigned ones, which spares numba a check for negatives.
Whole: TypeAlias = Any

#: Rows decoded at a time. Scattering from a small buffer lets the cache misses overlap.
CHUNK = 2048


def pair_count(n: int) -> int:
    """Return the number of unordered pairs among `n` things."""
    return n * (n - 1) // 2


def row_starts(n: int) -> Ints:
    """Return `starts` such that the pair i < j has the cell `starts[i] + j`."""
    rows = np.arange(n, dtype=np.int64)
    return rows * (2 * n - rows - 3) // 2 - 1


def writable(array: NDArray[Any]) -> NDArray[Any]:
    """Arrays from other workers can be read-only, for which numba would compile a kernel again."""
    return array if array.flags.writeable else array.copy()


@kernel
def add_votes(
    matrix: Ints, starts: Ints, labels: Codes, left: Codes, right: Codes, votes: Ints, sign: int
) -> None:
    """Add `sign * votes` to the cell of each pair of items that lie in different clusters."""
    cells = np.empty(CHUNK, np.int64)
    amounts = np.empty(CHUNK, np.int64)
    for first in range(0, len(left), CHUNK):
        kept = 0
        for row in range(first, min(first + CHUNK, len(left))):
            a, b = labels[np.uint32(left[row])], labels[np.uint32(right[row])]
            cells[kept] = starts[np.uint32(min(a, b))] + max(a, b)
            amounts[kept] = sign * votes[row]
            kept += a != b
        for index in range(kept):
            matrix[np.uint64(cells[index])] += amounts[index]
