"""Connected components: the sets of items that a chain of answers links."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import Table, fact
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.connecting_kernels import connect
from dcomp.data.table.running_sum import sum_blocks


class Parts:
    """A running sum of blocks of any kind. `labels` gives each item a cluster, whose items count as linked.

    Attributes:
        roots: for each cluster, the smallest one of its part.
    """

    def __init__(self, labels: Codes) -> None:
        self.labels, self.roots = labels.copy(), np.arange(int(labels.max(initial=-1)) + 1, dtype=np.int32)
        self.rows, self.votes = 0, 0.0

    def add(self, block: Block) -> None:
        (first, *others), votes = block.codes, block.votes
        self.rows += len(block)
        self.votes += len(block) if block.counts is None else float(votes.sum(dtype=np.float64))
        for other in others:
            connect(self.roots, self.labels, first, other, votes)

    def absorb(self, other: Self) -> None:
        self._join(other, np.arange(len(self.roots), dtype=np.int32))

    def contracted(self, labels: Codes) -> "Parts":
        """The parts that remain if the clusters with equal labels are linked too."""
        parts = Parts(labels)
        parts._join(self, parts.labels)
        return parts

    def _join(self, other: "Parts", own_clusters: Codes) -> None:
        self.rows += other.rows
        self.votes += other.votes
        links = Block([np.arange(len(other.roots), dtype=np.int32), other.roots])
        connect(self.roots, own_clusters, links.codes[0], links.codes[1], links.votes)

    def __sizeof__(self) -> int:
        return self.labels.nbytes + self.roots.nbytes


def parts_of(table: Table) -> Parts:
    """The sets of items that the table's rows connect, found once."""

    def find() -> Parts:
        each_alone = Shared(np.arange(len(table.items), dtype=np.int32), "item-codes").node()
        total = sum_blocks(table, "link-items", len(table.items), Parts, each_alone)
        parts: Parts = compute(total, "Linking items")
        return parts

    return fact(table, "parts", find)


def by_size(labels: NDArray[Any]) -> Codes:
    """The same sets, numbered from 0 for the largest. Among equals, the lower label comes first."""
    _, part, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable")).astype(np.int32)[part]
