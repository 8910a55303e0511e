"""The permutation test's graph: one task for the score vectors, and others that exchange labels or simulate answers."""

from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import frozen
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.data.table.kinds import COLUMNS, n_options
from dcomp.models.differences import tuning
from dcomp.models.differences.design import RATERS, Design
from dcomp.models.differences.kernels import between_labels, exchanged, within_raters
from dcomp.models.differences.score_vectors import (
    Blocks,
    NullModel,
    Picks,
    score_vectors_of,
)
from dcomp.models.space.fitting import MOST_VOTES
from dcomp.models.space.posterior import Posterior
from dcomp.models.space.terms import Units, lapses_by_unit

# The three ways in which values may differ. Each has a statistic.
ASPECTS = ("dimensions", "many items", "single items")

_MOST_ROWS, _MOST_NUMBERS = 500_000, 2**26
_N_TASKS, _N_FOR_SCALE = 16, 24
# Triplets of one "pick k of n" trial make a row with more options. So many are allowed for.
_USUAL_OPTIONS = 8


class PValues(NamedTuple):
    """`aspects` has a p-value for each of `ASPECTS`, and the items' arrays are by code. All are corrected."""

    aspects: Doubles
    item_scores: Doubles
    item_p_values: Doubles

    @property
    def p_value(self) -> float:
        return float(self.aspects.min())


def score_vectors_task(
    table: Comparisons, common: Posterior, units: Units, design: Design, seed: int
) -> tuple[Delayed, float]:
    """The score vectors of a sample that fits in one task, and about what share of the rows that is."""
    n_axes, n_columns = common.n_components, len(COLUMNS[table.kind])
    numbers = n_columns * min(n_axes + 7, tuning.ITEM_AXES) + min(n_axes, tuning.METRIC_AXES) ** 2 // 2 + 8
    if design.name == RATERS:
        numbers *= _USUAL_OPTIONS if table.has_trials else n_options(table.kind)
    else:
        numbers += n_columns * tuning.N_STEPS
    most_rows = min(_MOST_ROWS, _MOST_NUMBERS / numbers)
    if units.naming.raters is None:
        # Each vote will be a row of its own.
        most_rows /= min(units.answers.sum() / units.rows.sum(), MOST_VOTES)
    shares = units.sample(design.owners, most_rows, seed)
    rows = units.gather(table, shares, codes_of(common.items, table.items), seed)
    null = Shared(
        NullModel(
            common, design, units.values, units.raters, lapses_by_unit(common, units), table.has_trials
        ),
        "null-model",
    )
    return task("sum-score-vectors", score_vectors_of, rows, null.node()), float(
        np.average(shares, weights=units.rows * (design.owners >= 0))
    )


def verdict_task(vectors: Delayed, n_permutations: int, seed: int) -> Delayed:
    seeds = np.random.default_rng([seed, 1]).integers(2**62, size=_N_FOR_SCALE + n_permutations)
    observed = task("score-labels", _observed, vectors, seeds[:_N_FOR_SCALE])
    batches = np.array_split(seeds[_N_FOR_SCALE:], _N_TASKS)
    parts = [task("permute-labels", _by_chance, vectors, observed, some) for some in batches]
    return task("count-permutations", _verdict, observed, parts)


class _Scale(NamedTuple):
    """The usual value of each statistic of each item, and each statistic's standard deviation around that."""

    means: Doubles
    deviations: Doubles


class _Scores(NamedTuple):
    """One for each of `ASPECTS`, and one for each item."""

    aspects: list[float]
    items: Doubles


