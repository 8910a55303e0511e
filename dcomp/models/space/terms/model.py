"""How each value of a column, such as a rater or a group, departs from the common space."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Floats
from dcomp.data.table.block import Codes
from dcomp.models.space.terms.kernels import FIRST_WEIGHT

Keys = NDArray[np.uint64]

_ITEM_BITS = 32


@dataclass(frozen=True)
class Terms:
    """Fitted terms.

    Attributes:
        values: the column's values, in order. A value's code is its position.
        logs: for each value, the terms that kernels.py lists. The common space has 0 in all.
        keys: the `cell_keys` of the items that a value sees elsewhere, in order.
        offsets: a row for each key.
    """

    column: str
    values: pd.Index
    logs: Floats
    keys: Keys
    offsets: Floats

    def weights(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        """Scaled so that each value sees a cloud of the common size. `shares` of the variance are by dimension."""
        weights = np.exp(self.logs[:, FIRST_WEIGHT:], dtype=float)
        return np.asarray(weights / (weights @ shares)[:, None]) if shares.any() else weights

    def recoded(self, new_codes: Codes) -> Self:
        """The same terms, with `new_codes[c]` for each item c. An item with -1 is left out."""
        values, items = values_and_items(self.keys)
        keys = cell_keys(values, new_codes[items])
        order = np.argsort(keys)
        order = order[new_codes[items[order]] >= 0]
        return replace(self, keys=keys[order], offsets=self.offsets[order])


def cell_keys(values: NDArray[Any], items: NDArray[Any]) -> Keys:
    """A number for each pair of a value and an item. A code of -1 gives one that no fitted cell has."""
    return np.asarray(values.astype(np.int64) << _ITEM_BITS | items.astype(np.uint32)).view(np.uint64)


def values_and_items(keys: Keys) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    return np.divmod(keys.view(np.int64), 2**_ITEM_BITS)


def cells_of(keys: Keys, values: Codes, codes: Codes) -> Codes:
    """For each of the rows' codes, its position among the keys from 1, or 0. With no keys there are no rows."""
    if not len(keys):
        return np.zeros((0, codes.shape[1]), np.int32)
    wanted = cell_keys(values[:, None], codes)
    places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, places + 1, 0).astype(np.int32)
