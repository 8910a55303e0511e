"""What the pass that finds a table's ids can keep, so that scores need no second pass.

Scores need each item's number of rows in each column. Their intervals need a sample of questions, in which to
look for repeats. The first pass has no item codes yet, so the sample is drawn by the ids themselves wherever
those are small integers. Every later pass draws it in the same way, and so gives the same intervals.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.table.block import Block, Codes, frozen
from dcomp.table.first_pass_kernels import in_sample

ID_BITS = 21
"""Sums are kept for ids from 0 to 2**21 - 1. More would make each partition's sums as large as its rows."""

MOST_ROWS_TO_SEARCH = 2**22
SAMPLE_ROWS = 2**18

SampleKeys = int | Codes
"""What the sample hashes for an item: its code plus this number, or this array's entry for its code."""


class FirstPass(NamedTuple):
    """`counts[c, i]` rows have item i in column c. `sample` has the rows of a `share` of the questions."""

    counts: NDArray[np.integer]
    sample: Block
    share: float

    @classmethod
    def added(cls, parts: list["FirstPass"]) -> "FirstPass":
        counts = np.zeros(max(part.counts.shape for part in parts), np.int64)
        for part in parts:
            counts[:, : part.counts.shape[1]] += part.counts
        return cls(counts, Block.joined([part.sample for part in parts]), parts[0].share)

    def in_codes(self, items: pd.Index) -> "FirstPass":
        """The same, by the codes of these items instead of by their ids."""
        if items[-1] == len(items) - 1:
            return self._replace(counts=self.counts[:, : len(items)])
        codes = np.zeros(self.counts.shape[1], np.int32)
        codes[items] = np.arange(len(items))
        return FirstPass(self.counts[:, items], self.sample.recoded(codes), self.share)


def sample_share(rows: int) -> float:
    """The share of questions in which to look for repeats."""
    return 1.0 if rows <= MOST_ROWS_TO_SEARCH else SAMPLE_ROWS / rows


def sample_keys(items: pd.Index) -> SampleKeys:
    if items.dtype.kind != "i" or items[0] < 0 or items[-1] >= 2**ID_BITS:
        return 0
    return int(items[0]) if items[-1] - items[0] == len(items) - 1 else frozen(items, np.int32)


def sampled_rows(block: Block, kind: str, keys: SampleKeys, share: float) -> NDArray[np.intp]:
    """The rows of a share of the questions on three items. A smaller share is part of a larger one."""
    first, second, third = (block if isinstance(keys, int) else block.recoded(keys)).codes
    offset = keys if isinstance(keys, int) else 0
    return np.flatnonzero(in_sample(first, second, third, kind == "triplet", offset, share))
