"""How closely each rater follows the space of the other raters."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import task
from dcomp.base.statistics.accuracy import beats_chance
from dcomp.base.statistics.intervals import wilson
from dcomp.data.table.block import Block
from dcomp.models.space.guessing import rough_space, tuning
from dcomp.models.space.guessing.lapses import lapse_rates
from dcomp.models.space.guessing.rough_space import N_SUMS, PredictionSums, raters_of
from dcomp.models.space.posterior import Posterior

Mask = NDArray[np.bool_]

MOST_ROWS_TO_FIT = 2**20
_MOST_ROWS_TO_PREDICT = 2**21


class Attention(NamedTuple):
    """`PredictionSums`, and what follows from them. Attention is 0 for a guesser, and 1 if the space is just right.

    Attributes:
        options: of a question.
        overlap: how many rows count as one independent answer.
    """

    predicted: PredictionSums
    options: int
    overlap: float

    @property
    def value(self) -> Doubles:
        return _ratio(self.predicted.earned, self.predicted.due)

    @property
    def error(self) -> Doubles:
        """The standard error of a guesser's value. That of a careful rater is about the same, or less."""
        return np.sqrt(_ratio(self.overlap / self.options, self.predicted.due))

    @property
    def accuracy(self) -> Doubles:
        return _ratio(self.predicted.right, self.predicted.answers)

    def interval(self) -> tuple[Doubles, Doubles]:
        return wilson(self.accuracy, self.predicted.answers / self.overlap)

    def of(self, raters: Mask) -> "Attention":
        """These raters taken as one."""
        return self._replace(
            predicted=PredictionSums(
                *(sums[..., raters].sum(axis=-1, keepdims=True) for sums in self.predicted)
            )
        )

    @property
    def has_signal(self) -> bool:
        """Whether the raters are predicted beyond chance: all together, or a few of them clearly."""
        everyone, leads = (
            self.of(self.predicted.answers > 0),
            (self.value / self.error)[self.predicted.due > 0],
        )
        # Folds train on each other's answers, which doubles the variance of their sum under noise.
        together = beats_chance(everyone.value[0], math.sqrt(2) * everyone.error[0])
        # The square of a standard normal's positive part has the mean 1/2 and the variance 5/4.
        excess = np.square(np.maximum(leads, 0)).sum() - len(leads) / 2
        return bool(together or beats_chance(excess, math.sqrt(2 * 1.25 * max(len(leads), 10))))

    @property
    def opposite(self) -> Mask:
        """The raters who seem to answer the opposite question. They do not guess, and no space follows them."""
        return np.asarray(beats_chance(-self.value, self.error) & self.has_signal)

    def lapses(self) -> Doubles:
        """By rater, the lapse rate and the ends of its interval. Without a signal, nothing tells guesses apart."""
        offered, picked = (each.T * self.has_signal / self.overlap for each in self.predicted[-2:])
        return lapse_rates(offered, picked, self.options)

    def low(self, share: float, errors: float) -> Mask:
        """The raters who are below this share of the attention of the rest, and clearly below the rest."""
        low = np.zeros(len(self.value), bool)
        while self.has_signal:
            usual = self.of(~low).value[0]
            more = ~low & (self.value < share * usual) & (self.value < usual - errors * self.error)
            if not more.any():
                break
            low |= more
        return low


def _ratio(above: Doubles | float, below: Doubles) -> Doubles:
    return np.asarray(np.divide(above, below, out=np.full(len(below), np.nan), where=below > 0))


def share_to_fit(n_rows: int, n_items: int, exact: bool) -> float:
    """It is 0 where so thin a sample would teach a space nothing, at a high price."""
    wanted = tuning.ROWS_AN_ITEM_TO_FIT * n_items
    most = max(MOST_ROWS_TO_FIT, 2 * wanted) if exact else MOST_ROWS_TO_FIT
    return 1.0 if n_rows <= most else most / n_rows * (wanted <= most)


def shares_to_predict(rows: NDArray[np.int64], exact: bool) -> Doubles:
    """Each rater gets an equal part of a bounded number of rows."""
    if exact or rows.sum() <= _MOST_ROWS_TO_PREDICT:
        return np.ones(len(rows))
    return np.minimum(
        1, max(_MOST_ROWS_TO_PREDICT / len(rows), tuning.FEWEST_ROWS_A_RATER) / np.maximum(rows, 1)
    )


def deal(rows: NDArray[np.int64], share: float, trusted: Mask) -> NDArray[np.intp]:
    """Each rater's fold. The last code stands for rows without a rater, which are in none.

    Half of a large sample teaches a space enough. Dealing by size keeps the busiest trusted raters apart.
    """
    n_folds = 5 if share == 1 and rows.sum() <= MOST_ROWS_TO_FIT / 4 else 2
    return np.append(np.argsort(np.argsort(-(rows * trusted)[:-1], kind="stable")) % n_folds, -1)


def others_spaces(sample: Delayed, folds: Delayed, n_folds: int, kind: str, n_items: int) -> list[Delayed]:
    """For each fold, the space of the raters outside it."""
    return [
        task("fit-others", partial(_fit_without, fold, kind, n_items), sample, folds)
        for fold in range(n_folds)
    ]


def _fit_without(
    fold: int, kind: str, n_items: int, sample: Block, folds: NDArray[np.intp]
) -> Posterior | None:
    own = folds[raters_of(sample)]
    return rough_space.fit(sample.take((own != fold) & (own >= 0)), kind, n_items)


def predict_by_others(
    block: Block, kind: str, folds: NDArray[np.intp], spaces: Sequence[Posterior | None]
) -> Doubles:
    own, total = folds[raters_of(block)], np.zeros((N_SUMS, len(folds)))
    for fold, space in enumerate(spaces):
        total += rough_space.sum_predictions(block.take(own == fold), kind, space, len(folds))
    return total
