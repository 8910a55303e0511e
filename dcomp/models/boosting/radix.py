"""Sorting keys whose bits are mostly the same, which takes a radix sort only a few passes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel

_MOST_BITS_PER_PASS = 14


def radix_sort(
    keys: NDArray[np.uint64], votes: NDArray[np.int64]
) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """Sort the keys, and their votes unless those are empty. Both arrays are used up."""
    spare_keys, spare_votes = np.empty_like(keys), np.empty_like(votes)
    bits_left = int(np.bitwise_or.reduce(keys))
    while bits_left:
        lowest = (bits_left & -bits_left).bit_length() - 1
        digit = bits_left >> lowest & (1 << _MOST_BITS_PER_PASS) - 1
        _distribute(keys, votes, lowest, digit, spare_keys, spare_votes)
        keys, votes, spare_keys, spare_votes = spare_keys, spare_votes, keys, votes
        bits_left ^= digit << lowest
    return keys, votes


@kernel
def _distribute(
    keys: NDArray[np.uint64],
    votes: NDArray[np.int64],
    lowest: int,
    digit: int,
    to_keys: NDArray[np.uint64],
    to_votes: NDArray[np.int64],
) -> None:
    """Order the keys by one digit, keeping the order of equals."""
    shift, mask, one = np.uint64(lowest), np.uint64(digit), np.uint64(1)
    places = np.zeros(digit + 2, np.uint64)
    for key in keys:
        places[(key >> shift & mask) + one] += one
    for value in range(digit):
        places[value + 1] += places[value]
    for at, key in enumerate(keys):
        place = places[key >> shift & mask]
        places[key >> shift & mask] = place + one
        to_keys[place] = key
        if len(votes):
            to_votes[place] = votes[at]
