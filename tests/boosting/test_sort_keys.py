from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dcomp.models.boosting.sort_keys import (
    ITEM_BITS,
    MAX_LABELLED_ITEMS,
    SortKeys,
    majorities,
    without_repeats,
)

PLACES = st.sampled_from([0, 1, 2, 5000, 2**14, MAX_LABELLED_ITEMS - 1])
ROWS = st.lists(st.tuples(PLACES, PLACES, PLACES, st.integers(0, 1), st.integers(0, 3)), max_size=300)


@given(ROWS, PLACES)
def test_counting_takes_the_majority_on_each_question(rows, n_deciding):
    leads = Counter()
    for owner, partner, anchor, side, votes in rows:
        leads[owner << ITEM_BITS | partner, anchor] += -votes if side else votes
    decided = [pair for (pair, anchor), lead in leads.items() if lead and anchor < n_deciding]
    expected = [
        sorted(anchor for (own, anchor), lead in leads.items() if own == pair and lead * sign > 0)
        for pair in sorted(set(decided))
        for sign in (1, -1)
    ]

    keys = np.array(
        [((j << ITEM_BITS | k) << ITEM_BITS | i) << 1 | side for j, k, i, side, _ in rows], np.uint64
    )
    votes, half = np.array([row[-1] for row in rows], np.int64), len(rows) // 2
    one_by_one = SortKeys(np.repeat(keys[half:], votes[half:]), votes[:0])
    counts = [
        majorities(parts, ITEM_BITS, n_deciding)
        for parts in (
            [SortKeys(keys, votes)],
            [one_by_one, without_repeats(SortKeys(keys[:half], votes[:half]))],
        )
    ]
    for count in counts:
        offsets, anchors = count.answers
        assert count.pairs.tolist() == sorted(set(decided))
        assert [anchors[offsets[at] : offsets[at + 1]].tolist() for at in range(len(offsets) - 1)] == expected
        assert (count.n_answers, count.checksum) == (len(decided), counts[0].checksum)
