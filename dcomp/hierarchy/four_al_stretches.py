"""4-AL's merges on a table that is spread over the workers, a stretch of them at a time.

A merge changes the matrix by about as many numbers as it reads rows. So the matrix lies on a worker, and
the caller gets only the merges. A pure task has to copy the matrix, which is too slow for every merge.
Instead one task copies it, and then runs the map-reduces of a whole stretch itself.
"""

from __future__ import annotations

import contextlib
import copy
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from dask.delayed import Delayed

from dcomp.hierarchy.kernels.epoch import Epoch, Merge, Sums
from dcomp.hierarchy.kernels.four_al import add_changes, apply_change, most_rows
from dcomp.hierarchy.kernels.pairs import Codes, Ints, writable
from dcomp.runtime.tasks import compute, current_client, task, tree_reduce
from dcomp.storage.shared import Shared, keep

#: Makes the tasks that read the change of one merge.
Reader = Callable[[Delayed], list[Delayed]]

_SECONDS_PER_STRETCH = 5.0
_FASTEST_GROWTH = 4


def run_epoch(
    epoch: Delayed, read: Reader, budget: int, advance: Callable[[int], None]
) -> tuple[Ints, Ints, Codes, Ints]:
    """Merge until the epoch is spent, or the clusters have at most `budget` rows. Gives the merges and outcome.

    The stretches' lengths follow the clock, which the merges themselves never see.
    """
    length, done, over = 1, 0, False
    while not over:
        started = time.monotonic()
        stretch = partial(_merge_some, read, budget, length, current_client() is not None)
        (epoch,) = keep([task("merge-clusters", stretch, epoch)])
        made, over = compute(task("count-merges", _standing, epoch, budget))
        advance(made - done)
        growth = min(_FASTEST_GROWTH, _SECONDS_PER_STRETCH / max(time.monotonic() - started, 1e-3))
        length, done = max(1, int(length * growth)), made
    outcome: tuple[Ints, Ints, Codes, Ints] = compute(task("list-merges", _outcome, epoch))
    return outcome


def _is_over(epoch: Epoch, budget: int) -> bool:
    return epoch.is_spent() or most_rows(epoch.n_clusters) <= budget


def _standing(epoch: Epoch, budget: int) -> tuple[int, bool]:
    return len(epoch.merges), _is_over(epoch, budget)


def _outcome(epoch: Epoch) -> tuple[Ints, Ints, Codes, Ints]:
    return np.array(epoch.merges), *epoch.outcome()


def _merge_some(read: Reader, budget: int, length: int, on_cluster: bool, before: Epoch) -> Epoch:
    epoch = copy.deepcopy(before)
    with contextlib.ExitStack() as stack:
        if on_cluster:
            from distributed import worker_client

            # This also frees the task's thread, without which a lone worker would wait for itself.
            stack.enter_context(worker_client())
        for _ in range(length):
            if _is_over(epoch, budget):
                break
            epoch.merge_next(partial(_map_reduce, read))
    return epoch


def _map_reduce(read: Reader, merge: Merge, sums: Sums) -> None:
    parts = read(Shared(merge).node())
    pairs, amounts = compute(tree_reduce("add-changes", partial(add_changes, width=merge.width), parts))
    apply_change(*sums, writable(pairs), writable(amounts))
