"""The parts of a space: sets of items whose places among each other rest on answers or features.

A fit also places the parts against each other, but by chance alone.
"""

from collections.abc import Sequence

import numpy as np

from dcomp.data.table.base import Table
from dcomp.data.table.block import Codes
from dcomp.data.table.ids import codes_of
from dcomp.data.table.parts import by_size, parts_of
from dcomp.models.space.features import FeatureTable
from dcomp.models.space.model import Model


def fitted_parts(model: Model, table: Table, features: Sequence[FeatureTable]) -> Codes:
    """Those of a model that was fitted to this table. Features connect all the items that have them."""
    labels, rows = np.arange(len(model.items)), codes_of(model.items, table.items)
    asked = rows >= 0
    labels[rows[asked]] = rows[parts_of(table).roots[asked]]
    featured = _featured(model, features)
    if featured.any():
        labels[np.isin(labels, labels[featured])] = labels[featured][0]
    return _numbered(labels, featured | (model.counts[:, 0] > 0))


def _featured(model: Model, features: Sequence[FeatureTable]) -> np.ndarray:
    featured = np.zeros(len(model.items), bool)
    for each in features:
        featured |= codes_of(each.items, model.items) >= 0
    return featured


def _numbered(labels: np.ndarray, placed: np.ndarray) -> Codes:
    """An item about which nothing is known has the prior, which invents nothing. It goes with the largest part."""
    parts = np.zeros(len(labels), np.int32)
    parts[placed] = by_size(labels[placed])
    return parts


def grown_parts(earlier: Model, model: Model) -> Codes:
    """Those of a model that has more items than an earlier one."""
    parts = np.zeros(len(model.items), np.int32)
    parts[codes_of(model.items, earlier.items)] = earlier.posterior.parts
    return parts
