"""Features of the items, which set their prior means by kernel ridge regression.

Each table of features is standardised, and weighs as much as any other. The kernel is a Gaussian one plus a
little of a linear one, represented by at most 2,048 of the items (Nyström's method).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Floats
from dcomp.data.oracles.base import as_matrix, refuse_cells
from dcomp.data.table.alignment import Numbering, check_alignment, column_order, indexed_by_item, numbering_of
from dcomp.data.table.ids import canonical, codes_of, distinct, index_for, sorted_index
from dcomp.errors import InputError
from dcomp.models.space import tuning

_MOST_LANDMARKS = 2048
_MOST_BASIS_CELLS = 2**27
_ROWS_AT_ONCE = 8192
_PENALTIES = np.geomspace(1e-3, 1e3, 25)


class FeatureTable(NamedTuple):
    """One of the user's tables, with its rows in the order of its sorted ids."""

    items: pd.Index
    values: Floats
    columns: list[str]
    numbering: Numbering = "id"
    name: str = "features"


def feature_tables(features: Any) -> list[FeatureTable]:
    """Check a frame or matrix, or a list or dict of them."""
    if features is None:
        return []
    if isinstance(features, Mapping):
        return [_checked(table, f'features "{name}"') for name, table in features.items()]
    if isinstance(features, list | tuple) and all(getattr(table, "ndim", 0) == 2 for table in features):
        names = (
            ["features"] if len(features) == 1 else [f"features no. {at + 1}" for at in range(len(features))]
        )
        return [_checked(table, name) for table, name in zip(features, names, strict=True)]
    return [_checked(features, "features")]


def _checked(table: Any, what: str) -> FeatureTable:
    table = indexed_by_item(table) if isinstance(table, pd.DataFrame) else table
    labels, values = as_matrix(table, what)
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or values.size == 0:
        raise InputError(
            f"The {what} need one row of numbers for each item, but their shape is {values.shape}."
        )
    refuse_cells(~(np.abs(values) <= np.finfo(np.float32).max), values, what)
    items, codes = index_for(labels, len(values))
    columns = table.columns if isinstance(table, pd.DataFrame) else range(values.shape[1])
    ordered = values.astype(np.float32)[np.argsort(codes)]
    return FeatureTable(items, ordered, [str(name) for name in columns], numbering_of(table), what)


def check_match(tables: Sequence[FeatureTable], items: pd.Index, *, adding: bool = False) -> None:
    for table in tables:
        check_alignment(table.items, table.numbering, items, f"The {table.name}", adding=adding)


def all_items(indexes: Sequence[pd.Index]) -> pd.Index:
    return indexes[0] if len(indexes) == 1 else sorted_index(distinct(canonical(each) for each in indexes))


@dataclass(frozen=True)
class Regression:
    """From features to prior means. `columns` names those of each table, and the arrays join the tables."""

    columns: list[list[str]]
    centres: Floats
    scales: Floats
    landmarks: Floats
    coefficients: Floats
    intercept: Floats

    def predict(self, tables: Sequence[FeatureTable], items: pd.Index) -> tuple[NDArray[np.bool_], Floats]:
        """Which of the items have features, and the prior means of those."""
        if len(tables) != len(self.columns):
            given, fitted = [len(table.columns) for table in tables], [len(names) for names in self.columns]
            raise InputError(
                f"The space was fitted with features of {' and '.join(map(str, fitted))} columns, but these have "
                f"{' and '.join(map(str, given))}. Give the same kinds of features, in the same order."
            )
        tables = [_in_order(table, names) for table, names in zip(tables, self.columns, strict=True)]
        has, values = _joined(tables, items, self.centres, self.scales)
        return has, _kernel_times(values, self.landmarks, self.coefficients) + self.intercept


def _in_order(table: FeatureTable, names: list[str]) -> FeatureTable:
    order = column_order(table.columns, names)
    is_same = order == list(range(len(table.columns)))
    return table if is_same else table._replace(values=table.values[:, order], columns=names)


