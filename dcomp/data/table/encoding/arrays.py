"""A table from a NumPy array, or from one of cblearn's formats."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dcomp.data.table.base import Table
from dcomp.data.table.columns.options import ColumnOptions
from dcomp.data.table.encoding.frames import table_from_frame
from dcomp.data.table.ids import index_for
from dcomp.data.table.kinds import COLUMNS, KINDS, check_kind, n_options
from dcomp.data.table.partition import Partition
from dcomp.errors import InputError


def table_from_array(
    rows: Any,
    kind: str,
    *,
    responses: ArrayLike | None,
    counts: ArrayLike | None,
    items: Sequence[Any] | pd.Index | None,
    skip_bad: bool,
    npartitions: int | None,
) -> Table:
    names = COLUMNS[check_kind(kind)]
    signed = hasattr(rows, "nnz")
    if responses is None and signed:
        rows, responses = _entries(rows, len(names))
    elif responses is None and isinstance(rows, tuple) and len(rows) == 2 and np.ndim(rows[0]) == 2:
        rows, responses = rows
    array = np.asarray(rows, dtype=None if isinstance(rows, np.ndarray) else object)
    if array.ndim != 2 or array.shape[1] != len(names):
        raise InputError(
            f"{kind} rows need the {len(names)} columns {', '.join(names)}, but the array's shape is {array.shape}."
        )
    votes = None if counts is None else one_for_each(counts, len(array), "counts")
    if responses is not None:
        array, votes = _answered(array, kind, one_for_each(responses, len(array), "responses"), votes, signed)
    frame = pd.DataFrame(array, columns=list(names), copy=False)
    if votes is not None:
        frame["count"] = votes
    table = table_from_frame(frame, ColumnOptions(kind=kind, skip_bad=skip_bad), npartitions, "The array")
    return table if items is None else _named(table, items)


def one_for_each(values: ArrayLike, n_rows: int, what: str) -> NDArray[Any]:
    if np.shape(values) != (n_rows,):
        raise InputError(f"There are {n_rows:,} rows, but the shape of the {what} is {np.shape(values)}.")
    return np.asarray(values)


def _entries(tensor: Any, width: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The rows and signed counts of cblearn's sparse tensor, which SciPy holds flattened to a matrix."""
    entries = tensor.tocoo() if hasattr(tensor, "tocoo") else tensor
    coordinates = tuple(entries.coords)
    if len(coordinates) != width:
        shape = (entries.shape[0],) * width
        if math.prod(shape) != math.prod(entries.shape):
            raise InputError(f"A sparse array of shape {entries.shape} cannot be reshaped to {shape}.")
        coordinates = np.unravel_index(np.ravel_multi_index(coordinates, entries.shape), shape)
    return np.column_stack(coordinates), entries.data


def _answered(
    rows: NDArray[Any], kind: str, responses: NDArray[Any], votes: NDArray[Any] | None, signed: bool
) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Put each row in the order of its response. As in cblearn, zeros and ones alone are booleans."""
    if n_options(kind) != 2:
        raise InputError(f"Responses are yes or no, which {kind} answers are not. Put the picked item first.")
    if responses.dtype.kind not in "biuf" or not (responses == np.round(responses.astype(float))).all():
        raise InputError("Responses must be booleans, or whole numbers whose sign is the answer.")
    if signed or not np.isin(responses, (0, 1)).all():
        if votes is not None and (np.abs(responses) > 1).any():
            raise InputError("Signed responses are counts already. Give either them or counts.")
        size = np.abs(responses.astype(np.int64))
        votes = None if votes is None and (size == 1).all() else size * (1 if votes is None else votes)
    return np.where((responses > 0)[:, None], rows, rows[:, KINDS[kind].orders[1]]), votes


def _named(table: Table, items: Sequence[Any] | pd.Index) -> Table:
    named, codes = index_for(items, len(items))
    positions = table.items
    if positions.dtype.kind != "i" or positions[0] < 0 or positions[-1] >= len(named):
        raise InputError(f"With items, the rows must hold positions in it, from 0 to {len(named) - 1}.")
    new_codes = codes[positions]
    table.items = named
    blocks = [partition.held for partition in table.partitions]
    table.partitions = [Partition.holding(block.recoded(new_codes)) for block in blocks if block is not None]
    return table
