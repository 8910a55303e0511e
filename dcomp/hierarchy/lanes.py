"""Summing a large matrix over many partitions, with only a few copies of it in memory.

One matrix for each partition would cost more to clear, send and add than the rows cost to read.
So partitions are dealt into lanes, about one for each thread, and each lane is a chain of tasks
that hands one running sum along. The tasks stay pure: each adds to a copy.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, Self, TypeVar

from dask.delayed import Delayed

from dcomp.runtime.resources import thread_count, worker_memory, worker_size
from dcomp.runtime.tasks import task, tree_reduce
from dcomp.table.partition import Partition, nodes

#: A task reads one more partition for every so many bytes of the sum that it has to copy.
_BYTES_PER_PARTITION = 2**23
_LONGEST_LINK = 8


class Sum(Protocol):
    def add(self, rows: Any, /) -> None: ...
    def absorb(self, other: Self, /) -> None: ...


Total = TypeVar("Total", bound=Sum)


def sum_in_lanes(
    name: str, partitions: Sequence[Partition], cells: int, empty: Callable[..., Sum], *args: Any
) -> Delayed:
    """Add every partition to `empty(*args)`, a sum with about this many 8-byte `cells`."""
    size, threads = max(8 * cells, 1), thread_count()
    room = worker_memory() * threads // (4 * size) if worker_size() > 4 * size else 1
    count = max(1, min(threads, room, len(partitions)))
    link = min(1 + size // _BYTES_PER_PARTITION, _LONGEST_LINK)
    ends = []
    for lane in range(count):
        # Neighbouring partitions go together, because a shuffle leaves them on one worker.
        own = partitions[len(partitions) * lane // count : len(partitions) * (lane + 1) // count]
        total = None
        for first in range(0, max(len(own), 1), link):
            group = own[first : first + link]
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
