"""Columns of cells as codes into one array of their values."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from dcomp.data.table.block import Codes, frozen
from dcomp.data.table.numbering_kernels import look_up, mark, number_texts

Cells: TypeAlias = pa.Array | pa.ChunkedArray


def number(columns: Sequence[Cells]) -> tuple[pa.Array, list[Codes]]:
    """Distinct values, and each cell's position among them (-1 for null). The columns share one type.

    Integers that lie close together get every value of their range, which spares hashing them.
    """
    kind = columns[0].type
    if pa.types.is_integer(kind) and (ranged := _number_range(columns)):
        return ranged
    if kind in (pa.string(), pa.large_string()):
        values, codes = _number_texts([chunk for column in columns for chunk in _chunks(column)])
    else:
        encoded = pa.concat_arrays(
            [chunk for column in columns for chunk in _chunks(column)]
        ).dictionary_encode()
        values, codes = encoded.dictionary, encoded.indices.fill_null(-1).to_numpy()
    return values, np.split(codes, np.cumsum([len(column) for column in columns])[:-1])


def recode(lookup: ArrayLike, codes: Codes) -> Codes:
    """`lookup[codes]`, in which -1 stays -1."""
    out = np.empty(len(codes), np.int32)
    look_up(frozen(lookup, np.int32), frozen(codes, np.int32), out)
    return out


def in_use(size: int, columns: Sequence[Codes]) -> NDArray[np.bool_]:
    """Which of `size` codes occur. No code may be -1."""
    used = np.zeros(size, bool)
    for codes in columns:
        mark(frozen(codes, np.int32), used)
    return used


def _chunks(column: Cells) -> list[pa.Array]:
    return (column.chunks or [pa.array([], column.type)]) if isinstance(column, pa.ChunkedArray) else [column]


def _number_range(columns: Sequence[Cells]) -> tuple[pa.Array, list[Codes]] | None:
    arrays = []
    for column in columns:
        filled = pc.drop_null(column) if column.null_count else column
        arrays.append(np.asarray(filled))
    if not (present := [array for array in arrays if len(array)]):
        return None
    low, high = min(int(array.min()) for array in present), max(int(array.max()) for array in present)
    widest = min(2 * sum(map(len, arrays)) + 2**10, 2**30)
    if high - low >= widest or high >= 2**62:
        return None
    if low > 0 and high < min(widest, 2 * (high - low) + 2):
        low = 0  # The cells are then their own codes.
    coded = []
    for column, array in zip(columns, arrays, strict=True):
        codes = (array.astype(np.int64, copy=False) - low if low else array).astype(np.int32, copy=False)
        if column.null_count:
            codes, valid = np.full(len(column), -1, np.int32), codes
            codes[np.asarray(column.is_valid())] = valid
        coded.append(codes)
    return pa.array(np.arange(low, high + 1)), coded


def _number_texts(chunks: Sequence[pa.Array]) -> tuple[pa.Array, Codes]:
    chunks = [chunk for chunk in chunks if len(chunk)]
    bounds = [
        np.frombuffer(
            chunk.buffers()[1],
            np.int32 if chunk.type == pa.string() else np.int64,
            len(chunk) + 1 + chunk.offset,
        )[chunk.offset :]
        for chunk in chunks
    ]
    n_cells, n_bytes = sum(map(len, chunks)), sum(int(each[-1] - each[0]) for each in bounds)
    words, offsets = np.empty(n_bytes // 8 + 4, np.uint64), np.zeros(n_cells + 1, np.int64)
    cell = 0
    for chunk, own in zip(chunks, bounds, strict=True):
        start, size = int(offsets[cell]), int(own[-1] - own[0])
        if size:
            words.view(np.uint8)[start : start + size] = np.frombuffer(
                chunk.buffers()[2], np.uint8, size, int(own[0])
            )
        np.add(own, np.int64(start - int(own[0])), out=offsets[cell : cell + len(own)])
        cell += len(chunk)
    codes = np.empty(n_cells, np.int32)
    firsts = number_texts(words, offsets, codes)
    if any(chunk.null_count for chunk in chunks):
        codes[np.concatenate([np.asarray(chunk.is_null()) for chunk in chunks])] = -1
    texts = pa.Array.from_buffers(
        pa.large_string(), n_cells, [None, pa.py_buffer(offsets), pa.py_buffer(words)]
    )
    return texts.take(firsts).cast(pa.string()), codes
