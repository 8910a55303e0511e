"""The graph that scores a fitted space.

Each task draws coordinates from the posterior and scores them. A score is the mean over the draws, and their
spread gives its interval. The posterior's mean would not do: it puts a rare item at the centre, where it looks typical.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import task, tree_reduce
from dcomp.base.statistics.intervals import Z
from dcomp.base.storage.shared import Shared
from dcomp.errors import InputError
from dcomp.models.evidence.facts import Evidence
from dcomp.models.scoring import tuning
from dcomp.models.scoring.halves import ScoreMoments, checked_variances, fit_halves
from dcomp.models.scoring.scores_by_kind import SCORES
from dcomp.models.scoring.space_kernels import Singles, score_against
from dcomp.models.space.posterior import Posterior

_DISTANCES_AT_ONCE = 2**20


def score_evidence(evidence: Evidence, scores: Sequence[str]) -> Delayed:
    """The scores of a table's space, with intervals that are checked against halves of the table."""
    return score_posterior(evidence.posterior(), scores, fit_halves(evidence))


def score_posterior(posterior: Posterior, scores: Sequence[str], halves: Sequence[Posterior] = ()) -> Delayed:
    n = len(posterior.items)
    if n < 3:
        raise InputError(f"Scores need at least 3 items, but there are only {n}.")
    n_draws = int(
        np.clip(
            tuning.DISTANCES_IN_ALL // (n * tuning.FEWEST_REFERENCES), tuning.FEWEST_DRAWS, tuning.MOST_DRAWS
        )
    )
    checks = [_moments(Shared(half).node(), n_draws, tuning.FEWEST_DRAWS) for half in halves]
    shared = Shared(posterior).node()
    return task("scores", partial(_report, scores), shared, _moments(shared, n_draws, n_draws), *checks)


def _moments(posterior: Delayed, budgeted_draws: int, n_draws: int) -> Delayed:
    draws = [
        task("score-draw", partial(_score_draw, budgeted_draws, seed), posterior) for seed in range(n_draws)
    ]
    return task("add-draws", partial(_from_sums, n_draws), tree_reduce("add-draws", sum, draws, fan_in=4))


def _from_sums(n_draws: int, sums: NDArray[np.float64]) -> ScoreMoments:
    means = sums[0] / n_draws
    return ScoreMoments(means, np.maximum(sums[1] / n_draws - means**2, 0) * (n_draws + 1) / (n_draws - 1))


def _score_draw(n_draws: int, seed: int, posterior: Posterior) -> NDArray[np.float64]:
    """The three scores of each item, and their squares. Each draw of a large space takes other references."""
    n = len(posterior.items)
    if not posterior.found_signal:
        return np.full((2, len(SCORES), n), np.nan)
    (drawn,) = posterior.draws(1, seed)
    points, dot = np.asarray(drawn.means, np.float32), posterior.link.dot
    wanted = int(
        np.clip(tuning.DISTANCES_IN_ALL // (n * n_draws), tuning.FEWEST_REFERENCES, tuning.MOST_REFERENCES)
    )
    references = np.random.default_rng(seed).permutation(n)[:wanted]
    r = len(references)
    n_steps = min(r // 2, max(tuning.TRIANGLES_IN_ALL // (n * r * n_draws), tuning.FEWEST_STEPS))
    among = _dissimilarities(points[references], points[references], dot)
    # Steps up to half the circle meet every pair. If r is even, the last meets its pairs twice.
    steps = np.arange(1, r if n_steps == r // 2 and r % 2 == 0 else n_steps + 1)
    sides = among[np.arange(r), (np.arange(r) + steps[:, None]) % r]
    place = np.full(n, -1)
    place[references] = np.arange(r)
    parts = []
    for rows in np.array_split(np.arange(n), n * r // _DISTANCES_AT_ONCE + 1):
        distances = _dissimilarities(points[rows], points[references], dot)
        own = np.flatnonzero(place[rows] >= 0)
        distances[own, place[rows[own]]] = np.nan
        parts.append(score_against(distances, sides))
    found = np.hstack(parts)
    return np.array([found, found**2])


def _dissimilarities(first: Singles, second: Singles, dot: bool) -> Singles:
    """Numbers in the order of the distances."""
    products = first @ (-2 * second.T)
    if not dot:
        products += np.square(first).sum(axis=1)[:, None]
        products += np.square(second).sum(axis=1)
    return products


def _report(
    scores: Sequence[str], posterior: Posterior, whole: ScoreMoments, *halves: ScoreMoments
) -> pd.DataFrame:
    means = whole.means
    reach = np.sqrt(Z**2 * (checked_variances(whole, *halves) if halves else whole.variances))
    answers = np.rint(posterior.answers).astype(np.int64)
    columns: dict[str, Any] = {}
    for score in scores:
        mean, half = means[SCORES.index(score)], reach[SCORES.index(score)]
        columns |= {
            f"{score}_score": mean,
            f"{score}_low": np.maximum(mean - half, 0),
            f"{score}_high": np.minimum(mean + half, 1),
            f"{score}_n": answers,
        }
    return pd.DataFrame(columns, index=posterior.items.rename("item"))
