"""Features of the items, and the kernel ridge regression from them to coordinates.

The kernel is a Gaussian one plus a little of a linear one, on the components of the standardised features. Some of
the items, the landmarks, represent it (Nyström's method). It sets the prior means of what the answers teach, and
changes the features' own geometry.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Floats
from dcomp.data.table.ids import codes_of
from dcomp.errors import InputError, name_some
from dcomp.models.space import tuning
from dcomp.models.space.geometry.linear_map import LinearMap
from dcomp.models.space.geometry.reduction import Reduced, components, reduced
from dcomp.models.space.geometry.shape import Geometry
from dcomp.models.space.geometry.tables import FeatureTable, all_items, check_match, feature_tables
from dcomp.models.space.geometry.tuning import KERNEL_LENGTH
from dcomp.models.space.ridge import Ridge

__all__ = ["Basis", "FeatureTable", "LinearMap", "Regression", "all_items", "check_match", "feature_tables"]

_FEWEST_VECTORS, _MOST_VECTORS, _MOST_BASIS_CELLS = 32, 512, 2**27
_ROWS_AT_ONCE = 8192
_PROBES = 8


@dataclass(frozen=True)
class Regression:
    """From features to the places of items that have no answers.

    Attributes:
        columns, centres, axes: give the components, as in `Reduced`. A file of format 1 has no axes.
        scales: the factors on the components that give the kernel's inputs.
        geometry: how the kernel's results become coordinates. Without it, they are the coordinates.
        linear: what `linear_fit` gave.
        probe_items, probes: the first items, if they are numbers, and their components.
    """

    columns: list[list[str]]
    centres: NDArray[Any]
    scales: Floats
    landmarks: Floats
    coefficients: Floats
    intercept: Floats
    axes: Floats | None = None
    geometry: Geometry | None = None
    linear: Floats | None = None
    probe_items: NDArray[np.int64] | None = None
    probes: Floats | None = None

    @classmethod
    def of(cls, source: Reduced, landmarks: Floats, coefficients: Floats, intercept: Floats) -> "Regression":
        n_probes = _PROBES * (source.items.dtype.kind == "i")
        return cls(
            source.columns,
            source.centres,
            _scales(source),
            landmarks,
            coefficients,
            intercept,
            source.axes,
            probe_items=source.items[:n_probes].to_numpy(np.int64),
            probes=source.values[:n_probes].copy(),
        )

    @property
    def linear_map(self) -> LinearMap | None:
        if self.linear is None or self.axes is None:
            return None
        weights = self.axes.astype(float) @ self.linear[:-1]
        return LinearMap(weights, self.linear[-1] - self.centres @ weights)

    def predict(self, tables: Sequence[FeatureTable], items: pd.Index) -> tuple[NDArray[np.bool_], Floats]:
        """Which of the items have features, and the prior means of those."""
        has, values = components(tables, items, self.columns, self.centres, self.axes)
        return has, self.of_components(values)

    def of_components(self, values: Floats) -> Floats:
        geometry = self.geometry
        places = np.empty(
            (len(values), len(self.intercept if geometry is None else geometry.shift)), np.float32
        )
        for start in range(0, len(values), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            found = _kernel(values[rows] * self.scales, self.landmarks) @ self.coefficients + self.intercept
            places[rows] = found if geometry is None else geometry.coordinates(values[rows], found)
        return places

    def check_same_items(self, tables: Sequence[FeatureTable]) -> None:
        """Refuse rows that are known items by their numbers, but have other features than those had."""
        if self.probe_items is None or self.probes is None or not tables:
            return
        items = pd.Index(self.probe_items)
        has, values = components(tables, items, self.columns, self.centres, self.axes)
        both = (values != 0) & (self.probes[has] != 0)
        differ = np.linalg.norm((values - self.probes[has]) * both, axis=1) > 0.05
        if differ.any() and 2 * differ.sum() >= len(differ):
            raise InputError(
                f"These features have no ids, so row i is item i. But the space knows the items "
                f"{name_some(items[has][differ], 3)} with other features. Give new items ids of their own, in an "
                'index or in a column "item".'
            )


def _scales(source: Reduced) -> Floats:
    return np.asarray(source.standardising * np.float32(np.sqrt(KERNEL_LENGTH)))


class Basis:
    """The kernel's eigenvectors on the items that have features and answers, which make a regression cheap.

    Args:
        items: those that have answers.
        n_answers: how many each has. An item with few tells little, and weighs less.
    """

    def __init__(
        self, tables: Sequence[FeatureTable], items: pd.Index, n_answers: NDArray[Any], seed: int
    ) -> None:
        self.reduced = reduced(tables)
        #: The row of each item in `reduced`, or -1.
        self.rows = codes_of(self.reduced.items, items)
        self.has = self.rows >= 0
        values = self.reduced.values[self.rows[self.has]]
        values *= _scales(self.reduced)
        counts = n_answers[self.has]
        self._roots = np.sqrt(counts / (counts + np.median(counts))).astype(np.float32)[:, None]

        n_vectors = int(np.clip(_MOST_BASIS_CELLS // len(values), _FEWEST_VECTORS, _MOST_VECTORS))
        chosen = np.random.default_rng(seed).permutation(len(values))[: 2 * n_vectors]
        self._landmarks = values[chosen]
        roots = self._roots[chosen]
        among = _kernel(self._landmarks, self._landmarks) * roots * roots.T
        strengths, vectors = (each[..., -n_vectors:] for each in _leading(among))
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
        self._lengths = np.sqrt(strengths)
        self.ridge = Ridge.of(self.has, self._roots, self._vectors, strengths)

    def regression(self, targets: Floats) -> Regression:
        intercept, spectrum, _ = self.ridge.solve(self.ridge.sums(targets))
        coefficients = self._to_coefficients @ spectrum
        return Regression.of(self.reduced, self._landmarks, coefficients, intercept)

    def design(self, items: NDArray[Any]) -> Floats:
        """For some items that have features, vectors whose dot products are the kernel."""
        rows = np.cumsum(self.has)[items] - 1
        return np.asarray(self._vectors[rows] * self._lengths / self._roots[rows])

    def on_landmarks(self, weights: Floats) -> Floats:
        """The coefficients with which the kernel gives `design @ weights`."""
        return np.asarray(self._to_coefficients @ (self._lengths[:, None] * weights))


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
