"""Counts that are kept in bytes equal plain ones."""

import numpy as np
import pyarrow as pa

from dcomp.data.table.block import frozen
from dcomp.data.table.encoding.integers import sum_integers
from dcomp.data.table.item_sums_kernels import count_rows


def test_counts_carry_over_at_every_256():
    counts = [0, 1, 255, 256, 257, 512, 70_000]
    codes = np.random.default_rng(0).permutation(np.repeat(np.arange(7), counts))
    assert count_rows(frozen(codes, np.int32), 7).tolist() == counts


def test_counts_last_from_batch_to_batch_as_the_ids_grow():
    rows = np.array([[0, 1, 2]] * 300 + [[0, 900, 1]] * 300, np.int32)
    batches = [pa.record_batch(list(part.T.copy()), names=list("abc")) for part in np.split(rows, 3)]
    found = sum_integers(batches, "triplet", 0.5)
    assert found.counts.tolist() == [np.bincount(column, minlength=1024).tolist() for column in rows.T]
    assert found.buckets.sum() == 600
