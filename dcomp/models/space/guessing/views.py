"""Telling raters who see the items differently from those who guess.

The others' space predicts neither. But a consistent rater is predicted by a space of like-minded raters, or of
their own other answers.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.models.space.guessing import rough_space, tuning
from dcomp.models.space.guessing.attention import Attention, Mask
from dcomp.models.space.guessing.rough_space import N_SUMS, PredictionSums, raters_of


class Suspects(NamedTuple):
    """Raters who may have another view.

    Attributes:
        lapses: by the others' space. They are 1 if it predicts nobody, and 0 for raters who are not to be tried.
        lagging: those whom it predicts worse than the rest. A space that blends two views leaves no high lapse rates.
    """

    lapses: Doubles
    lagging: Mask

    @classmethod
    def of(cls, others: Attention, lapses: Doubles, eligible: Mask) -> "Suspects":
        lags = (others.of(eligible & ~(lapses > tuning.GUESSER)).value - others.value) / others.error
        lags[~eligible | (lapses > tuning.GUESSER)] = 0
        lagging = (lags > 0) & (lags > tuning.LAG_ERRORS).any() & others.has_signal
        return cls(
            np.where(eligible, np.nan_to_num(lapses, nan=not others.predicted.answers.any()), 0), lagging
        )

    @property
    def everyone(self) -> Mask:
        return np.asarray((self.lapses > tuning.TRIED_ALONE) | self.lagging)


def own_views(sample: Block, suspects: Suspects, others: Attention, kind: str, n_items: int) -> Attention:
    """The predictions of the raters whom another space predicts better than the others' does. The rest have none.

    One space follows one point of view. So the raters whom it explains are set aside, and the rest tried again.
    """
    lapses = suspects.lapses
    kept, shared = np.zeros((N_SUMS, len(lapses))), Shared(sample, "sample")
    rows = np.bincount(raters_of(sample), minlength=len(lapses))

    def explains(camps: list[NDArray[np.intp]]) -> bool:
        work = partial(_cross_predictions, kind, n_items, len(lapses))
        tasks = [task("fit-peers", work, shared.node(), Shared(camp, "raters").node()) for camp in camps]
        before = np.count_nonzero(kept[0])
        for camp, sums in zip(camps, compute(tasks, "Comparing doubtful raters"), strict=True):
            peers = others._replace(predicted=PredictionSums.of(sums))
            found = _predicted_better(peers, others, rows / rows[camp].sum())
            kept[:, found] = sums[:, found]
        return bool(np.count_nonzero(kept[0]) > before)

    def left(among: Mask) -> NDArray[np.intp]:
        return np.flatnonzero(among & (kept[0] == 0) & (rows > 0))

    for among in (lapses > tuning.TRIED_TOGETHER, suspects.lagging):
        for _ in range(tuning.MOST_CAMPS):
            if len(camp := left(among)) < 2 or not explains([camp]):
                break
    alone = left(lapses > tuning.TRIED_ALONE)
    alone = alone[rows[alone] >= tuning.ROWS_AN_ITEM_ALONE * n_items]
    n_alone = min(tuning.MOST_ALONE, max(tuning.ITEMS_FOR_ALL_ALONE // n_items, 2))
    explains([*alone[np.argsort(-(lapses * rows)[alone], kind="stable")[:n_alone], None]])
    return others._replace(predicted=PredictionSums.of(kept))


def _cross_predictions(
    kind: str, n_items: int, n_raters: int, sample: Block, camp: NDArray[np.intp]
) -> Doubles:
    """Folds by question, so that a rater who repeats a guess does not look consistent."""
    block = sample.take(np.isin(raters_of(sample), camp))
    n_folds = 2 if len(block) >= tuning.ROWS_AN_ITEM_FOR_HALVES * n_items else 4
    folds = rough_space.hashes_of(block, kind) % np.uint64(n_folds)
    total = np.zeros((N_SUMS, n_raters))
    for fold in range(n_folds):
        space = rough_space.fit(block.take(folds != fold), kind, n_items)
        total += rough_space.sum_predictions(block.take(folds == fold), kind, space, n_raters)
    return total


def _predicted_better(peers: Attention, others: Attention, own_share: Doubles) -> Mask:
    """Beyond chance, and better than by the others, who also predict a half-attentive rater a little.

    A rater's folds train on each other, which widens the error by their share of the camp's answers.
    """
    leads, rival = (
        peers.value / peers.error / np.sqrt(1 + own_share),
        np.fmax(others.accuracy, 1 / peers.options),
    )
    proven = (leads > tuning.VIEW_ERRORS) & (peers.interval()[0] > rival)
    return np.asarray(proven.any() & (leads > tuning.FOLLOWER_ERRORS) & (peers.accuracy > rival))
