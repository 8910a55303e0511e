"""What methods build their graphs from."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from dask.base import annotate
from dask.delayed import Delayed

from dcomp.base.runtime.tasks import current_client, task, tree_reduce
from dcomp.base.storage.shared import keep
from dcomp.data.table.base import AnyTable, Table, with_partitions
from dcomp.data.table.block import Block
from dcomp.data.table.first_pass import SampleKeys, keys_from_ids
from dcomp.data.table.kinds import COLUMNS, PREFERENCE, TRIAL, fold
from dcomp.data.table.partition import Computed, Input, Load, nodes
from dcomp.errors import InputError, name_some

Step = Callable[[Block], Block]


def map_blocks(
    table: Table, name: str, function: Callable[..., Any], *args: Any, carried: Sequence[str] = ()
) -> list[Delayed]:
    """For each partition, one task that loads it and calls `function(block, *args)`."""
    return [partition.apply(name, function, args, carried) for partition in table.partitions]


def map_numbered_blocks(
    table: Table, name: str, function: Callable[..., Any], *args: Any, carried: Sequence[str] = ()
) -> list[Delayed]:
    """Like `map_blocks`, but it calls `function(number, block, *args)` with the partition's number, from 0."""
    return [
        partition.apply(name, partial(function, number), args, carried)
        for number, partition in enumerate(table.partitions)
    ]


def keep_blocks(
    table: Table, name: str, function: Callable[..., Any], *args: Any, carried: Sequence[str] = ()
) -> list[Delayed]:
    """Like `map_blocks`, for results that many steps will read. They are made once, and held.

    Dask would put a few partitions all beside their shared input, and every step would then run on that
    one worker. So they are dealt out to the workers, who may be replaced.
    """
    client = current_client()
    workers = [worker for worker, n in client.nthreads().items() for _ in range(n)] if client else []
    calls = []
    for number, partition in enumerate(table.partitions):
        # Built first, or a whole shuffle would be placed on this partition's worker.
        nodes([each for each in partition.inputs if isinstance(each, Computed)])
        place = workers[number * len(workers) // table.n_partitions] if workers else None
        with annotate(workers=[place], allow_other_workers=True) if place else contextlib.nullcontext():
            calls.append(partition.apply(name, function, args, carried))
    return keep(calls)


def row_count(table: Table) -> Delayed:
    """The number of rows, which takes a pass only where the table does not know it."""
    if table.known_rows is not None:
        return task("count-rows", int, table.known_rows)
    return tree_reduce("count-rows", sum, map_blocks(table, "count-rows", len))


def after(table: AnyTable, step: Load, needs: Sequence[str] = (), inputs: Sequence[Input] = ()) -> AnyTable:
    """The table whose blocks have passed through a step. See `Partition.then`."""
    return with_partitions(table, [partition.then(step, needs, inputs) for partition in table.partitions])


def question_columns(table: Table) -> tuple[str, ...]:
    """What a block must carry for `asked_hashes` and `trial_keys`."""
    return (TRIAL,) if table.has_trials else ()


def stored_schema(table: Table) -> pa.Schema:
    """All that a copy of the table's blocks must carry."""
    return pa.schema([*table.schema, *((name, pa.int64()) for name in question_columns(table))])


def exported_schema(table: Table) -> pa.Schema:
    """What frames and files get. The pairs of a ranking keep their trial, or each would come back as an answer."""
    return stored_schema(table) if table.kind == PREFERENCE else table.schema


def stored_columns(table: Table) -> list[str]:
    return list(stored_schema(table).names)


def empty_block(table: Table) -> Block:
    columns = {field.name: pa.array([], field.type) for field in stored_schema(table)}
    return Block([[]] * len(COLUMNS[table.kind]), None, columns)


def carried_name(table: Table, column: str) -> str:
    """The carried column of this name, or else the one that differs only in letter case and spaces."""
    alike = [name for name in table.carried if fold(name) == fold(str(column))]
    if not alike:
        have = f"It carries: {name_some(table.carried, 20)}." if table.carried else "It carries none."
        raise InputError(f'The table carries no column "{column}". {have} Read it with `keep=`.')
    return column if column in alike else alike[0]


def sample_keys(table: Table) -> SampleKeys:
    """What samples of the table's questions hash for each item."""
    keys, codes = keys_from_ids(table.items), table.lasting_codes
    if keys is not None:
        return keys
    return 0 if codes is None or np.array_equal(codes, np.arange(len(codes))) else codes
