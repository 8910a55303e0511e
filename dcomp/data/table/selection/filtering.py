"""The rows of a table that meet conditions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from dask.delayed import Delayed

from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import CHECKED, AnyTable, Table, fact, with_partitions, with_row_count
from dcomp.data.table.block import Block
from dcomp.data.table.graph import after, carried_name, empty_block, map_blocks
from dcomp.data.table.ids import sorted_index
from dcomp.data.table.kinds import COLUMNS, COUNT, RATER, fold
from dcomp.data.table.numbering import in_use
from dcomp.data.table.partition import Partition
from dcomp.data.table.selection.conditions import ORDERS, Condition, Where, parse_conditions
from dcomp.data.table.selection.matching import Found, Mask, mask, values_found, warn_of_absent
from dcomp.errors import InputError


def filtered(table: AnyTable, where: Where, *, as_ids: bool = False) -> AnyTable:
    """The rows that meet all the conditions, with all of the table's items.

    It warns of a value that never occurs, which takes a pass. A table in memory is checked at once. Any other
    stays lazy, and notes the conditions for `check_conditions`. With `as_ids`, values match exactly and unchecked.
    """
    conditions = [each._replace(column=_column(table, each.column)) for each in parse_conditions(where)]
    if not conditions:
        return table
    on_items = [each for each in conditions if each.column in COLUMNS[table.kind]]
    on_rows = [each for each in conditions if each not in on_items]
    needs = _carried_by(on_rows)
    _meeting(on_rows, as_ids, empty_block(table))  # Refuses a column of lists now, not in a task.

    # The statistics of files take 01 for 1.
    on_carried = [each for each in on_rows if each.column != COUNT and not as_ids]
    narrowed = [partition.narrowed(on_carried) for partition in table.partitions]
    remaining = [each for each in narrowed if each] or [Partition.holding(empty_block(table))]
    result = after(with_partitions(table, remaining), partial(_meeting, on_rows, as_ids), needs)
    for condition in on_items:
        warn_of_absent([condition], [values_found(condition, table.items, as_ids=True)])
        step = partial(_with_items, COLUMNS[table.kind].index(condition.column))
        result = after(
            result, step, inputs=[Shared(mask(condition, table.items, as_ids=True), "selected-items")]
        )
    for condition in (each for each in on_rows if each.column == RATER):
        met = mask(condition, pa.array(list(result.catch_trials), pa.string()), as_ids=True)
        trials = zip(result.catch_trials.items(), met, strict=True)
        result.catch_trials = dict(entry for entry, kept in trials if kept)

    if as_ids:
        return result
    held = [block for partition in table.partitions if (block := partition.held) is not None]
    if len(held) == table.n_partitions:
        _warn(table, on_rows, _unite([_found(on_rows, block) for block in held]))
    else:
        result.conditions = (*table.unchecked, *((table, each) for each in on_rows))
    return result


def selected(table: AnyTable, where: Where) -> AnyTable:
    """Like `filtered`, but as if only those rows had been read: checked, counted, and with their own items."""
    conditions = parse_conditions(where)
    if not conditions:
        return table
    result = filtered(table, conditions)
    check_conditions(result)
    return with_used_items(
        result, f"No row meets {' and '.join(map(str, conditions))}, so the table is empty."
    )


def with_used_items(table: AnyTable, if_empty: str = "The table is empty.") -> AnyTable:
    """The same rows, counted, and with only the items that they have."""
    counted = map_blocks(table, "find-items", _rows_and_items, len(table.items))
    n_rows, used = compute(tree_reduce("find-items", _add_rows_and_items, counted), "Selecting")
    if not n_rows:
        raise InputError(if_empty)
    return with_row_count(with_items(table, used), n_rows)


def with_items(table: AnyTable, kept: Mask) -> AnyTable:
    """The same rows, with only these items. No row may have another."""
    if kept.all():
        return table
    result = after(table, Block.recoded, inputs=[Shared(np.cumsum(kept, dtype=np.int32) - 1, "item-codes")])
    result.items = sorted_index(table.items[kept])
    result.lasting_codes = None if table.lasting_codes is None else table.lasting_codes[kept]
    return result


def check_conditions(table: Table) -> None:
    """Warn, once, of the values in the table's conditions that never occur."""

    def check() -> None:
        for source, condition in table.conditions:
            _warn(source, [condition], _search(source, condition))

    fact(table, CHECKED, check)


def _column(table: Table, name: str) -> str:
    own = fold(name) in (*COLUMNS[table.kind], COUNT) and name not in table.carried
    return fold(name) if own else carried_name(table, name)


def _carried_by(conditions: Sequence[Condition]) -> list[str]:
    return list(dict.fromkeys(each.column for each in conditions if each.column != COUNT))


def _cells(block: Block, column: str) -> Any:
    return block.votes if column == COUNT else block.carried[column]


def _meeting(conditions: Sequence[Condition], as_ids: bool, block: Block) -> Block:
    met = np.ones(len(block), bool)
    for each in conditions:
        met &= mask(each, _cells(block, each.column), as_ids=as_ids or each.column == RATER)
    return block if met.all() else block.take(met)


def _with_items(position: int, block: Block, allowed: Mask) -> Block:
    return block.take(allowed[block.codes[position]])


def _search(table: Table, condition: Condition) -> list[Found]:
    """Look for a condition's values, in the files that may have them. The first of those mostly settles it."""
    positive = condition._replace(op="in") if condition.op == "not in" else condition
    narrowed = [
        partition.narrowed([positive] * (condition.column != COUNT)) for partition in table.partitions
    ]
    search = partial(_found, [condition])
    searches: list[Delayed] = [
        each.apply("check-conditions", search, (), _carried_by([condition])) for each in narrowed if each
    ]
    if not searches:
        return [frozenset()]
    found: list[Found] = compute(searches[0])
    if len(searches) > 1 and (condition.op in ORDERS or not found[0].issuperset(condition.values)):
        found = _unite([found, compute(tree_reduce("check-conditions", _unite, searches[1:]), "Checking")])
    return found


def _found(conditions: Sequence[Condition], block: Block) -> list[Found]:
    return [
        values_found(each, _cells(block, each.column), as_ids=each.column == RATER) for each in conditions
    ]


def _unite(parts: list[list[Found]]) -> list[Found]:
    return [frozenset().union(*found) for found in zip(*parts, strict=True)]


def _warn(table: Table, conditions: Sequence[Condition], found: Sequence[Found]) -> None:
    # A rater may have met nothing but catch trials.
    raters = pa.array(list(table.catch_trials), pa.string())
    warn_of_absent(
        conditions,
        [
            seen | values_found(each, raters, as_ids=True) if each.column == RATER else seen
            for each, seen in zip(conditions, found, strict=True)
        ],
    )


def _rows_and_items(block: Block, n_items: int) -> tuple[int, Mask]:
    return len(block), in_use(n_items, block.codes)


def _add_rows_and_items(parts: list[tuple[int, Mask]]) -> tuple[int, Mask]:
    return sum(rows for rows, _ in parts), np.logical_or.reduce([used for _, used in parts])
