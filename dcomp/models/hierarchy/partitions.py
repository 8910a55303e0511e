"""The search for groups in a sample of points: several routes, of which the gaps and ties pick one.

No one method suits all shapes. A route cuts the points into small pieces, by a mixture or by the graph of neighbours,
and merges those until gaps part what is left. A mixture then refits the groups, which draws the best borders if they
are clouds, and breaks them if they are curves. For a given number of groups, k-means and spectral
clustering are routes too. Few points leave real gaps faint and chance ones wide, so there the likelihood has a say.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.gaps import Labels, NeighbourGraph, members_of, numbered
from dcomp.models.hierarchy.kernels.pairs import Floats, pair_count, row_starts
from dcomp.models.hierarchy.mixture import Mixture, free_fit, normalised
from dcomp.models.hierarchy.positions import means_by
from dcomp.models.hierarchy.tree import Tree

_CELLS_AT_ONCE = 2**20


class Borders(NamedTuple):
    """What gives any point a group: the likeliest of a mixture's pieces, and each piece's group."""

    pieces: Mixture
    groups: Labels

    @classmethod
    def of(cls, pieces: Mixture) -> Borders:
        return cls(pieces, np.arange(len(pieces.shares)))

    def labels(self, points: Floats) -> Labels:
        step = _CELLS_AT_ONCE // len(self.groups) + 1
        chunks = (points[first : first + step] for first in range(0, len(points), step))
        pieces = [self.pieces.log_densities(each).argmax(axis=0) for each in chunks]
        return np.asarray(self.groups[np.concatenate(pieces)])


class Route(NamedTuple):
    """How groups are found.

    Attributes:
        start: "mixture", "graph" or "spectrum" for such pieces, "ladder" for a mixture that shrinks from its pieces,
            "midway" for a mixture's groups with the borders of k-means, "clouds" for the likeliest mixture with
            faint gaps, "k-means", or "whole" for one group.
        refitted: whether the groups are then fitted as clouds.
    """

    start: str
    refitted: bool

    @property
    def is_compact(self) -> bool:
        return self.refitted or self.start == "k-means"


class Search:
    """For two or more points. `count` is the number of groups, or None to find it."""

    def __init__(self, points: Floats, weights: Floats, count: int | None, seed: int) -> None:
        self.points, self._weights, self._count, self._seed = points, weights, count, seed % 2**32
        self._leading = np.ascontiguousarray(points[:, : tuning.GROUP_DIMENSIONS])
        self._found: dict[Route, Borders] = {}
        self._is_narrow = points.shape[1] <= tuning.MOST_NARROW

    @cached_property
    def graph(self) -> NeighbourGraph:
        return NeighbourGraph(self.points)

    def best_route(self) -> Route:
        return self._or_clouds(self._by_gaps()) if self._count is None else self._by_ties(self._count)

    def borders(self, route: Route) -> Borders:
        if route not in self._found:
            self._found[route] = self._followed(route)
        return self._found[route]

    def is_doubtful(self, route: Route) -> bool:
        """Whether its groups may be chance dents in one lumpy cloud, as happens among few points."""
        return len(self.points) <= tuning.FEW_ITEMS and self._run_together(self.labels(route))

    def _run_together(self, labels: Labels) -> bool:
        """Whether the groups have faint gaps, and many ties with each other."""
        is_leaky = self.graph.ties(labels).sum() > tuning.LEAKY * len(self.points)
        return bool(is_leaky and self._score(labels) < tuning.CLEAR_GAP / 2 * labels.max())

    def _followed(self, route: Route) -> Borders:
        if route.start == "whole":
            return Borders.of(Mixture.of_centres(self.points[:1]))
        if not route.refitted:
            return self._k_means() if route.start == "k-means" else self._merged(route.start)
        if route.start == "midway":
            return Borders.of(
                self._descended(self._centred(self.labels(Route("mixture", True))), self._centred)
            )
        if route.start == "clouds" and (clouds := self._clouds(self._least_merit)):
            return Borders.of(clouds)
        if route.start in ("ladder", "clouds"):
            return Borders.of(self._simplest(self._descended(self._pieces_by_mixture)))
        mixture = self._refitted(self.labels(Route(route.start, False)))
        return Borders.of(self._simplest(mixture if self._count else self._descended(mixture)))

    def _simplest(self, mixture: Mixture) -> Mixture:
        """Equal spheres, unless the Bayesian information criterion prefers the mixture's shape, widths and shares."""
        spheres, (n, width) = self._spheres(self._used(mixture)[1]), self._leading.shape
        numbers = width * (width + 1) / 2 + 2 * len(spheres.shares)
        gain = self._likelihood(mixture) - self._likelihood(spheres)
        return mixture if gain > numbers * math.log(n) / 2 else spheres

    def _spheres(self, labels: Labels) -> Mixture:
        centres = means_by(labels, self._leading)
        return Mixture.of_centres(centres, float(np.std(self._leading - centres[labels])) or 1.0)

    def _merit(self, mixture: Mixture) -> float:
        """The Bayesian information criterion as a log likelihood: its own, or that of spheres with its shares."""
        (mixture, labels), (n, width) = self._used(mixture), self._leading.shape
        count, price = len(mixture.shares), math.log(n) / 2
        spheres = self._spheres(labels)._replace(shares=np.bincount(labels) / n)
        shaped = self._likelihood(mixture) - price * (width * (width + 1) / 2 + count - 1)
        return float(max(shaped, self._likelihood(spheres)) - price * count * (width + 1))

    def _or_clouds(self, route: Route) -> Route:
        """Among few points, likelier clouds replace the groups that gaps alone gave, unless those are curves."""
        if len(self.points) > tuning.FEW_ITEMS or not self._is_narrow:
            return route
        labels = self.labels(route)
        if labels.any() and self._has_bent(labels):
            return route
        to_beat = max(self._merit(self._refitted(labels)) + 1, self._least_merit)
        # Another route may have found likelier groups, and lost because their gaps are fainter.
        for rival in list(self._found):
            labels = self.labels(rival)
            if (merit := self._merit(self._refitted(labels))) > to_beat and self._are_clouds(labels):
                route, to_beat = rival, merit + 1
        if not (clouds := self._clouds(to_beat)):
            return route
        self._found[Route("clouds", True)] = Borders.of(clouds)
        return Route("clouds", True)

    @cached_property
    def _least_merit(self) -> float:
        return self._merit(self._refitted(np.zeros(len(self.points), np.intp))) + tuning.CLOUDS_PRICE

    def _clouds(self, to_beat: float) -> Mixture | None:
        """The mixture of most merit that has faint gaps."""
        mixtures = [
            self._refitted(self._used(Mixture.of_centres(self._ward_centres(count)))[1])
            for count in range(2, min(len(self.points) // tuning.ITEMS_A_CLOUD, tuning.FINE_RUNGS) + 1)
        ]
        merits = np.array([self._merit(mixture) for mixture in mixtures])
        for at in np.argsort(-merits, kind="stable")[: (merits > to_beat).sum()]:
            mixture, labels = self._used(mixtures[at])
            if self._are_clouds(labels):
                return mixture
        return None

    def _are_clouds(self, labels: Labels) -> bool:
        """By merit alone, cubes and curves would be sliced."""
        if not labels.any() or np.bincount(labels).min() < tuning.SMALLEST_CLOUD:
            return False
        gaps = self.graph.weakest_gaps(labels)
        is_parted = gaps.min() > tuning.FAINTEST_GAP and gaps.mean() > tuning.FAINTEST_GAP / 2
        is_likelier = free_fit(self.points, labels) > free_fit(self.points, 0 * labels)
        return bool(is_parted and is_likelier and not self._has_bent(labels))

    def _has_bent(self, labels: Labels) -> bool:
        return any(self.graph.is_bent(rows) for rows in members_of(labels))

    def labels(self, route: Route) -> Labels:
        return numbered(self.borders(route).labels(self.points))

    def _by_gaps(self) -> Route:
        """The clearest gaps win. Among equals a mixture does, unless a close rival cuts far fewer ties."""
        routes = [Route("ladder", True)] * self._is_narrow
        routes += [Route(start, refitted) for refitted in (True, False) for start in ("mixture", "graph")]
        found = {route: self.labels(route) for route in routes}
        scores = {route: self._score(labels) for route, labels in found.items()}
        several = [route for route in routes if scores[route] > self._luck(route, found[route])]
        if not several:
            return Route("whole", False)
        top = max(scores[route] for route in several)
        cuts = {route: self.graph.ties(found[route]).sum() / 2 for route in several}
        best = next(route for route in several if scores[route] >= top - 1)
        clearest = max(several, key=scores.__getitem__)
        # No mixture can part curves, so it is no equal of a route that does so without cutting a tie.
        parts_more = found[clearest].max() > found[best].max() and self._has_bent(found[clearest])
        if parts_more and cuts[clearest] <= cuts[best] + tuning.HARDLY_TIED:
            best = clearest
        rivals = [route for route in several if scores[route] >= min(top - 1, tuning.RIVAL_GAPS * top)]
        rival, free = min(rivals, key=cuts.__getitem__), tuning.FREE_TIES + 1 + found[best].max() / 10
        if cuts[best] > min(
            tuning.MORE_TIES * cuts[rival] + free, tuning.FAR_MORE_TIES * cuts[rival] + free / 4
        ):
            best = rival
        price, midway = tuning.MISFIT_PRICE * self._misfit(found[best]), Route("midway", True)
        if price > 1 and (labels := self.labels(midway)).any():
            is_clear = self.graph.separation(labels) >= tuning.NEW_GAP * labels.max()
            if is_clear and self._score(labels) > scores[best] - price:
                return midway
        # Faint gaps do not make up for groups that the answers contradict.
        return Route("whole", False) if self._run_together(found[best]) and scores[best] < price else best

    def _luck(self, route: Route, labels: Labels) -> float:
        """The score that slices of one cloud reach by chance. Bent or hardly tied groups are no such slices."""
        is_apart = self.graph.ties(labels).max() < tuning.HARDLY_TIED
        by_width = (
            0.0
            if is_apart or self._has_bent(labels)
            else min(tuning.DIMENSION_PRICE * self.points.shape[1], tuning.MOST_LUCK)
        )
        return max(by_width, tuning.REFIT_PRICE * route.refitted)

    def _misfit(self, labels: Labels) -> float:
        """The share of the points that lie nearer to another group's centre, if the groups run into each other.

        Answers would put those points with the other group. Only an empty gap outweighs that.
        """
        if (self.graph.ties(labels).sum(axis=1) / np.bincount(labels)).max() < tuning.LEAKY:
            return 0.0
        nearest = Borders.of(Mixture.of_centres(means_by(labels, self.points))).labels(self.points)
        return float(np.mean(nearest != labels))

    def _likelihood(self, mixture: Mixture) -> float:
        return float(normalised(mixture.log_densities(self.points))[1] @ self._weights)

    def _score(self, labels: Labels) -> float:
        return self.graph.separation(labels) - tuning.GROUP_PRICE * int(labels.max())

    def _by_ties(self, count: int) -> Route:
        """Of the routes whose gaps are about the clearest, the one that cuts the fewest ties wins.

        A wavy border can always avoid some ties, so it must avoid many, and have gaps to show for it.
        """
        starts = ["k-means"] + ["spectrum", "mixture", "graph"] * (count <= tuning.MOST_SHAPED)
        routes = [Route("ladder", True)] * (self._is_narrow and count <= tuning.FINE_RUNGS)
        routes += [Route(start, True) for start in starts[:3]] + [Route(start, False) for start in starts]
        found = {route: self.labels(route) for route in routes}
        routes = [route for route in routes if found[route].max() + 1 == count] or [Route("k-means", False)]
        if refits := [route for route in routes if route.refitted]:
            routes = [
                max(refits, key=lambda route: self._likelihood(self.borders(route).pieces)),
                *routes[len(refits) :],
            ]
        gaps = {route: self.graph.separation(found[route]) / (count - 1) for route in routes}
        routes = [route for route in routes if gaps[route] >= max(gaps.values()) - tuning.LIKE_GAPS]
        routes = [route for route in routes if route.is_compact or gaps[route] > 0] or routes

        def cost(route: Route) -> float:
            handicap = 1 if route.refitted else tuning.TIES_BY_ROUTE[route.start]
            if route == Route("k-means", False) and not self._is_narrow:
                handicap = tuning.WIDE_K_MEANS_TIES
            return handicap * float(self.graph.ties(found[route]).sum() / 2 + tuning.FREE_TIES)

        return min(routes, key=cost)

    def _merged(self, start: str) -> Borders:
        mixture, labels = self._used(
            self._pieces_by_mixture if start == "mixture" else self._pieces_by_graph()
        )
        groups = np.arange(len(mixture.shares))
        if start == "spectrum":
            spectral = self._spectral(labels)
            pairs, labels = np.unique(np.column_stack([labels, spectral]), axis=0, return_inverse=True)
            labels = labels.ravel()
            mixture, groups = Mixture.of_centres(means_by(labels, self.points)), pairs[:, 1]
        groups = self.graph.merged(groups[labels], self._count or 1)[groups]
        if self._count and groups.max() >= self._count:
            groups = self.graph.merged(groups[labels], self._count, enough=math.inf)[groups]
        return Borders(mixture, groups)

    def _spectral(self, pieces: Labels) -> Labels:
        """Spectral clustering (Ng et al., 2002) into spare clusters, since outlying clumps take some.

        The eigenvectors are sought among the pieces' smoothed indicators, which needs no iteration to converge.
        """
        affinity, basis = self.graph.affinity, np.eye(pieces.max() + 1)[pieces]
        count = min(math.ceil(tuning.SPARE_CLUSTERS * (self._count or 1)), basis.shape[1])
        for _ in range(tuning.SMOOTHING_STEPS):
            basis = (basis + affinity @ basis) / 2
        basis = np.linalg.qr(basis)[0]
        vectors = basis @ np.linalg.eigh(basis.T @ (affinity @ basis))[1][:, -count:]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
        return numbered(self._best_k_means(vectors, [], count).labels_)

    def _descended(self, mixture: Mixture, refit: Callable[[Labels], Mixture] | None = None) -> Mixture:
        """Merge a few of its groups and refit it, until gaps part all. The best rung on the way is kept.

        Small clouds show their gaps only once the mixture has nearly the right number, and then not all of them.
        """
        rungs = []
        while True:
            mixture, labels = self._used(mixture)
            count = len(mixture.shares)
            step = count // (8 if count <= tuning.FINE_RUNGS else 3)
            groups = self.graph.merged(labels, max(count - max(step, 1), self._count or 1))
            is_last = groups.max() + 1 == count
            if is_last or (count <= tuning.FINE_RUNGS and not self._count):
                rungs.append((self._score(labels), mixture))
            if is_last:
                best = max(reversed(rungs), key=lambda rung: rung[0])[1]
                return best if refit or self._count else self._without_chance_gaps(best)
            mixture = refit(groups[labels]) if refit else self._refitted(groups[labels])

    def _without_chance_gaps(self, mixture: Mixture) -> Mixture:
        """Among many clouds, one often has a faint gap by chance. Its halves are likelier as one cloud."""
        while True:
            labels = self._used(mixture)[1]
            gaps = self.graph.gaps(labels)
            one, other = np.unravel_index(gaps.argmin(), gaps.shape)
            if gaps.min() >= tuning.CLEAR_GAP / 2 or len(gaps) < 3:
                return mixture
            joined = self._refitted(numbered(np.where(labels == other, one, labels)))
            if self._merit(joined) <= self._merit(mixture) + tuning.CLOUDS_PRICE:
                return mixture
            mixture = joined

    def _centred(self, labels: Labels) -> Mixture:
        """k-means from these groups, whose borders lie midway between their centres."""
        return Mixture.of_centres(
            self._best_k_means(self.points, [means_by(labels, self.points)]).cluster_centers_
        )

    def _used(self, mixture: Mixture) -> tuple[Mixture, Labels]:
        """Without the pieces that no point chose, and each point's piece."""
        used, labels = np.unique(Borders.of(mixture).labels(self.points), return_inverse=True)
        return mixture.take(used), labels

    def _refitted(self, labels: Labels, steps: int = tuning.MOST_EM_STEPS) -> Mixture:
        points, weights = self._leading, self._weights
        return Mixture.of_labels(points, weights, labels, int(labels.max()) + 1).improved(
            points, weights, steps
        )

    def _n_pieces(self, size: int) -> int:
        n = len(self.points)
        usual = min(max(n // size, min(n // 4, tuning.FEWEST_PIECES), 2), tuning.MOST_PIECES)
        return min(max(usual, 2 * (self._count or 0)), n)

    @cached_property
    def _ward(self) -> tuple[Floats, Tree]:
        from scipy.cluster.hierarchy import ward

        some = self.points[:: len(self.points) // max(tuning.GROUP_SAMPLE, 2 * (self._count or 0)) or 1]
        return some, Tree(ward(_distances(some)))

    def _ward_centres(self, count: int) -> Floats:
        some, tree = self._ward
        return means_by(tree.cut(count).to_numpy(), some)

    @cached_property
    def _pieces_by_mixture(self) -> Mixture:
        labels = self._used(Mixture.of_centres(self._ward_centres(self._n_pieces(tuning.MIXTURE_PIECE))))[1]
        return self._refitted(labels, tuning.PIECE_EM_STEPS)

    def _pieces_by_graph(self) -> Mixture:
        from scipy.cluster.hierarchy import average

        n, ties = len(self.points), self.graph.affinity.tocoo()
        apart, upper = np.ones(pair_count(n)), ties.row < ties.col
        apart[row_starts(n)[ties.row[upper]] + ties.col[upper]] -= np.minimum(ties.data[upper], 1)
        labels = Tree(average(apart)).cut(self._n_pieces(tuning.GRAPH_PIECE)).to_numpy()
        return Mixture.of_centres(means_by(labels, self.points))

    def _k_means(self) -> Borders:
        """From Ward's clusters, which keep small groups, and from random starts, which suit even ones."""
        count = self._count or 1
        best = self._best_k_means(self.points, [self._ward_centres(count)], count)
        return Borders.of(Mixture.of_centres(best.cluster_centers_))

    def _best_k_means(self, points: Floats, given: list[Floats], count: int | None = None) -> Any:
        """From the given centres, and from random ones if their `count` is given."""
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        models = [KMeans(len(centres), init=centres, n_init=1) for centres in given]
        if count:
            n_starts = int(np.clip(tuning.K_MEANS_CENTRES // count, 1, tuning.MOST_STARTS))
            models.append(KMeans(count, n_init=n_starts, random_state=self._seed))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fits = [model.fit(points, sample_weight=self._weights) for model in models]
        return min(fits, key=lambda fit: fit.inertia_)


def _distances(points: Floats) -> Floats:
    """What SciPy's `pdist` gives, by a matrix product, which is far faster in many dimensions."""
    from scipy.spatial.distance import pdist, squareform
    from sklearn.metrics import euclidean_distances

    if points.shape[1] <= tuning.GROUP_DIMENSIONS:
        return np.asarray(pdist(points))
    return np.asarray(squareform(euclidean_distances(points.astype(np.float32)), checks=False), float)
