"""Which part of a shuffle each row goes to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import mix
from dcomp.base.runtime.jit import kernel


@kernel(inline=True)
def _destination(key: int, n_destinations: int, numbered: bool) -> np.uint64:
    if numbered:
        return np.uint64(key)
    return np.uint64((mix(key) >> np.uint64(32)) * np.uint64(n_destinations) >> np.uint64(32))


@kernel
def order_by_destination(
    keys: NDArray[Any], n_destinations: int, numbered: bool
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """A counting sort by the keys' hashes, or by keys that are `numbered` as the destinations.

    Destination d gets the rows `order[bounds[d] : bounds[d + 1]]`.
    """
    bounds = np.zeros(n_destinations + 1, np.int64)
    ends = bounds[1:]
    for key in keys:
        ends[_destination(key, n_destinations, numbered)] += 1
    for destination in range(n_destinations):
        bounds[destination + 1] += bounds[destination]
    order, places = np.empty(len(keys), np.int64), bounds[:-1].copy()
    for row, key in enumerate(keys):
        to = _destination(key, n_destinations, numbered)
        order[np.uint64(places[to])] = row
        places[to] += 1
    return order, bounds
