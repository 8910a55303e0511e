"""Kernels that copy columns of small integers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel

_RUN = 512


@kernel(inline=True)
def _is_catch_trial(one: int, two: int, three: int, four: int, width: int) -> bool:
    if width == 2:
        return one == two
    if width == 4:
        return (
            (one == two)
            | (three == four)
            | ((one == three) & (two == four))
            | ((one == four) & (two == three))
        )
    return (one == two) | (one == three) | (two == three)


@kernel
def copy_comparisons(
    first: NDArray[Any],
    second: NDArray[Any],
    third: NDArray[Any],
    fourth: NDArray[Any],
    out: NDArray[np.int32],
    start: int,
) -> tuple[int, int, int]:
    """Copy the rows that are no catch trials to `out`, from column `start` on. Unused columns are ignored.

    Gives their number, the highest id, and the union of all ids' bits, which tells if they fit.
    Each run of rows is copied by loops that vectorise, and only a run with a catch trial is closed up.
    """
    width, end, bits = len(out), start, 0
    high = np.int32(0)
    for base in range(0, len(first), _RUN):
        size = min(_RUN, len(first) - base)
        for column in range(width):
            source = (first, second, third, fourth)[column][base : base + size]
            target = out[column, end : end + size]
            for at in range(size):
                bits |= source[at]
                target[at] = source[at]
        one, two, three, four = out[0, end:], out[1, end:], out[2 % width, end:], out[width - 1, end:]
        caught = False
        for at in range(size):
            caught |= _is_catch_trial(one[at], two[at], three[at], four[at], width)
            high = max(high, max(max(one[at], two[at]), max(three[at], four[at])))
        kept = size
        if caught:
            kept = 0
            for at in range(size):
                if not _is_catch_trial(one[at], two[at], three[at], four[at], width):
                    one[kept], two[kept], three[kept], four[kept] = one[at], two[at], three[at], four[at]
                    kept += 1
        end += kept
    return end - start, int(high), bits
