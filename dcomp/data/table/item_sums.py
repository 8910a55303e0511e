"""A groupby-sum by item, or by label and item: partial sums for each block, and their total."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.data.table.block import Codes, frozen
from dcomp.data.table.item_sums_kernels import count_rows, sum_weights

# A dense count costs this many times less for a cell than hashing does for a row.
_DENSE_CELLS_PER_ROW = 8


class ItemSums(NamedTuple):
    """Named sums for the cells in `keys`, or for all cells in order. A cell is label * n_items + item."""

    keys: NDArray[np.int64] | None
    sums: dict[str, NDArray[Any]]

    def at(self, keys: NDArray[np.int64] | None, size: int) -> dict[str, NDArray[Any]]:
        """The sums for these cells (None: all `size` of them), with 0 for those that have none."""
        if self.keys is None:
            return self.sums if keys is None else {name: values[keys] for name, values in self.sums.items()}
        positions = pd.Index(self.keys).get_indexer(np.arange(size) if keys is None else keys)
        return {name: np.append(values, 0)[positions] for name, values in self.sums.items()}


class Cells:
    """The cells that some columns of item codes fall in: all cells, or only those met if there are far more."""

    def __init__(
        self, columns: Sequence[Codes], n_items: int, labels: Codes | None = None, n_labels: int = 1
    ) -> None:
        cells = (
            list(columns) if labels is None else [labels * np.int64(n_items) + column for column in columns]
        )
        self._keys, self._size = None, n_items * n_labels
        if self._size > min(_DENSE_CELLS_PER_ROW * len(columns[0]), 2**31 - 1):
            codes, keys = pd.factorize(np.concatenate(cells).astype(np.int64))
            cells, self._keys, self._size = np.split(codes, len(cells)), keys, len(keys)
        self._columns = [frozen(column, np.int32) for column in cells]

    def sum(self, column: int, weights: NDArray[Any] | None = None) -> NDArray[Any]:
        """For each cell, the weight of the rows that have it in that column."""
        if weights is None:
            return count_rows(self._columns[column], self._size)
        return sum_weights(self._columns[column], frozen(weights, weights.dtype.type), self._size)

    def sum_all(self, weights: NDArray[Any] | None = None) -> NDArray[Any]:
        """For each cell, the weight of the rows that have it in any column."""
        first = self.sum(0, weights)
        total: NDArray[Any] = first.astype(np.result_type(first, np.int64), copy=False)
        for column in range(1, len(self._columns)):
            total += self.sum(column, weights)
        return total

    def holding(self, **sums: NDArray[Any]) -> ItemSums:
        return ItemSums(self._keys, sums)


def add_item_sums(parts: Sequence[ItemSums]) -> ItemSums:
    """Integers add exactly, so their total does not depend on the partitioning."""
    dense = [part for part in parts if part.keys is None]
    keys = (
        None if dense else np.unique(np.concatenate([part.keys for part in parts if part.keys is not None]))
    )
    totals = {
        name: np.zeros(len(values) if keys is None else len(keys), np.result_type(values, np.int64))
        for name, values in (dense or parts)[0].sums.items()
    }
    for part in parts:
        cells = (
            slice(None) if part.keys is None else part.keys if keys is None else keys.searchsorted(part.keys)
        )
        for name, values in part.sums.items():
            totals[name][cells] += values
    return ItemSums(keys, totals)
