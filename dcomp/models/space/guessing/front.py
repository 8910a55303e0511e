"""The passes that judge each rater by spaces which never saw the answers that they predict.

The lapse rates inside a fit serve prediction: they also take up its misfit, and any view that it does not follow.
Users are shown these instead, and they bound those of a scale.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import fact
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks, question_columns
from dcomp.data.table.groups import Labels, find_labels
from dcomp.data.table.ids import codes_of
from dcomp.data.table.kinds import CHOICES, RATER, n_options
from dcomp.data.table.purposes import lacks_random_share, random_share
from dcomp.models.space.guessing import attention, tuning
from dcomp.models.space.guessing.attention import Attention, Mask
from dcomp.models.space.guessing.lapses import in_thin_table
from dcomp.models.space.guessing.rough_space import PredictionSums, coded, overlap_in, raters_of, thinned
from dcomp.models.space.guessing.views import Suspects, own_views
from dcomp.models.space.posterior import Posterior

Counts = NDArray[np.int64]


class Guessing(NamedTuple):
    """Arrays by the code that `raters` gives. The last code stands for rows without a rater.

    Attributes:
        by_others: how the space of the other raters predicts each.
        by_own_view: the accuracy of a space of like-minded raters, or of the rater alone, where that does better.
        lapses: the lapse rate by the better of the two, and the ends of its 95% interval. NaN where neither tells.
    """

    raters: Labels
    rows: Counts
    votes: Counts
    by_others: Attention
    by_own_view: Doubles
    lapses: Doubles

    def lapses_of(self, raters: pd.Index) -> Doubles:
        return self.lapses[codes_of(self.raters.index, raters)]

    @property
    def highest_lapses(self) -> Doubles:
        """The largest share of each rater's answers that may be guesses. Opposite answers are none."""
        return np.where(self.by_others.opposite, 0.0, np.nan_to_num(self.lapses[:, 2], nan=1.0))


def guessing_in(answers: Comparisons, *, exact: bool = False) -> Guessing:
    """Of a table that names its raters. It is found once for a table."""

    def find() -> Guessing:
        # BLAS threads would spin beside Dask's, and round their sums by their number.
        with threadpool_limits(1, "blas"):
            return _found(answers.to_kind("triplet" if answers.asked == CHOICES else answers.asked), exact)

    return fact(answers, "guessing" + " in all rows" * exact, find)


def _found(answers: Comparisons, exact: bool) -> Guessing:
    raters, n_items = compute(find_labels(answers, RATER), "Listing raters"), len(answers.items)
    labels, share = Shared(raters, "raters"), attention.share_to_fit(answers.n_rows, n_items, exact)
    (rows, votes), sample = _count_and_sample(answers, labels, np.full(len(raters), share))
    study = _Study(answers, exact, labels, rows, sample, share)
    others = study.by_others(study.named)
    if lacks_random_share(answers):
        unknown = np.full((len(raters), 3), np.nan)
        return Guessing(raters, rows, votes, others, unknown[:, 0], unknown)

    # Guessers blur the others' space, and two views blend in it. So it is fitted again if either is common.
    lapses = others.lapses()
    if study.are_many(guessers := lapses[:, 0] > tuning.GUESSER):
        others = study.by_others(~guessers)
        lapses = others.lapses()
    views = study.by_own_views(others, lapses)
    if study.are_many(apart := views.accuracy >= 0) and study.are_many(rest := ~apart & ~guessers):
        others = study.by_others(rest)
        lapses = others.lapses()
        views = study.by_own_views(others, lapses)

    lapses = np.where(views.accuracy[:, None] >= 0, views.lapses(), lapses)
    lapses[others.opposite] = np.nan
    if rows.sum() < tuning.ROWS_AN_ITEM_TO_FIT * n_items:
        lapses = in_thin_table(lapses)
    return Guessing(raters, rows, votes, others, views.accuracy, lapses)


