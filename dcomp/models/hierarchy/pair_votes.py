"""The first pass over a table: votes by pair of clusters, and which clusters the answers connect."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
from dask.delayed import Delayed

from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.parts import Parts
from dcomp.data.table.running_sum import sum_blocks
from dcomp.errors import InputError, name_some, warn
from dcomp.models.hierarchy.kernels.pairs import Codes, add_votes, pair_count, row_starts
from dcomp.models.hierarchy.limits import check_votes
from dcomp.models.hierarchy.start import Start


class VoteCounts(NamedTuple):
    """The table's rows and votes, and which clusters they connect: all of `PairVotes` but its matrix."""

    rows: int
    votes: int
    #: For each cluster, the smallest one that answers connect it to.
    roots: Codes

    @classmethod
    def of(cls, parts: Parts) -> VoteCounts:
        return cls(parts.rows, int(parts.votes), parts.roots)

    def check(self, start: Start) -> None:
        """Refuse a table without answers, and warn of items that no answer ties to the largest group."""
        if self.votes == 0:
            raise InputError("The table holds no answers, so there is nothing to build a tree from.")
        warn_of_parts(self.roots, start)


def warn_of_parts(parts: Codes, start: Start) -> None:
    """`parts` is by initial cluster."""
    by_item = parts[start.labels]
    apart = start.items[by_item != np.bincount(by_item).argmax()]
    if len(apart):
        warn(
            f"No answer connects {len(apart):,} of the {len(by_item):,} items to the rest: "
            f"{name_some(apart)}. They are in the tree, but where they join the rest means nothing."
        )


class PairVotes(Parts):
    """A running sum over quadruplets. A far pair counts `far_sign` times its votes; 0 keeps no matrix."""

    def __init__(self, labels: Codes, far_sign: int) -> None:
        super().__init__(labels)
        self.far_sign = far_sign
        self.matrix = np.zeros(pair_count(len(self.roots)) if far_sign else 0, np.int64)

    def add(self, block: Block) -> None:
        super().add(block)
        if self.far_sign:
            (near1, near2, far1, far2), votes, starts = block.codes, block.votes, row_starts(len(self.roots))
            add_votes(self.matrix, starts, self.labels, near1, near2, votes, 1)
            add_votes(self.matrix, starts, self.labels, far1, far2, votes, self.far_sign)

    def absorb(self, other: Self) -> None:
        super().absorb(other)
        self.matrix += other.matrix

    def counts(self) -> VoteCounts:
        check_votes(self.votes)
        return VoteCounts.of(self)

    def __sizeof__(self) -> int:
        return self.matrix.nbytes + super().__sizeof__()


def sum_pair_votes(quadruplets: Comparisons, start: Start, far_sign: int) -> Delayed:
    cells = (pair_count(start.n_clusters) if far_sign else 0) + len(start.labels)
    labels = Shared(start.labels, "labels").node()
    return sum_blocks(quadruplets, "sum-pair-votes", cells, PairVotes, labels, far_sign)
