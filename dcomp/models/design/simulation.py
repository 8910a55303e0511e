"""Learning curves of simulated studies, for planning before there are any answers.

Items are Gaussian points. A rater picks by a softmax over the distances, so close calls are the ones that go wrong.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import softmax

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import compute, task
from dcomp.data.table.kinds import KINDS
from dcomp.data.table.questions import picked_first
from dcomp.models.design.questions import Questions, uniform
from dcomp.models.space.fitting import (
    fit_arrays,
    simulation_recipe,
)

ANSWERS_AN_ITEM = 5 * 2 ** np.arange(9)
# Accuracy depends on the answers for each item, and hardly on the number of items.
MOST_SIMULATED_ITEMS = 150
_FRESH_QUESTIONS = 10_000


def simulated_curves(kind: str, n_items: int, studies: Sequence[tuple[int, float]], seed: int) -> Doubles:
    """For each number of dimensions and share of wrong answers, the accuracy from each of `ANSWERS_AN_ITEM`."""
    n_items = min(n_items, MOST_SIMULATED_ITEMS)
    runs = [
        [
            task("simulate-study", _accuracy, kind, n_items, *study, int(size), seed)
            for size in ANSWERS_AN_ITEM
        ]
        for study in studies
    ]
    # More answers never hurt, so a dip is the simulation's own noise.
    return np.maximum.accumulate(np.array(compute(runs, "Simulating")), axis=1)


def _accuracy(
    kind: str, n_items: int, dimensions: int, wrong: float, answers_an_item: int, seed: int
) -> float:
    random = np.random.default_rng([seed, dimensions])
    points, fresh = (
        random.normal(size=(n_items, dimensions)),
        uniform(kind, n_items, _FRESH_QUESTIONS, random),
    )
    appeal = _appeal(points, kind, fresh)
    sharpness = brentq(
        lambda each: 1 - softmax(each * appeal, axis=0).max(axis=0).mean() - wrong, 0, 1e6, rtol=1e-3
    )
    asked = uniform(kind, n_items, answers_an_item * n_items, random)
    noisy = sharpness * _appeal(points, kind, asked)
    picked = (noisy + random.gumbel(size=noisy.shape)).argmax(axis=0).astype(np.int8)
    rows, recipe = (
        np.column_stack(picked_first(list(asked.T), picked, kind)),
        partial(simulation_recipe, dimensions),
    )
    fitted = fit_arrays(recipe, kind, n_items, rows, np.ones(len(rows), np.float32), seed=seed)
    predicted = _appeal(fitted.means, kind, fresh).argmax(axis=0)
    return float(softmax(sharpness * appeal, axis=0)[predicted, np.arange(len(fresh))].mean())


def _appeal(points: NDArray[np.floating], kind: str, questions: Questions) -> Doubles:
    """By option and question."""
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    pairs = KINDS[kind].pair_of_option
    gaps = np.array([distances[questions[:, one], questions[:, two]] for one, two in pairs])
    return gaps if KINDS[kind].farthest else -gaps
