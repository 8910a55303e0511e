"""Average linkage on the AddS matrix (Perrot et al., 2020; Mandal et al., 2023), and regrafting."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dcomp.hierarchy.kernels.merging import as_children, average_linkage
from dcomp.hierarchy.kernels.pairs import Ints, row_starts, writable
from dcomp.hierarchy.kernels.regraft import cross_sums, improve, node_sizes
from dcomp.hierarchy.pair_votes import Census, PairVotes, sum_pair_votes
from dcomp.hierarchy.start import Start
from dcomp.runtime.tasks import compute, task
from dcomp.storage.shared import Shared
from dcomp.table.comparisons import Comparisons


class Fit(NamedTuple):
    #: From the pairs of items that lie in different initial clusters.
    revenue: int
    rows: int


def adds_tree(
    quadruplets: Comparisons, start: Start, *, regraft: bool, given: Ints | None = None
) -> tuple[Ints, Fit]:
    """The merges of the clusters, and what the one pass over the table also tells.

    Regrafting begins from the `given` merges, or else from the AddS tree.
    """
    sums = sum_pair_votes(quadruplets, start, far_sign=-1)
    finish = task("build-tree", _build, sums, Shared((start.sizes, given)).node(), regraft)
    census, children, revenue = compute(finish, "Building the tree")
    census.report(start)
    return children, Fit(revenue, census.rows)


def _build(sums: PairVotes, begin: tuple[Ints, Ints | None], regraft: bool) -> tuple[Census, Ints, int]:
    census, (sizes, given) = sums.census(), begin
    children = as_children(average_linkage(sums.matrix.copy(), sizes)) if given is None else given.copy()
    matrix = writable(sums.matrix)
    if regraft:
        return census, *improve(matrix, children, sizes)
    cross = cross_sums(matrix, row_starts(len(sizes)), children)
    return census, children, -int(np.dot(cross, node_sizes(children, sizes)[len(sizes) :]))
