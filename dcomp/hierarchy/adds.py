"""Average linkage on the AddS matrix (Perrot et al., 2020; Mandal et al., 2023), and regrafting."""

from __future__ import annotations

import numpy as np

from dcomp.hierarchy.kernels.merging import as_children, average_linkage
from dcomp.hierarchy.kernels.pairs import Ints, row_starts, writable
from dcomp.hierarchy.kernels.regraft import cross_sums, improve, node_sizes
from dcomp.hierarchy.linkages import Merges
from dcomp.hierarchy.pair_votes import PairVotes, VoteCounts, sum_pair_votes
from dcomp.hierarchy.start import Start
from dcomp.runtime.tasks import compute, task
from dcomp.storage.shared import Shared
from dcomp.table.comparisons import Comparisons


def adds_merges(
    quadruplets: Comparisons, start: Start, *, regraft: bool, given: Ints | None = None
) -> Merges:
    """One pass over the table. Regrafting begins from the `given` merges, or else from the AddS tree."""
    sums = sum_pair_votes(quadruplets, start, far_sign=-1)
    finish = task("build-tree", _build, sums, Shared((start.sizes, given)).node(), regraft)
    counts, children, revenue = compute(finish, "Building the tree")
    counts.check(start)
    return Merges(children, counts.rows, revenue)


def _build(sums: PairVotes, begin: tuple[Ints, Ints | None], regraft: bool) -> tuple[VoteCounts, Ints, int]:
    counts, (sizes, given) = sums.counts(), begin
    children = as_children(average_linkage(sums.matrix.copy(), sizes)) if given is None else given.copy()
    matrix = writable(sums.matrix)
    if regraft:
        return counts, *improve(matrix, children, sizes)
    cross = cross_sums(matrix, row_starts(len(sizes)), children)
    return counts, children, -int(np.dot(cross, node_sizes(children, sizes)[len(sizes) :]))
