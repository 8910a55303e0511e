"""The posterior of the items' coordinates, which is all that a method sees of a space."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.lanes import widened
from dcomp.data.oracles.base import CodeArray, MetricOracle, as_matrix, refuse_cells
from dcomp.data.table.block import Codes, frozen
from dcomp.data.table.ids import codes_of
from dcomp.errors import InputError
from dcomp.models.space import tuning
from dcomp.models.space.likelihood import SOFTENING, Choices, expected_distances
from dcomp.models.space.neighbours import Neighbours, Places, closest, nearest
from dcomp.models.space.prediction import Link, option_scores, softmax

__all__ = ["SOFTENING", "Choices", "Link", "Posterior"]

_PAIRS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(MetricOracle):
    """Independent normal coordinates, with a row for each item, and the link from them to answers.

    The widest dimension comes first, and there may be none. As an oracle, it answers by expected distances.

    Attributes:
        lapse: the lapse rate of an unknown rater. It is 1 if the fit found nothing.
        answers: how many the fit had about each item.
        well_answered: whether that is enough to call the item typical, or similar to another.
        known: false for an item that the space lacks. Its row holds the prior, and its answers get no probability.
        parts: each item's connected part, from 0 for the largest or the one with features. The places of items in
            different parts say nothing about each other. An item that is not `placed` has the part 0.
        centre, prior_variances: the prior of an item without features.
        featured_variances: those of an item that only features place, if the space holds their geometry.
        raters, rater_lapses: the raters whose own lapse rates were fitted.
    """

    items: pd.Index
    means: NDArray[Any]
    variances: NDArray[Any]
    link: Link
    lapse: float
    answers: Doubles
    well_answered: NDArray[np.bool_]
    known: NDArray[np.bool_]
    parts: Codes
    centre: Floats
    prior_variances: Doubles
    featured_variances: Doubles | None
    prior_weight: float
    nonnegative: bool
    raters: pd.Index
    rater_lapses: Doubles

    @classmethod
    def of(cls, means: NDArray[Any], variances: NDArray[Any], **others: Any) -> Self:
        """Of items 0, 1, ... Unless `others` differ, all are well answered, by distance, under a standard prior."""
        n_items, n_components = means.shape
        defaults = {
            "items": pd.RangeIndex(n_items),
            "link": Link(False, 1.0, 1.0),
            "lapse": 0.0,
            "answers": np.ones(n_items),
            "well_answered": np.ones(n_items, bool),
            "known": np.ones(n_items, bool),
            "parts": np.zeros(n_items, np.int32),
            "centre": np.zeros(n_components, np.float32),
            "prior_variances": np.ones(n_components),
            "featured_variances": None,
            "prior_weight": 1.0,
            "nonnegative": False,
            "raters": pd.RangeIndex(0),
            "rater_lapses": np.zeros(0),
        }
        return cls(means=means, variances=variances, **(defaults | others))

    @property
    def n_components(self) -> int:
        return int(self.means.shape[1])

    @property
    def found_signal(self) -> bool:
        return self.lapse < 1

    @cached_property
    def is_connected(self) -> bool:
        return bool((self.parts == self.parts[:1]).all())

    def across_parts(self, *codes: NDArray[Any]) -> NDArray[np.bool_]:
        """For arrays of codes that broadcast, where the items are not all of one part."""
        first, *others = np.broadcast_arrays(*(self.parts[each] for each in codes))
        return np.asarray(np.logical_or.reduce([first != other for other in others]))

    @property
    def placed(self) -> NDArray[np.bool_]:
        """Which items it knows something about, from answers or from features."""
        return np.asarray(((self.answers > 0) | (self.means != self.centre).any(axis=1)) & self.found_signal)

    @property
    def relative_variances(self) -> Doubles:
        """Each item's summed variance, as a share of that of an item about which nothing is known."""
        return np.asarray(self.variances.sum(axis=1, dtype=float) / (self.prior_variances.sum() or 1))

    def calibrated_variances(self) -> Floats:
        """The variances that match the errors in simulations. `variances` are smaller, but predict answers best."""
        unasked = self.prior_variances if self.featured_variances is None else self.featured_variances
        prior = (1 / unasked).astype(np.float32)
        share = min(self.prior_weight, 1) ** tuning.TRUST_POWER / tuning.TRUST_DIVISOR
        trust = np.where(self.answers[:, None] > 0, share, 1).astype(np.float32)
        with np.errstate(divide="ignore"):  # A draw has no variance.
            return np.asarray(np.maximum(1 / (prior + trust * (1 / self.variances - prior)), self.variances))

    def lapses_of(self, raters: Any) -> Doubles:
        """Each of these raters' lapse rate, or the common one for a stranger."""
        return np.asarray(np.append(self.rater_lapses, self.lapse)[codes_of(self.raters, raters)])

    def take(self, rows: NDArray[Any], items: pd.Index | None = None) -> Self:
        """These rows, as those of `items`, which are by default 0, 1, ... The row -1 is an item that is not known."""
        unknown = {
            "means": self.centre,
            "variances": self.prior_variances,
            "answers": 0,
            "well_answered": False,
            "known": False,
            "parts": 0,
        }
        taken = {name: getattr(self, name)[rows] for name in unknown}
        for name, value in unknown.items():
            taken[name][rows < 0] = value
        return replace(self, items=pd.RangeIndex(len(rows)) if items is None else items, **taken)

    def for_items(self, items: pd.Index) -> Self:
        """With a row for each of these ids, so that it takes the codes of their table."""
        return self.take(codes_of(self.items, items), items)

    @cached_property
    def in_lanes(self) -> tuple[Floats, Floats]:
        """The means and variances as the kernels take them."""
        return widened(self.means), widened(self.variances)

    def codes_and_pairs(self, first: NDArray[Any], second: NDArray[Any]) -> tuple[Codes, Codes]:
        """Options as `Choices` has them."""
        codes = np.concatenate([first, second], axis=1)
        pairs = np.arange(codes.shape[1], dtype=np.int32).reshape(2, -1).T
        return np.where(self.known[codes], codes, -1), pairs

    def probabilities(
        self,
        first: NDArray[Any],
        second: NDArray[Any],
        *,
        farthest: bool = False,
        lapses: Doubles | None = None,
    ) -> Doubles:
        """By row and option, the chance that the pair `first`, `second` is picked as the nearest, or the farthest.

        A row with an unknown item is NaN, and one across parts is a guess. `lapses` gives each row a lapse rate in
        place of the common one.
        """
        n_options = first.shape[1]
        scores = option_scores(*self.codes_and_pairs(first, second), *self.in_lanes, self.link)
        if not self.is_connected:
            scores[:, self.across_parts(*first.T, *second.T)] *= 0
        scores[:, np.isnan(scores).any(axis=0)] = np.nan
        lapse = self.lapse if lapses is None else lapses
        with np.errstate(invalid="ignore"):
            return np.asarray((1 - lapse) * softmax(-scores if farthest else scores) + lapse / n_options).T

    def draws(self, n_draws: int, seed: int) -> Iterator[Self]:
        """Versions without variance, each with coordinates drawn by the calibrated variances."""
        generator, deviations = np.random.default_rng(seed), np.sqrt(self.calibrated_variances())
        none = np.broadcast_to(np.float32(0), deviations.shape)
        for _ in range(n_draws):
            points = self.means + deviations * generator.standard_normal(deviations.shape, np.float32)
            yield replace(self, means=np.maximum(points, 0 if self.nonnegative else -np.inf), variances=none)

    def distances(self, rows: CodeArray, columns: CodeArray) -> Doubles:
        """The roots of the expected squared distances. For the dot product, a constant minus that product."""
        rows, columns = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
        matrix, step = np.empty((len(rows), len(columns))), _PAIRS_AT_ONCE // max(len(columns), 1) + 1
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            found = self._paired(some.repeat(len(columns)), np.tile(columns, len(some)))
            matrix[start : start + step] = found.reshape(len(some), len(columns))
        return matrix

    def compare(
        self, near1: CodeArray, near2: CodeArray, far1: CodeArray, far2: CodeArray
    ) -> NDArray[np.int8]:
        """A question across parts gets no answer."""
        signs = super().compare(near1, near2, far1, far2)
        return signs if self.is_connected else signs * ~self.across_parts(near1, near2, far1, far2)

    def similarities(self, codes: NDArray[Any]) -> Doubles:
        """Among these items, the dot products or minus the distances. NaN across parts, or without a place."""
        if self.link.dot:
            means = self.means[codes].astype(float)
            matrix = np.asarray(means @ means.T)
        else:
            matrix = self.distances(codes, codes)
            np.subtract(0, matrix, out=matrix)
        parts, lost = self.parts[codes], ~self.placed[codes]
        matrix[parts[:, None] != parts] = matrix[lost] = matrix[:, lost] = np.nan
        return matrix

    def nearest(self, queries: NDArray[Any], candidates: NDArray[Any], top: int) -> Neighbours:
        """For each query's code, the nearest other candidates of its part, by distance under either similarity."""
        placed = self.placed
        # An item without a place is alone in a part of its own.
        places = self._places._replace(parts=np.where(placed, self.parts + 1, 0))
        return nearest(places, queries, candidates[placed[candidates]], top)

    def neighbours(self, queries: NDArray[Any], candidates: NDArray[Any], top: int) -> Codes:
        """The codes of the `nearest`. -1 fills up a short row."""
        return self.nearest(queries, candidates, top).codes

    def closest_pairs(self, among: NDArray[Any], top: int) -> tuple[Codes, Codes, Doubles]:
        return closest(self._places, among[self.placed[among]], top)

    @property
    def _places(self) -> Places:
        return Places(
            self.means, np.arange(len(self.means), dtype=np.int32), self.parts, self._total_variances
        )

    @cached_property
    def _total_variances(self) -> Doubles:
        return np.asarray(self.calibrated_variances().sum(axis=1, dtype=float))

    @cached_property
    def _ceiling(self) -> float:
        """Above every dot product. It is 0 if similarity is by distance."""
        return 1 + float(np.square(self.means).sum(axis=1).max()) if self.link.dot else 0.0

    def _paired(self, first: CodeArray, second: CodeArray) -> Doubles:
        n_items = len(self.items)
        if len(first) and not 0 <= min(first.min(), second.min()) <= max(first.max(), second.max()) < n_items:
            raise InputError(f"A code is a position among the {n_items:,} items, from 0.")
        means, variances = frozen(self.means, np.float32), frozen(self._total_variances, np.float64)
        return expected_distances(
            frozen(first, np.int32), frozen(second, np.int32), means, variances, self._ceiling
        )

    def _check_new(self, new: object) -> tuple[pd.Index, Doubles]:
        labels, values = as_matrix(new, "new coordinates")
        if values.ndim != 2 or values.shape[1] != self.n_components:
            raise InputError(
                f"Each new item needs {self.n_components:,} coordinates, as `transform` gives them, "
                f"but their shape is {values.shape}."
            )
        refuse_cells(~np.isfinite(values), values, "new coordinates")
        return pd.RangeIndex(len(values)) if labels is None else labels, values

    def _distances_from(self, new: Doubles) -> Doubles:
        from scipy.spatial.distance import cdist

        if self.link.dot:
            return np.asarray(self._ceiling - new @ self.means.T)
        return np.asarray(np.sqrt(cdist(new, self.means, "sqeuclidean") + self._total_variances))

    def __getstate__(self) -> dict[str, Any]:
        """What is cached would double what is sent to a worker."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An earlier pickle of a draw lacks some fields."""
        gained = {"parts": np.zeros(len(state["means"]), np.int32), "featured_variances": None}
        vars(self).update(gained | state)

    def __sizeof__(self) -> int:
        return int(self.means.nbytes + self.variances.nbytes)
