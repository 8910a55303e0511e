"""Flat groups: the tree's cut where it serves, and otherwise a mixture fitted to the items' positions."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.gaps import separation
from dcomp.models.hierarchy.kernels.pairs import Floats
from dcomp.models.hierarchy.mixture import Mixture, normalised
from dcomp.models.hierarchy.positions import means_by
from dcomp.models.hierarchy.start import Start
from dcomp.models.hierarchy.tree import Tree
from dcomp.models.space.posterior import Posterior

Labels = NDArray[Any]

_CELLS_AT_ONCE = 2**21


class FlatClusters(NamedTuple):
    """Each item's group, and a clause on how they were found."""

    labels: Labels
    reason: str


def dimensions_for(n_groups: int) -> int:
    """k centres span fewer than k dimensions. Far more than that add only noise."""
    return int(np.clip(n_groups + tuning.SPARE_DIMENSIONS, *tuning.GROUP_DIMENSIONS))


def is_lopsided(labels: Labels) -> bool:
    sizes = np.bincount(labels)
    return bool(np.median(sizes) * tuning.LOPSIDED < sizes.mean())


class Grouping:
    """Finds groups among the initial clusters, which `positions` has a row for, so that those stay whole."""

    def __init__(self, tree: Tree, start: Start, positions: Posterior, seed: int) -> None:
        self._tree, self._start, self._positions, self._seed = tree, start, positions, seed % 2**32
        self._weights = start.sizes / start.sizes.mean()
        self._firsts = np.unique(start.labels, return_index=True)[1]
        # Rows that little is known of lie at the centre, where they would pass for a group.
        order = np.random.default_rng(seed).permutation(start.n_clusters)
        self._order = order[np.argsort(~positions.well_answered[order], kind="stable")]

    def plain(self, n_groups: int) -> FlatClusters:
        return FlatClusters(self._tree.cut(n_groups).to_numpy(), "they are the tree's cut")

    def corrected(self, n_groups: int, *, prefer_cut: bool) -> FlatClusters:
        plain = self.plain(n_groups)
        if not (
            1 < n_groups < min(self._start.n_clusters, tuning.MOST_CORRECTED + 1)
            and self._positions.n_components
        ):
            return plain
        points, cut = self._points(n_groups), plain.labels[self._firsts]
        rows = self._sample(tuning.FIT_SAMPLE, n_groups)
        starts = [cut[rows], *self._k_means(points[rows], self._weights[rows], n_groups, thorough=True)]
        mixture, _ = _best_mixture(points[rows], self._weights[rows], starts, n_groups)
        labels = _assigned(mixture, points)
        if not prefer_cut:
            reason = "they were fitted to the items' coordinates"
        elif np.array_equal(pd.factorize(labels)[0], cut):
            return plain
        elif is_lopsided(plain.labels):
            reason = "the tree's cut is lopsided, so they were fitted to the items' similarities"
        elif self._is_better(points, labels, cut):
            reason = "the tree's cut misses clear groups, so they were fitted to the items' similarities"
        else:
            return plain
        return FlatClusters(pd.factorize(labels[self._start.labels])[0], reason)

    def choose_count(self) -> int:
        """The number of groups with the clearest gaps, but no more than the information criterion allows.

        Each check covers for the other. The criterion alone slices up whatever is not Gaussian, and a few
        items in many dimensions can always be parted by gaps.
        """
        if not self._positions.n_components:
            return 1
        rows = self._sample(tuning.CHOICE_SAMPLE, 2)
        weights, gaps, criteria = self._weights[rows], [0.0], [0.0]
        for n_groups in range(2, min(len(rows) // 2, tuning.MOST_CHOSEN) + 1):
            points, cut = (
                self._points(n_groups)[rows],
                self._tree.cut(n_groups).to_numpy()[self._firsts[rows]],
            )
            starts = [cut, *self._k_means(points, weights, n_groups, thorough=False)]
            mixture, likelihood = _best_mixture(points, weights, starts, n_groups)
            gain = likelihood - _best_mixture(points, weights, [np.zeros_like(cut)], 1)[1]
            numbers = (n_groups - 1) * (points.shape[1] + 2)
            criteria.append(gain * len(rows) - numbers * math.log(len(rows)) / 2)
            gaps.append(separation(points, _assigned(mixture, points)))
            # Many equal groups show no gaps until nearly all are told apart, but the criterion rises on the way.
            rising = np.argmax(np.divide(criteria, len(rows)) - tuning.COUNT_GAIN * np.arange(n_groups))
            if n_groups > max(
                tuning.COUNTS_ALWAYS_TRIED,
                tuning.COUNT_OVERSHOOT * max(np.argmax(gaps), rising) + tuning.COUNT_PATIENCE,
            ):
                break
        return int(np.argmax(gaps[: np.argmax(criteria) + 1])) + 1

    def confidence(self, labels: Labels) -> Floats:
        """For each item, the probability of its own group in the mixture that these groups make."""
        n_groups, own = int(labels.max()) + 1, labels[self._firsts]
        if not self._positions.n_components or n_groups > self._start.n_clusters:
            return np.full(len(labels), 1 / n_groups)
        points, variances = (
            self._points(n_groups),
            self._positions.variances[:, : dimensions_for(n_groups)],
        )
        mixture = Mixture.of_labels(points, self._weights, own, n_groups)
        parts = [
            np.take_along_axis(
                normalised(mixture.log_densities(points[part], variances[part]))[0], own[None, part], 0
            )
            for part in _parts(len(points), n_groups)
        ]
        return np.asarray(np.hstack(parts)[0, self._start.labels])

    def _points(self, n_groups: int) -> Floats:
        points = self._positions.means[:, : dimensions_for(n_groups)]
        return np.asarray(points - points.mean(axis=0))

    def _sample(self, most: int, n_groups: int) -> NDArray[np.intp]:
        return np.sort(self._order[: max(min(most, int(self._positions.well_answered.sum())), 2 * n_groups)])

    def _is_better(self, points: Floats, labels: Labels, cut: Labels) -> bool:
        """Slicing a large group explains more variance than setting outliers apart does. So gaps must agree."""
        if self._explained(points, cut) >= tuning.GOOD_CUT * self._explained(points, labels):
            return False
        rows = self._sample(tuning.CHOICE_SAMPLE, int(cut.max()) + 1)
        return separation(points[rows], labels[rows]) > max(separation(points[rows], cut[rows]), 0)

    def _explained(self, points: Floats, labels: Labels) -> float:
        centres = means_by(labels, points, self._weights) - np.average(points, 0, self._weights)
        return float(np.bincount(labels, self._weights) @ np.square(centres).sum(axis=1))

    def _k_means(self, points: Floats, weights: Floats, n_groups: int, *, thorough: bool) -> list[Labels]:
        """From random starts, which suit even groups, and from Ward's clusters, which keep small ones."""
        from scipy.cluster.hierarchy import ward
        from sklearn.cluster import KMeans

        some = points[
            :: math.ceil(len(points) / max(tuning.WARD_SAMPLE // (1 if thorough else 2), 2 * n_groups))
        ]
        centres = means_by(Tree(ward(some)).cut(n_groups).to_numpy(), some)
        n_starts = (
            tuning.THOROUGH_STARTS if thorough and n_groups <= tuning.MOST_CHOSEN else tuning.QUICK_STARTS
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return [
                KMeans(n_groups, init=centres, n_init=1).fit_predict(points, sample_weight=weights),
                KMeans(n_groups, n_init=n_starts, random_state=self._seed).fit_predict(
                    points[:, :n_groups], sample_weight=weights
                ),
            ]


def medoids(positions: Posterior, labels: Labels) -> NDArray[np.intp]:
    """For each group, the item with the least expected distance to its members. `positions` is by item.

    In a large group, the items nearest to its centre are compared with a sample of it.
    """
    order, found = np.argsort(labels, kind="stable"), []
    blur = positions.variances.sum(axis=1)
    for members in np.split(order, np.cumsum(np.bincount(labels))[:-1]):
        candidates = (
            members[positions.well_answered[members]] if positions.well_answered[members].any() else members
        )
        off_centre = np.square(positions.means[candidates] - positions.means[members].mean(axis=0)).sum(
            axis=1
        )
        candidates = candidates[
            np.argsort(off_centre + blur[candidates], kind="stable")[: tuning.MEDOID_SAMPLE]
        ]
        others = members[:: math.ceil(len(members) / (4 * tuning.MEDOID_SAMPLE))]
        squares = cdist(positions.means[candidates], positions.means[others], "sqeuclidean")
        found.append(
            candidates[np.sqrt(squares + blur[candidates, None] + blur[others]).sum(axis=1).argmin()]
        )
    return np.array(found)


def _best_mixture(
    points: Floats, weights: Floats, starts: list[Labels], n_groups: int
) -> tuple[Mixture, float]:
    fitted = (
        Mixture.of_labels(points, weights, start, n_groups).improved(points, weights) for start in starts
    )
    return max(fitted, key=lambda each: each[1])


def _assigned(mixture: Mixture, points: Floats) -> Labels:
    """Each point's likeliest group. A group that nothing chose gets the point that fits its own the least."""
    n_groups = len(mixture.shares)
    labels, fits = np.empty(len(points), np.intp), np.empty(len(points))
    for part in _parts(len(points), n_groups):
        densities = mixture.log_densities(points[part])
        labels[part], fits[part] = densities.argmax(axis=0), densities.max(axis=0)
    sizes = np.bincount(labels, minlength=n_groups)
    for empty in np.flatnonzero(sizes == 0):
        moved = np.where(sizes[labels] > 1, fits, np.inf).argmin()
        sizes[labels[moved]] -= 1
        labels[moved] = empty
    return labels


def _parts(n_points: int, n_groups: int) -> Iterator[slice]:
    step = _CELLS_AT_ONCE // n_groups + 1
    return (slice(first, first + step) for first in range(0, n_points, step))
