"""What the pass that finds a table's ids can keep, so that scores need no second pass.

Scores need each item's number of rows in each column. Their intervals need a sample of questions, in which to
look for repeats. The first pass has no item codes yet, so the sample is drawn by the ids themselves wherever
those are small integers. Every later pass draws it in the same way, and so gives the same intervals.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.data.table.block import Block, Codes, Votes, frozen
from dcomp.data.table.first_pass_kernels import N_BUCKETS, bucket_of, hash_questions, sample_and_fill
from dcomp.data.table.item_sums_kernels import sum_weights
from dcomp.data.table.kinds import ANCHORED, KINDS, TRIPLE
from dcomp.data.table.questions import question_hashes

ID_BITS = 21
"""Sums are kept for ids from 0 to 2**21 - 1. More would make each partition's sums as large as its rows."""

MOST_ROWS_TO_SEARCH = 2**22
SAMPLE_ROWS = 2**18

SampleKeys = int | Codes
"""What the sample hashes for an item: its code plus this number, or this array's entry for its code."""


class FirstPass(NamedTuple):
    """`counts[c, i]` rows have item i in column c. `sample` has the rows of a `share` of the questions.

    `buckets` has the votes by a hash of the question, which shows much repeated ones.
    """

    counts: NDArray[np.integer]
    sample: Block
    share: float
    buckets: Votes

    @classmethod
    def added(cls, parts: list["FirstPass"]) -> "FirstPass":
        counts = np.zeros(max(part.counts.shape for part in parts), np.int64)
        for part in parts:
            counts[:, : part.counts.shape[1]] += part.counts
        return cls(
            counts,
            Block.joined([part.sample for part in parts]),
            parts[0].share,
            np.sum([part.buckets for part in parts], axis=0),
        )

    def in_codes(self, items: pd.Index) -> "FirstPass":
        """The same, by the codes of these items instead of by their ids."""
        if items[-1] == len(items) - 1:
            return self._replace(counts=self.counts[:, : len(items)])
        codes = np.zeros(self.counts.shape[1], np.int32)
        codes[items] = np.arange(len(items))
        return self._replace(counts=self.counts[:, items], sample=self.sample.recoded(codes))


def sample_share(rows: int) -> float:
    """The share of questions in which to look for repeats."""
    return 1.0 if rows <= MOST_ROWS_TO_SEARCH else SAMPLE_ROWS / rows


def keys_from_ids(items: pd.Index) -> SampleKeys | None:
    """The ids themselves, where they are small integers."""
    if items.dtype.kind != "i" or items[0] < 0 or items[-1] >= 2**ID_BITS:
        return None
    return int(items[0]) if items[-1] - items[0] == len(items) - 1 else frozen(items, np.int32)


def sample_and_buckets(
    block: Block, kind: str, keys: SampleKeys, share: float
) -> tuple[NDArray[np.int64], Votes]:
    """The rows of a share of the questions, and all votes by bucket. A smaller share is part of a larger one."""
    buckets = np.zeros(N_BUCKETS, np.int32)
    rows = sample_and_fill(*_hashed(block, kind, keys), share, buckets)
    if block.counts is None:
        return rows, buckets.astype(np.int64)
    return rows, sum_weights(frozen(bucket_numbers(block, kind, keys), np.int32), block.counts, N_BUCKETS)


def bucket_numbers(block: Block, kind: str, keys: SampleKeys) -> NDArray[np.uint32]:
    bits = np.empty(len(block), np.uint32)
    hash_questions(*_hashed(block, kind, keys), bits)
    return np.asarray(bucket_of(bits))


def _hashed(block: Block, kind: str, keys: SampleKeys) -> tuple[Codes, Codes, Codes, bool, int]:
    """What the kernels hash: three columns, whether the first is an anchor, and an offset."""
    if KINDS[kind].shape not in (ANCHORED, TRIPLE):
        folded = frozen(question_hashes(block, kind), np.int32)
        return folded, folded, folded, True, 0
    first, second, third = (block if isinstance(keys, int) else block.recoded(keys)).codes
    return first, second, third, KINDS[kind].shape == ANCHORED, keys if isinstance(keys, int) else 0
