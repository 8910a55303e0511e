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


class Mixture(NamedTuple):
    """`whitening` turns the common shape into a unit sphere. `centres` and `widths` (variances) lie behind it."""

    whitening: Floats
    centres: Floats
    widths: Floats
    shares: Floats

    @classmethod
    def of_labels(cls, points: Floats, weights: Floats, labels: NDArray[Any], n_groups: int) -> Mixture:
        members = csr_array((weights, (labels, np.arange(len(labels)))), (n_groups, len(labels)))
        return cls._of(points, members)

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

    def improved(self, points: Floats, weights: Floats) -> tuple[Mixture, float]:
        """The mixture after expectation maximisation, and its mean log likelihood."""
        mixture, before = self, -np.inf
        for _ in range(tuning.MOST_EM_STEPS):
            chances, likelihoods = normalised(mixture.log_densities(points))
            now = float(np.average(likelihoods, weights=weights))
            if now - before < tuning.EM_TOLERANCE:
                break
            mixture, before = self._of(points, chances * weights), now
        return mixture, now

    def log_densities(self, points: Floats, variances: Floats | None = None) -> Floats:
        """By group and point, up to a constant. A point's own variance widens every group for it."""
        white, widths = points @ self.whitening, self.widths[:, None]
        if variances is not None:
            widths = widths + variances @ np.square(self.whitening).mean(axis=1)
        distances = _squares(white) - 2 * self.centres @ white.T + _squares(self.centres)[:, None]
        base = np.log(self.shares)[:, None] + np.linalg.slogdet(self.whitening)[1]
        return np.asarray(base - 0.5 * points.shape[1] * np.log(widths) - distances * (0.5 / widths))


def normalised(log_densities: Floats) -> tuple[Floats, Floats]:
    """Each group's probability for each point, and each point's log likelihood."""
    highest = log_densities.max(axis=0)
    odds = np.exp(np.maximum(log_densities - highest, -50))
    totals = odds.sum(axis=0)
    return odds / totals, highest + np.log(totals)


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
