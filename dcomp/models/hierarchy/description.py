"""What is said of given groups: how surely each item stays, which groups a gap parts from the rest, and medoids."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from dcomp.base.runtime.hashing import derived_seed
from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.gaps import Labels, NeighbourGraph, Rows, members_of, numbered
from dcomp.models.hierarchy.groups import Part, Request, Routes, find_groups
from dcomp.models.hierarchy.holding import counterparts
from dcomp.models.hierarchy.kernels.pairs import Floats, Ints
from dcomp.models.hierarchy.mixture import Mixture
from dcomp.models.hierarchy.partitions import Borders, Route, Search
from dcomp.models.hierarchy.positions import means_by, positions_in
from dcomp.models.hierarchy.start import Start
from dcomp.models.space.posterior import Posterior

_ROWS_AT_ONCE = 2**16


class Description(NamedTuple):
    """Each item's confidence, and for each group its size, medoid, confidence, `separate` and `nearest`."""

    confidence: Floats
    clusters: pd.DataFrame

    @property
    def summary(self) -> str:
        return summary_of(self.clusters)


class _Grouped(NamedTuple):
    """A row for each initial cluster. The labels count from 0, and -1 is no group."""

    positions: Posterior
    sizes: Ints
    labels: Labels

    def parts(self) -> dict[int, Rows]:
        """The rows that have a group, in each part that has any."""
        parts = np.where(self.labels >= 0, numbered(self.positions.parts) + 1, 0)
        return {part - 1: rows for part, rows in enumerate(members_of(parts)) if part and len(rows)}


def described(posterior: Posterior, labels: Labels, seed: int = 0) -> Description:
    """For groups from elsewhere, with a label for each of a space's items. -1 is no group."""
    positions, start = positions_in(posterior), Start.of(posterior.items)
    given = Shared(_Grouped(positions, start.sizes, labels), "groups").node()
    routes = compute(task("find-groups", _routes_to, given, seed), "Finding groups")
    return describe(positions, start, labels, seed, routes)


def _routes_to(grouped: _Grouped, seed: int) -> Routes | None:
    """Those of a search that finds just these groups, so that they are judged as their own fit judged them."""
    positions, sizes, labels = grouped
    codes = np.full(len(labels), -1)
    codes[labels >= 0] = pd.factorize(labels[labels >= 0])[0]
    for count in (None, int(codes.max()) + 1):
        found = find_groups(positions, sizes, Request(count, seed))
        if np.array_equal(found.labels, codes):
            return found.routes
    return None


def describe(
    positions: Posterior | None,
    start: Start,
    labels: Labels,
    seed: int,
    routes: Routes | None = None,
    by_item: Posterior | None = None,
    enough: float = 0.0,
) -> Description:
    """Describe groups by the positions of the initial clusters.

    Args:
        labels: each item's group.
        routes: those that found the groups, if they are no cut.
        by_item: the items' own positions, if there are any, for the medoids.
        enough: the evidence from which a gap counts.
    """
    numbers, codes = np.unique(np.append(labels, -1), return_inverse=True)
    numbers, codes, firsts = numbers[1:], codes[:-1] - 1, start.firsts
    count = len(numbers)
    confidence = np.full(len(labels), np.nan if positions is None else 1 / count)
    separate, nearest, medoids = np.zeros(count, bool), np.full(count, -1), None
    if positions is not None and positions.n_components:
        grouped = of_items = Shared(_Grouped(positions, start.sizes, codes[firsts]), "groups").node()
        if start.n_clusters < len(labels):
            of_items = Shared(
                _Grouped(by_item or positions.take(start.labels), start.sizes, codes), "groups"
            ).node()
        tasks = [task("find-medoids", _medoids, of_items)]
        # A cut into very many groups splits initial clusters, of whose insides nothing is known.
        if np.array_equal(codes[firsts][start.labels], codes):
            stays = partial(_stays, routes, seed)
            studies = [
                task("imitate-study", stays, grouped, derived_seed(seed, n)) for n in range(tuning.STUDIES)
            ]
            tasks += [
                tree_reduce("add-studies", sum, studies),
                task("test-gaps", _gaps, grouped, seed, enough),
            ]
        rows, *judged = compute(tasks, "Judging the groups")
        medoids = start.items[rows]
        if judged:
            confidence, (separate, nearest) = (
                judged[0][start.labels].astype(float) / tuning.STUDIES,
                judged[1],
            )
    confidence[codes < 0] = np.nan
    clusters = (
        pd.Series(confidence)[codes >= 0].groupby(codes[codes >= 0]).agg(size="size", confidence="mean")
    )
    clusters.insert(1, "medoid", medoids)
    clusters["separate"], clusters["nearest"] = separate, np.append(numbers, -1)[nearest]
    return Description(confidence, clusters.set_axis(pd.Index(numbers, name="cluster")))


def summary_of(clusters: pd.DataFrame) -> str:
    """Whether gaps part the groups, in a sentence or two."""
    count, separate = len(clusters), int(clusters["separate"].sum())
    if count == 1:
        return "The items are one group."
    if clusters["medoid"].isna().all():
        return f"Nothing shows that these {count:,} groups are real."
    if separate == count:
        return f"Gaps part {'both' if count == 2 else f'all {count:,}'} groups from each other."
    if not separate:
        return f"No clear gap parts any of the {count:,} groups from the rest, so they may be slices of larger ones."
    return f"Gaps part {separate:,} of the {count:,} groups from the rest. The others may be slices of larger ones."


