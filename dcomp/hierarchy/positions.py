"""Coordinates of the items, in which groups are sought. They come from a space or from the AddS matrix."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.hierarchy.kernels.pairs import Floats
from dcomp.hierarchy.start import Start
from dcomp.space.model import Model


class Positions(NamedTuple):
    """A row for each item or initial cluster. The widest dimension comes first, and there may be none.

    Attributes:
        variances: the doubt about each coordinate.
        eligible: whether enough is known of the row to call it typical.
    """

    points: Floats
    variances: Floats
    eligible: NDArray[np.bool_]

    @classmethod
    def of(cls, model: Model) -> Positions:
        if not model.found_signal:
            return cls.unknown(len(model.items))
        return cls(model.means.astype(float), model.variances.astype(float), model.well_answered())

    @classmethod
    def unknown(cls, count: int) -> Positions:
        return cls(np.zeros((count, 0)), np.zeros((count, 0)), np.ones(count, bool))

    @property
    def n_dimensions(self) -> int:
        return int(self.points.shape[1])

    def take(self, rows: NDArray[Any]) -> Positions:
        return Positions(self.points[rows], self.variances[rows], self.eligible[rows])

    def leading(self, n_dimensions: int) -> Positions:
        return Positions(self.points[:, :n_dimensions], self.variances[:, :n_dimensions], self.eligible)

    def contracted(self, start: Start) -> Positions:
        """From a row for each item, the mean of each initial cluster."""
        if start.n_clusters == len(start.items):
            return self
        return Positions(
            means_by(start.labels, self.points),
            means_by(start.labels, self.variances) / start.sizes[:, None],
            np.bincount(start.labels, self.eligible) > 0,
        )


def means_by(labels: NDArray[Any], values: NDArray[Any], weights: NDArray[Any] | None = None) -> Floats:
    """The mean row for each label. Labels count from 0, and leave none out."""
    weights = np.ones(len(labels)) if weights is None else weights
    totals = np.bincount(labels, weights)
    sums = np.array([np.bincount(labels, weights * column) for column in values.T])
    return np.asarray((sums.reshape(-1, len(totals)) / totals).T)
