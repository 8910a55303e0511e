"""Telling raters who see the items differently from those who guess.

The others' space predicts neither. But a consistent rater is predicted by a space of like-minded raters, or of
their own other answers.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.models.raters import rough_space, tuning
from dcomp.models.raters.attention import Attention, Mask
from dcomp.models.raters.rough_space import PredictionSums, raters_of


def consistent(
    sample: Block, suspects: Mask, others: Attention, kind: str, n_items: int, errors: float
) -> Doubles:
    """For each suspect who is consistent, the accuracy of the space that shows it. NaN for all other raters.

    One space follows one point of view. So the suspects whom it explains are set aside, and the rest tried again.
    """
    accuracy, shared = np.full(len(suspects), np.nan), Shared(sample)
    rows = np.bincount(raters_of(sample), minlength=len(suspects))

    def explains(camps: list[NDArray[np.intp]]) -> bool:
        work = partial(_cross_predictions, kind, n_items, len(suspects))
        tasks = [task("fit-peers", work, shared.node(), Shared(camp).node()) for camp in camps]
        before = np.isnan(accuracy).sum()
        for camp, sums in zip(camps, compute(tasks, "Comparing doubtful raters"), strict=True):
            peers = others._replace(predicted=PredictionSums(*sums))
            found = _predicted_better(peers, others, rows / rows[camp].sum(), errors)
            accuracy[found] = peers.accuracy[found]
        return bool(np.isnan(accuracy).sum() < before)

    def left() -> NDArray[np.intp]:
        return np.flatnonzero(suspects & np.isnan(accuracy) & (rows > 0))

    for _ in range(tuning.MOST_CAMPS):
        if len(left()) < 2 or not explains([left()]):
            break
    n_alone = min(tuning.MOST_ALONE, max(tuning.ITEMS_FOR_ALL_ALONE // n_items, 2))
    busiest = left()[np.argsort(-rows[left()], kind="stable")[:n_alone]]
    explains([np.array([rater]) for rater in busiest if rows[rater] >= tuning.ROWS_AN_ITEM_ALONE * n_items])
    return accuracy


def _cross_predictions(
    kind: str, n_items: int, n_raters: int, sample: Block, camp: NDArray[np.intp]
) -> Doubles:
    """Folds by question, so that a rater who repeats a guess does not look consistent."""
    block = sample.take(np.isin(raters_of(sample), camp))
    n_folds = 2 if len(block) >= tuning.ROWS_AN_ITEM_FOR_HALVES * n_items else 4
    folds = rough_space.hashes_of(block, kind) % np.uint64(n_folds)
    total = np.zeros((len(PredictionSums._fields), n_raters))
    for fold in range(n_folds):
        space = rough_space.fit(block.take(folds != fold), kind, n_items)
        total += rough_space.sum_predictions(block.take(folds == fold), kind, space, n_raters)
    return total


def _predicted_better(peers: Attention, others: Attention, own_share: Doubles, errors: float) -> Mask:
    """Beyond chance, and better than by the others, who also predict a half-attentive rater a little.

    A rater's folds train on each other, which widens the error by their share of the camp's answers.
    """
    beyond_chance = peers.value > errors * peers.error * np.sqrt(1 + own_share)
    return np.asarray(beyond_chance & (peers.interval()[0] > np.fmax(others.accuracy, 1 / peers.options)))
