"""Parquet columns of item ids, a few pages at a time, so that the rows stay in the processor's cache."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dcomp.data.io.formats.parquet_kernels import SPARE_BYTES, decode_pages
from dcomp.data.table.block import frozen

SMALL_BATCH_ROWS = 2**18
_WIDTHS = {"INT32": 4, "INT64": 8}


def id_batches(
    parquet: pq.ParquetFile, stream: pa.NativeFile, row_groups: range, names: Sequence[str], n_rows: int
) -> Iterator[pa.RecordBatch]:
    """The first rows of these row groups, as int32. They end early at whatever the kernels leave to Arrow."""
    paths = [parquet.schema.column(at).path for at in range(len(parquet.schema))]
    if row_groups.stop > parquet.num_row_groups or any(paths.count(name) != 1 for name in names):
        return
    for group in map(parquet.metadata.row_group, row_groups):
        places, left = list(map(paths.index, names)), min(group.num_rows, n_rows)
        chunks = [(group.column(at), parquet.schema.column(at)) for at in places]
        if not all(_suits(*each, group.num_rows, stream.size()) for each in chunks):
            return
        columns = [_runs(stream, *each, group.num_rows) for each in chunks]
        pending: list[pa.Array] = [[]] * len(names)
        n_rows -= left
        while left:
            # The columns' pages need not end at the same rows.
            pending = [
                run if len(run) else next(runs, []) for run, runs in zip(pending, columns, strict=True)
            ]
            if not (size := min(left, *map(len, pending))):
                return
            yield pa.record_batch([run[:size] for run in pending], names=names)
            pending, left = [run[size:] for run in pending], left - size


def _suits(chunk: pq.ColumnChunkMetaData, column: pq.ColumnSchema, n_rows: int, file_size: int) -> bool:
    start, stored = _start(chunk), chunk.total_compressed_size
    return bool(
        chunk.compression in ("UNCOMPRESSED", "SNAPPY")
        and column.physical_type in _WIDTHS
        and not column.max_repetition_level
        and 0 <= start <= start + stored <= file_size
        # Arrow's Snappy is faster where that has much to undo.
        and 0 <= chunk.total_uncompressed_size <= stored + n_rows
    )


def _start(chunk: pq.ColumnChunkMetaData) -> int:
    return int(min(filter(None, [chunk.dictionary_page_offset, chunk.data_page_offset]), default=-1))


def _runs(
    stream: pa.NativeFile, chunk: pq.ColumnChunkMetaData, column: pq.ColumnSchema, n_rows: int
) -> Iterator[pa.Array]:
    stream.seek(_start(chunk))
    stored = frozen(np.frombuffer(stream.read_buffer(chunk.total_compressed_size), np.uint8), np.uint8)
    form = chunk.compression == "SNAPPY", _WIDTHS[column.physical_type], column.max_definition_level > 0
    # Arrow's allocator reuses its pages, where NumPy's would have the kernel clear new ones.
    page = np.frombuffer(pa.allocate_buffer(chunk.total_uncompressed_size + SPARE_BYTES), np.uint8)
    at, room, dictionary = 0, SMALL_BATCH_ROWS, np.empty(0, np.int32)
    while True:
        out = pa.allocate_buffer(4 * room)
        at, count, dictionary = decode_pages(
            stored, at, *form, dictionary, page, np.frombuffer(out, np.int32)
        )
        if not 0 < count <= n_rows:
            return
        if count <= room:
            yield pa.Array.from_buffers(pa.int32(), count, [None, out])
        room = max(room, count)
