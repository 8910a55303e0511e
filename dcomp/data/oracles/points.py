"""Answers from points and a metric."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.data.oracles.base import CodeArray, MetricOracle, as_matrix, refuse_cells
from dcomp.data.oracles.points_kernels import paired_euclidean
from dcomp.data.table.alignment import Numbering, numbering_of
from dcomp.data.table.block import frozen
from dcomp.data.table.ids import index_for
from dcomp.errors import InputError
from dcomp.migrations import Fields, Pickled

Metric = str | Callable[[NDArray[np.float64], NDArray[np.float64]], float]

# Their matrix of distances takes 256 MiB.
_MOST_POINTS_TO_TABULATE = 5_792
# For these, SciPy gives the same bits whichever point comes first.
_EXACTLY_SYMMETRIC = ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "hamming", "minkowski")


@plain_numbers
class Points(Pickled, MetricOracle):
    """Answers from the distances between points.

    Args:
        points: one row of features for each item.
        metric: the name of a metric of SciPy's `cdist`, or a symmetric function of two rows.
        ids: the id of each row; by default a dataframe's index, or 0, 1, ...
    """

    _public_name = "dcomp.oracles:Points"
    #: Where the ids come from. Earlier pickles do not say.
    _numbering: Numbering = "confirmed"

    def __init__(
        self,
        points: ArrayLike | pd.DataFrame,
        metric: Metric = "euclidean",
        *,
        ids: Sequence[Any] | pd.Index | None = None,
    ) -> None:
        labels, values = _check_points(points, "points")
        self.items, codes = index_for(labels if ids is None else ids, len(values))
        if ids is None:
            self._numbering = "counter" if labels is None else numbering_of(points)
        self.metric = metric
        self._features = list(points.columns) if isinstance(points, pd.DataFrame) else None
        self._points = values[np.argsort(codes)]
        self._metric_options = _fitted_options(metric, self._points)
        self._matrix: NDArray[np.float64] | None = None
        self._pairs_asked = 0
        if not callable(metric):
            _check_metric(metric, self._points[:1], self._metric_options)

    @staticmethod
    def _packed(fields: Fields) -> Fields:
        return fields | {"_matrix": None, "_pairs_asked": 0}

    def distances(self, rows: CodeArray, columns: CodeArray) -> NDArray[np.float64]:
        return self._between(self._points[rows], self._points[columns])

    def _between(self, first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
        from scipy.spatial.distance import cdist

        found: NDArray[np.float64] = cdist(first, second, self.metric, **self._metric_options)
        if self.metric not in _EXACTLY_SYMMETRIC:
            # Counting triangles needs one length for each side, to the last bit.
            found = np.minimum(found, cdist(second, first, self.metric, **self._metric_options).T, order="C")
        if found.size and np.isnan(found.min()):
            raise InputError(
                f"The metric {self.metric} gives NaN for some of these points, as cosine does for a row "
                "of zeros and correlation for a constant row. Leave them out, or choose another metric."
            )
        return found

    def _paired(self, first: CodeArray, second: CodeArray) -> NDArray[np.float64]:
        n = len(self.items)
        if n <= _MOST_POINTS_TO_TABULATE:
            # The whole matrix is computed once it would have cost little more than the pairs so far.
            self._pairs_asked += len(first) + 100
            if self._matrix is None and self._pairs_asked * (1 if callable(self.metric) else 16) >= n * n:
                self._matrix = self._between(self._points, self._points)
            if self._matrix is not None:
                return self._matrix[first, second]
        elif self.metric == "euclidean":
            return distances_of_pairs(self._points, first, second)
        found = np.empty(len(first))
        for code, pairs in pd.Series(first).groupby(first).indices.items():
            found[pairs] = self._between(self._points[code : code + 1], self._points[second[pairs]])[0]
        return found

    def _check_new(self, new: object) -> tuple[pd.Index, NDArray[np.float64]]:
        if isinstance(new, pd.DataFrame) and self._features and set(new.columns) == set(self._features):
            new = new[self._features]
        labels, values = _check_points(new, "new points")
        if values.shape[1] != self._points.shape[1]:
            raise InputError(
                f"The reference points have {self._points.shape[1]} features, but the new ones have {values.shape[1]}."
            )
        return pd.RangeIndex(len(values)) if labels is None else labels, values

    def _distances_from(self, new: NDArray[np.float64]) -> NDArray[np.float64]:
        return self._between(new, self._points)


def distances_of_pairs(
    points: NDArray[np.float64], first: CodeArray, second: CodeArray
) -> NDArray[np.float64]:
    """The Euclidean distances between the rows named by two arrays of the same shape."""
    flat = (frozen(codes, np.int32).ravel() for codes in (first, second))
    return paired_euclidean(frozen(points, np.float64), *flat).reshape(first.shape)


def _check_points(points: object, what: str) -> tuple[pd.Index | None, NDArray[np.float64]]:
    labels, values = as_matrix(points, what)
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or values.size == 0:
        raise InputError(
            f"The {what} need one row of features for each item, but their shape is {values.shape}."
        )
    refuse_cells(~np.isfinite(values), values, what)
    return labels, values


def _fitted_options(metric: Metric, points: NDArray[np.float64]) -> dict[str, Any]:
    """SciPy would estimate these from each block of rows, which would give each block its own metric."""
    name = metric.lower() if isinstance(metric, str) else getattr(metric, "__name__", "")
    if name in ("seuclidean", "se", "s"):
        variances = points.var(axis=0, ddof=1)
        # A constant feature adds nothing to a distance, whatever it is divided by.
        return {"V": np.where(variances > 0, variances, 1.0)}
    if name in ("mahalanobis", "mahal", "mah"):
        return {"VI": np.linalg.pinv(np.atleast_2d(np.cov(points.T)))}
    return {}


def _check_metric(metric: str, point: NDArray[np.float64], options: dict[str, Any]) -> None:
    from scipy.spatial.distance import cdist

    try:
        cdist(point, point, metric, **options)
    except (TypeError, ValueError) as error:
        raise InputError(
            f'Unknown metric "{metric}". Use one of SciPy\'s, such as euclidean, cityblock, cosine or hamming.'
        ) from error
