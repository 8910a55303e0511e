"""Sharing out a batch among items."""

import numpy as np
from numpy.typing import NDArray

from dcomp.models.design.questions import Random


def levelled(
    have: NDArray[np.float64], need: NDArray[np.float64], count: int, random: Random
) -> NDArray[np.int64]:
    """Whole shares that add up to `count`, and raise the lowest of `(have + share) / need` as far as they can."""
    order = np.argsort(have / need, kind="stable")
    levels = (count + np.cumsum(have[order])) / np.cumsum(need[order])
    wanted = np.maximum(levels.min() * need - have, 0)
    # Rounding the running sum, in a random order, gives each item its share on average.
    order = random.permutation(len(have))
    ends = np.floor(np.cumsum(wanted[order]) + random.random()).astype(np.int64).clip(max=count)
    ends[-1] = count
    shares = np.empty(len(have), np.int64)
    shares[order] = np.diff(ends, prepend=0)
    return shares
