"""Branch support: how often, and how nearly, the trees of bootstrap resamples have each branch of a tree."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from dcomp.base.runtime.hashing import derived_seed
from dcomp.base.runtime.progress import progress
from dcomp.base.runtime.resources import thread_count
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.oracles.base import Oracle
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.groups import find_labels
from dcomp.data.table.kinds import RATER
from dcomp.errors import DcompWarning, InputError
from dcomp.models.evidence.facts import Evidence
from dcomp.models.hierarchy.adds import Wanted, adds_children
from dcomp.models.hierarchy.groups import Request, find_groups
from dcomp.models.hierarchy.inferred import Leaves, inferred_merges
from dcomp.models.hierarchy.kernels.ancestors import first_places
from dcomp.models.hierarchy.kernels.pairs import Floats, Ints, writable
from dcomp.models.hierarchy.kernels.regraft import node_sizes
from dcomp.models.hierarchy.kernels.transfer import transfer_distances
from dcomp.models.hierarchy.limits import trees_at_once
from dcomp.models.hierarchy.linkages import Linkage
from dcomp.models.hierarchy.positions import contracted, dimensions_for, positions_in
from dcomp.models.hierarchy.start import Start
from dcomp.models.space.estimator import Space
from dcomp.models.space.fitting import refits
from dcomp.models.space.posterior import Posterior


class Resampling(NamedTuple):
    n_resamples: int
    by_rater: bool
    seed: int

    def seed_of(self, number: int) -> int:
        return derived_seed(self.seed, number)

    def table(self, answers: Comparisons, number: int) -> Comparisons:
        by = RATER if self.by_rater else None
        return answers.resample(by=by, random_state=self.seed_of(number)).to_kind("quadruplet")


class Support(NamedTuple):
    """For each merge. `strict` counts exact matches, and `forgiving` is the transfer bootstrap expectation."""

    forgiving: Floats
    strict: Floats

    @classmethod
    def of_noise(cls, n_merges: int) -> Support:
        """Only the root, which every tree has."""
        root = np.append(np.zeros(n_merges - 1), 1)
        return cls(root, root)


class Branches(NamedTuple):
    """A tree's branches as stretches of its leaves."""

    leaves: Ints
    firsts: Ints
    sizes: Ints

    @classmethod
    def of(cls, children: Ints) -> Branches:
        n = len(children) + 1
        sizes = node_sizes(children, np.ones(n, np.int64))[n:]
        places = first_places(children, sizes)
        return cls(np.argsort(places[:n]), places[n:], sizes)

    def distances_to(self, children: Ints) -> Ints:
        n = len(self.leaves)
        parents = np.full(2 * n - 1, -1)
        parents[children] = np.arange(n, 2 * n - 1)[:, None]
        leaves, firsts, sizes = map(writable, self)
        return transfer_distances(leaves, firsts, sizes, parents, node_sizes(children, np.ones(n, np.int64)))


def check_resampling(
    source: Evidence | Oracle, linkage: Linkage, via: str, n_resamples: int, by: str, seed: int
) -> Resampling:
    """Refuse what cannot be resampled, before the long work."""
    if by not in ("question", RATER):
        raise InputError(f"`resample_by=` is question or rater, not {by!r}.")
    if not n_resamples:
        return Resampling(0, False, seed)
    if isinstance(source, Space):
        raise InputError(
            "A space alone gives no support, because its answers are inferred. Give the table of collected "
            "answers as the source, or leave out `n_resamples=`."
        )
    if linkage.from_oracle or (via != "answers" and not linkage.on_adds_matrix):
        raise InputError(
            "Support needs the linkage auto, regraft or adds, or 4al or 4kal by the answers. "
            "Choose one of those, or leave out `n_resamples=`."
        )
    if by == RATER:
        named = source.answers if isinstance(source, Evidence) and RATER in source.answers.carried else None
        if named is None or len(compute(find_labels(named, RATER)).index) < 2:
            raise InputError("Resampling raters needs at least two of them. Name their column with `rater=`.")
    return Resampling(n_resamples, by == RATER, seed)


