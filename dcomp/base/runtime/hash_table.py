"""A hash table of 64-bit keys, for kernels.

The table is a plain array of keys, in which 0 marks a free slot. Values go in arrays of the same length.
Pickles of active oracles hold such tables, so a key's slot must stay the same in every release.
"""

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import mix
from dcomp.base.runtime.jit import kernel


@kernel
def empty_table(n_slots: int) -> NDArray[np.uint64]:
    """A table with at least this many slots, of which some must always stay free."""
    size = 16
    while size < n_slots:
        size *= 2
    return np.zeros(size, np.uint64)


@kernel(inline=True)
def slot_of(table: NDArray[np.uint64], key: np.uint64) -> np.int64:
    """The slot that holds the key, or else the free one that it would take."""
    mask = len(table) - 1
    slot = np.int64(mix(key) >> np.uint64(1)) & mask
    while table[slot] != key and table[slot] != 0:
        slot = (slot + 1) & mask
    return slot
