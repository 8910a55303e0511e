"""Features in Parquet or .npy files that are too large to be read whole."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dcomp.data.io.formats.contents import Contents
from dcomp.data.io.formats.npy import NpyChunk
from dcomp.data.io.formats.parquet import ParquetChunk
from dcomp.data.table.feature_parts import BATCH_CELLS, Matrix, Reader
from dcomp.errors import InputError

MOST_WHOLE_CELLS = 2**24


class LargeFile(NamedTuple):
    """`widths` has how many numbers a cell of each column holds. It is 0 for text."""

    chunks: Sequence[NpyChunk | ParquetChunk]
    widths: list[int]
    measured: list[bool]

    @classmethod
    def of(cls, files: Sequence[Contents]) -> "LargeFile | None":
        """None for files that are small, of another format, or whose columns differ."""
        chunks = [chunk for file in files for chunk in file.chunks]
        typed = [each for each in chunks if isinstance(each, NpyChunk | ParquetChunk) and len(each.rows)]
        if not typed or len(typed) < len(chunks) or any(file.names != files[0].names for file in files):
            return None
        first, n_columns = typed[0], len(files[0].names)
        if isinstance(first, NpyChunk):
            widths, measured = [int(first.dtype.kind in "biuf")] * n_columns, [True] * n_columns
        else:
            head = next(first.streamed(range(n_columns), 1))
            widths = [_width(column) for column in head.columns]
            measured = [pa.types.is_floating(each) or pa.types.is_nested(each) for each in head.schema.types]
        large = cls(typed, widths, measured)
        return large if sum(large.sizes) * sum(widths) > MOST_WHOLE_CELLS and any(measured) else None

    @property
    def sizes(self) -> list[int]:
        return [len(chunk.rows) for chunk in self.chunks]

    def outline(self, files: Sequence[Contents]) -> pa.Table:
        """The columns that may hold ids or names. Blanks stand in for the others."""
        blank = pa.nulls(sum(self.sizes), pa.float32())
        columns = [blank] * len(self.widths)
        for at, is_measured in enumerate(self.measured):
            if not is_measured:
                parts = [chunk.read([at])[0] for chunk in self.chunks]
                is_number = self.widths[at] > 0
                columns[at] = pa.concat_arrays(
                    [each for part in parts for each in _plain(part, is_number).chunks]
                )
        return pa.table(columns, names=list(files[0].names))

    def readers(self, positions: Sequence[int]) -> list[Reader]:
        widths = [self.widths[at] for at in positions]
        return [partial(_batches, chunk, positions, widths) for chunk in self.chunks]


def _plain(column: pa.ChunkedArray, is_number: bool) -> pa.ChunkedArray:
    return column if is_number else pc.utf8_trim_whitespace(column.cast(pa.string()))


def _width(column: pa.Array) -> int:
    if pa.types.is_nested(column.type) and not pa.types.is_struct(column.type):
        return max(len(pc.list_flatten(column)), 1)
    return int(
        pa.types.is_floating(column.type) or pa.types.is_integer(column.type) or column.type == pa.bool_()
    )


def _batches(
    chunk: NpyChunk | ParquetChunk, positions: Sequence[int], widths: Sequence[int]
) -> Iterator[Matrix]:
    if isinstance(chunk, NpyChunk):
        yield chunk.matrix()
        return
    row = chunk.first_row
    for batch in chunk.streamed(positions, max(BATCH_CELLS // sum(widths), 1)):
        columns = []
        for column, width in zip(batch.columns, widths, strict=True):
            if pa.types.is_nested(column.type):
                lengths = pc.list_value_length(column).fill_null(0).to_numpy()
                for odd in np.flatnonzero(lengths != width)[:1]:
                    raise InputError(
                        f"{chunk.file.label}: data row {row + odd:,} has {lengths[odd]:,} numbers, but row 1 has "
                        f"{width:,}. Give every item the same features, or remove its row."
                    )
            cells = pc.list_flatten(column) if pa.types.is_nested(column.type) else column
            cells = cells if cells.type == pa.float32() else cells.cast(pa.float64(), safe=False)
            columns.append(cells.to_numpy(zero_copy_only=False).reshape(len(batch), width))
        row += len(batch)
        yield np.hstack(columns)
