"""A table from a dataframe."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dcomp.errors import InputError, name_some
from dcomp.table.base import Table
from dcomp.table.block import PARTITION_ROWS
from dcomp.table.encoding.layout import Layout
from dcomp.table.encoding.piece import Piece
from dcomp.table.encoding.scan import assemble, assemble_in_memory
from dcomp.table.ids import to_arrow
from dcomp.table.kinds import COLUMNS, RATER, check_kind, fold

if TYPE_CHECKING:
    import dask.dataframe as dd

Name = str | int


def layout_of(
    header: Sequence[Any],
    *,
    kind: str,
    columns: Sequence[Name] | None,
    choice: Name | None,
    choice_values: Sequence[Any] | None,
    count: Name | None,
    keep: Sequence[Name],
    rater: Name | None,
    strict: bool,
    skip_bad: bool,
) -> Layout:
    """Match the caller's names to a frame's columns, ignoring letter case and surrounding spaces."""
    names = [str(name) for name in header]
    spellings = {fold(name): name for name in names} | {name: name for name in names}

    def find(name: Name) -> str:
        found = spellings.get(str(name), spellings.get(fold(str(name))))
        if found is None:
            raise InputError(f'The frame has no column "{name}". Its columns are: {name_some(names, 20)}.')
        if names.count(found) > 1:
            raise InputError(f'The frame has several columns named "{found}". Rename all but one.')
        return found

    roles = {
        "choice": None if choice is None else find(choice),
        "count": spellings.get("count") if count is None else find(count),
        "rater": spellings.get(RATER) if rater is None else find(rater),
    }
    kept = tuple(find(name) for name in ([keep] if isinstance(keep, str) else keep))
    if columns is None:
        ours = COLUMNS[check_kind(kind)]
        others = [name for name in names if name not in (*roles.values(), *kept)]
        # Position decides only where no name suggests another order.
        unnamed = len(others) == len(ours) and not any(
            name in spellings for kind_names in COLUMNS.values() for name in kind_names
        )
        columns = others if unnamed else ours
    return Layout(
        kind,
        tuple(find(name) for name in columns),
        choice_values=None if choice_values is None else tuple(str(value) for value in choice_values),
        keep=kept,
        strict=strict,
        skip_bad=skip_bad,
        choice=roles["choice"],
        count=roles["count"],
        rater=roles["rater"],
    )


def table_from_frame(
    frame: "pd.DataFrame | dd.DataFrame", layout: Layout, npartitions: int | None, label: str = "The frame"
) -> Table:
    if npartitions is not None and npartitions < 1:
        raise InputError(f"npartitions must be at least 1, not {npartitions}.")
    frame = frame[[name for name in frame.columns if str(name) in layout.needed]]
    if isinstance(frame, pd.DataFrame):
        bounds = np.linspace(0, len(frame), (npartitions or len(frame) // PARTITION_ROWS + 1) + 1).astype(int)
        slices = [frame.iloc[start:stop] for start, stop in zip(bounds[:-1], bounds[1:], strict=True)]  # noqa: RUF007
        return assemble_in_memory([Piece(label, partial(_copy_to_arrow, rows), layout) for rows in slices])
    if npartitions is not None:
        frame = frame.repartition(npartitions=npartitions)
    return assemble([Piece(label, _to_arrow, layout, inputs=(part,)) for part in frame.to_delayed()])


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.table({str(name): to_arrow(frame[name]) for name in frame.columns})


def _copy_to_arrow(frame: pd.DataFrame) -> pa.Table:
    """Arrow shares NumPy's memory, which the caller may go on to change."""
    return _to_arrow(frame.copy())
