"""The evidence that groups of any shape are parted by gaps, and are not slices of one cloud or curve.

Two groups are tested where they touch. Their members nearest to that place are projected on the line that best tells
them apart. A gap is a stretch between their centres that is less crowded than some stretch on each side. The test is
repeated with twice the members, up to all: a few members see the gap between curves, and many see a shallow one
between clouds. No projection of a convex piece of a Gaussian cloud or a uniform cube has a gap.

Evidence is a log likelihood ratio, less a price for what luck would give. So a gap counts from 0 up.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree

from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.kernels.gaps import clearest_gap, count_central, project
from dcomp.models.hierarchy.kernels.pairs import Floats

Labels = NDArray[Any]
Rows = NDArray[np.intp]


def numbered(labels: Labels) -> Labels:
    """The same groups, with numbers that count from 0 and leave none out."""
    return np.unique(labels, return_inverse=True)[1]


def members_of(labels: Labels) -> list[Rows]:
    """The rows of each label, from 0."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


class NeighbourGraph:
    """Two or more points, each tied to its nearest neighbours: the more strongly, the lower their rank.

    Its methods take labels that count from 0.
    """

    def __init__(self, points: Floats) -> None:
        from sklearn.neighbors import NearestNeighbors

        self.points, self._tested = points, dict[tuple[bytes, bytes], float]()
        self._leading = np.array(points[:, : tuning.GROUP_DIMENSIONS], float, order="C")
        count = min(tuning.NEIGHBOURS, len(points) - 1)
        self._distances, self._neighbours = NearestNeighbors(n_neighbors=count).fit(points).kneighbors()
        self._strengths = 1 / (1 + (np.arange(1, count + 1) / tuning.HALF_RANK) ** 4)

    @cached_property
    def affinity(self) -> csr_array:
        """Symmetric, and divided by the roots of the degrees."""
        n, count = self._neighbours.shape
        starts = np.arange(n + 1) * count
        ties = csr_array((np.tile(self._strengths, n), self._neighbours.flatten(), starts), (n, n))
        ties = ties + ties.T
        roots = 1 / np.sqrt(ties.sum(axis=1))
        return csr_array(ties * roots * roots[:, None])

    def ties(self, labels: Labels) -> Floats:
        """The summed affinity between each two groups."""
        members = csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
        between = (members @ self.affinity @ members.T).toarray()
        np.fill_diagonal(between, 0)
        return np.asarray(between)

    def gaps(self, labels: Labels) -> Floats:
        """Between each two groups. Only a group's strongest ties are tested: the others are taken to be well apart."""
        ties, members = self.ties(labels), members_of(labels)
        evidence = np.full(ties.shape, tuning.CLEAR_GAP)
        for one, closest in enumerate(np.argsort(-ties, axis=1, kind="stable")[:, : tuning.GAP_NEIGHBOURS]):
            for other in closest[ties[one, closest] > 0]:
                evidence[one, other] = evidence[other, one] = self.gap(members[one], members[other])
        return evidence

    def weakest_gaps(self, labels: Labels) -> Floats:
        """The evidence for each of the weakest gaps that would join all groups."""
        evidence = self.gaps(numbered(labels))
        # SciPy takes 0 for a missing edge.
        floor = evidence.min() - 1
        return np.asarray(minimum_spanning_tree(np.triu(evidence - floor, 1)).data + floor)

    def separation(self, labels: Labels) -> float:
        """Their sum. One group scores 0."""
        return float(self.weakest_gaps(labels).sum())

    def merged(
        self, labels: Labels, fewest: int = 1, *, enough: float = 0.0, within: Labels | None = None
    ) -> Labels:
        """For each label, its group after average linkage on the ties, which stops at gaps.

        Args:
            fewest: the number of groups at which it ends, if it gets that far.
            enough: the evidence at which a gap stops it. With infinity, none does.
            within: for each label, a set that it must not leave.
        """
        ties, members = self.ties(labels), members_of(labels)
        sizes, groups = np.bincount(labels, minlength=len(ties)), np.arange(len(ties))
        if within is not None:
            ties *= within == within[:, None]
        if enough == math.inf:
            centres = np.array([self.points[rows].mean(axis=0) for rows in members])
            apart = np.square(centres[:, None] - centres).sum(axis=2)
            ties += (
                1e-12 * np.outer(sizes, sizes) * (1 - np.eye(len(ties))) / (1 + apart / (apart.mean() or 1))
            )
        pulls, left = ties / np.outer(sizes, sizes), len(ties)
        while left > fewest and pulls.any():
            one, other = divmod(int(pulls.argmax()), len(ties))
            if enough < math.inf and self.gap(members[one], members[other]) > enough:
                pulls[one, other] = pulls[other, one] = 0
                continue
            members[one], left = np.union1d(members[one], members[other]), left - 1
            groups[groups == other] = one
            sizes[one] += sizes[other]
            ties[one] = ties[:, one] = ties[one] + ties[other]
            ties[one, one] = ties[other] = ties[:, other] = pulls[other] = pulls[:, other] = 0
            pulls[one] = pulls[:, one] = ties[one] / (sizes[one] * sizes)
        return numbered(groups)

    def gap(self, first: Rows, second: Rows) -> float:
        """The evidence for a gap between two sets of rows that have ties, up to `CLEAR_GAP`."""
        key = first.tobytes(), second.tobytes()
        if key not in self._tested:
            evidence = tuning.CLEAR_GAP
            for contact in self._contacts(first, second):
                evidence = min(evidence, self._gap_at(contact, first, second, evidence))
            self._tested[key] = self._tested[key[::-1]] = evidence
        return self._tested[key]

    def _contacts(self, first: Rows, second: Rows) -> set[int]:
        """The member whose neighbours are most mixed, and the one that has both groups nearest."""
        rows, sides = np.concatenate([first, second]), np.zeros(len(self.points), np.int8)
        sides[first], sides[second] = 1, -1
        agree, distances = sides[self._neighbours[rows]] * sides[rows, None], self._distances[rows]
        mixed = np.minimum((agree < 0) @ self._strengths, (agree > 0) @ self._strengths)
        reach = np.where(agree < 0, distances, np.inf).min(axis=1)
        nearest = np.maximum(reach, distances[:, : tuning.HALF_RANK][:, -1]).argmin()
        return {int(rows[mixed.argmax() if mixed.any() else nearest]), int(rows[nearest])}

    def _gap_at(self, contact: int, first: Rows, second: Rows, enough: float) -> float:
        points, best, count = self._leading, -math.inf, tuning.FEWEST_TESTED
        first, second = (
            rows[np.square(points[rows] - points[contact]).sum(axis=1).argsort(kind="stable")]
            for rows in (first, second)
        )
        while True:
            one, other = first[:count], second[:count]
            # A bent group, cut in two, shows a gap from afar.
            if not (self.is_bent(one) or self.is_bent(other)):
                places = (len(first) + len(second)) / (len(one) + len(other))
                best = max(best, gap_between(points[one], points[other], places))
            if best >= enough or count >= max(len(first), len(second)):
                return best
            count *= 2

    def is_bent(self, rows: Rows) -> bool:
        """Whether the members' centre is emptier than their own surroundings."""
        if len(rows) <= tuning.FEWEST_TESTED:
            return False
        usual = np.sort(self._distances[rows, tuning.BENT_RANK - 1])[len(rows) // 2]
        return count_central(self._leading[rows], tuning.BENT * usual) < tuning.BENT_RANK


def gap_between(first: Floats, second: Floats, n_places: float = 1.0) -> float:
    """The evidence for the clearest gap along the line that best tells two sets of points apart.

    Their groups hold `n_places` times as many points, and so offer as many places for a chance gap. Such gaps mostly
    lie across a curve, where the sets lie end to end.
    """
    places = np.zeros(len(first) + len(second))
    lengthwise = project(np.concatenate([first, second]), len(first), tuning.GAP_RIDGE, places)
    ratio = clearest_gap(places, len(first), tuning.GAP_DEPTH, tuning.STRONGER_SIDE)
    search = math.log(n_places) * min(1.0, tuning.CROSSWISE_PLACES + lengthwise)
    length = min(1.0, n_places * len(places) / tuning.LONG_ENOUGH)
    return ratio - tuning.GAP_PRICE - tuning.LENGTHWISE_PRICE * lengthwise * length - search
