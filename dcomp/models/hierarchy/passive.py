"""The passive 4K-AL kernel as a graph: a shuffle by reference pair, then a Gram product by block."""

from __future__ import annotations

from typing import Any

import numpy as np
from dask.delayed import Delayed

from dcomp.base.runtime.resources import thread_count
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import PARTITION_ROWS, Block, frozen
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.running_sum import sum_parts
from dcomp.data.table.shuffle import Columns, regroup
from dcomp.errors import InputError, warn
from dcomp.models.hierarchy.kernels.merging import as_children, average_linkage
from dcomp.models.hierarchy.kernels.pairs import Codes, Ints, pair_count, row_starts
from dcomp.models.hierarchy.kernels.passive import add_gram
from dcomp.models.hierarchy.linkages import Merges
from dcomp.models.hierarchy.pair_votes import PairVotes, sum_pair_votes
from dcomp.models.hierarchy.start import Start


class Gram:
    """A running sum of the kernel between clusters."""

    def __init__(self, labels: Codes, bits: int) -> None:
        n = int(labels.max()) + 1
        self.labels, self.bits, self.bound = labels.copy(), bits, 0.0
        self.matrix, self.diagonal = np.zeros(pair_count(n), np.int64), np.zeros(n, np.int64)

    def add(self, sides: Columns) -> None:
        pairs, references, votes = (
            frozen(sides[name], sides[name].dtype.type) for name in ("pair", "reference", "votes")
        )
        # Made by NumPy, which asks for large pages.
        runs, starts = np.empty((len(sides["votes"]), 3), np.int64), row_starts(len(self.diagonal))
        self.bound += add_gram(
            self.matrix, self.diagonal, starts, self.labels, pairs, references, votes, self.bits, runs
        )

    def absorb(self, other: Gram) -> None:
        self.matrix += other.matrix
        self.diagonal += other.diagonal
        self.bound += other.bound

    def checked(self) -> Gram:
        if self.bound >= 2.0**62:
            raise InputError(
                "The passive kernel multiplies votes, and these counts are too large for exact sums. "
                "Divide them by a common factor, or choose another linkage."
            )
        return self

    def __sizeof__(self) -> int:
        return self.matrix.nbytes + self.labels.nbytes + self.diagonal.nbytes


def gram(quadruplets: Comparisons, start: Start, rows: int, *, block_rows: int = PARTITION_ROWS) -> Delayed:
    """The `Gram` of a table with this many rows. One that fits in a block needs no shuffle."""
    threads = thread_count()
    blocks = 1 if rows <= block_rows else threads * -(-2 * rows // (block_rows * threads))
    # Narrow columns shorten the shuffle.
    bits, pair = (16, np.uint32) if len(start.items) <= 2**16 else (32, np.int64)
    dtypes = {"pair": pair, "reference": pair, "votes": np.int64 if quadruplets.weighted else np.int8}
    sides = map_blocks(quadruplets, "list-references", _both_sides, bits, dtypes)
    grouped = regroup(sides, dtypes, "reference", blocks)
    labels = Shared(start.labels, "labels").node()
    return sum_parts(grouped, "multiply-votes", pair_count(start.n_clusters), Gram, labels, bits)


def _both_sides(block: Block, bits: int, dtypes: dict[str, Any]) -> Columns:
    """Each row twice: the near pair against the far pair as reference, and the reverse."""
    near, far = (
        np.minimum(a, b).astype(dtypes["pair"]) << bits | np.maximum(a, b).astype(dtypes["pair"])
        for a, b in (block.codes[:2], block.codes[2:])
    )
    votes = np.ones(len(block), dtypes["votes"]) if block.counts is None else block.counts
    return {
        "pair": np.concatenate([near, far]),
        "reference": np.concatenate([far, near]),
        "votes": np.concatenate([votes, -votes]),
    }


def warn_if_sparse(known: int, pairs: int) -> None:
    if 2 * known < pairs:
        warn(
            f"The table is too sparse for the passive kernel: it is zero for {pairs - known:,} of the "
            f"{pairs:,} pairs, because few answers share a reference pair. Collect far more answers, "
            "or use regraft, adds or 4al."
        )


def passive_merges(quadruplets: Comparisons, start: Start) -> Merges:
    counts = compute(
        task("count-votes", PairVotes.counts, sum_pair_votes(quadruplets, start, far_sign=0)),
        "Counting votes",
    )
    counts.check(start)
    finish = task(
        "build-tree", _build, gram(quadruplets, start, counts.rows), Shared(start.sizes, "sizes").node()
    )
    known, merges = compute(finish, "Building the tree")
    warn_if_sparse(known, pair_count(start.n_clusters))
    return Merges(as_children(merges))


def _build(kernel: Gram, sizes: Ints) -> tuple[int, Ints]:
    matrix = kernel.checked().matrix
    return int(np.count_nonzero(matrix)), average_linkage(matrix.copy(), sizes)
