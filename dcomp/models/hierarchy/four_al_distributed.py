"""4-AL's merges on a table that is spread over the workers.

Each merge is a map-reduce over the partitions' indexes, whose result changes the matrix of all pairs of
clusters. That result is large, so the matrix lies on a worker, and the caller gets only the merges.

A task that Dask may redo has to change a copy of the matrix, and a copy for every merge would be too slow. So
one task makes one copy, and then runs the map-reduces of a stretch of merges itself.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from dask.delayed import Delayed

from dcomp.base.runtime.pacing import Pace
from dcomp.base.runtime.tasks import compute, current_client, task, tree_reduce
from dcomp.base.storage.shared import Shared, keep
from dcomp.data.table.cache import Cache, Piece
from dcomp.models.hierarchy.kernels.epoch import Epoch, Merge, Sums, read_changes, update_from
from dcomp.models.hierarchy.kernels.four_al import Change, Index, add_changes, apply_change, decode, most_rows
from dcomp.models.hierarchy.kernels.pairs import Codes, Ints, writable


def run_epoch(
    epoch: Delayed, index: Cache, budget: int, advance: Callable[[int], None]
) -> tuple[Ints, Ints, Codes, Ints]:
    """Merge until the epoch is spent, or the clusters have at most `budget` rows.

    Gives the merges, followed by `Epoch.outcome`.
    """
    pace, done, over = Pace(1, seconds=5.0, fastest_growth=4), 0, False
    while not over:
        with pace.timed():
            stretch = partial(_merge_some, index, budget, pace.length, current_client() is not None)
            (epoch,) = keep([task("merge-clusters", stretch, epoch)])
            made, over = compute(task("count-merges", _progress, epoch, budget))
        advance(made - done)
        done = made
    outcome: tuple[Ints, Ints, Codes, Ints] = compute(task("list-merges", _outcome, epoch))
    return outcome


def run_epoch_in_one_task(epoch: Delayed, index: Cache) -> tuple[Ints, Ints, Codes, Ints]:
    """Like `run_epoch`, for an index that fits one worker. That spares each merge its trip to the scheduler."""
    outcome: tuple[Ints, Ints, Codes, Ints] = compute(index.gather("merge-clusters", _merge_all, epoch))
    return outcome


def _merge_all(pieces: list[Piece], before: Epoch) -> tuple[Ints, Ints, Codes, Ints]:
    epoch, indexes = copy.deepcopy(before), [Index(piece["offsets"], piece["entries"]) for piece in pieces]
    while not epoch.is_spent():
        epoch.merge_next(partial(update_from, indexes))
    return _outcome(epoch)


def _is_over(epoch: Epoch, budget: int) -> bool:
    return epoch.is_spent() or most_rows(epoch.n_clusters) <= budget


def _progress(epoch: Epoch, budget: int) -> tuple[int, bool]:
    return len(epoch.merges), _is_over(epoch, budget)


def _outcome(epoch: Epoch) -> tuple[Ints, Ints, Codes, Ints]:
    return np.array(epoch.merges), *epoch.outcome()


def _merge_some(index: Cache, budget: int, length: int, on_cluster: bool, before: Epoch) -> Epoch:
    epoch = copy.deepcopy(before)
    with contextlib.ExitStack() as stack:
        if on_cluster:
            from distributed import worker_client

            # This also frees the task's thread, without which a lone worker would wait for itself.
            stack.enter_context(worker_client())
        for _ in range(length):
            if _is_over(epoch, budget):
                break
            epoch.merge_next(partial(_map_reduce, index))
    return epoch


def _map_reduce(index: Cache, merge: Merge, sums: Sums) -> None:
    parts = index.map_groups("read-merged-rows", _change, Shared(merge, "merge").node())
    pairs, amounts = compute(tree_reduce("add-changes", partial(add_changes, width=merge.width), parts))
    apply_change(*sums, writable(pairs), writable(amounts))


def _change(indexes: list[Piece], merge: Merge) -> Change:
    """The change that a merge makes to the matrix, as far as these partitions' rows go."""
    return add_changes((change for index in indexes for change in _changes(index, merge)), merge.width)


def _changes(index: Piece, merge: Merge) -> Iterator[Change]:
    if index.in_memory:
        yield from read_changes(Index(index["offsets"], index["entries"]), merge)
        return
    for names, steps in merge.sides:
        starts, ends = index.ranges("offsets", names, names + 2).reshape(-1, 2).T
        yield decode(index.ranges("entries", starts, ends), writable(merge.labels), writable(steps))
