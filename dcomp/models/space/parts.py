"""The parts of a space: sets of items whose places among each other rest on answers or features.

A fit also places the parts against each other, but by chance alone.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dcomp.data.table.base import Table
from dcomp.data.table.block import Codes
from dcomp.data.table.ids import codes_of
from dcomp.data.table.parts import by_size
from dcomp.errors import counted, name_some
from dcomp.models.space.features import FeatureTable
from dcomp.models.space.model import Model
from dcomp.models.space.posterior import Posterior
from dcomp.models.space.weak_links import Labels, adopted, firm_parts, sampled_graph


def fitted_parts(model: Model, table: Table, features: Sequence[FeatureTable]) -> Codes:
    """Those of a model that was fitted to this table. Features connect all the items that have them.

    Their part is the first, since later items with features will join it. So are the items about which nothing is
    known: they have the prior, which invents nothing.
    """
    labels, featured = _labels(model, table), _featured(model, features)
    others = (model.counts[:, 0] > 0) & ~np.isin(labels, labels[featured])
    parts = np.zeros(len(labels), np.int32)
    parts[others] = by_size(labels[others]) + featured.any()
    return parts


def grown_parts(earlier: Model, model: Model, table: Table | None, features: Sequence[FeatureTable]) -> Codes:
    """Those of a model that placed new items in an earlier one. That turns no old part, so it connects none."""
    rows, parts = codes_of(model.items, earlier.items), np.full(len(model.items), -1)
    parts[_featured(model, features)] = 0
    placed = (earlier.counts[:, 0] > 0) | earlier.posterior.placed
    parts[rows[placed]] = earlier.posterior.parts[placed]
    new = (parts < 0) & (model.counts[:, 0] > 0)
    if table is not None and new.any():
        if not earlier.posterior.is_connected:
            rows = codes_of(model.items, table.items)
            parts[rows] = adopted(parts[rows], sampled_graph(table)[0])
        labels, known = _labels(model, table), parts >= 0
        of_label = np.full(len(labels), len(labels))
        np.minimum.at(of_label, labels[known], parts[known])
        parts[new & ~known] = of_label[labels[new & ~known]]
        alone = parts == len(labels)
        parts[alone] = earlier.posterior.parts.max(initial=0) + 1 + by_size(labels[alone])
    return np.asarray(np.maximum(parts, 0), np.int32)


def joins_parts(earlier: Model, table: Table) -> bool:
    """Whether the table links well answered items that lay in different parts."""
    if earlier.posterior.is_connected:
        return False
    before = earlier.posterior.for_items(table.items)
    pairs = np.unique(np.array([firm_parts(table), before.parts])[:, before.well_answered], axis=1)
    return len(np.unique(pairs[0])) < len(pairs[0])


def parts_in_words(posterior: Posterior) -> str:
    """A sentence about a posterior that is not connected."""
    others = posterior.items[posterior.parts != np.bincount(posterior.parts).argmax()]
    return (
        f"The items fall into {len(np.unique(posterior.parts)):,} parts, which no answer connects, or only an item "
        f"or two. The largest lacks {counted(len(others), 'item')}: {name_some(others)}."
    )


def _labels(model: Model, table: Table) -> Labels:
    """For each of the model's items, the row of one item of its part of the table."""
    labels, rows = np.arange(len(model.items)), codes_of(model.items, table.items)
    asked = rows >= 0
    labels[rows[asked]] = rows[firm_parts(table)[asked]]
    return labels


def _featured(model: Model, features: Sequence[FeatureTable]) -> NDArray[np.bool_]:
    featured = np.zeros(len(model.items), bool)
    for each in features:
        featured |= codes_of(each.items, model.items) >= 0
    return featured
