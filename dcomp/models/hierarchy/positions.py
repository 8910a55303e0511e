"""Coordinates of the items, in which groups are sought. They come from a space or from the AddS matrix."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.models.hierarchy.kernels.pairs import Floats
from dcomp.models.hierarchy.start import Start
from dcomp.models.space.posterior import Posterior


def positions_in(found: Posterior) -> Posterior:
    """In double precision. A space that found nothing has no dimensions here, even if their number was given."""
    if not found.found_signal:
        return no_positions(len(found.items))
    return replace(found, means=found.means.astype(float), variances=found.variances.astype(float))


def no_positions(count: int) -> Posterior:
    return Posterior.of(np.zeros((count, 0)), np.zeros((count, 0)))


def contracted(positions: Posterior, start: Start) -> Posterior:
    """From a row for each item, the mean of each initial cluster."""
    if start.n_clusters == len(start.items):
        return positions
    return Posterior.of(
        means_by(start.labels, positions.means),
        means_by(start.labels, positions.variances) / start.sizes[:, None],
        well_answered=np.bincount(start.labels, positions.well_answered) > 0,
    )


def means_by(labels: NDArray[Any], values: NDArray[Any], weights: NDArray[Any] | None = None) -> Floats:
    """The mean row for each label. Labels count from 0, and leave none out."""
    weights = np.ones(len(labels)) if weights is None else weights
    totals = np.bincount(labels, weights)
    sums = np.array([np.bincount(labels, weights * column) for column in values.T])
    return np.asarray((sums.reshape(-1, len(totals)) / totals).T)
