"""Average linkage on the AddS matrix (Perrot et al., 2020; Mandal et al., 2023), and regrafting."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from threadpoolctl import threadpool_limits

from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.comparisons import Comparisons
from dcomp.models.evidence.via import PairDensity
from dcomp.models.hierarchy.groups import Groups, Request, find_groups, is_lopsided
from dcomp.models.hierarchy.kernels.merging import as_children, average_linkage
from dcomp.models.hierarchy.kernels.pairs import Ints, row_starts, writable
from dcomp.models.hierarchy.kernels.regraft import cross_sums, improve, node_sizes
from dcomp.models.hierarchy.linkages import Merges
from dcomp.models.hierarchy.nesting import nested_merges
from dcomp.models.hierarchy.pair_votes import PairVotes, VoteCounts, sum_pair_votes
from dcomp.models.hierarchy.positions import no_positions, spectral_positions
from dcomp.models.hierarchy.start import Start
from dcomp.models.space.posterior import Posterior


class Wanted(NamedTuple):
    """What to make of the matrix, on the worker that holds it.

    Attributes:
        regraft: whether to regraft the tree. None builds no tree.
        n_axes: the most dimensions of the positions. With 0, none are made.
        only_if_dense: make neither from a sparse table.
        given: the merges that regrafting begins from, in place of the AddS tree.
        groups: those to find first, and to keep as branches.
    """

    regraft: bool | None
    n_axes: int = 0
    only_if_dense: bool = False
    given: Ints | None = None
    groups: Request | None = None


class Survey(NamedTuple):
    counts: VoteCounts
    density: PairDensity
    merges: Merges | None = None
    positions: Posterior | None = None
    groups: Groups | None = None


def survey(
    quadruplets: Comparisons, start: Start, wanted: Wanted, positions: Posterior | None = None
) -> Survey:
    """One pass over the table. `positions` stand in for those of the matrix."""
    found: Survey = compute(
        _surveyed(quadruplets, start, wanted, Shared(positions, "positions").node()), "Building the tree"
    )
    return found


def adds_merges(
    quadruplets: Comparisons, start: Start, *, regraft: bool, given: Ints | None = None
) -> Merges:
    found = survey(quadruplets, start, Wanted(regraft, given=given))
    found.counts.check(start)
    assert found.merges is not None
    return found.merges


def adds_children(
    quadruplets: Comparisons, start: Start, wanted: Wanted, positions: Delayed | None
) -> Delayed:
    """The same merges as a task, so that many trees can be built side by side."""
    return task("list-merges", _children, _surveyed(quadruplets, start, wanted, positions))


def _children(found: Survey) -> Ints:
    assert found.merges is not None
    return found.merges.children


def _surveyed(quadruplets: Comparisons, start: Start, wanted: Wanted, positions: Delayed | None) -> Delayed:
    sums = sum_pair_votes(quadruplets, start, far_sign=-1)
    return task("build-tree", _finish, sums, Shared((start.sizes, wanted), "sizes").node(), positions)


def _finish(sums: PairVotes, begin: tuple[Ints, Wanted], positions: Posterior | None) -> Survey:
    counts, (sizes, wanted) = sums.counts(), begin
    density = PairDensity(counts.votes, len(sizes), np.count_nonzero(sums.matrix) / max(len(sums.matrix), 1))
    found = Survey(counts, density)
    if wanted.only_if_dense and not density.suffices:
        return found
    matrix, sizes, groups = writable(sums.matrix), writable(sizes), None
    if positions is None and (wanted.n_axes or wanted.groups):
        positions = no_positions(len(sizes))
        if wanted.n_axes and counts.votes:
            with threadpool_limits(1):
                positions = spectral_positions(matrix, sizes, counts.votes, wanted.n_axes)
        positions = replace(positions, parts=counts.roots)
    if positions is not None and wanted.groups:
        groups = find_groups(positions, sizes, wanted.groups)
    if wanted.regraft is not None:
        children, groups = _build(matrix, sizes, wanted, groups)
        cross = cross_sums(matrix, row_starts(len(sizes)), children)
        revenue = -int(np.dot(cross, node_sizes(children, sizes)[len(sizes) :]))
        found = found._replace(merges=Merges(children, counts.rows, revenue))
    return found._replace(positions=positions, groups=groups)


def _build(matrix: Ints, sizes: Ints, wanted: Wanted, groups: Groups | None) -> tuple[Ints, Groups | None]:
    if wanted.given is not None:
        return improve(matrix, wanted.given.copy(), sizes)[0], groups
    if not wanted.regraft:
        return as_children(average_linkage(matrix.copy(), sizes)), groups
    if groups and groups.sliced:
        # Of all slices, the free tree's cut explains the answers best.
        children = nested_merges(matrix, sizes, ())
        cut = Start.of(pd.RangeIndex(len(sizes))).tree(children).cut(int(groups.labels.max()) + 1).to_numpy()
        if not is_lopsided(cut.repeat(sizes)):
            return children, groups._replace(labels=cut, routes={})
    return nested_merges(matrix, sizes, groups.levels() if groups else ()), groups
