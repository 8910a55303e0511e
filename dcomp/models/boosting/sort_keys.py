"""Triplets as sort keys, and sorted keys as answers by pair.

A triplet asks an anchor about a pair of items. Its key holds the pair, the anchor and the side picked in 64
bits. So one integer sort brings together all votes on a question, and all questions on a pair, in an order
that does not depend on the table's partitions.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hash_table import empty_table, slot_of
from dcomp.base.runtime.hashing import mix
from dcomp.base.runtime.jit import kernel
from dcomp.models.boosting.pair_answers import PairAnswers
from dcomp.models.boosting.pair_sampling import owns
from dcomp.models.boosting.radix import radix_sort

ITEM_BITS = 21  # in training, a key holds three items
MAX_LABELLED_ITEMS = 1 << ITEM_BITS
ANCHOR_BITS = 31  # in prediction, the number of one of the model's pairs, and any item
ANCHOR_SHIFT, OWNER_SHIFT = 1, 2 * ITEM_BITS + 1  # where those fields begin
ONCE = np.zeros(0, np.int64)


class SortKeys(NamedTuple):
    """Keys and their votes. Empty `votes` stand for one vote each."""

    keys: NDArray[np.uint64]
    votes: NDArray[np.int64]

    def with_votes(self) -> SortKeys:
        return self if len(self.votes) else SortKeys(self.keys, np.ones(len(self.keys), np.int64))


def sorted_together(parts: Sequence[SortKeys]) -> SortKeys:
    keys, votes = np.concatenate([part.keys for part in parts]), ONCE
    if any(len(part.votes) for part in parts):
        votes = np.concatenate([part.with_votes().votes for part in parts])
    return SortKeys(*radix_sort(keys, votes))


def without_repeats(repeated: SortKeys) -> SortKeys:
    """Sum the votes of equal keys, so that a much repeated question is shuffled once."""
    keys, votes = sorted_together([repeated]).with_votes()
    if not len(keys):
        return repeated
    firsts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    return SortKeys(keys[firsts], np.add.reduceat(votes, firsts))


@kernel
def training_keys(
    anchor: NDArray[np.int32],
    near: NDArray[np.int32],
    far: NDArray[np.int32],
    counts: NDArray[np.int64],
    places: NDArray[np.int32],
    label_sets: NDArray[np.int32],
    keys: NDArray[np.uint64],
    votes: NDArray[np.int64],
) -> int:
    """Key the triplets that training can use, and return how many there are.

    `places` gives each code's place among the labelled items, or -1. `label_sets` numbers each
    code's set of labels, with -1 for all but training items.
    """
    size = 0
    # Which rows are kept is unpredictable, so each is written, and overwritten unless it is kept.
    for row in range(len(anchor)):
        a, j, k = np.uint32(anchor[row]), np.uint32(near[row]), np.uint32(far[row])
        i, first, second = np.int64(places[a]), np.int64(places[j]), np.int64(places[k])
        side = np.int64(not owns(first, second))
        swap = (first ^ second) & -side
        pair = (first ^ swap) << ITEM_BITS | (second ^ swap)
        keys[size] = (pair << ITEM_BITS | i) << 1 | side
        if len(counts):
            votes[size] = counts[row]
        size += ((i | label_sets[j] | label_sets[k]) >= 0) & (label_sets[j] != label_sets[k])
    return size


@kernel
def prediction_keys(
    anchor: NDArray[np.int32],
    near: NDArray[np.int32],
    far: NDArray[np.int32],
    counts: NDArray[np.int64],
    places: NDArray[np.int32],
    pairs: NDArray[np.int32],
    keys: NDArray[np.uint64],
    votes: NDArray[np.int64],
) -> int:
    """Key the triplets that ask a wanted anchor about one of the pairs, and return how many: a hash join.

    `places` gives each code's place among the wanted items, or -1. `pairs` holds distinct codes.
    """
    names = empty_table(4 * len(pairs))
    numbers = np.empty(len(names), np.int64)
    for pair in range(len(pairs)):
        name = _pair_name(pairs[pair, 0], pairs[pair, 1])
        slot = slot_of(names, name)
        names[slot], numbers[slot] = name, pair

    size = 0
    for row in range(len(anchor)):
        place = places[anchor[row]]
        if place < 0:
            continue
        name = _pair_name(near[row], far[row])
        slot = slot_of(names, name)
        if names[slot] == name:
            pair = numbers[slot]
            keys[size] = (pair << ANCHOR_BITS | place) << 1 | (near[row] != pairs[pair, 0])
            if len(counts):
                votes[size] = counts[row]
            size += 1
    return size


@kernel(inline=True)
def _pair_name(one: int, other: int) -> np.uint64:
    """One number for an unordered pair. It is never 0, because the two items differ."""
    return np.uint64(np.int64(min(one, other)) << 32 | max(one, other))


class Majorities(NamedTuple):
    """Pairs in ascending order, and the majority's answers on them.

    `n_answers` and `checksum` are sums over questions, so those of several shards can be added up.
    """

    pairs: NDArray[np.int64]
    answers: PairAnswers
    n_answers: int
    checksum: int


def majorities(parts: Sequence[SortKeys], anchor_bits: int, n_deciding: int) -> Majorities:
    """Settle each question by its majority; a tie is no answer.

    The anchors below `n_deciding` are the training items. Only they count in `n_answers` and `checksum`, and
    a pair on which none of them has an answer is left out.
    """
    keys, votes = sorted_together(parts)
    n_pairs = _distinct_pairs(keys, anchor_bits + 1)
    # Made by NumPy, which asks for large pages: in a kernel, touching them would cost more than the work.
    pairs, offsets = np.empty(n_pairs, np.int64), np.zeros(2 * n_pairs + 1, np.int64)
    anchors = np.empty(len(keys) + 1, np.int32)
    n_pairs, n_answers, checksum = _settle_questions(
        keys, votes, anchor_bits, n_deciding, pairs, offsets, anchors
    )
    answers = PairAnswers(offsets[: 2 * n_pairs + 1], anchors[: offsets[2 * n_pairs]])
    return Majorities(pairs[:n_pairs], answers, n_answers, int(checksum))


@kernel
def _distinct_pairs(keys: NDArray[np.uint64], lowest_bit: int) -> int:
    n_pairs = min(len(keys), 1)
    for at in range(len(keys) - 1):
        n_pairs += (keys[at] ^ keys[at + 1]) >> np.uint64(lowest_bit) != 0
    return n_pairs


@kernel
def _settle_questions(
    keys: NDArray[np.uint64],
    votes: NDArray[np.int64],
    anchor_bits: int,
    n_deciding: int,
    pairs: NDArray[np.int64],
    offsets: NDArray[np.int64],
    anchors: NDArray[np.int32],
) -> tuple[int, int, np.uint64]:
    one, shift = np.uint64(1), np.uint64(anchor_bits + 1)
    second_side = np.empty(min(len(keys), 1 << anchor_bits) + 1, np.int32)
    checksum, lead = np.uint64(0), np.int64(0)
    n_pairs = n_answers = n_decided = size = n_second = 0
    for at, key in enumerate(keys):
        lead += (1 - 2 * np.int64(key & one)) * (votes[at] if len(votes) else 1)
        change = key ^ keys[np.uint64(at + 1)] if at + 1 < len(keys) else ~np.uint64(0)
        if change <= one:
            continue
        anchor = np.int64(key >> one) & ((1 << anchor_bits) - 1)
        anchors[np.uint64(size)] = second_side[np.uint64(n_second)] = anchor
        size += int(lead > 0)
        n_second += int(lead < 0)
        decides = (lead != 0) & (anchor < n_deciding)
        n_decided += int(decides)
        checksum += mix(key & ~one | np.uint64(lead < 0)) * np.uint64(decides)
        lead = np.int64(0)
        if change >> shift:
            if n_decided:
                for other in range(n_second):
                    anchors[np.uint64(size + other)] = second_side[other]
                pairs[n_pairs] = key >> shift
                offsets[2 * n_pairs + 1], offsets[2 * n_pairs + 2] = size, size + n_second
                n_pairs += 1
                n_answers += n_decided
            size, n_second, n_decided = offsets[2 * n_pairs], 0, 0
    return n_pairs, n_answers, checksum