class Basis:
    """The kernel's eigenvectors on the items that have features and answers, which make a regression cheap.

    Args:
        items: those that have answers.
        n_answers: how many each has. An item with few tells little, and weighs less.
    """

    def __init__(
        self, tables: Sequence[FeatureTable], items: pd.Index, n_answers: NDArray[Any], seed: int
    ) -> None:
        self._columns = [table.columns for table in tables]
        standards = [_standards(table, items, len(tables)) for table in tables]
        self._centres, self._scales = (np.concatenate(each) for each in zip(*standards, strict=True))
        self.has, values = _joined(tables, items, self._centres, self._scales)
        counts = n_answers[self.has]
        self._roots = np.sqrt(counts / (counts + np.median(counts))).astype(np.float32)[:, None]

        n_landmarks = min(_MOST_LANDMARKS, max(_MOST_BASIS_CELLS // len(values), 32))
        chosen = np.random.default_rng(seed).permutation(len(values))[:n_landmarks]
        self._landmarks = values[chosen]
        roots = self._roots[chosen]
        among = _kernel(self._landmarks, self._landmarks) * roots * roots.T
        strengths, vectors = _leading(among)
        if len(chosen) == len(values):
            self._to_coefficients = vectors * roots / strengths
            self._vectors = vectors[np.argsort(chosen)]
        else:
            whitening = vectors * roots / np.sqrt(strengths)
            mapped = _kernel_times(values, self._landmarks, whitening)
            mapped *= self._roots
            strengths, turn = _leading(mapped.T @ mapped)
            turn /= np.sqrt(strengths)
            self._to_coefficients, self._vectors = whitening @ turn, mapped @ turn
        penalties = _PENALTIES * strengths.sum() / len(values)
        self._shrinkage = (strengths[:, None] / (strengths[:, None] + penalties)).astype(np.float32)
        self._log_volumes = np.log1p(strengths[:, None] / penalties).sum(axis=0)
        self._leverage = np.minimum(np.square(self._vectors) @ self._shrinkage, 0.9999)

    def left_out(self, targets: Floats) -> Floats:
        """Each item's targets as the other items predict them. With its own, it would be its own prior."""
        _, weighted, spectrum, penalty = self._solve(targets)
        residuals = (weighted - self._vectors @ spectrum) / (1 - self._leverage[:, penalty])
        return np.asarray(targets - residuals / self._roots)

    def regression(self, targets: Floats) -> Regression:
        intercept, _, spectrum, _ = self._solve(targets)
        coefficients = self._to_coefficients @ spectrum
        return Regression(
            self._columns, self._centres, self._scales, self._landmarks, coefficients, intercept
        )

    def _solve(self, targets: Floats) -> tuple[Floats, Floats, Floats, NDArray[np.intp]]:
        """Each column gets the penalty with the highest marginal likelihood."""
        intercept = np.average(targets, axis=0, weights=self._roots[:, 0] ** 2)
        weighted = (targets - intercept) * self._roots
        spectrum = self._vectors.T @ weighted
        squares = np.square(weighted).sum(axis=0, dtype=float)
        unexplained = np.maximum(squares - self._shrinkage.T @ np.square(spectrum), 1e-6 * squares + 1e-30)
        penalty = (len(targets) * np.log(unexplained) + self._log_volumes[:, None]).argmin(axis=0)
        return intercept, weighted, spectrum * self._shrinkage[:, penalty], penalty


def _standards(table: FeatureTable, items: pd.Index, n_tables: int) -> tuple[Floats, Floats]:
    """Centres and scales with which an item's features have a mean squared length of 1 over all tables."""
    values = table.values[codes_of(items, table.items) >= 0]
    deviations = values.std(axis=0, dtype=float)
    varying = np.ptp(values, axis=0) > 0
    scales = np.divide(
        1, deviations * np.sqrt(varying.sum() * n_tables), np.zeros(len(varying)), where=varying
    )
    return values.mean(axis=0, dtype=float).astype(np.float32), scales.astype(np.float32)


def _joined(
    tables: Sequence[FeatureTable], items: pd.Index, centres: Floats, scales: Floats
) -> tuple[NDArray[np.bool_], Floats]:
    """Which items have features, and theirs side by side. A table that lacks an item gives it its mean."""
    rows = np.array([codes_of(table.items, items) for table in tables])
    has = np.asarray((rows >= 0).any(axis=0))
    values, start = np.tile(centres, (has.sum(), 1)), 0
    for table, found in zip(tables, rows[:, has], strict=True):
        values[found >= 0, start : start + len(table.columns)] = table.values[found[found >= 0]]
        start += len(table.columns)
    values -= centres
    values *= scales
    return has, values


def _kernel(values: Floats, landmarks: Floats) -> Floats:
    products = values @ landmarks.T
    halves = np.square(values).sum(axis=1)[:, None] / 2 + np.square(landmarks).sum(axis=1) / 2
    return np.asarray(np.exp(np.minimum(products - halves, 0)) + tuning.LINEAR_SHARE * products)


def _kernel_times(values: Floats, landmarks: Floats, matrix: Floats) -> Floats:
    product = np.empty((len(values), matrix.shape[1]), np.float32)
    for start in range(0, len(values), _ROWS_AT_ONCE):
        product[start : start + _ROWS_AT_ONCE] = (
            _kernel(values[start : start + _ROWS_AT_ONCE], landmarks) @ matrix
        )
    return product


def _leading(gram: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues that rise above float32's rounding, and their vectors."""
    strengths, vectors = np.linalg.eigh(gram.astype(np.float64))
    kept = strengths > 1e-6 * strengths[-1]
    return strengths[kept].astype(np.float32), vectors[:, kept].astype(np.float32)
