"""Features as components: each set is centred, cut to its principal axes, and scaled to weigh as much as any other."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import block_diag

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.data.table.alignment import column_order
from dcomp.data.table.feature_parts import Matrix
from dcomp.data.table.ids import codes_of
from dcomp.errors import InputError
from dcomp.models.space.geometry import tuning
from dcomp.models.space.geometry.tables import FeatureTable, all_items

MOST_COMPONENTS = 256
_FEWEST_COMPONENTS, _MOST_CELLS = 64, 2**27


class Reduced(NamedTuple):
    """The components `(features - centres) @ axes` of every item that has features. Their mean squared length is 1.

    Attributes:
        sets: the number of each component's set.
        standardising: the factors on the components that give the features' columns equal variances.
        is_embedding: whether some set spreads over so many dimensions that cosines suit it.
    """

    items: pd.Index
    values: Floats
    columns: list[list[str]]
    centres: Doubles
    axes: Floats
    sets: NDArray[np.intp]
    standardising: Floats
    is_embedding: bool


def reduced(tables: Sequence[FeatureTable]) -> Reduced:
    items = all_items([table.items for table in tables])
    room = int(np.clip(_MOST_CELLS // len(items), _FEWEST_COMPONENTS, MOST_COMPONENTS))
    widths = _shares([min(len(table.columns), len(table.items)) for table in tables], room)
    centres, axes, factors, dimensions = zip(
        *(_of_set(table.sample, width) for table, width in zip(tables, widths, strict=True)), strict=True
    )
    n_varying = max(sum(each > 0 for each in dimensions), 1)
    columns, centre = [table.columns for table in tables], np.concatenate(centres)
    joined = (block_diag(*axes) / np.sqrt(n_varying)).astype(np.float32)
    return Reduced(
        items,
        components(tables, items, columns, centre, joined)[1],
        columns,
        centre,
        joined,
        np.arange(len(tables)).repeat([len(each) for each in factors]),
        np.concatenate(factors).astype(np.float32),
        max(dimensions) >= tuning.DIMENSIONS_FOR_COSINE,
    )


def _shares(wanted: list[int], room: int) -> list[int]:
    """Equal shares of the room. What a narrow set leaves goes to the others."""
    shares = [0] * len(wanted)
    for done, at in enumerate(np.argsort(wanted, kind="stable")):
        shares[at] = min(wanted[at], max((room - sum(shares)) // (len(wanted) - done), 1))
    return shares


def _of_set(sample: Matrix, width: int) -> tuple[Doubles, Doubles, Doubles, float]:
    """Its centre, axes and standardising factors, and its effective number of dimensions (the participation ratio)."""
    from sklearn.decomposition import PCA

    centre, varying = sample.mean(axis=0), np.ptp(sample, axis=0) > 0
    if not varying.any():
        return centre, np.zeros((len(centre), 1)), np.zeros(1), 0.0
    variances = sample.var(axis=0)[varying]
    centred = ((sample[:, varying] - centre[varying]) / np.sqrt(variances.sum())).astype(np.float32)
    if varying.sum() <= width:
        directions = np.eye(len(variances))
    else:
        solver = "covariance_eigh" if len(variances) <= min(2048, 2 * len(sample)) else "auto"
        pca = PCA(min(width, len(sample) - 1), svd_solver=solver, random_state=0).fit(centred)
        directions = pca.components_.T.astype(float)
    scores = centred @ directions.astype(np.float32)
    covariance = (scores.T @ scores).astype(float) / len(scores)
    axes = np.zeros((len(centre), directions.shape[1]))
    axes[varying] = directions / np.sqrt(variances.sum() * covariance.trace())
    factors = np.sqrt(1 / variances @ np.square(directions))
    factors /= np.sqrt(np.square(factors) @ covariance.diagonal() / covariance.trace())
    return centre, axes, factors, float(covariance.trace() ** 2 / np.square(covariance).sum())


def components(
    tables: Sequence[FeatureTable],
    items: pd.Index,
    columns: list[list[str]],
    centres: NDArray[Any],
    axes: Floats | None,
) -> tuple[NDArray[np.bool_], Floats]:
    """Which items have features, and their components. A set that lacks an item gives it its mean.

    Without `axes`, they are the centred features themselves.
    """
    if len(tables) != len(columns):
        given, fitted = [len(table.columns) for table in tables], [len(names) for names in columns]
        raise InputError(
            f"The space was fitted with features of {' and '.join(map(str, fitted))} columns, but these have "
            f"{' and '.join(map(str, given))}. Give the same kinds of features, in the same order."
        )
    orders = [column_order(table.columns, names) for table, names in zip(tables, columns, strict=True)]
    codes = np.array([codes_of(table.items, items) for table in tables])
    has = np.asarray((codes >= 0).any(axis=0))
    values = np.zeros((has.sum(), len(centres) if axes is None else axes.shape[1]), np.float32)
    edges = np.cumsum([0, *map(len, columns)])
    for at, table in enumerate(tables):
        own = out = slice(edges[at], edges[at + 1])
        if axes is not None:
            used = np.flatnonzero(axes[own].any(axis=0))
            out = slice(used[0], used[-1] + 1) if len(used) else slice(0)
        order = None if orders[at] == list(range(len(table.columns))) else orders[at]
        convert = partial(_projected, order, centres[own], None if axes is None else axes[own, out])
        table.fill(values[:, out], codes[at, has], convert)
    return has, values


def _projected(order: list[int] | None, centre: NDArray[Any], axes: Floats | None, batch: Matrix) -> Floats:
    # Centring comes before rounding, or a large shift would cost digits.
    centred = np.empty((len(batch), len(centre)), np.float32)
    np.subtract(batch if order is None else batch[:, order], centre, out=centred, casting="same_kind")
    return centred if axes is None else centred @ axes
