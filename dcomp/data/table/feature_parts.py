"""Features that are read a part at a time, wherever they lie: in memory, in files, or in a Dask collection."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.base
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, task
from dcomp.data.table.alignment import Numbering, indexed_by_item, numbering_of
from dcomp.errors import InputError

BATCH_CELLS = 2**22

Matrix = NDArray[Any]
Reader = Callable[[], Iterator[Matrix]]
"""Gives the rows of one part, in batches."""

_PARTS_AT_ONCE = 32


@dataclass(frozen=True)
class FeatureParts:
    """A matrix with a row for each of `ids`, in that order. None stands for 0, 1, and so on.

    Attributes:
        readers, sizes: each part's `Reader`, or a task that gives it, and its number of rows.
        is_local: whether the rows are in the caller's memory. Sending them would take longer than using them.
    """

    ids: pd.Index | None
    columns: list[str]
    readers: Sequence[Reader | Delayed]
    sizes: Sequence[int]
    numbering: Numbering
    is_local: bool = False

    def __len__(self) -> int:
        return sum(self.sizes)

    def gather(
        self,
        rows: NDArray[np.intp],
        convert: Callable[[Matrix], Matrix],
        what: str,
        *,
        check_all: bool = False,
    ) -> Iterator[tuple[NDArray[np.intp], Matrix]]:
        """For each part, places in `rows`, and those rows converted. Whatever is read must be finite."""
        order, edges = np.argsort(rows, kind="stable"), np.cumsum([0, *self.sizes])
        wanted = np.split(order, np.searchsorted(rows[order], edges[1:-1]))
        parts = [at for at, size in enumerate(self.sizes) if len(wanted[at]) or (check_all and size)]
        for first in range(0, len(parts), _PARTS_AT_ONCE):
            some = parts[first : first + _PARTS_AT_ONCE]
            shape = len(self.columns), what
            calls = [
                task(
                    "read-features",
                    partial(_taken, rows[wanted[at]], edges[at], convert, *shape),
                    self.readers[at],
                )
                for at in some
            ]
            found = dask.base.compute(*calls, scheduler="threads") if self.is_local else compute(calls)
            yield from zip((wanted[at] for at in some), found, strict=True)


def _taken(
    rows: NDArray[np.intp],
    start: int,
    convert: Callable[[Matrix], Matrix],
    width: int,
    what: str,
    read: Reader,
) -> Matrix:
    found = []
    for batch in read():
        if batch.shape[1] != width:
            raise InputError(
                f"The {what} have {width:,} numbers in row 1, but {batch.shape[1]:,} in row {start + 1:,}. "
                "Give every item the same features."
            )
        if (bad := ~(np.abs(batch) <= np.finfo(np.float32).max)).any():
            row, column = np.unravel_index(bad.argmax(), bad.shape)
            value = "NaN" if np.isnan(batch[row, column]) else batch[row, column]
            raise InputError(
                f"The {what} hold {value} in row {start + row + 1:,}, column {column + 1:,}. "
                "Fill in such cells, or leave those items out."
            )
        low, high = np.searchsorted(rows, [start, start + len(batch)])
        found.append(convert(batch[rows[low:high] - start]))
        start += len(batch)
    return np.concatenate(found)


def in_parts(features: Any, what: str) -> FeatureParts:
    """Of a matrix, a frame or a Series, of NumPy, pandas or Dask. A cell may hold a whole list. Nothing is copied."""
    if isinstance(features, FeatureParts):
        return features
    if dask.base.is_dask_collection(features):
        return (
            _of_dask_frame(features, what) if hasattr(features, "index") else _of_dask_array(features, what)
        )
    numbering, ids = numbering_of(features), None
    if isinstance(features, pd.DataFrame | pd.Series):
        features = indexed_by_item(pd.DataFrame(features))
        numbering, ids = numbering if numbering == "confirmed" else numbering_of(features), features.index
    elif not hasattr(features, "tocsr"):
        features = features if isinstance(features, np.ndarray) else _as_numbers(features, what)
    else:
        features = features.tocsr()
    columns = _columns(features, what)
    step, rows = max(BATCH_CELLS // len(columns), 1), getattr(features, "iloc", features)
    pieces = [rows[start : start + step] for start in range(0, features.shape[0], step)]
    readers = [_reader(what, piece) for piece in pieces]
    return FeatureParts(ids, columns, readers, [piece.shape[0] for piece in pieces], numbering, is_local=True)


def _of_dask_array(array: Any, what: str) -> FeatureParts:
    array = array.compute_chunk_sizes() if np.isnan(array.shape).any() else array
    columns = _columns(np.broadcast_to(0.0, array.shape), what)
    array = array.rechunk({0: "auto", 1: -1}) if array.numblocks[1:] > (1,) else array
    readers = [task("read-features", _reader, what, piece) for piece in array.to_delayed().ravel()]
    return FeatureParts(None, columns, readers, array.chunks[0], "position")


def _of_dask_frame(frame: Any, what: str) -> FeatureParts:
    pieces = [task("read-features", _indexed, piece) for piece in frame.to_delayed()]
    heads = compute([task("list-features", _ids_and_head, piece) for piece in pieces], "Listing features")
    indexes = [index for index, _ in heads]
    # Where the files have no index, each partition counts its rows from 0.
    are_counted = all(numbering_of(pd.Series(0, index)) == "counter" for index in indexes if len(index))
    ids = None if are_counted else indexes[0].append(indexes[1:])
    columns = _columns(max((head for _, head in heads), key=len), what)
    readers = [task("read-features", _reader, what, piece) for piece in pieces]
    numbering = "position" if ids is None else numbering_of(pd.Series(0, ids))
    return FeatureParts(ids, columns, readers, [len(index) for index in indexes], numbering)


def _indexed(piece: pd.DataFrame | pd.Series) -> pd.DataFrame:
    frame = pd.DataFrame(piece)
    return indexed_by_item(frame)


def _ids_and_head(frame: pd.DataFrame) -> tuple[pd.Index, pd.DataFrame]:
    return frame.index, frame.iloc[:1].copy(deep=True)


def _columns(features: Any, what: str) -> list[str]:
    if not 1 <= features.ndim <= 2 or 0 in features.shape:
        raise InputError(
            f"The {what} need one row of numbers for each item, but their shape is {features.shape}."
        )
    width = next(_batches(getattr(features, "iloc", features)[:1], what)).shape[1]
    is_named = isinstance(features, pd.DataFrame) and features.shape[1] == width
    return [str(name) for name in (features.columns if is_named else range(width))]


def _reader(what: str, piece: Any) -> Reader:
    return partial(_batches, piece, what)


def _batches(piece: Any, what: str) -> Iterator[Matrix]:
    if isinstance(piece, pd.DataFrame) and any(np.ndim(cell) for cell in piece.iloc[0].to_numpy(object)[:8]):
        yield np.column_stack([_as_numbers(column.tolist(), what) for _, column in piece.items()])
    else:
        matrix = _as_numbers(piece.toarray() if hasattr(piece, "toarray") else piece, what)
        yield matrix.reshape(len(matrix), -1)


def _as_numbers(values: Any, what: str) -> Matrix:
    try:
        matrix = np.asarray(values)
        return matrix if matrix.dtype == np.float32 else matrix.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be a table of numbers: {error}.") from error
