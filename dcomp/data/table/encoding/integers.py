"""A fast path for the commonest large table: item columns of small integers, and nothing else.

It gives what `encode` gives, but takes the rows in batches that stay in the processor's cache, and touches
each once. Wherever it meets something else, such as a null, it gives None, and `encode` takes over.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.data.table import first_pass
from dcomp.data.table.block import Block, Codes, frozen
from dcomp.data.table.encoding.kernels import copy_comparisons
from dcomp.data.table.first_pass import FirstPass
from dcomp.data.table.first_pass_kernels import N_BUCKETS, count_and_sample, inspect_ids
from dcomp.data.table.kinds import ANCHORED, KINDS
from dcomp.data.table.numbering_kernels import look_up, mark
from dcomp.data.table.questions import repeats_an_item

ID_BITS = 24


class _Copied(NamedTuple):
    n_rows: int
    highest: int


def scan_integers(batches: Iterable[pa.RecordBatch]) -> tuple[pa.Array, int] | None:
    """The ids of the rows that are no catch trials, and the number of those rows."""
    used = np.zeros(2**ID_BITS, bool)
    rows, n_kept, highest = np.empty((0, 0), np.int32), 0, 0
    for batch in batches:
        if rows.shape[1] < len(batch):
            rows = np.empty((batch.num_columns, len(batch)), np.int32)
        if (copied := _copy(batch, rows, 0)) is None:
            return None
        n_kept, highest = n_kept + copied.n_rows, max(highest, copied.highest)
        for column in rows:
            mark(frozen(column[: copied.n_rows], np.int32), used)
    return pa.array(np.flatnonzero(used[: highest + 1])), n_kept


def sum_integers(batches: Iterable[pa.RecordBatch], kind: str, share: float) -> FirstPass | None:
    """For questions on three items: the sums by id of the rows that are no catch trials, and a sample."""
    counts, samples = np.zeros((3, 1), np.int32), [np.empty((3, 0), np.int32)]
    lowest = np.zeros(counts.shape, np.uint8)
    buckets, anchored = np.zeros(N_BUCKETS, np.int32), KINDS[kind].shape == ANCHORED
    for batch in filter(len, batches):
        if (columns := _columns(batch)) is None:
            return None
        bits, has_catch_trials = inspect_ids(*columns)
        if not 0 <= bits < 2**first_pass.ID_BITS:
            return None
        if bits >= counts.shape[1]:
            room = [(0, 0), (0, 2 ** bits.bit_length() - counts.shape[1])]
            counts, lowest = np.pad(counts, room), np.pad(lowest, room)
        if has_catch_trials:
            kept = ~repeats_an_item(columns, kind)
            columns = [frozen(column[kept], column.dtype.type) for column in columns]
        first, second, third = columns
        samples.append(count_and_sample(first, second, third, anchored, share, lowest, counts, buckets))
    counts += lowest
    return FirstPass(counts, Block(list(np.hstack(samples))), share, buckets.astype(np.int64))


def load_integers(
    batches: Iterable[pa.RecordBatch], width: int, n_rows: int, known: pa.Array
) -> Block | None:
    """The block of a piece of `n_rows` rows, without its catch trials, as positions in the sorted `known`."""
    if not pa.types.is_integer(known.type) or known[0].as_py() < 0 or known[-1].as_py() >= 2**ID_BITS:
        return None
    ids = known.to_numpy()
    lookup = None
    if ids[-1] != len(ids) - 1:
        lookup = np.full(ids[-1] + 1, -1, np.int32)
        lookup[ids] = np.arange(len(ids))
    # Arrow's allocator reuses its pages, where NumPy's would have the kernel clear new ones.
    rows = np.frombuffer(pa.allocate_buffer(4 * width * n_rows), np.int32).reshape(width, n_rows)
    n_kept = 0
    for batch in batches:
        copied = _copy(batch, rows, n_kept) if n_kept + len(batch) <= n_rows else None
        if copied is None or (lookup is None and copied.highest >= len(ids)):
            return None
        fresh = rows[:, n_kept : n_kept + copied.n_rows]
        if lookup is not None:
            for column in fresh:
                look_up(frozen(lookup, np.int32), frozen(column, np.int32), column)
            if fresh.min(initial=0) < 0:
                return None
        n_kept += copied.n_rows
    return Block(list(rows[:, :n_kept]))


def _copy(batch: pa.RecordBatch, rows: Codes, start: int) -> _Copied | None:
    """Copy a batch's comparisons. None means that its ids are not all small integers."""
    if (columns := _columns(batch)) is None:
        return None
    first, second, third, fourth = (*columns, *columns)[:4]
    count, high, bits = copy_comparisons(first, second, third, fourth, rows, start)
    return _Copied(count, high) if 0 <= bits < 2**ID_BITS else None


def _columns(batch: pa.RecordBatch) -> list[NDArray[Any]] | None:
    """The columns in one type, so that each kernel is compiled for two at most."""
    columns = batch.columns
    if any(column.null_count or not pa.types.is_integer(column.type) for column in columns):
        return None
    arrays = [column.to_numpy() for column in columns]
    return (
        arrays
        if all(each.dtype == np.int32 for each in arrays)
        else [frozen(each, np.int64) for each in arrays]
    )