class _Study(NamedTuple):
    """A table with each rater's number of rows, and a `sample` that holds this `share` of them."""

    answers: Comparisons
    exact: bool
    labels: Shared
    rows: Counts
    sample: Block
    share: float

    @property
    def named(self) -> Mask:
        return np.arange(len(self.rows)) < len(self.rows) - 1

    def are_many(self, raters: Mask) -> bool:
        share = self.rows[raters & self.named].sum() / max(self.rows[self.named].sum(), 1)
        return bool(tuning.SHARE_TO_FIT_AGAIN <= share < 1)

    def by_others(self, trusted: Mask) -> Attention:
        """The spaces learn only from the `trusted` raters."""
        answers, kind, sample = self.answers, self.answers.kind, self.sample
        folds = attention.deal(self.rows, self.share, trusted)
        dealt, taught = (
            Shared(folds, "folds").node(),
            Shared(sample.take(trusted[raters_of(sample)]), "items").node(),
        )
        spaces = attention.others_spaces(taught, dealt, folds.max() + 1, kind, len(answers.items))
        # On a chosen question, even a careful rater may disagree with others.
        fair = answers if lacks_random_share(answers) else random_share(answers, with_shared=True)
        parts = map_blocks(
            fair,
            "predict-raters",
            partial(_predict, kind),
            self.labels.node(),
            Shared(attention.shares_to_predict(self.rows, self.exact), "shares").node(),
            dealt,
            *spaces,
            carried=[RATER, *question_columns(fair)],
        )
        sums = compute(tree_reduce("add-raters", sum, parts), "Predicting raters")
        return Attention(PredictionSums.of(sums), n_options(kind), overlap_in(sample, kind))

    def by_own_views(self, others: Attention, lapses: Doubles) -> Attention:
        """It takes a pass only if the sample has too few of the suspects' rows."""
        suspects = Suspects.of(others, lapses[:, 0], self.named & ~others.opposite)
        tried, sample, n_items = suspects.everyone, self.sample, len(self.answers.items)
        enough = max(tuning.SUSPECT_ROWS_AN_ITEM * n_items, tuning.ROWS_A_SUSPECT * tried.sum())
        if 0 < self.share < 1 and 0 < self.share * self.rows[tried].sum() < enough:
            shares = tried * (attention.MOST_ROWS_TO_FIT / tried.sum() / np.maximum(self.rows, 1))
            sample = _count_and_sample(self.answers, self.labels, shares)[1]
        return own_views(sample.take(tried[raters_of(sample)]), suspects, others, self.answers.kind, n_items)


def _predict(
    kind: str,
    block: Block,
    raters: Labels,
    shares: Doubles,
    folds: NDArray[np.intp],
    *spaces: Posterior | None,
) -> Doubles:
    some = thinned(coded(block, raters.codes(block)), kind, shares)
    return attention.predict_by_others(some.carrying([RATER]), kind, folds, spaces)


def _count_and_sample(answers: Comparisons, labels: Shared, shares: Doubles) -> tuple[Counts, Block]:
    work, carried = partial(_count, answers.kind), [RATER, *question_columns(answers)]
    parts: list[Delayed] = map_blocks(
        answers, "sample-raters", work, labels.node(), Shared(shares, "shares").node(), carried=carried
    )
    counts, sample = compute(tree_reduce("sample-raters", _added, parts), "Sampling raters")
    return counts, sample


def _count(kind: str, block: Block, raters: Labels, shares: Doubles) -> tuple[Counts, Block]:
    """Each rater's rows and votes, and a sample."""
    codes = raters.codes(block)
    counts = np.tile(np.bincount(codes, minlength=len(raters)), (2, 1))
    if block.counts is not None:
        np.add.at(counts[1], codes, block.counts - 1)
    return counts, thinned(coded(block, codes), kind, shares)


def _added(parts: list[tuple[Counts, Block]]) -> tuple[Counts, Block]:
    counts, samples = zip(*parts, strict=True)
    return np.sum(counts, axis=0), Block.joined(samples)
