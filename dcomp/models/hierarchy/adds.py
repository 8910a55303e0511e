"""Average linkage on the AddS matrix (Perrot et al., 2020; Mandal et al., 2023), and regrafting."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.comparisons import Comparisons
from dcomp.models.evidence.via import PairDensity
from dcomp.models.hierarchy.kernels.merging import as_children, average_linkage
from dcomp.models.hierarchy.kernels.pairs import Ints, row_starts, writable
from dcomp.models.hierarchy.kernels.regraft import cross_sums, improve, node_sizes
from dcomp.models.hierarchy.linkages import Merges
from dcomp.models.hierarchy.pair_votes import PairVotes, VoteCounts, sum_pair_votes
from dcomp.models.hierarchy.positions import spectral_positions
from dcomp.models.hierarchy.start import Start
from dcomp.models.space.posterior import Posterior


class Wanted(NamedTuple):
    """What to make of the matrix, on the worker that holds it.

    Attributes:
        regraft: whether to regraft the tree. None builds no tree.
        n_axes: the most dimensions of the positions. With 0, none are made.
        only_if_dense: make neither from a sparse table.
        given: the merges that regrafting begins from, in place of the AddS tree.
    """

    regraft: bool | None
    n_axes: int = 0
    only_if_dense: bool = False
    given: Ints | None = None


class Survey(NamedTuple):
    counts: VoteCounts
    density: PairDensity
    merges: Merges | None = None
    positions: Posterior | None = None


def survey(quadruplets: Comparisons, start: Start, wanted: Wanted) -> Survey:
    """One pass over the table."""
    found: Survey = compute(_surveyed(quadruplets, start, wanted), "Building the tree")
    return found


def adds_merges(
    quadruplets: Comparisons, start: Start, *, regraft: bool, given: Ints | None = None
) -> Merges:
    found = survey(quadruplets, start, Wanted(regraft, given=given))
    found.counts.check(start)
    assert found.merges is not None
    return found.merges


def adds_children(quadruplets: Comparisons, start: Start, *, regraft: bool) -> Delayed:
    """The same merges as a task, so that many trees can be built side by side."""
    return task("list-merges", _children, _surveyed(quadruplets, start, Wanted(regraft)))


def _children(found: Survey) -> Ints:
    assert found.merges is not None
    return found.merges.children


def _surveyed(quadruplets: Comparisons, start: Start, wanted: Wanted) -> Delayed:
    sums = sum_pair_votes(quadruplets, start, far_sign=-1)
    return task("build-tree", _finish, sums, Shared((start.sizes, wanted)).node())


def _finish(sums: PairVotes, begin: tuple[Ints, Wanted]) -> Survey:
    counts, (sizes, wanted) = sums.counts(), begin
    density = PairDensity(counts.votes, len(sizes), np.count_nonzero(sums.matrix) / max(len(sums.matrix), 1))
    found = Survey(counts, density)
    if wanted.only_if_dense and not density.suffices:
        return found
    if wanted.regraft is not None:
        children, revenue = _build(sums.matrix, sizes, wanted.regraft, wanted.given)
        found = found._replace(merges=Merges(children, counts.rows, revenue))
    if wanted.n_axes and counts.votes:
        positions = spectral_positions(writable(sums.matrix), sizes, counts.votes, wanted.n_axes)
        found = found._replace(positions=positions)
    return found


def _build(matrix: Ints, sizes: Ints, regraft: bool, given: Ints | None) -> tuple[Ints, int]:
    children = as_children(average_linkage(matrix.copy(), sizes)) if given is None else given.copy()
    matrix = writable(matrix)
    if regraft:
        return improve(matrix, children, sizes)
    cross = cross_sums(matrix, row_starts(len(sizes)), children)
    return children, -int(np.dot(cross, node_sizes(children, sizes)[len(sizes) :]))