def _statistics(vectors: Blocks | Picks, seed: int | None) -> tuple[float, float, Doubles]:
    """Those of the metric, of all items, and by statistic of each item. With no seed, they are the real ones."""
    if isinstance(vectors, Blocks):
        labels = (
            vectors.labels.copy()
            if seed is None
            else exchanged(vectors.labels, vectors.order, vectors.strata, seed)
        )
        metric, items, steps = (
            between_labels(each, labels, int(labels.max()) + 1, each is vectors.steps)
            for each in (vectors.metric, vectors.items, vectors.steps)
        )
        # The root of a chi-squared statistic varies about alike, whatever its degrees of freedom.
        return metric[0], items.sum(), np.sqrt(np.maximum([items, steps], 0))
    picks = np.zeros(len(vectors.values), np.int32)
    if seed is not None:
        left = np.random.default_rng(seed).random(len(picks), np.float32)
        for passed, following in zip(vectors.chances[:-1], vectors.chances[1:], strict=True):
            left -= passed
            picks += (left >= 0) & (following > 0)
    metric, items = (
        within_raters(each, picks, vectors.values, vectors.questions)
        for each in (vectors.metric, vectors.items)
    )
    return metric[0, 0], items[0].sum(), items[:1] / np.sqrt(items[1] + 1e-12)


def _scores(vectors: Blocks | Picks, scale: _Scale, seed: int | None) -> _Scores:
    metric, many, by_item = _statistics(vectors, seed)
    items = ((by_item - scale.means) / scale.deviations).max(axis=0)
    return _Scores([metric, many, items.max()], items)


def _observed(vectors: Blocks | Picks, seeds: np.ndarray) -> tuple[_Scale, _Scores]:
    """The scale comes from permutations of its own, so it favours no labelling."""
    vectors = _read_only(vectors)
    by_chance = np.array([_statistics(vectors, seed)[2] for seed in seeds.tolist()])
    variances = by_chance.var(axis=0)
    usual = variances.sum(axis=1) / np.maximum(np.count_nonzero(variances, axis=1), 1)
    scale = _Scale(by_chance.mean(axis=0), np.sqrt(usual + 1e-12)[:, None])
    return scale, _scores(vectors, scale, None)


def _read_only(value: Any) -> Any:
    """Arrays from another process may be read-only, and numba compiles for each flavour."""
    if isinstance(value, tuple):
        return type(value)(*map(_read_only, value))
    return frozen(value, value.dtype.type)


def _by_chance(
    vectors: Blocks | Picks, observed: tuple[_Scale, _Scores], seeds: np.ndarray
) -> tuple[Doubles, np.ndarray]:
    """The aspects' statistics, and the step-down max-T counts that correct for the number of items."""
    vectors, (scale, real) = _read_only(vectors), observed
    order = np.argsort(real.items, kind="stable")
    aspects, reached = np.zeros((len(seeds), len(ASPECTS))), np.zeros(len(order), np.int64)
    for row, seed in enumerate(seeds.tolist()):
        aspects[row], items = _scores(vectors, scale, seed)
        reached[order] += np.maximum.accumulate(items[order]) >= real.items[order]
    return aspects, reached


def _verdict(observed: tuple[_Scale, _Scores], parts: list[tuple[Doubles, np.ndarray]]) -> PValues:
    """Aspects are corrected by the least p-value, and items by the largest score (Westfall and Young, 1993)."""
    real, (by_chance, reached) = observed[1], zip(*parts, strict=True)
    statistics = np.vstack([real.aspects, *by_chance])
    alone = np.column_stack([_share_at_least(column, column) for column in statistics.T])
    aspects = _share_at_least(-alone.min(axis=1), -alone[0])
    order, items = (
        np.argsort(real.items, kind="stable")[::-1],
        (1 + np.sum(reached, axis=0)) / len(statistics),
    )
    items[order] = np.maximum.accumulate(items[order])
    # No item is named where the values cannot be told apart at all.
    return PValues(aspects, real.items, np.maximum(items, aspects.min()))


def _share_at_least(values: Doubles, bounds: Doubles) -> Doubles:
    return np.asarray((len(values) - np.sort(values).searchsorted(bounds)) / len(values))
