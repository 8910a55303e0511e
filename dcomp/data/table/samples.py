"""Samples of a table that one task can hold, whatever the table's size.

Each takes one pass, keeps or drops a question with all its rows, and depends on neither row order nor partitions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import AnyTable, Table, with_partitions, with_row_count
from dcomp.data.table.block import Block, Votes
from dcomp.data.table.first_pass import SampleKeys, sample_and_buckets
from dcomp.data.table.graph import map_blocks, question_columns, sample_keys
from dcomp.data.table.groups import value_hashes
from dcomp.data.table.kinds import TRIAL
from dcomp.data.table.partition import Partition
from dcomp.data.table.questions import combined
from dcomp.data.table.resampling import Stream

_STREAM = Stream("bounded sample")


@dataclass(frozen=True)
class BoundedSample(Generic[AnyTable]):
    """A `share` of a table's questions, with equal rows merged.

    Attributes:
        table, block: the sample as a table in memory, and as its one block.
        buckets: over the whole table, the votes by a hash of the question. They show much repeated questions.
        sums: over the whole table, the total of what the caller had summed.
    """

    table: AnyTable
    block: Block
    share: float
    buckets: Votes
    sums: Any


def bounded_sample(
    table: AnyTable,
    most_rows: int,
    carried: Sequence[str] = (),
    summed: Callable[[Block], Any] = len,
) -> BoundedSample[AnyTable]:
    """About `most_rows` of a table in the kind that was asked. The same pass adds up `summed` of every block."""
    sampler = _Sampler(table.kind, most_rows, table.known_rows or 0)
    keys, columns = Shared(sample_keys(table), "sample-keys").node(), [*question_columns(table), *carried]
    parts = map_blocks(table, "sample-questions", partial(sampler.draw, summed), keys, carried=columns)
    whole = compute(tree_reduce("sample-questions", sampler.add, parts), "Sampling questions")
    with_row_count(table, whole.n_rows)
    held = with_partitions(table, [Partition.holding(whole.block)], len(whole.block))
    held.schema, held.weighted = pa.schema(map(table.schema.field, carried)), whole.block.counts is not None
    return BoundedSample(held, whole.block, sampler.share(whole.n_rows), whole.buckets, whole.sums)


def sample_by_value(table: Table, column: str, most_questions: int, carried: Sequence[str] = ()) -> Block:
    """For each value of a carried column, the rows of at most so many of its questions, with equal rows merged."""
    keep = partial(_first_questions, table.kind, table.asked, column, most_questions)
    columns = list(dict.fromkeys([*question_columns(table), column, *carried]))
    parts = map_blocks(table, "sample-questions", partial(_alone, keep), carried=columns)
    sample: Block = compute(tree_reduce("sample-questions", keep, parts), "Sampling questions")
    return sample


class _Part(NamedTuple):
    block: Block
    buckets: Votes
    sums: Any
    n_rows: int
    keys: SampleKeys


class _Sampler(NamedTuple):
    """Where the table's rows are not known, the sample shrinks as parts are added. That spares a pass to count."""

    kind: str
    most_rows: int
    known_rows: int

    def share(self, rows_seen: int) -> float:
        return min(1.0, self.most_rows / max(rows_seen, self.known_rows, 1))

    def draw(self, summed: Callable[[Block], Any], block: Block, keys: SampleKeys) -> _Part:
        return _Part(*self._thinned(block, keys, len(block)), summed(block), len(block), keys)

    def add(self, parts: list[_Part]) -> _Part:
        blocks, buckets, sums, rows, keys = zip(*parts, strict=True)
        block, _ = self._thinned(Block.joined(blocks), keys[0], sum(rows))
        return _Part(block, np.sum(buckets, axis=0), np.sum(sums, axis=0), sum(rows), keys[0])

    def _thinned(self, block: Block, keys: SampleKeys, rows_seen: int) -> tuple[Block, Votes]:
        rows, buckets = sample_and_buckets(block, self.kind, keys, self.share(rows_seen))
        if TRIAL in block.carried:
            rows = np.flatnonzero(_STREAM.chosen(block, self.kind, self.share(rows_seen)))
        return _merged(block.take(rows)), buckets


def _alone(keep: Callable[[list[Block]], Block], block: Block) -> Block:
    return keep([block])


def _first_questions(kind: str, asked: str, column: str, most: int, blocks: list[Block]) -> Block:
    block = Block.joined(blocks)
    block = block.take(block.votes > 0)
    numbers = pd.Series(_STREAM.numbers(block, kind, asked))
    ranks = numbers.groupby(value_hashes(block, [column])).rank(method="dense")
    return _merged(block.take(ranks.to_numpy() <= most))


def _merged(block: Block) -> Block:
    """Equal rows as one, so that a question with a million copies keeps the sample small."""
    hashes = combined(value_hashes(block, list(block.carried)), *block.codes)
    in_order = np.sort(hashes)
    if (in_order[1:] != in_order[:-1]).all():
        return block
    _, first, row = np.unique(hashes, return_index=True, return_inverse=True)
    distinct = block.take(first)
    return Block(distinct.codes, np.bincount(row, block.votes), distinct.carried)