def _stays(routes: Routes | None, seed: int, grouped: _Grouped, own_seed: int) -> NDArray[np.float32]:
    """One imitated study: the share of each row's drawn places that fall in its group, as that study finds it."""
    (positions, sizes, labels), generator = grouped, np.random.default_rng(own_seed)
    stays = np.ones(len(labels), np.float32)
    for number, rows in grouped.parts().items():
        own = numbered(labels[rows])
        if (count := int(own.max()) + 1) == 1:
            continue
        part = Part(positions, sizes, rows, count, seed)
        # Another study's estimate is off from the truth by about as much as this one is.
        deviations = np.sqrt(2 * positions.variances[rows], dtype=np.float32)
        noise = generator.standard_normal((len(part.sample), part.points.shape[1])) * deviations[part.sample]
        drawn = part.points[part.sample] + math.sqrt(tuning.BORDER_NOISE / 2) * noise
        with threadpool_limits(1):
            if count > tuning.MOST_FITTED:
                borders, in_own = Borders.of(Mixture.of_centres(means_by(own, part.points))), np.arange(count)
            else:
                route, wanted = (routes or {}).get(number, (None, count))
                search = Search(drawn, part.weights, wanted, own_seed)
                borders = search.borders(route or _closest_route(search, own[part.sample]))
                in_own = np.full(len(borders.groups), -1)
                paired = counterparts(borders.labels(drawn), own[part.sample])
                in_own[: len(paired)] = paired
            stays[rows] = _share_inside(
                Borders(borders.pieces, in_own[borders.groups]), part.points, deviations, own, generator
            )
    return stays


def _closest_route(search: Search, labels: Labels) -> Route:
    """For groups that no route found: the kind of route that comes nearest to them."""

    def agreement(route: Route) -> int:
        found = search.borders(route).labels(search.points)
        return int((counterparts(found, labels)[found] == labels).sum())

    shaped = [Route("mixture", False)] * (int(labels.max()) < tuning.MOST_SHAPED)
    return max([Route("k-means", True), Route("k-means", False), *shaped], key=agreement)


def _share_inside(
    borders: Borders,
    points: Floats,
    deviations: NDArray[np.float32],
    labels: Labels,
    generator: np.random.Generator,
) -> Floats:
    n_draws = int(np.clip(tuning.PLACES_A_STUDY // points.size, 1, tuning.DRAWS_A_STUDY))
    inside = np.zeros(len(points))
    for first in list(range(0, len(points), _ROWS_AT_ONCE)) * n_draws:
        rows = slice(first, first + _ROWS_AT_ONCE)
        noise = deviations[rows] * generator.standard_normal(deviations[rows].shape, np.float32)
        inside[rows] += borders.labels(points[rows] + noise) == labels[rows]
    return inside / n_draws


def _gaps(grouped: _Grouped, seed: int, enough: float) -> tuple[NDArray[np.bool_], Labels]:
    """For each group, whether gaps part it from all others of its part, and the one that it is least parted from."""
    positions, sizes, labels = grouped
    separate, nearest = np.ones(labels.max() + 1, bool), np.full(labels.max() + 1, -1)
    for rows in grouped.parts().values():
        numbers = np.unique(labels[rows])
        if len(numbers) == 1:
            separate[numbers] &= len(separate) > 1
            continue
        part = Part(positions, sizes, rows, len(numbers), seed)
        present, own = np.unique(labels[rows][part.sample], return_inverse=True)
        separate[numbers] &= np.isin(numbers, present) & (1 < len(present) <= tuning.MOST_FITTED)
        if not 1 < len(present) <= tuning.MOST_FITTED:
            continue
        with threadpool_limits(1):
            graph = NeighbourGraph(part.points[part.sample])
            evidence, centres = graph.gaps(own), means_by(own, graph.points)
        np.fill_diagonal(evidence, np.inf)
        separate[present] &= evidence.min(axis=1) > enough
        nearest[present] = present[np.lexsort((cdist(centres, centres), -graph.ties(own), evidence))[:, 0]]
    return separate, nearest


def _medoids(grouped: _Grouped) -> Rows:
    """For each group, the row with the least expected distance to its members.

    In a large group, the rows nearest to its centre are compared with a sample of it.
    """
    (positions, _, labels), found = grouped, []
    means, blur = positions.means, positions.variances.sum(axis=1)
    for members in members_of(labels + 1)[1:]:
        usable = positions.well_answered[members]
        candidates = members[usable] if usable.any() else members
        off_centre = np.square(means[candidates] - means[members].mean(axis=0)).sum(axis=1)
        candidates = candidates[
            np.argsort(off_centre + blur[candidates], kind="stable")[: tuning.MEDOID_SAMPLE]
        ]
        others = members[:: math.ceil(len(members) / (4 * tuning.MEDOID_SAMPLE))]
        squares = cdist(means[candidates], means[others], "sqeuclidean")
        found.append(
            candidates[np.sqrt(squares + blur[candidates, None] + blur[others]).sum(axis=1).argmin()]
        )
    return np.array(found)
