"""Positions from the leading eigenvectors of a dense table's AddS matrix, as in kernel PCA."""

from __future__ import annotations

import math

import numpy as np

from dcomp.models.hierarchy.kernels.pairs import Floats, Ints, pair_count, row_starts
from dcomp.models.hierarchy.kernels.spectrum import multiply, sum_squares
from dcomp.models.hierarchy.positions import no_positions
from dcomp.models.space.posterior import Posterior

_SPARE_AXES, _ITERATIONS = 8, 4
# Guesses give eigenvalues up to twice a cell's deviation times the root of the size. The two triplets of an
# odd-one-out answer share a pair, which adds up to 22%.
_ABOVE_NOISE = 2 * 1.3


def spectral_positions(matrix: Ints, sizes: Ints, votes: int, n_axes: int) -> Posterior:
    """A row for each initial cluster. It has no dimensions if guesses could have given the matrix."""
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

    product = np.random.default_rng(0).standard_normal((n, min(n_axes + _SPARE_AXES, n)))
    for _ in range(_ITERATIONS + 1):
        basis = np.linalg.qr(product)[0]
        product = times(basis)
    values, turn = np.linalg.eigh(basis.T @ product)
    edge = _ABOVE_NOISE * math.sqrt(noise * n)
    if values[-1] <= edge:
        return no_positions(n)
    kept = np.flatnonzero(values > edge / 2)[::-1][:n_axes]
    points = basis @ turn[:, kept] * np.sqrt(values[kept]) / roots
    return Posterior.of(points, noise / values[kept] / sizes[:, None])