def support_by_answers(
    children: Ints,
    answers: Comparisons,
    start: Start,
    linkage: Linkage,
    resampling: Resampling,
    request: Request | None,
    grouped_in: Evidence | None,
) -> Support:
    """`children` holds the merges of the initial clusters.

    Each resample finds the groups of `request` anew, in a space of its own if they came from that of `grouped_in`.
    """
    n_axes = dimensions_for(request.count) if request and request.count and not grouped_in else 0
    with contextlib.ExitStack() as stack:
        positions = None
        if grouped_in and (fitted := grouped_in.posterior(resampling.seed)).found_signal:
            positions = stack.enter_context(_positions(grouped_in.answers, fitted, start, resampling))

        def resampled(number: int) -> Delayed | Ints:
            table = resampling.table(answers, number)
            if linkage.on_adds_matrix:
                wanted = Wanted(linkage.options["regraft"], n_axes, groups=request)
                return adds_children(table, start, wanted, positions(number) if positions else None)
            # A resample may lose the one answer that connects an item. These linkages spread their own work.
            with warnings.catch_warnings(action="ignore", category=DcompWarning):
                return linkage.function(str(linkage.from_table))(table, start).children

        return _support(children, resampled, resampling.n_resamples, trees_at_once(start.n_clusters))


def support_by_space(
    children: Ints,
    answers: Comparisons,
    fitted: Posterior,
    start: Start,
    linkage: Linkage,
    resampling: Resampling,
    request: Request | None,
) -> Support:
    build = partial(_inferred, fitted.link.dot, linkage.options["regraft"], request)
    sizes = Shared(start.sizes, "sizes").node()
    with _positions(answers, fitted, start, resampling) as positions:

        def resampled(number: int) -> Delayed:
            return task("build-tree", build, positions(number), sizes, resampling.seed_of(number))

        at_once = thread_count() * (4 if len(start.items) <= 10_000 else 1)
        return _support(children, resampled, resampling.n_resamples, at_once)


@contextlib.contextmanager
def _positions(
    answers: Comparisons, fitted: Posterior, start: Start, resampling: Resampling
) -> Iterator[Callable[[int], Delayed]]:
    """Gives a function from a resample's number to the lazy positions in its space, with the first space's parts."""
    clusters = Shared((start, contracted(positions_in(fitted), start).parts), "clusters").node()
    with contextlib.ExitStack() as stack:
        if fitted.featured_variances is None:
            refit = stack.enter_context(
                refits(answers, fitted, resampling.seed, by_rater=resampling.by_rater)
            )
        else:
            # The answers alone would lose what the features know.
            refit = partial(task, "draw-space", _drawn, Shared(fitted, "posterior").node())
        yield lambda number: task("list-positions", _of_clusters, refit(resampling.seed_of(number)), clusters)


def _drawn(fitted: Posterior, seed: int) -> Posterior:
    return next(fitted.draws(1, seed))


def _of_clusters(refitted: Posterior, clusters: tuple[Start, Any]) -> Posterior:
    start, parts = clusters
    return replace(contracted(positions_in(refitted), start), parts=parts)


def _inferred(
    dot: bool, regraft: bool, request: Request | None, positions: Posterior, sizes: Ints, seed: int
) -> Ints:
    leaves = Leaves.of(positions, sizes, find_groups(positions, sizes, request) if request else None)
    children: Ints = inferred_merges(leaves, len(sizes), dot=dot, regraft=regraft, seed=seed)
    return children


def _support(
    children: Ints, resampled: Callable[[int], Delayed | Ints], n_resamples: int, at_once: int
) -> Support:
    branches = Branches.of(children)
    shared, total, exact = Shared(branches, "branches"), np.zeros(len(children)), np.zeros(len(children))
    with progress("Resampling", n_resamples) as advance:
        for first in range(0, n_resamples, at_once):
            numbers = range(first, min(first + at_once, n_resamples))
            calls = [
                task("match-branches", Branches.distances_to, shared.node(), resampled(n)) for n in numbers
            ]
            for distances in compute(calls):
                total += distances
                exact += distances == 0
            advance(len(numbers))
    # Every tree comes this near: with a single leaf, or with its root.
    free = np.maximum(np.minimum(branches.sizes - 1, len(branches.leaves) - branches.sizes), 1)
    return Support(1 - total / (n_resamples * free), exact / n_resamples)
