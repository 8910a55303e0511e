"""A space's view of features as a plain matrix, for use outside dcomp."""

from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.models.space.geometry.shape import Geometry

_PENALTIES = np.geomspace(1e-3, 1e3, 13)


class LinearMap(NamedTuple):
    """Rows of `features @ weights + offset` are compared by their dot product.

    Attributes:
        weights: a row for each feature, with several sets in the order of the fit, and a column for each dimension.
        offset: a number for each dimension.
    """

    weights: Doubles
    offset: Doubles


def linear_fit(
    values: Floats, scales: Floats, coordinates: Floats, geometry: Geometry | None, *, dot: bool
) -> Floats:
    """The matrix from components to vectors whose dot products follow the space, with the intercept as its last row.

    What the coordinates have of the components themselves is exact. The rest is fitted by ridge regression, with each
    dimension's penalty chosen by leaving items out.
    """
    from sklearn.linear_model import RidgeCV

    weights, intercept = np.zeros((values.shape[1], coordinates.shape[1])), np.zeros(coordinates.shape[1])
    if geometry is not None:
        weights += geometry.shape.stretches[:, None] * geometry.turn[geometry.n_learnt :]
    if len(values) > 2 and weights.size:
        if not dot:
            # Long vectors would be everything's best match. Halfway to one length keeps most of the distances.
            lengths = np.linalg.norm(coordinates, axis=1, keepdims=True) + 1e-12
            coordinates = coordinates * np.sqrt(lengths.mean() / lengths)
        inputs = (values * scales).astype(float)
        rest = RidgeCV(_PENALTIES, alpha_per_target=True).fit(inputs, coordinates - values @ weights)
        weights += scales[:, None] * rest.coef_.reshape(weights.shape[::-1]).T
        intercept += rest.intercept_
        if not dot:
            # From the centre of the sphere that fits them best, dot products come closest to minus half the squared
            # distances.
            vectors = values @ weights + intercept
            intercept -= RidgeCV(_PENALTIES).fit(vectors, np.square(vectors).sum(axis=1) / 2).coef_
    return np.vstack([weights, intercept]).astype(np.float32)
