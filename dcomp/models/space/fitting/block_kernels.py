"""Which blocks a row goes to, and its place in one."""

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.hashing import uniform
from dcomp.base.runtime.jit import kernel
from dcomp.models.space.likelihood import Codes

# Rows are sorted by runs of four items, so that the processor foresees which sums come next. Sorted by single items,
# each row's sum would have to wait for that of the row before.
_RUN_BITS = 2
# Before that, they are sorted by the band of their lowest other item. A band's draws mostly stay in the cache too.
_BANDS, _SMALLEST_BAND = 16, 2**16


@kernel
def deal_rows(
    codes: Codes, questions: NDArray[np.uint32], block_of: Codes, shares: Floats
) -> tuple[Codes, Codes]:
    """Each row once for each block in which an item wants it, and that block. An item wants a share of its rows."""
    rows, blocks, count = np.empty(codes.size, np.int32), np.empty(codes.size, np.int32), 0
    sampled = shares.min() < 1
    for row in range(len(codes)):
        first = count
        for column in range(codes.shape[1]):
            item = codes[row, column]
            if item < 0 or (sampled and uniform(0, questions[row]) >= shares[item]):
                continue
            block, is_new = block_of[np.uint32(item)], True
            for earlier in range(first, count):
                is_new &= blocks[np.uint64(earlier)] != block
            rows[np.uint64(count)], blocks[np.uint64(count)] = row, block
            count += is_new
    return rows[:count], blocks[:count]


@kernel
def in_round_order(
    codes: Codes,
    weights: Floats,
    sections: NDArray[np.uint8],
    rows: Codes,
    start: int,
    stop: int,
    n_items: int,
    n_sections: int,
) -> tuple[Codes, NDArray[np.int64], Doubles]:
    """A stable counting sort of `rows` by their section, their band, and the last of their items that is in the block.

    Also gives where each section begins, and the weight of each item's rows.
    """
    n_own, n_runs = np.uint32(stop - start), ((stop - start) >> _RUN_BITS) + 1
    keys, held = np.empty(len(rows), np.int32), np.zeros(stop - start + 1)
    band_items = np.uint32(max(n_items // _BANDS + 1, _SMALLEST_BAND))
    n_bands = n_items // band_items + 1
    places = np.zeros(n_sections * n_bands * n_runs + 1, np.int64)
    for at in range(len(rows)):
        row, key, lowest = np.uint32(rows[at]), np.uint32(0), np.uint32(n_items)
        for column in range(codes.shape[1]):
            own = min(np.uint32(codes[row, column] - start), n_own)
            key = own if own < n_own else key
            lowest = lowest if own < n_own else min(lowest, np.uint32(codes[row, column]))
            held[own] += weights[row] if len(weights) else 1.0
        keys[at] = (sections[row] * n_bands + lowest // band_items) * n_runs + (np.int64(key) >> _RUN_BITS)
        places[keys[at] + 1] += 1
    places = np.cumsum(places)
    starts, order = places[:: n_bands * n_runs].copy(), np.empty(len(rows), np.int32)
    for at in range(len(rows)):
        key = np.uint32(keys[at])
        order[np.uint64(places[key])] = rows[at]
        places[key] += 1
    return order, starts, held[:-1]
