"""A table from a dataframe of pandas, Dask or Polars, or from an Arrow table."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.base import is_dask_collection

from dcomp.data.table.base import Table
from dcomp.data.table.block import PARTITION_ROWS
from dcomp.data.table.columns.header import SAMPLE_ROWS, Header, Row, sample_of
from dcomp.data.table.columns.options import ColumnOptions, as_tuple
from dcomp.data.table.columns.resolver import resolve
from dcomp.data.table.encoding.piece import SourcePiece
from dcomp.data.table.encoding.scan import assemble, assemble_in_memory
from dcomp.data.table.ids import plain, to_arrow
from dcomp.errors import InputError


def table_from_frame(
    frame: Any, options: ColumnOptions, npartitions: int | None, label: str = "The frame"
) -> Table:
    if npartitions is not None and npartitions < 1:
        raise InputError(f"`npartitions=` must be at least 1, not {npartitions}.")
    frame = _pandas_or_arrow(frame)
    names = tuple(frame.column_names if isinstance(frame, pa.Table) else map(str, frame.columns))
    if whole := [name for name in names if "," in name and as_tuple(name) == options.keep]:
        options = replace(options, keep=whole)  # One name with commas in it.
    header = Header(label=label, names=names, first_rows=partial(_first_rows, frame), is_frame=True)
    found = resolve(header, options)
    found.announce()
    if is_dask_collection(frame):
        frame = frame.iloc[:, list(found.positions.values())]
        if npartitions is not None:
            # With divisions, Dask would cut by label and not by rows.
            frame = frame.clear_divisions().repartition(npartitions=npartitions)
        load = partial(_to_arrow, {name: at for at, name in enumerate(found.positions)})
        return assemble(
            [SourcePiece(label, load, found.layout, inputs=(part,)) for part in frame.to_delayed()]
        )
    bounds = np.linspace(0, len(frame), (npartitions or len(frame) // PARTITION_ROWS + 1) + 1).astype(int)
    loads = [partial(_rows, frame, found.positions, *edges) for edges in itertools.pairwise(bounds)]
    return assemble_in_memory([SourcePiece(label, load, found.layout) for load in loads])


def _pandas_or_arrow(frame: Any) -> Any:
    if hasattr(frame, "columns") and hasattr(frame, "iloc"):
        return frame
    if hasattr(frame, "columns") and hasattr(frame, "to_arrow"):
        return frame.to_arrow()
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return pa.table(frame)
    advice = "Call its collect() first." if hasattr(frame, "collect") else "See also from_array."
    raise InputError(
        f"This needs a dataframe of pandas, Dask or Polars, or an Arrow table, not {type(frame).__name__}. {advice}"
    )


def _first_rows(frame: Any) -> list[Row]:
    if isinstance(frame, pa.Table):
        return sample_of(frame)
    first = frame.partitions[0] if is_dask_collection(frame) else frame
    head = first.head(SAMPLE_ROWS) if first is frame else first.map_partitions(_head).compute()
    return sample_of(_to_arrow({str(at): at for at in range(head.shape[1])}, head))


def _head(frame: pd.DataFrame) -> pd.DataFrame:
    """Dask's own `head` warns of a partition with fewer rows."""
    return frame.head(SAMPLE_ROWS)


def _rows(frame: Any, positions: Mapping[str, int], start: int, stop: int) -> pa.Table:
    """A copy, because Arrow shares NumPy's memory, which the caller may go on to change."""
    if isinstance(frame, pa.Table):
        rows = frame.select(list(positions.values()))[start:stop]
        columns = [plain(each) for each in rows.columns]
        return pa.table(columns, names=list(positions)).take(np.arange(len(rows)))
    own = frame.iloc[start:stop, list(positions.values())].copy()
    return _to_arrow({name: at for at, name in enumerate(positions)}, own)


def _to_arrow(positions: Mapping[str, int], frame: pd.DataFrame) -> pa.Table:
    return pa.table({name: to_arrow(frame.iloc[:, at]) for name, at in positions.items()})
