"""NumPy's .npy files, read by ranges of bytes. Nothing here can unpickle."""

import io
import math
import tokenize
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from dcomp.data.io import limits
from dcomp.data.io.formats import blocks
from dcomp.data.io.formats.contents import Contents
from dcomp.data.io.input_file import InputFile, read_range
from dcomp.data.io.options import ReadOptions
from dcomp.data.table.columns.header import SAMPLE_ROWS, Row, numbered, sample_of
from dcomp.errors import InputError

_HEADER_BYTES = 16 * 1024


@dataclass(frozen=True)
class NpyChunk:
    """Consecutive rows of a matrix, or of a vector of records."""

    file: InputFile
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, int]
    by_column: bool
    rows: range

    @property
    def first_row(self) -> int:
        """The number of its first row."""
        return self.rows.start + 1

    def read(self, positions: Sequence[int]) -> pa.Table:
        """Read these columns."""
        height, width = self.shape
        if self.by_column and len(self.rows) < height:
            columns = [self._cells(at * height + self.rows.start, len(self.rows)) for at in positions]
        else:
            cells = self._cells(self.rows.start * width, len(self.rows) * width)
            if self.dtype.names:
                columns = [cells[self.dtype.names[at]] for at in positions]
            else:
                matrix = cells.reshape((-1, width), order="F" if self.by_column else "C")
                columns = [matrix[:, at] for at in positions]
        return pa.table([to_arrow(each) for each in columns], names=[str(at) for at in positions])

    def matrix(self) -> NDArray[Any]:
        """All columns of a matrix of numbers, as floats."""
        width = self.shape[1]
        if self.by_column:
            return np.column_stack([column.to_numpy() for column in self.read(range(width)).columns]).astype(
                float
            )
        cells = self._cells(self.rows.start * width, len(self.rows) * width).reshape(-1, width)
        return cells if cells.dtype == np.float32 else cells.astype(float)

    def sample(self) -> Sequence[Row]:
        width = len(self.dtype.names) if self.dtype.names else self.shape[1]
        return sample_of(replace(self, rows=self.rows[:SAMPLE_ROWS]).read(range(width)))

    def _cells(self, first: int, count: int) -> NDArray[Any]:
        start = self.offset + first * self.dtype.itemsize
        return np.frombuffer(read_range(self.file, start, start + count * self.dtype.itemsize), self.dtype)


def inspect(file: InputFile, size: int, options: ReadOptions) -> Contents:
    """Read the header, and divide the rows into chunks."""
    head = io.BytesIO(read_range(file, 0, min(size, _HEADER_BYTES)))
    try:
        old = npy_format.read_magic(head) == (1, 0)
        read_header = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
        shape, by_column, dtype = read_header(head)
    except (ValueError, tokenize.TokenError) as error:
        raise InputError(f"{file.label} is not a .npy file ({error}).") from None
    fields = [dtype[name] for name in dtype.names] if dtype.names else [dtype]
    if dtype.hasobject:
        raise InputError(
            f"{file.label} holds pickled Python objects, which could run code and are never "
            "loaded. Save it again as numbers or text, for example with array.astype(str)."
        )
    if any(each.kind not in "biufUSMm" or not each.itemsize for each in fields):
        raise InputError(f"{file.label} holds {dtype}. Save numbers or text.")
    if not 1 <= len(shape) <= (1 if dtype.names else 2):
        raise InputError(f"{file.label} has the shape {shape}. Save a table of rows and columns.")
    if min(shape) < 0 or head.tell() + math.prod(shape) * dtype.itemsize > size:
        raise InputError(f"{file.label} is shorter than its header says. Copy it again.")
    if not math.prod(shape):
        return Contents.empty(file)

    height, width = (*shape, 1)[:2]
    limits.check_width(file.label, width)
    step = max(1, min(blocks.BLOCK_ROWS, blocks.BLOCK_BYTES // (width * dtype.itemsize)))
    runs = [range(start, min(start + step, height)) for start in range(0, height, step)]
    by_column = by_column and width > 1
    chunks = [NpyChunk(file, head.tell(), dtype, (height, width), by_column, run) for run in runs]
    names = dtype.names or numbered(width)
    return Contents(label=file.label, file=file, names=names, named=bool(dtype.names), chunks=chunks)


def to_arrow(cells: NDArray[Any]) -> pa.Array:
    if cells.dtype.kind in "US":
        return pa.array(cells.tolist())
    native = np.float64 if cells.dtype.kind == "f" else cells.dtype.newbyteorder("=")
    return pa.array(np.ascontiguousarray(cells, dtype=native))
