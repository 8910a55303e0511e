"""A Gaussian mixture whose groups share one shape, and each have their own share and width.

scikit-learn's mixtures take no weights, and have either one width for all groups or a whole covariance for
each, which a few dozen items cannot support.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.kernels.pairs import Floats
from dcomp.models.hierarchy.positions import means_by


class Mixture(NamedTuple):
    """`whitening` turns the common shape into a unit sphere. `centres` and `widths` (variances) lie behind it.

    It reads as many of a point's leading dimensions as it was fitted to.
    """

    whitening: Floats
    centres: Floats
    widths: Floats
    shares: Floats

    @classmethod
    def of_labels(cls, points: Floats, weights: Floats, labels: NDArray[Any], n_groups: int) -> Mixture:
        members = csr_array((weights, (labels, np.arange(len(labels)))), (n_groups, len(labels)))
        return cls._of(points, members)

    @classmethod
    def of_centres(cls, centres: Floats, deviation: float = 1.0) -> Mixture:
        """Equal spheres, of which the likeliest is the nearest."""
        count, n_dimensions = centres.shape
        return cls(
            np.eye(n_dimensions) / deviation, centres / deviation, np.ones(count), np.full(count, 1 / count)
        )

    def take(self, groups: NDArray[Any]) -> Mixture:
        return Mixture(self.whitening, self.centres[groups], self.widths[groups], self.shares[groups])

    @classmethod
    def _of(cls, points: Floats, members: Any) -> Mixture:
        """`members` holds the weight of each point, by group."""
        n_dimensions, weights, sizes = points.shape[1], members.sum(axis=0), members.sum(axis=1) + 1e-9
        centres, total = members @ points / sizes[:, None], (points.T * weights) @ points
        within = total - (centres.T * sizes) @ centres
        # Groups of one point, or of equal ones, have no width.
        sphere = (np.trace(within) + 1e-4 * np.trace(total) + 1e-12) / (sizes.sum() * n_dimensions)
        prior = tuning.SHAPE_PRIOR * n_dimensions
        values, vectors = np.linalg.eigh(
            (within + prior * sphere * np.eye(n_dimensions)) / (sizes.sum() + prior)
        )
        whitening = vectors / np.sqrt(values)
        centres = centres @ whitening
        scatter = members @ _squares(points @ whitening) - sizes * _squares(centres)
        widths = (scatter / n_dimensions + tuning.WIDTH_PRIOR) / (sizes + tuning.WIDTH_PRIOR)
        return cls(whitening, centres, widths, sizes / sizes.sum())

    def improved(self, points: Floats, weights: Floats, most_steps: int) -> Mixture:
        """The mixture after expectation maximisation."""
        mixture, before = self, -np.inf
        for _ in range(most_steps):
            chances, likelihoods = normalised(mixture.log_densities(points))
            now = float(np.average(likelihoods, weights=weights))
            if now - before < tuning.EM_TOLERANCE:
                break
            mixture, before = self._of(points, chances * weights), now
        return mixture

    def log_densities(self, points: Floats) -> Floats:
        """By group and point, up to a constant."""
        white, scales = points[:, : len(self.whitening)] @ self.whitening, 0.5 / self.widths
        base = (
            np.log(self.shares) - 0.5 * white.shape[1] * np.log(self.widths) - scales * _squares(self.centres)
        )
        base += np.linalg.slogdet(self.whitening)[1]
        factors = np.column_stack([2 * scales[:, None] * self.centres, -scales, base])
        return np.asarray(factors @ np.column_stack([white, _squares(white), np.ones(len(white))]).T)


def normalised(log_densities: Floats) -> tuple[Floats, Floats]:
    """Each group's probability for each point, and each point's log likelihood."""
    highest = log_densities.max(axis=0)
    odds = np.exp(np.maximum(log_densities - highest, -50))
    totals = odds.sum(axis=0)
    return odds / totals, highest + np.log(totals)


def free_fit(points: Floats, labels: NDArray[Any]) -> float:
    """Akaike's criterion as a log likelihood, for groups of one shape that is left free. Labels leave none out.

    A shape that is pulled toward a sphere would fit the slices of a long cloud better than the whole.
    """
    (n, width), sizes = points.shape, np.bincount(labels)
    off, floor = points - means_by(labels, points)[labels], 1e-4 * points.var(axis=0).sum() + 1e-12
    volume = np.linalg.slogdet(off.T @ off / n + floor * np.eye(width))[1]
    return float(sizes @ np.log(sizes / n) - n * volume / 2 - len(sizes) * (width + 1))


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
