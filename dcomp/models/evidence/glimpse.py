"""One pass over a table, which leaves a bounded sample of its questions and each item's picks."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.data.table.base import with_row_count
from dcomp.data.table.block import Block, Votes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.item_sums_kernels import count_rows, sum_weights
from dcomp.data.table.kinds import CHOICES, KINDS, PURPOSE
from dcomp.data.table.purposes import RANDOM, has_purpose, rows_by_purpose
from dcomp.data.table.samples import bounded_sample
from dcomp.data.table.selection.filtering import check_conditions


class Glimpse(NamedTuple):
    """A table at a bounded cost.

    Attributes:
        sample: a `share` of the questions with all their votes, in memory and in the kind that was asked.
        picks: over the whole table, the votes that picked each item, and those that passed it over.
        buckets: over the whole table, the votes by a hash of the question.
    """

    sample: Comparisons
    share: float
    picks: NDArray[np.int64]
    buckets: Votes

    @property
    def block(self) -> Block:
        held = self.sample.partitions[0].held
        assert held is not None
        return held


def glimpse(table: Comparisons, most_rows: int) -> Glimpse:
    check_conditions(table)
    asked = table.to_kind("triplet" if table.asked == CHOICES else table.asked)
    purposes = [PURPOSE] if set(rows_by_purpose(asked)) - {RANDOM} else []
    drawn = bounded_sample(
        asked, most_rows, purposes, partial(count_picks, kind=asked.kind, n_items=len(asked.items))
    )
    if asked.kind == table.kind:
        with_row_count(table, asked.n_rows)
    return Glimpse(drawn.table, drawn.share, drawn.sums, drawn.buckets)


def drawn_at_random(block: Block) -> Block:
    return block.take(has_purpose(block, (RANDOM,))) if PURPOSE in block.carried else block


def count_picks(block: Block, kind: str, n_items: int) -> NDArray[np.int64]:
    """Two rows: of the questions drawn at random, the votes that picked each item, and those that passed it over."""
    block = drawn_at_random(block)
    picks = np.zeros((2, n_items), np.int64)
    for option, columns in enumerate(KINDS[kind].options):
        for codes in (block.codes[column] for column in columns):
            counts = (
                count_rows(codes, n_items)
                if block.counts is None
                else sum_weights(codes, block.counts, n_items)
            )
            picks[min(option, 1)] += counts
    return picks
