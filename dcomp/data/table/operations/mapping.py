"""A user's function of a pandas frame, applied to each partition of a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import AnyTable, with_partitions
from dcomp.data.table.block import MOST_VOTES_IN_A_ROW, Block, Codes, Votes
from dcomp.data.table.graph import empty_block
from dcomp.data.table.ids import canonical, code_columns, positions_in, to_arrow
from dcomp.data.table.kinds import COLUMNS, COUNT, TRIAL
from dcomp.data.table.numbering import recode
from dcomp.data.table.operations.exports import FrameMaker
from dcomp.data.table.partition import Load, Partition
from dcomp.data.table.questions import repeats_an_item
from dcomp.errors import InputError, name_some

Function = Callable[[pd.DataFrame], pd.DataFrame]


def mapped(table: AnyTable, function: Function, meta: Mapping[str, Any] | pd.DataFrame | None) -> AnyTable:
    """The table whose rows are what the function makes of this one's."""
    to_frame = FrameMaker.of(table)
    empty = to_frame(0, empty_block(table), table.items)
    if meta is None:
        try:
            example = function(empty.copy())
        except Exception as error:
            raise InputError(
                f"To learn which columns the function gives, it was called on a frame with no rows, and raised "
                f"{error!r}. Fix it, or list the columns and their types in `meta=`."
            ) from error
    else:
        types = meta.dtypes if isinstance(meta, pd.DataFrame) else dict(meta)
        example = pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in types.items()})
    _check_frame(example, table.kind)
    schema = pa.schema(
        {
            name: table.schema.field(name).type
            if name in table.carried and example[name].dtype == empty[name].dtype
            else _arrow_type(example[name])
            for name in example.columns
            if name not in (*COLUMNS[table.kind], COUNT)
        }
    )
    apply = _Apply(0, table.partitions[0].load, function, to_frame, table.kind, COUNT in example, schema)
    ids = Shared(table.items, "ids"), Shared(canonical(table.items), "ids")
    partitions = [
        Partition(replace(apply, number=number, load=each.load), (*ids, *each.inputs))
        for number, each in enumerate(table.partitions)
    ]
    result = with_partitions(table, partitions)
    result.schema = pa.schema(field for field in schema if field.name != TRIAL)
    result.weighted, result.has_trials = apply.weighted, TRIAL in schema.names
    return result


@dataclass(frozen=True)
class _Apply:
    """Loads a block, hands it to the function as a frame, and checks what comes back."""

    number: int
    load: Load
    function: Function
    to_frame: FrameMaker
    kind: str
    weighted: bool
    schema: pa.Schema

    def __call__(self, carried: Sequence[str], items: pd.Index, known: pa.Array, *inputs: Any) -> Block:
        frame = self.function(self.to_frame(self.number, self.load(self.to_frame.carried, *inputs), items))
        _check_frame(frame, self.kind)
        expected = [*COLUMNS[self.kind], *[COUNT] * self.weighted, *self.schema.names]
        if set(frame.columns) != set(expected):
            raise InputError(
                f"The function gave the columns {name_some(frame.columns, 20)}, where {name_some(expected, 20)} "
                "were expected. It must give the same for every partition, and `meta=` must list them all."
            )
        block = Block(
            _codes(frame, self.kind, known),
            _votes(frame[COUNT]) if self.weighted else None,
            {name: _cast(frame[name], self.schema.field(name).type) for name in carried},
        )
        return block.take(block.votes > 0) if self.weighted else block


def _check_frame(frame: object, kind: str) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"The function must give a pandas frame of answers, not {type(frame).__name__}. "
            "For other results, use to_frame().map_partitions."
        )
    if missing := [name for name in COLUMNS[kind] if name not in frame.columns]:
        raise InputError(
            f'The function must give {kind} answers, but its frame has no column "{missing[0]}".'
        )
    if frame.columns.has_duplicates or not all(isinstance(name, str) for name in frame.columns):
        raise InputError(f"Each column needs a name of its own, as text: {name_some(frame.columns, 20)}.")


def _arrow_type(column: pd.Series) -> pa.DataType:
    kind = to_arrow(column).type
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.string() if kind in (pa.null(), pa.large_string()) else kind


def _cast(column: pd.Series, kind: pa.DataType) -> pa.Array:
    try:
        return to_arrow(column).cast(kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(
            f'The function gave "{column.name}" as {column.dtype}, where {kind} was expected. '
            "List the columns and their types in `meta=`."
        ) from None


def _codes(frame: pd.DataFrame, kind: str, known: pa.Array) -> list[Codes]:
    ids, own_codes = code_columns([to_arrow(frame[name]) for name in COLUMNS[kind]])
    lookup = positions_in(known, ids)
    codes = [recode(lookup, column) for column in own_codes]
    for name, column in zip(COLUMNS[kind], codes, strict=True):
        if (column < 0).any():
            raise InputError(
                f'The function gave "{frame[name].iloc[column.argmin()]}" as {name}, which is not an item of '
                "the table. To change ids, pass to_frame().map_partitions(...) to Comparisons.from_frame."
            )
    if (repeats := repeats_an_item(codes, kind)).any():
        row = frame[list(COLUMNS[kind])].iloc[repeats.argmax()]
        raise InputError(f"The function gave the row {name_some(row)}, which compares an item with itself.")
    return codes


def _votes(column: pd.Series) -> Votes:
    counts = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    valid = (counts >= 0) & (counts <= MOST_VOTES_IN_A_ROW) & (counts == np.floor(counts))
    if not valid.all():
        raise InputError(
            f'The function gave the count "{column.iloc[valid.argmin()]}", which is not a whole number '
            f"from 0 to {MOST_VOTES_IN_A_ROW:,}."
        )
    return np.asarray(counts, np.int64)
