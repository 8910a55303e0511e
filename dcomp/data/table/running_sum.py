"""Summing a large matrix over many partitions, with only a few copies of it in memory.

One matrix for each partition would cost more to clear, send and add than the rows cost to read. So the
partitions are dealt into chains of tasks, about one chain for each thread. Each task adds a few partitions to
the running sum that the task before it made. It adds to a copy, so that Dask can redo it.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, Self, TypeVar

from dask.delayed import Delayed

from dcomp.base.runtime.resources import thread_count, usable_memory, worker_memory, worker_size
from dcomp.base.runtime.tasks import task, tree_reduce
from dcomp.data.table.base import Table
from dcomp.data.table.partition import Partition, nodes

#: A task reads one more partition for every so many bytes of the sum that it has to copy.
_BYTES_PER_PARTITION = 2**23
_MOST_PARTITIONS_IN_A_TASK = 8


class Sum(Protocol):
    """A running sum, which can take in more rows, or another such sum."""

    def add(self, rows: Any, /) -> None: ...
    def absorb(self, other: Self, /) -> None: ...


Total = TypeVar("Total", bound=Sum)


def sum_blocks(table: Table, name: str, cells: int, empty: Callable[..., Sum], *args: Any) -> Delayed:
    """Add every block to `empty(*args)`, a sum with about this many 8-byte `cells`."""
    return _sum_in_chains(table.partitions, name, cells, empty, args)


def sum_parts(
    parts: Sequence[Delayed], name: str, cells: int, empty: Callable[..., Sum], *args: Any
) -> Delayed:
    """Like `sum_blocks`, for the results of other tasks, such as those of a shuffle."""
    return _sum_in_chains([Partition(_given, (part,)) for part in parts], name, cells, empty, args)


def _given(carried: Sequence[str], part: Any) -> Any:
    return part


def _sum_in_chains(
    partitions: Sequence[Partition], name: str, cells: int, empty: Callable[..., Sum], args: Sequence[Any]
) -> Delayed:
    size, threads = max(8 * cells, 1), thread_count()
    room = worker_memory() * threads // (4 * size) if usable_memory(worker_size()) > 4 * size else 1
    count = max(1, min(threads, room, len(partitions)))
    per_task = min(1 + size // _BYTES_PER_PARTITION, _MOST_PARTITIONS_IN_A_TASK)
    ends = []
    for chain in range(count):
        # Neighbouring partitions go together, because a shuffle leaves them on one worker.
        own = partitions[len(partitions) * chain // count : len(partitions) * (chain + 1) // count]
        total = None
        for first in range(0, max(len(own), 1), per_task):
            group = own[first : first + per_task]
            step = partial(_add_partitions, empty, [partition.load for partition in group])
            total = task(name, step, total, [nodes(partition.inputs) for partition in group], *args)
        assert total is not None
        ends.append(total)
    return ends[0] if count == 1 else tree_reduce(f"{name}-total", _combine, ends, fan_in=2)


def _add_partitions(
    empty: Callable[..., Total],
    loads: list[Callable[..., Any]],
    before: Total | None,
    inputs: list[list[Any]],
    *args: Any,
) -> Total:
    total = empty(*args) if before is None else copy.deepcopy(before)
    for load, needs in zip(loads, inputs, strict=True):
        total.add(load((), *needs))
    return total


def _combine(parts: list[Total]) -> Total:
    total = copy.deepcopy(parts[0]) if len(parts) > 1 else parts[0]
    for part in parts[1:]:
        total.absorb(part)
    return total
