"""A table's rows as a Dask dataframe or a NumPy array."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.errors import InputError, warn
from dcomp.runtime.tasks import compute, in_one_graph, task
from dcomp.storage.shared import Shared
from dcomp.table.base import Table
from dcomp.table.block import Block
from dcomp.table.conversions import converted
from dcomp.table.graph import map_blocks
from dcomp.table.kinds import COLUMNS, TRIPLE_KINDS
from dcomp.table.questions import questions_of

if TYPE_CHECKING:
    import dask.dataframe as dd

FORMATS = ("list-order", "list-boolean", "list-count")


def dask_frame(table: Table, *, with_ids: bool) -> "dd.DataFrame":
    import dask.dataframe as dd

    columns = COLUMNS[table.kind]
    empty = Block(
        [[] for _ in columns], None, {field.name: pa.array([], field.type) for field in table.schema}
    )
    items = table.items if with_ids else None
    convert = partial(_block_to_frame, columns, table.weighted)
    shared = Shared(items).node() if with_ids else task("share", type(None))
    parts = map_blocks(table, "load-rows", convert, shared, carried=table.carried)
    frame: dd.DataFrame = dd.from_delayed(in_one_graph(parts), meta=convert(empty, items), verify_meta=False)
    return frame


def _block_to_frame(
    names: Sequence[str], weighted: bool, block: Block, items: pd.Index | None
) -> pd.DataFrame:
    columns = {
        name: codes if items is None else items.array.take(codes)
        for name, codes in zip(names, block.codes, strict=True)
    }
    if weighted:
        columns["count"] = block.votes
    return pd.DataFrame(columns | {name: column.to_pandas() for name, column in block.carried.items()})


def to_array(table: Table, form: str | None, positions: bool) -> Any:
    if form not in (None, *FORMATS):
        raise InputError(f'Unknown format "{form}". The formats are: {", ".join(FORMATS)}.')
    if form is not None and table.kind in TRIPLE_KINDS:
        table = converted(table, "triplet")
    whole = Block.joined(compute(map_blocks(table, "load-rows", _itself), "Collecting"))
    codes, votes = whole.codes, whole.votes
    labels = np.arange(len(table.items)) if positions else _labels(table.items, for_cblearn=form is not None)
    if form in (None, "list-order"):
        return labels[np.column_stack(codes).repeat(votes, axis=0)]
    question, winner = questions_of(Block(codes), table.kind)
    rows = labels[np.column_stack(question)]
    if form == "list-count":
        return rows, np.where(winner == 0, votes, -votes)
    return rows.repeat(votes, axis=0), (winner == 0).repeat(votes)


def _itself(block: Block) -> Block:
    return block


def _labels(items: pd.Index, *, for_cblearn: bool) -> NDArray[Any]:
    """cblearn takes ids as row numbers of its embedding, so ids that can be such stay as they are."""
    if not for_cblearn or (items.dtype.kind == "i" and items[0] >= 0 and items[-1] < 2**31):
        return np.asarray(items)
    if items.inferred_type == "integer":
        warn("These ids cannot be row numbers for cblearn, so the array holds positions in `items` instead.")
    return np.arange(len(items))
