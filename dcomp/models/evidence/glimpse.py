"""One pass over a table, which leaves a bounded sample of its questions and each item's picks."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import with_partitions
from dcomp.data.table.block import Block, Votes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.first_pass import SampleKeys, sample_and_buckets
from dcomp.data.table.graph import map_blocks, question_columns, sample_keys
from dcomp.data.table.groups import value_hashes
from dcomp.data.table.item_sums_kernels import count_rows, sum_weights
from dcomp.data.table.kinds import CHOICES, PURPOSE, TRIAL
from dcomp.data.table.partition import Partition
from dcomp.data.table.purposes import RANDOM, has_purpose, rows_by_purpose
from dcomp.data.table.questions import asked_hashes, combined
from dcomp.data.table.selection.filtering import check_conditions

# For each kind, the columns of each option. The first option is the one that was picked.
OPTIONS = {
    "triplet": [[1], [2]],
    "quadruplet": [[0, 1], [2, 3]],
    "most-central": [[0], [1], [2]],
    "odd-one-out": [[0], [1], [2]],
}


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
    sampler = _Sampler(asked.kind, len(asked.items), most_rows, asked.known_rows or 0)
    keys, carried = Shared(sample_keys(asked)).node(), [*question_columns(asked), *purposes]
    parts = map_blocks(asked, "sample-questions", sampler.look, keys, carried=carried)
    block, picks, buckets, n_rows, _ = compute(
        tree_reduce("sample-questions", sampler.add, parts), "Sampling questions"
    )
    asked.known_rows, share = n_rows, sampler.share(n_rows)
    if asked.kind == table.kind:
        table.known_rows = n_rows
    sample = with_partitions(asked, [Partition.holding(block)], len(block))
    sample.schema, sample.weighted = pa.schema(map(asked.schema.field, purposes)), block.counts is not None
    return Glimpse(sample, share, picks, buckets)


def drawn_at_random(block: Block) -> Block:
    return block.take(has_purpose(block, (RANDOM,))) if PURPOSE in block.carried else block


def count_picks(block: Block, kind: str, n_items: int) -> NDArray[np.int64]:
    """Two rows: of the questions drawn at random, the votes that picked each item, and those that passed it over."""
    block = drawn_at_random(block)
    picks = np.zeros((2, n_items), np.int64)
    for option, columns in enumerate(OPTIONS[kind]):
        for codes in (block.codes[column] for column in columns):
            counts = (
                count_rows(codes, n_items)
                if block.counts is None
                else sum_weights(codes, block.counts, n_items)
            )
            picks[min(option, 1)] += counts
    return picks


class _Look(NamedTuple):
    sample: Block
    picks: NDArray[np.int64]
    buckets: Votes
    n_rows: int
    keys: SampleKeys


class _Sampler(NamedTuple):
    """Where the table's rows are not known, the sample shrinks as parts are added. That spares a pass to count."""

    kind: str
    n_items: int
    most_rows: int
    known_rows: int

    def share(self, rows_seen: int) -> float:
        return min(1.0, self.most_rows / max(rows_seen, self.known_rows, 1))

    def look(self, block: Block, keys: SampleKeys) -> _Look:
        sample, buckets = self._thin(block, keys, len(block))
        return _Look(sample, count_picks(block, self.kind, self.n_items), buckets, len(block), keys)

    def add(self, parts: list[_Look]) -> _Look:
        samples, picks, buckets, rows, keys = zip(*parts, strict=True)
        sample, _ = self._thin(Block.joined(samples), keys[0], sum(rows))
        return _Look(sample, np.sum(picks, axis=0), np.sum(buckets, axis=0), sum(rows), keys[0])

    def _thin(self, block: Block, keys: SampleKeys, rows_seen: int) -> tuple[Block, Votes]:
        rows, buckets = sample_and_buckets(block, self.kind, keys, self.share(rows_seen))
        if TRIAL in block.carried:
            rows = np.flatnonzero(asked_hashes(block, self.kind, CHOICES) * 2.0**-64 <= self.share(rows_seen))
        return _merged(block.take(rows)), buckets


def _merged(block: Block) -> Block:
    """Equal rows as one, so that a question with a million copies keeps the sample small."""
    hashes = combined(value_hashes(block, list(block.carried)), *block.codes)
    in_order = np.sort(hashes)
    if (in_order[1:] != in_order[:-1]).all():
        return block
    _, first, row = np.unique(hashes, return_index=True, return_inverse=True)
    distinct = block.take(first)
    return Block(distinct.codes, np.bincount(row, block.votes), distinct.carried)
