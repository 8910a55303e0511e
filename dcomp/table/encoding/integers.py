"""A fast path for the commonest large table: item columns of small integers, and nothing else.

It gives what `encode` gives, but takes the rows in batches that stay in the processor's cache, and touches
each once. Wherever it meets something else, such as a null, it gives None, and `encode` takes over.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.table.block import Block, Codes, frozen
from dcomp.table.encoding.kernels import copy_comparisons
from dcomp.table.numbering_kernels import look_up, mark

ID_BITS = 24


def scan_integers(batches: Iterable[pa.RecordBatch]) -> tuple[pa.Array, int] | None:
    """The ids of the rows that are no catch trials, and the number of those rows."""
    used = np.zeros(2**ID_BITS, bool)
    rows = np.empty((0, 0), np.int32)
    n_kept, bounds, complete = 0, (2**ID_BITS, 0), False
    for batch in batches:
        if rows.shape[1] < len(batch):
            rows = np.empty((batch.num_columns, len(batch)), np.int32)
        if (copied := _copy(batch, rows, 0)) is None:
            return None
        count, low, high = copied
        n_kept += count
        if not complete or low < bounds[0] or high > bounds[1]:  # Else there is no new id to find.
            bounds = min(low, bounds[0]), max(high, bounds[1])
            for column in rows:
                mark(frozen(column[:count], np.int32), used)
            complete = bool(used[bounds[0] : bounds[1] + 1].all())
    return pa.array(np.flatnonzero(used[: bounds[1] + 1])), n_kept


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
        if copied is None or (lookup is None and copied[2] >= len(ids)):
            return None
        fresh = rows[:, n_kept : n_kept + copied[0]]
        if lookup is not None:
            for column in fresh:
                look_up(frozen(lookup, np.int32), frozen(column, np.int32), column)
            if fresh.min(initial=0) < 0:
                return None
        n_kept += copied[0]
    return Block(list(rows[:, :n_kept]))


def _copy(batch: pa.RecordBatch, rows: Codes, start: int) -> tuple[int, int, int] | None:
    """Copy a batch's comparisons. Gives their number, and bounds on their ids."""
    if any(column.null_count or not pa.types.is_integer(column.type) for column in batch.columns):
        return None
    narrow = all(column.type == pa.int32() for column in batch.columns)
    columns: list[NDArray[Any]] = [
        frozen(each.to_numpy(), np.int32 if narrow else np.int64) for each in batch.columns
    ]
    first, second, third, fourth = (*columns, columns[0])[:4]
    count, low, high, bits = copy_comparisons(first, second, third, fourth, rows, start)
    return (count, low, high) if 0 <= bits < 2**ID_BITS else None
