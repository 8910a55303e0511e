"""The map's coordinates."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.models.space.estimator import Space


class Plane(NamedTuple):
    """Two columns, and a row for each item. An item without a place has NaN.

    Attributes:
        deviations: the standard deviation of each coordinate. None if the caller gave the map.
        share: the share of the space's variance that the map shows.
    """

    points: NDArray[np.float64]
    deviations: NDArray[np.float64] | None = None
    share: float = 1.0


def plane_of_space(space: Space) -> Plane:
    """The two directions in which the well answered items spread the most."""
    means, sure = space.embedding_.to_numpy(), space.well_answered_.to_numpy()
    centred = means - means[sure].mean(axis=0)
    variances, axes = np.linalg.eigh(centred[sure].T @ centred[sure])
    widest = axes[:, ::-1][:, :2]
    # An axis and its opposite are equally good, and rounding must not choose between them.
    widest *= np.sign(widest[np.abs(widest).argmax(axis=0), np.arange(widest.shape[1])])
    widest = np.pad(widest, ((0, 0), (0, 2 - widest.shape[1])))
    deviations = np.sqrt(np.square(space.deviations_.to_numpy()) @ np.square(widest))
    return Plane(centred @ widest, deviations, float(variances[-2:].sum() / (variances.sum() or 1)))


def given_plane(coordinates: pd.DataFrame, items: pd.Index) -> Plane:
    return Plane(coordinates.reindex(items).to_numpy(float))
