"""4-AL as a graph, in two stages that give the same merges.

While the table is too large for one task, each partition is indexed by cluster. A merge is then one map-reduce over
the entries of the two clusters, unless that index alone fits one worker. As soon as the table, contracted to the
clusters left, fits in one task, that task finishes the tree.
"""

from __future__ import annotations

import functools

import numpy as np
from dask.delayed import Delayed

from dcomp.base.runtime.progress import progress
from dcomp.base.runtime.resources import usable_memory, worker_memory, worker_size
from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.cache import Piece, cache_blocks
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.running_sum import sum_blocks
from dcomp.models.hierarchy.four_al_distributed import run_epoch, run_epoch_in_one_task
from dcomp.models.hierarchy.kernels.epoch import Epoch, Precision, four_al
from dcomp.models.hierarchy.kernels.four_al import (
    PackedRows,
    add_rows,
    build_index,
    contract,
    most_rows,
    pack,
)
from dcomp.models.hierarchy.kernels.merging import as_children
from dcomp.models.hierarchy.kernels.pairs import Codes, Ints, pair_count, row_starts, writable
from dcomp.models.hierarchy.linkages import Merges
from dcomp.models.hierarchy.pair_votes import PairVotes, VoteCounts, sum_pair_votes
from dcomp.models.hierarchy.start import Start

#: At its peak, the last stage holds a row, its four entries, and its share of a hash table.
TASK_BYTES_PER_ROW = 160
INDEX_BYTES_PER_ROW = 32


def four_al_merges(quadruplets: Comparisons, start: Start) -> Merges:
    return Merges(four_al_tree(quadruplets, start))


def four_al_tree(
    quadruplets: Comparisons, start: Start, *, task_rows: int | None = None, index_bytes: int = 0
) -> Ints:
    """The merges of the clusters. `task_rows` is the most rows for one task, which by default follows memory.

    With `task_rows`, `index_bytes` is the largest index for one task.
    """
    counted = task(
        "count-votes",
        _measure,
        sum_pair_votes(quadruplets, start, far_sign=1),
        Shared(start.sizes, "sizes").node(),
    )
    counts, densest = compute(counted, "Counting votes")
    counts.check(start)
    precision = Precision.of(counts.votes, densest, start.sizes)
    budget = worker_memory() // TASK_BYTES_PER_ROW if task_rows is None else task_rows
    room = usable_memory(worker_size()) if task_rows is None else index_bytes

    labels, sizes, rows = start.labels, start.sizes, counts.rows
    names, merges = np.arange(len(sizes)), []
    with progress("Merging clusters", len(sizes) - 1) as advance:
        while min(rows, most_rows(len(sizes))) > budget:
            precision = precision.rescaled(sizes)
            indexing = (_index, Shared(labels, "labels").node())
            with cache_blocks(
                quadruplets, "index-rows", *indexing, n_bytes=INDEX_BYTES_PER_ROW * rows
            ) as index:
                lengths = compute(tree_reduce("count-entries", sum, index.map("count-entries", _lengths)))
                rows = int(lengths.sum()) // 4
                if rows <= budget:
                    break
                epoch = _new_epoch(quadruplets, labels, sizes, precision, lengths)
                # The matrix is there twice, since a task changes a copy.
                if INDEX_BYTES_PER_ROW * rows + 16 * pair_count(len(sizes)) <= room:
                    made, left, renamed, sizes = run_epoch_in_one_task(epoch, index)
                    advance(len(made))
                else:
                    made, left, renamed, sizes = run_epoch(epoch, index, budget, advance)
            merges.append(names[made])
            names, labels = names[left], renamed[labels]

    squeeze = counts.rows > min(budget, 2 * most_rows(len(sizes)))
    parts = map_blocks(quadruplets, "gather-rows", _rows, Shared(labels, "labels").node(), squeeze)
    if squeeze and len(parts) > 1:
        parts = [tree_reduce("contract-rows", functools.partial(_contract, len(sizes)), parts, fan_in=2)]
    finish = task(
        "build-tree", four_al, parts, Shared(sizes, "sizes").node(), Shared(precision, "precision").node()
    )
    merges.append(names[compute(finish, "Building the tree")])
    return as_children(np.concatenate(merges))


def _measure(shown: PairVotes, sizes: Ints) -> tuple[VoteCounts, float]:
    """The counts of rows and votes, and the most votes per pair of items that any two clusters have."""
    starts, n = row_starts(len(sizes)), len(sizes)
    rows = (
        shown.matrix[starts[i] + i + 1 : starts[i] + n] / (sizes[i] * sizes[i + 1 :]) for i in range(n - 1)
    )
    return shown.counts(), max((float(row.max()) for row in rows), default=0.0)


def _rows(block: Block, labels: Codes, squeeze: bool) -> PackedRows:
    near1, near2, far1, far2 = block.codes
    rows = pack(near1, near2, far1, far2, block.votes, writable(labels))
    return _contract(int(labels.max()) + 1, [rows]) if squeeze else rows


def _contract(n_clusters: int, parts: list[PackedRows]) -> PackedRows:
    return contract(parts, np.arange(n_clusters, dtype=np.int32))


class _Matrix:
    """A running sum of the matrix that an epoch starts from."""

    def __init__(self, clusters: tuple[Codes, Ints], scale: float) -> None:
        (self.labels, self.sizes), self.scale = clusters, scale
        self.cells = np.zeros(pair_count(len(self.sizes)), np.int64)

    def add(self, block: Block) -> None:
        add_rows(self.cells, _rows(block, self.labels, False), self.sizes, self.scale)

    def absorb(self, other: _Matrix) -> None:
        self.cells += other.cells

    def __sizeof__(self) -> int:
        return self.cells.nbytes + self.labels.nbytes


def _new_epoch(
    quadruplets: Comparisons, labels: Codes, sizes: Ints, precision: Precision, lengths: Ints
) -> Delayed:
    clusters, cells = Shared((labels, sizes), "labels").node(), pair_count(len(sizes))
    total = sum_blocks(quadruplets, "weigh-pairs", cells, _Matrix, clusters, precision.scale)
    return task(
        "start-merges", functools.partial(_start_from, precision), total, Shared(lengths, "lengths").node()
    )


def _start_from(precision: Precision, total: _Matrix, lengths: Ints) -> Epoch:
    return Epoch(total.cells, total.sizes, precision, lengths)


def _index(block: Block, labels: Codes) -> dict[str, Ints]:
    n = int(labels.max()) + 1
    # Adding up equal rows is slow, and finds few until clusters have formed.
    return build_index([_rows(block, labels, n < len(labels) or most_rows(n) < len(block))], n)._asdict()


def _lengths(index: Piece) -> Ints:
    """Each cluster's number of entries."""
    offsets: Ints = index["offsets"]
    return np.diff(offsets)
