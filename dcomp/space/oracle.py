"""Answers from coordinates that may be in doubt."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.errors import InputError
from dcomp.oracles.base import CodeArray, MetricOracle, as_matrix, refuse_cells
from dcomp.space.lanes import Floats
from dcomp.space.likelihood import Doubles, expected_distances
from dcomp.table.block import frozen

_PAIRS_AT_ONCE = 2**20


class Coordinates(MetricOracle):
    """Distances that are averaged over a posterior, or those of one draw from it, whose `blur` is 0.

    For the dot product, a distance is a constant minus that product: only its order means something.
    """

    def __init__(self, items: pd.Index, means: Floats, blur: Doubles, dot: bool) -> None:
        self.items, self.means, self._blur = items, means, blur
        self.ceiling = 1 + float(np.square(means).sum(axis=1).max()) if dot else 0.0

    def distances(self, rows: CodeArray, columns: CodeArray) -> NDArray[np.float64]:
        rows, columns = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
        matrix, step = np.empty((len(rows), len(columns))), _PAIRS_AT_ONCE // max(len(columns), 1) + 1
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            found = self._paired(some.repeat(len(columns)), np.tile(columns, len(some)))
            matrix[start : start + step] = found.reshape(len(some), len(columns))
        return matrix

    def _paired(self, first: CodeArray, second: CodeArray) -> NDArray[np.float64]:
        if len(first) and not 0 <= min(first.min(), second.min()) <= max(first.max(), second.max()) < len(
            self.items
        ):
            raise InputError(f"A code is a position among the {len(self.items):,} items, from 0.")
        means, blur = frozen(self.means, np.float32), frozen(self._blur, np.float64)
        return expected_distances(
            frozen(first, np.int32), frozen(second, np.int32), means, blur, self.ceiling
        )

    def _check_new(self, new: object) -> tuple[pd.Index, NDArray[np.float64]]:
        labels, values = as_matrix(new, "new coordinates")
        if values.ndim != 2 or values.shape[1] != self.means.shape[1]:
            raise InputError(
                f"Each new item needs {self.means.shape[1]:,} coordinates, as `transform` gives them, "
                f"but their shape is {values.shape}."
            )
        refuse_cells(~np.isfinite(values), values, "new coordinates")
        return pd.RangeIndex(len(values)) if labels is None else labels, values

    def _distances_from(self, new: NDArray[np.float64]) -> NDArray[np.float64]:
        from scipy.spatial.distance import cdist

        if self.ceiling:
            return np.asarray(self.ceiling - new @ self.means.T)
        return np.asarray(np.sqrt(cdist(new, self.means, "sqeuclidean") + self._blur))
