"""The majority rule on sparse ratings, which are whole numbers here so that ties are exact.

A sparse table is three arrays: row r holds `columns[starts[r] : starts[r + 1]]` and the ratings
beside them.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel


@kernel
def _first_at_least(values: NDArray[np.int64], start: int, end: int, wanted: int) -> int:
    n = end - start
    while n > 1:
        half = n // 2
        start += half * (values[start + half - 1] < wanted)
        n -= half
    return start + (n == 1 and values[start] < wanted)


@kernel
def compare_pairs(
    starts: NDArray[np.int64],
    users: NDArray[np.int64],
    ratings: NDArray[np.int64],
    questions: NDArray[np.int64],
) -> NDArray[np.int8]:
    """Answer each (near1, near2, far1, far2) from the ratings by item, with users ascending."""
    answers = np.empty(len(questions), np.int8)
    items, cursors, rated = np.empty(4, np.int64), np.empty(4, np.int64), np.empty(4, np.int64)
    order = np.empty(4, np.int64)
    for q in range(len(questions)):
        # Rarest item first: it leads the walk, and the next rarest turns most users away.
        for place in range(4):
            item = items[place] = questions[q, place]
            cursors[place] = starts[item]
            at, size = place, starts[item + 1] - starts[item]
            while at and starts[items[order[at - 1]] + 1] - cursors[order[at - 1]] > size:
                order[at] = order[at - 1]
                at -= 1
            order[at] = place
        lead = 0
        for mine in range(cursors[order[0]], starts[items[order[0]] + 1]):
            user, at = users[mine], mine
            rated[order[0]] = ratings[mine]
            for rank in range(1, 4):
                place = order[rank]
                if items[place] != items[order[rank - 1]]:
                    end = starts[items[place] + 1]
                    at = cursors[place] = _first_at_least(users, cursors[place], end, user)
                    if at == end or users[at] != user:
                        break
                rated[place] = ratings[at]
            else:
                lead += np.sign(abs(rated[2] - rated[3]) - abs(rated[0] - rated[1]))
        answers[q] = np.sign(lead)
    return answers


@kernel
def split_anchors(
    starts: NDArray[np.int64],
    users: NDArray[np.int64],
    ratings: NDArray[np.int64],
    user_starts: NDArray[np.int64],
    user_anchors: NDArray[np.uint32],
    user_ratings: NDArray[np.int64],
    places: NDArray[np.int32],
    n_anchors: int,
    pairs: NDArray[np.int32],
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """List, for each pair of items, the anchors nearer to its first and those nearer to its second.

    Only a user who rated the two differently has a say: every anchor rated below their midpoint
    is nearer to the lower one, and every anchor above it to the higher. The table by user is
    sorted by rating, so those are two runs. `places` gives an item's number as an anchor, or -1.
    """
    offsets = np.zeros(2 * len(pairs) + 1, np.int64)
    anchors = np.empty(len(pairs) * n_anchors + 1, np.int32)
    second_side = np.empty(n_anchors + 1, np.int32)
    leads = np.zeros(n_anchors, np.int32)
    # Where each user last stood in a first item's row. Stale entries fall outside the current row.
    seen_at = np.full(len(user_starts) - 1, -1, np.int64)
    size = 0
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        for at in range(starts[first], starts[first + 1]):
            seen_at[np.uint64(users[at])] = at
        any_say = False
        for at in range(starts[second], starts[second + 1]):
            user = np.uint64(users[at])
            other = seen_at[user]
            if not starts[first] <= other < starts[first + 1] or ratings[other] == ratings[at]:
                continue
            any_say = True
            start, end = user_starts[user], user_starts[np.int64(user) + 1]
            twice_middle = ratings[other] + ratings[at]
            below = _first_at_least(user_ratings, start, end, (twice_middle + 1) >> 1)
            above = _first_at_least(user_ratings, below, end, (twice_middle >> 1) + 1)
            vote = np.int32(1 if ratings[other] < ratings[at] else -1)
            for rated in range(np.uint64(start), np.uint64(below)):
                leads[user_anchors[rated]] += vote
            for rated in range(np.uint64(above), np.uint64(end)):
                leads[user_anchors[rated]] -= vote
        n_second = 0
        if any_say:
            for item in (first, second):
                if places[item] >= 0:
                    leads[places[item]] = 0
            for anchor in range(n_anchors):
                lead = leads[anchor]
                anchors[np.uint64(size)] = second_side[np.uint64(n_second)] = anchor
                size += lead > 0
                n_second += lead < 0
            leads[:] = 0
            for at in range(n_second):
                anchors[np.uint64(size + at)] = second_side[at]
        offsets[2 * pair + 1] = size
        size += n_second
        offsets[2 * pair + 2] = size
    return offsets, anchors[:size]
