"""The same rows in other partitions, held in memory, or joined with those of other tables."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dcomp.base.runtime.tasks import compute, current_client
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import AnyTable, Table, add_catch_trials, common_schema, with_partitions
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.graph import keep_blocks, map_blocks, stored_columns
from dcomp.data.table.ids import canonical, codes_of, distinct, sorted_index
from dcomp.data.table.kinds import TRIAL, kind_in_words
from dcomp.data.table.partition import Computed, Load, Partition, PerClient
from dcomp.errors import InputError, check_count

MOST_PARTITIONS = 1_000_000


def persisted(table: AnyTable) -> AnyTable:
    """The table with its blocks in the workers' memory, or without a cluster in this process's."""
    if current_client():
        kept = keep_blocks(table, "persist-rows", Block.itself, carried=stored_columns(table))
        result = with_partitions(table, [Partition.given(each) for each in kept], table.known_rows)
        result.origin = table
        return result
    blocks = compute(_whole_blocks(table), "Loading")
    return with_partitions(table, [Partition.holding(block) for block in blocks], sum(map(len, blocks)))


def repartitioned(table: AnyTable, npartitions: int) -> AnyTable:
    """The rows in their order, with neighbouring partitions joined, or each cut into equal parts."""
    check_count("The number of partitions", npartitions)
    if npartitions > MOST_PARTITIONS:
        raise InputError(f"The number of partitions is limited to {MOST_PARTITIONS:,}, not {npartitions:,}.")
    if npartitions <= table.n_partitions:
        groups = np.array_split(np.arange(table.n_partitions), npartitions)
        partitions = [_joined(table.partitions[group[0] : group[-1] + 1]) for group in groups]
    else:
        # A task of its own loads each block, so that it is read once for all of its parts.
        blocks = PerClient(partial(_whole_blocks, table))
        partitions = [
            Partition(partial(_part, number, len(parts)), (Computed(blocks, position),))
            for position, parts in enumerate(np.array_split(np.arange(npartitions), table.n_partitions))
            for number in range(len(parts))
        ]
    return with_partitions(table, partitions, table.known_rows)


def concatenated(tables: Sequence[AnyTable]) -> AnyTable:
    """One table after the other, with the items and carried columns of all."""
    kinds = dict.fromkeys(kind_in_words(table.kind, table.asked) for table in tables)
    if len(kinds) > 1:
        raise InputError(f"A table holds one kind of answer, but these have {' and '.join(kinds)} answers.")
    items = sorted_index(distinct(canonical(table.items) for table in tables))
    schema = common_schema(table.schema for table in tables)
    partitions = [partition for table in tables for partition in _conformed(table, items, schema)]
    counts = [table.known_rows for table in tables if table.known_rows is not None]
    result = with_partitions(tables[0], partitions, sum(counts) if len(counts) == len(tables) else None)
    result.items, result.schema, result.version, result.lasting_codes = items, schema, None, None
    result.weighted = any(table.weighted for table in tables)
    result.has_trials = any(table.has_trials for table in tables)
    result.skipped = dict(sum((Counter(table.skipped) for table in tables), Counter[str]()))
    result.catch_trials = add_catch_trials(table.catch_trials for table in tables)
    result.conditions = tuple(each for table in tables for each in table.unchecked)
    result.draws = tuple(each for table in tables for each in table.draws)
    result.origin = tables
    return result


def _whole_blocks(table: Table) -> list[Any]:
    return map_blocks(table, "load-rows", Block.itself, carried=stored_columns(table))


def _joined(partitions: Sequence[Partition]) -> Partition:
    if len(partitions) == 1:
        return partitions[0]
    loads = [(partition.load, len(partition.inputs)) for partition in partitions]
    return Partition(partial(_load_all, loads), tuple(each for one in partitions for each in one.inputs))


def _load_all(loads: Sequence[tuple[Load, int]], carried: Sequence[str], *inputs: Any) -> Block:
    given = iter(inputs)
    return Block.joined([load(carried, *(next(given) for _ in range(n_inputs))) for load, n_inputs in loads])


def _part(number: int, n_parts: int, carried: Sequence[str], block: Block) -> Block:
    rows = np.arange(len(block) * number // n_parts, len(block) * (number + 1) // n_parts)
    return block.carrying(carried).take(rows)


def _conformed(table: Table, items: pd.Index, schema: pa.Schema) -> list[Partition]:
    new_codes = Shared(None if len(items) == len(table.items) else codes_of(items, table.items), "item-codes")
    types = dict(zip(schema.names, schema.types, strict=True)) | {TRIAL: pa.int64()}
    load = partial(_load_conformed, stored_columns(table), types)
    return [Partition(partial(load, each.load), (new_codes, *each.inputs)) for each in table.partitions]


def _load_conformed(
    own: Sequence[str],
    types: dict[str, pa.DataType],
    load: Load,
    carried: Sequence[str],
    new_codes: Codes | None,
    *inputs: Any,
) -> Block:
    block = load([name for name in carried if name in own], *inputs)
    columns = {name: block.carried.get(name, pa.nulls(len(block))).cast(types[name]) for name in carried}
    return Block((block if new_codes is None else block.recoded(new_codes)).codes, block.counts, columns)
