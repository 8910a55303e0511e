"""Which pairs the rounds use.

Round t draws from the seed and t alone, with the weights as they were when its batch began. The
batches are the same in every run, so stopping, resuming and partitioning change nothing.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import uniform
from dcomp.base.runtime.jit import kernel

DEFAULT_BATCH_SIZE = 2000
_FIRST, _SECOND, _OWNER, _PARTNER, _DRAWS_PER_ROUND = range(5)


def batch_end(done: int, batch_size: int) -> int:
    """Give the number of rounds done at the end of the batch that holds the next round.

    Stale draws cost accuracy, so a batch is at most a tenth of the rounds before it.
    """
    end = 0
    while end // 10 < batch_size:
        end += max(1, end // 10)
        if end > done:
            return end
    return end + ((done - end) // batch_size + 1) * batch_size


@kernel
def owns(one: np.int64, other: np.int64) -> bool:
    """Tell whether a pair is filed under `one`. By parity, each item owns half of its pairs."""
    return bool((one < other) == ((one ^ other) & 1 == 0))


@kernel
def _pick(cumulative: NDArray[np.float64], n: int, target: float) -> int:
    """Find which of the first n shares of a running sum, starting at zero, holds the target."""
    at = 0
    while n > 1:
        half = n // 2
        at += half * (cumulative[at + half] <= target)
        n -= half
    return at


@kernel
def draw_pairs(
    weights: NDArray[np.float64],
    by_label_set: NDArray[np.int32],
    set_bounds: NDArray[np.int64],
    owners: NDArray[np.int32],
    seed: int,
    start: int,
    end: int,
) -> NDArray[np.int32]:
    """Draw a pair (owner, partner) for each round, as published.

    The first item is drawn by weight, and the second by weight among the items with another label
    set. `by_label_set` orders the items so that each set is a run, and `set_bounds` gives the run
    around each position. An owner that is not among `owners`, the items with an answered pair, is
    drawn again from those.
    """
    n = len(weights)
    # Summing from both ends avoids a subtraction that would lose the light sets beside a heavy one.
    from_left, from_right = np.zeros(n + 1), np.zeros(n + 1)
    for at in range(n):
        from_left[at + 1] = from_left[at] + weights[by_label_set[at]]
        from_right[at + 1] = from_right[at] + weights[by_label_set[n - 1 - at]]
    is_owner, of_owners = np.zeros(n, np.bool_), np.zeros(len(owners) + 1)
    for at in range(len(owners)):
        is_owner[owners[at]] = True
        of_owners[at + 1] = of_owners[at] + weights[owners[at]]

    pairs = np.empty((end - start, 2), np.int32)
    for t in range(start, end):
        draws = _DRAWS_PER_ROUND * t
        at = _pick(from_left, n, uniform(seed, draws + _FIRST) * from_left[n])
        first = by_label_set[at]
        n_left, n_right = set_bounds[at, 0], n - set_bounds[at, 1]
        target = uniform(seed, draws + _SECOND) * (from_left[n_left] + from_right[n_right])
        if target < from_left[n_left] or n_right == 0:
            second = by_label_set[_pick(from_left, n_left, target)]
        else:
            second = by_label_set[n - 1 - _pick(from_right, n_right, target - from_left[n_left])]
        if not owns(np.int64(first), np.int64(second)):
            first, second = second, first
        if not is_owner[first]:
            target = uniform(seed, draws + _OWNER) * of_owners[-1]
            first = owners[_pick(of_owners, len(owners), target)]
        pairs[t - start, 0], pairs[t - start, 1] = first, second
    return pairs


@kernel
def find_partners(
    partners: NDArray[np.int32],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    drawn: NDArray[np.int32],
    rounds: NDArray[np.int64],
    weights: NDArray[np.float64],
    seed: int,
) -> NDArray[np.int64]:
    """Find each drawn partner in its owner's sorted list, partners[start:end].

    Where the pair has no answers, take another of the list by weight, so that no round is lost.
    """
    found = np.empty(len(drawn), np.int64)
    cumulative = np.zeros(len(weights) + 1)
    for r in range(len(drawn)):
        listed = partners[starts[r] : ends[r]]
        at, n = 0, len(listed)
        while n > 1:
            half = n // 2
            at += half * (listed[at + half] <= drawn[r])
            n -= half
        if listed[at] != drawn[r]:
            total = 0.0
            for other in range(len(listed)):
                total += weights[listed[other]]
                cumulative[other + 1] = total
            target = uniform(seed, _DRAWS_PER_ROUND * rounds[r] + _PARTNER) * total
            at = _pick(cumulative, len(listed), target)
        found[r] = starts[r] + at
    return found
