"""Flat groups among positions: part by part, from a sample, and held to earlier ones. It all runs inside one task."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.gaps import Labels, NeighbourGraph, Rows, members_of, numbered
from dcomp.models.hierarchy.holding import held
from dcomp.models.hierarchy.kernels.pairs import Floats, Ints
from dcomp.models.hierarchy.partitions import Route, Search
from dcomp.models.hierarchy.positions import means_by
from dcomp.models.space.posterior import Posterior

#: By part, the route to its groups, and their number if that was not left to the gaps.
Routes = Mapping[int, tuple[Route, int | None]]


@dataclass(frozen=True)
class Request:
    """What groups are wanted.

    Attributes:
        count: how many, or None for as many as gaps part.
        earlier: each row's earlier group, or -1.
        routes: those of an earlier search on much the same positions, which spare the trial of the others.
        firm_only: whether faint groups must recur, because they would only bind a tree and nobody sees them.
    """

    count: int | None
    seed: int
    earlier: Labels | None = None
    routes: Routes = field(default_factory=dict)
    firm_only: bool = False


class Groups(NamedTuple):
    """Groups of the initial clusters.

    Attributes:
        labels: from 0, in order of the first row. -1 is for the rows of a part that gets no group.
        parts: each row's part.
        fitted: false if the groups are only the parts, and a given number must come from the tree's cut.
        held: whether they go on from the earlier ones.
        sliced: whether they are just some way to make up a given number, since gaps do not part them.
    """

    labels: Labels
    parts: Labels
    routes: Routes
    fitted: bool = True
    held: bool = False
    sliced: bool = False

    def levels(self) -> list[Labels]:
        """What a tree must keep together, from the finest. Each level labels the groups of the one before.

        The rows without a group hang beside the largest one, so that a cut into as many clusters gives the groups.
        """
        count, strays = int(self.labels.max()) + 1, self.labels < 0
        parts = np.zeros(count, np.intp)
        parts[self.labels[~strays]] = self.parts[~strays]
        if not strays.any():
            return [self.labels, numbered(parts)]
        beside = np.append(np.arange(count), np.bincount(self.labels[~strays]).argmax())
        return [np.where(strays, count, self.labels), beside, numbered(parts)]


class Part:
    """The positions of rows that answers connect, and the sample from which their groups are found."""

    def __init__(self, positions: Posterior, sizes: Ints, rows: Rows, n_groups: int, seed: int) -> None:
        self.rows, self.points = rows, positions.means[rows] - positions.means[rows].mean(axis=0, dtype=float)
        # Rows that little is known of lie at the centre, where they would pass for a group.
        order, usable = np.random.default_rng(seed).permutation(len(rows)), positions.well_answered[rows]
        size = np.clip(tuning.SAMPLE_A_GROUP * n_groups, tuning.GROUP_SAMPLE, tuning.LARGEST_SAMPLE)
        size = max(min(size, usable.sum()), 2 * n_groups, 2)
        self.sample = np.sort(order[np.argsort(~usable[order], kind="stable")][:size])
        self.weights = sizes[rows][self.sample] / sizes[rows][self.sample].mean()


def find_groups(positions: Posterior, sizes: Ints, request: Request) -> Groups:
    """`positions` has a row for each initial cluster, so that those stay whole. `sizes` counts their items."""
    parts = numbered(positions.parts)
    members, count = members_of(parts), request.count
    chosen, fitted = _parts_with_groups(parts, sizes, count, can_split=positions.n_components > 0)

    labels, routes, any_held, sliced = np.full(len(sizes), -1), {}, False, False
    # On a worker, the libraries' threads would round their sums by their number.
    with threadpool_limits(1):
        counts: list[int | None] = [None if fitted and positions.n_components else 1] * len(chosen)
        if count is not None and fitted:
            counts = _shared_out(positions, sizes, request, [members[part] for part in chosen])
        for part, n_groups in zip(chosen, counts, strict=True):
            own = np.zeros(len(members[part]), np.intp)
            if n_groups != 1 and len(own) > 1:
                route = request.routes[part][0] if part in request.routes else None
                own, route, is_held, sliced = _within(
                    positions, sizes, members[part], n_groups, request, route
                )
                routes[part], any_held = (route, n_groups), any_held or is_held
            labels[members[part]] = labels.max() + 1 + own
    labels[labels >= 0] = pd.factorize(labels[labels >= 0])[0]
    return Groups(labels, parts, routes, fitted, any_held, sliced and len(members) == 1)


def _parts_with_groups(
    parts: Labels, sizes: Ints, count: int | None, *, can_split: bool
) -> tuple[list[int], bool]:
    """The largest parts, and whether they can be fitted with that many groups.

    Lone items, and crumbs beside the largest part, get no group unless the number needs them.
    """
    n_items, n_rows = np.bincount(parts, sizes), np.bincount(parts)
    largest = np.argsort(-n_items, kind="stable")[: min(count or len(parts), tuning.MOST_FITTED)]
    for chosen in largest[n_items[largest] > max(tuning.SMALLEST_PART * n_items.max(), 1)], largest:
        room = min(n_rows[chosen].sum(), tuning.MOST_FITTED) if can_split else len(chosen)
        if room >= (count or 1):
            return chosen.tolist(), True
    return largest.tolist(), False


def _shared_out(positions: Posterior, sizes: Ints, request: Request, parts: list[Rows]) -> list[int | None]:
    """A given number of groups among the parts: as their gaps suggest, and beyond that by their sizes."""
    counts, room = np.ones(len(parts), int), np.array([len(rows) for rows in parts])
    if len(parts) in (1, request.count):
        return [request.count] if len(parts) == 1 else [1] * len(parts)
    for at in np.flatnonzero(room > 1):
        counts[at] = _within(positions, sizes, parts[at], None, request, None)[0].max() + 1
    while counts.sum() > (request.count or 0):
        counts[np.where(counts > 1, room / counts, np.inf).argmin()] -= 1
    while counts.sum() < (request.count or 0):
        counts[(room / counts).argmax()] += 1
    return list(counts.tolist())


def _within(
    positions: Posterior, sizes: Ints, rows: Rows, count: int | None, request: Request, route: Route | None
) -> tuple[Labels, Route, bool, bool]:
    """The groups of one part, their route, and whether they are held and sliced."""
    part = Part(positions, sizes, rows, count or 1, request.seed)
    search = Search(part.points[part.sample], part.weights, count, request.seed)
    if route is None:
        route = search.best_route()
        is_doubtful = request.firm_only and search.is_doubtful(route)
        if is_doubtful and not _recur(search, route, positions, part, request.seed):
            route = Route("whole", False)
    labels = _filled(numbered(search.borders(route).labels(part.points)), part.points, count or 1)
    if request.earlier is not None:
        kept = held(part.points, part.sample, search.graph, labels, request.earlier[rows], count)
        if kept is not None:
            return kept, route, True, False
    if count is None:
        return labels, route, False, False
    faint = tuning.FAINT_GAP * (count - 1) * route.is_compact
    return labels, route, False, search.graph.separation(labels[part.sample]) <= faint


def _recur(search: Search, route: Route, positions: Posterior, part: Part, seed: int) -> bool:
    """Whether searches find much the same groups, once the items are moved at random by their uncertainty."""
    from sklearn.metrics import adjusted_rand_score

    generator, deviations = np.random.default_rng(seed), np.sqrt(positions.variances[part.rows[part.sample]])
    labels, indices = search.labels(route), []
    for _ in range(tuning.RECURRENCE_STUDIES):
        moved = search.points + deviations * generator.standard_normal(deviations.shape)
        again = Search(moved, part.weights, None, seed)
        indices.append(adjusted_rand_score(labels, again.labels(again.best_route())))
    return bool(np.mean(indices) >= tuning.RECURRENCE)


def _filled(labels: Labels, points: Floats, count: int) -> Labels:
    """Equal points leave groups empty. Each of those gets the point that lies farthest from its own group."""
    if (found := int(labels.max()) + 1) >= count:
        return labels
    sizes, misfits = (
        np.bincount(labels, minlength=count),
        np.square(points - means_by(labels, points)[labels]),
    )
    for empty in range(found, count):
        moved = np.where(sizes[labels] > 1, misfits.sum(axis=1), -1).argmax()
        sizes[labels[moved]] -= 1
        labels[moved] = empty
    return labels


def is_lopsided(labels: Labels) -> bool:
    sizes = np.bincount(labels)
    return bool(np.median(sizes) * tuning.LOPSIDED < sizes.mean())


def misses_groups(positions: Posterior, sizes: Ints, cut: Labels, labels: Labels) -> bool:
    """Whether the labels are clearly better than a tree's cut.

    Slicing a large group explains more variance than setting outliers apart does. So gaps must agree.
    """
    part = Part(positions, sizes, np.arange(len(cut)), int(cut.max()) + 1, 0)

    def explained(groups: Labels) -> float:
        centres = means_by(groups, part.points, sizes) - np.average(part.points, 0, sizes)
        return float(np.bincount(groups, sizes) @ np.square(centres).sum(axis=1))

    if explained(cut) >= tuning.GOOD_CUT * explained(labels):
        return False
    graph = NeighbourGraph(part.points[part.sample])
    return graph.separation(labels[part.sample]) > max(graph.separation(cut[part.sample]), 0)
