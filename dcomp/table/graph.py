"""What methods build their graphs from."""

import contextlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from dask.base import annotate
from dask.delayed import Delayed

from dcomp.runtime.tasks import current_client, task, tree_reduce
from dcomp.storage.shared import keep

if TYPE_CHECKING:
    from dcomp.table.comparisons import Comparisons


def map_blocks(
    table: "Comparisons", name: str, function: Callable[..., Any], *args: Any, carried: Sequence[str] = ()
) -> list[Delayed]:
    """For each partition, one task that loads it and calls `function(block, *args)`."""
    return [partition.apply(name, function, args, carried) for partition in table._partitions]


def keep_blocks(table: "Comparisons", name: str, function: Callable[..., Any], *args: Any) -> list[Delayed]:
    """Like `map_blocks`, for results that many steps will read. They are made once, and held.

    Dask would put a few partitions all beside their shared input, and every step would then run on that
    one worker. So they are dealt out to the workers, who may be replaced.
    """
    client = current_client()
    workers = [worker for worker, n in client.nthreads().items() for _ in range(n)] if client else []
    calls = []
    for number, partition in enumerate(table._partitions):
        place = workers[number * len(workers) // table.n_partitions] if workers else None
        with annotate(workers=[place], allow_other_workers=True) if place else contextlib.nullcontext():
            calls.append(partition.apply(name, function, args, ()))
    return keep(calls)


def row_count(table: "Comparisons") -> Delayed:
    """The number of rows, which takes a pass only where the table does not know it."""
    if table._n_rows is not None:
        return task("count-rows", int, table._n_rows)
    return tree_reduce("count-rows", sum, map_blocks(table, "count-rows", len))
