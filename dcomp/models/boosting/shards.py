"""Bringing a table's sort keys together in shards: parts that each fit in one task's memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from dask.delayed import Delayed

from dcomp.base.runtime.resources import worker_memory
from dcomp.base.runtime.tasks import task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import PARTITION_ROWS, Block, frozen
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.kinds import triplets_per_answer
from dcomp.data.table.shuffle import Columns, regroup
from dcomp.models.boosting.sort_keys import ONCE, SortKeys, without_repeats

_MOST_ROWS_UNSHUFFLED = 2**26
# Bytes of a thread's memory for each row: a lone shard may fill it, while a shuffle needs room beside.
_ROOM_ALONE, _ROOM_SHUFFLED = 80, 400


def most_rows(table: Comparisons) -> int:
    """The number of triplets, or a generous guess where counting them would take a pass."""
    if table.known_rows is not None:
        return table.known_rows
    return table.n_partitions * PARTITION_ROWS * triplets_per_answer(table.asked)


def shard_count(table: Comparisons) -> int:
    """How many shards the triplets need. No result depends on it."""
    memory, n_rows = worker_memory(), most_rows(table)
    if n_rows <= min(memory // _ROOM_ALONE, _MOST_ROWS_UNSHUFFLED):
        return 1
    return -(-n_rows // min(memory // _ROOM_SHUFFLED, 2 * PARTITION_ROWS))


def gather_shards(
    table: Comparisons, keying: Callable[..., Any], lookups: Shared, n_shards: int, shard_shift: int
) -> list[Delayed | list[Delayed]]:
    """For each shard, a list of `SortKeys`, made by `keying(anchor, near, far, counts, *lookups, keys, votes)`.

    Keys that agree in the 16 bits from `shard_shift` up go to the same shard.
    """
    if n_shards == 1:
        return [map_blocks(table, "key-triplets", _keys_of, keying, lookups.node())]
    parts = map_blocks(table, "key-triplets", _columns, keying, lookups.node(), shard_shift)
    dtypes = {"key": np.uint64, "votes": np.int64 if table.weighted else np.int32}
    return [
        task("unpack-triplets", _from_columns, shard) for shard in regroup(parts, dtypes, "shard", n_shards)
    ]


def _keys_of(block: Block, keying: Callable[..., Any], lookups: tuple[Any, ...]) -> SortKeys:
    counts = frozen(ONCE, np.int64) if block.counts is None else block.counts
    keys, votes = np.empty(len(block), np.uint64), np.empty(len(counts), np.int64)
    size = keying(*block.codes, counts, *lookups, keys, votes)
    return SortKeys(keys[:size], votes[:size])


def _columns(block: Block, keying: Callable[..., Any], lookups: tuple[Any, ...], shard_shift: int) -> Columns:
    keys, votes = without_repeats(_keys_of(block, keying, lookups))
    return {"key": keys, "votes": votes, "shard": (keys >> shard_shift).astype(np.uint16)}


def _from_columns(columns: Columns) -> list[SortKeys]:
    return [SortKeys(columns["key"], columns["votes"].astype(np.int64, copy=False))]
