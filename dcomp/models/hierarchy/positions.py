"""Coordinates of the items, in which groups are sought. They come from a space or from the AddS matrix."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.kernels.pairs import Floats, Ints, pair_count, row_starts
from dcomp.models.hierarchy.kernels.spectrum import multiply, sum_squares
from dcomp.models.hierarchy.start import Start
from dcomp.models.space.posterior import Posterior


def positions_in(found: Posterior) -> Posterior:
    """With calibrated variances, and a part of its own for each item that has no place.

    A space that found nothing has no dimensions here, even if their number was given.
    """
    if not found.found_signal:
        return no_positions(len(found.items))
    lost = ~found.placed
    parts = np.where(lost, found.parts.max() + np.cumsum(lost, dtype=np.int32), found.parts)
    return Posterior.of(
        found.means, found.calibrated_variances(), well_answered=found.well_answered, parts=parts
    )


def no_positions(count: int) -> Posterior:
    return Posterior.of(np.zeros((count, 0)), np.zeros((count, 0)))


def dimensions_for(n_groups: int | None) -> int:
    """How many to take from the AddS matrix."""
    wanted = (n_groups or tuning.GROUPS_EXPECTED) + tuning.SPARE_DIMENSIONS
    return int(np.clip(wanted, *tuning.SPECTRAL_DIMENSIONS))


def contracted(positions: Posterior, start: Start) -> Posterior:
    """From a row for each item, the mean of each initial cluster."""
    if start.n_clusters == len(start.items):
        return positions
    # An initial cluster joins the parts of its items.
    shape = (int(positions.parts.max()) + 1, start.n_clusters)
    links = csr_array((np.ones(len(start.items)), (positions.parts, start.labels)), shape)
    return Posterior.of(
        means_by(start.labels, positions.means),
        means_by(start.labels, positions.variances) / start.sizes[:, None],
        well_answered=np.bincount(start.labels, positions.well_answered) > 0,
        parts=connected_components(links @ links.T)[1][positions.parts[start.firsts]],
    )


def means_by(labels: NDArray[Any], values: NDArray[Any], weights: NDArray[Any] | None = None) -> Floats:
    """The mean row for each label. Labels count from 0, and leave none out."""
    weights = np.ones(len(labels)) if weights is None else weights
    totals = np.bincount(labels, weights)
    sums = np.array([np.bincount(labels, weights * column) for column in values.T])
    return np.asarray((sums.reshape(-1, len(totals)) / totals).T)


def spectral_positions(matrix: Ints, sizes: Ints, votes: int, n_axes: int) -> Posterior:
    """Kernel PCA of a dense table's AddS matrix, with a row for each initial cluster.

    It has no dimensions if guesses could have given the matrix.
    """
    n, starts, roots = len(sizes), row_starts(len(sizes)), np.sqrt(sizes)[:, None]
    n_pairs, centre = pair_count(int(sizes.sum())), roots / np.linalg.norm(roots)
    noise = 2 * votes / n_pairs
    signal = max(sum_squares(matrix, starts, 1 / sizes) - noise * pair_count(n), 0) / n_pairs
    # An item is as similar to itself as the nearest pairs are, if similarities are spread evenly.
    diagonal = math.sqrt(3 * signal) * sizes[:, None]

    def centred(columns: Floats) -> Floats:
        return np.asarray(columns - centre @ (centre.T @ columns))

    def times(columns: Floats) -> Floats:
        columns = centred(columns)
        return centred(multiply(matrix, starts, columns / roots) / roots + diagonal * columns)

    product = np.random.default_rng(0).standard_normal((n, min(n_axes + tuning.SPARE_AXES, n)))
    for _ in range(tuning.POWER_ITERATIONS + 1):
        basis = np.linalg.qr(product)[0]
        product = times(basis)
    values, turn = np.linalg.eigh(basis.T @ product)
    edge = tuning.ABOVE_NOISE * math.sqrt(noise * n)
    if values[-1] <= edge:
        return no_positions(n)
    kept = np.flatnonzero(values > edge / 2)[::-1][:n_axes]
    points = basis @ turn[:, kept] * np.sqrt(values[kept]) / roots
    return Posterior.of(points, noise / values[kept] / sizes[:, None])
