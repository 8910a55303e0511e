"""Answers from a matrix of distances."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.data.oracles.base import CodeArray, MetricOracle, as_matrix, refuse_cells
from dcomp.data.table.ids import codes_of, index_for
from dcomp.errors import InputError
from dcomp.migrations import Pickled

_ROUNDING = 1e-6


def completed(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Fill in, in place, the cells whose mirror image is given, and a blank diagonal."""
    diagonal = values.diagonal().copy()
    if np.isnan(values).any():
        np.copyto(values, values.T.copy(), where=np.isnan(values))
    elif len(values) > 1 and not (values[0, 1] and values[1, 0]):
        is_filled = values != 0
        if np.count_nonzero(is_filled & is_filled.T) == np.count_nonzero(diagonal):
            values += values.T.copy()
            np.fill_diagonal(values, diagonal)
    if not np.isfinite(diagonal).any():
        np.fill_diagonal(values, np.min(values, where=np.isfinite(values), initial=0))
    return values


@plain_numbers
class Distances(Pickled, MetricOracle):
    """Answers from a square, symmetric matrix. Only the order of its entries matters.

    Args:
        matrix: the distances. For similarities, pass their negatives. One triangle is enough, with NaN or
            zeros in the other, and the diagonal may be NaN.
        ids: the id of each row; by default a dataframe's index, or 0, 1, ...
    """

    _public_name = "dcomp.oracles:Distances"

    def __init__(
        self, matrix: ArrayLike | pd.DataFrame, *, ids: Sequence[Any] | pd.Index | None = None
    ) -> None:
        labels, values = as_matrix(matrix, "distances")
        if values.ndim != 2 or values.shape[0] != values.shape[1]:
            raise InputError(f"A matrix of distances must be square, but its shape is {values.shape}.")
        self.items, self._codes = index_for(labels if ids is None else ids, len(values))
        values = completed(self._in_item_order(matrix, values, rows=np.argsort(self._codes)))
        refuse_cells(np.isnan(values) | (values == -np.inf), values, "distances")
        if (
            len(values) > 1
            and (values.diagonal() >= values.max(axis=1)).all()
            and values.min() < values.max() > 0
        ):
            raise InputError(
                "Every item is farthest from itself, as in a similarity matrix. If it is one, read it with "
                '`kind="similarities"`, or negate it.'
            )
        uneven = values != values.T
        if uneven.any():
            self._refuse_asymmetry(values, *np.nonzero(np.triu(uneven)))
            values = np.minimum(values, values.T)
        self._matrix = values

    def _in_item_order(
        self, given: object, values: NDArray[np.float64], rows: CodeArray
    ) -> NDArray[np.float64]:
        """Columns go by name if they are named after the items, else in the order of the rows."""
        codes = self._codes
        if isinstance(given, pd.DataFrame) and not isinstance(given.columns, pd.RangeIndex):
            named = codes_of(self.items, given.columns)
            if np.array_equal(np.sort(named), np.arange(len(self.items))):
                codes = named
        return np.asarray(values[np.ix_(rows, np.argsort(codes))])

    def _refuse_asymmetry(self, values: NDArray[np.float64], rows: CodeArray, columns: CodeArray) -> None:
        there, back = values[rows, columns], values[columns, rows]
        differ = ~np.isclose(there, back, rtol=_ROUNDING, atol=0)
        if differ.any():
            first = differ.argmax()
            raise InputError(
                f"A matrix of distances must be symmetric, but from {self.items[rows[first]]} to "
                f"{self.items[columns[first]]} it has {there[first]:g}, and back {back[first]:g}."
            )

    def distances(self, rows: CodeArray, columns: CodeArray) -> NDArray[np.float64]:
        return np.asarray(self._matrix[np.ix_(rows, columns)])

    def _paired(self, first: CodeArray, second: CodeArray) -> NDArray[np.float64]:
        return self._matrix[first, second]

    def _check_new(self, new: object) -> tuple[pd.Index, NDArray[np.float64]]:
        labels, values = as_matrix(new, "new distances")
        if values.ndim != 2 or values.shape[1] != len(self.items):
            raise InputError(
                f"Each new item needs a row of {len(self.items):,} distances, but their shape is {values.shape}."
            )
        refuse_cells(np.isnan(values) | (values == -np.inf), values, "distances")
        ids = pd.RangeIndex(len(values)) if labels is None else labels
        return ids, self._in_item_order(new, values, rows=np.arange(len(values)))

    def _distances_from(self, new: NDArray[np.float64]) -> NDArray[np.float64]:
        return new
