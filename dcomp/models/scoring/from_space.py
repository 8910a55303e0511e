"""The graph that scores a fitted space.

Each task draws the coordinates of a run of items from the posterior and scores them. A score is the mean over the
draws, and their spread gives its interval. The posterior's mean would not do: it puts a rare item at the centre, where
it looks typical. An item is scored against its own connected part, since the answers say nothing of the others.
"""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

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
_ITEMS_IN_A_TASK = 2**17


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
    shared = Shared(posterior, "space").node()
    members = task("list-parts", _members, shared)
    whole = _moments(shared, members, n, n_draws, n_draws)
    checks = [
        _moments(Shared(half, "space-of-half").node(), members, n, n_draws, tuning.FEWEST_DRAWS)
        for half in halves
    ]
    return task("scores", partial(_report, scores), shared, whole, *checks)


class _Members(NamedTuple):
    """The placed items in the order of their parts, and where each part starts and the last one ends."""

    codes: NDArray[np.intp]
    bounds: NDArray[np.intp]


def _members(posterior: Posterior) -> _Members:
    (placed,) = np.nonzero(posterior.placed)
    codes = placed[np.argsort(posterior.parts[placed], kind="stable")]
    return _Members(codes, np.flatnonzero(np.diff(posterior.parts[codes], prepend=-1, append=-1)))


def _moments(
    posterior: Delayed, members: Delayed, n_items: int, budgeted_draws: int, n_draws: int
) -> Delayed:
    runs = []
    for start in range(0, n_items, _ITEMS_IN_A_TASK):
        draws = [
            task("score-draw", partial(_score_draw, budgeted_draws, seed, start), posterior, members)
            for seed in range(n_draws)
        ]
        runs.append(tree_reduce("add-draws", sum, draws, fan_in=4))
    return task("add-draws", partial(_from_sums, n_items, n_draws), members, runs)


def _from_sums(
    n_items: int, n_draws: int, members: _Members, runs: list[NDArray[np.float64]]
) -> ScoreMoments:
    means, squares = np.full((2, len(SCORES), n_items), np.nan)
    means[:, members.codes], squares[:, members.codes] = np.concatenate(runs, axis=2) / n_draws
    return ScoreMoments(means, np.maximum(squares - means**2, 0) * (n_draws + 1) / (n_draws - 1))


def _score_draw(
    n_draws: int, seed: int, start: int, posterior: Posterior, members: _Members
) -> NDArray[np.float64]:
    """The three scores of a run of the members, and their squares. Each draw takes other references."""
    (codes, bounds), n = members, len(posterior.items)
    stop = min(start + _ITEMS_IN_A_TASK, len(codes))
    found = np.full((len(SCORES), max(stop - start, 0)), np.nan)
    if start >= stop:
        return np.array([found, found])
    wanted = int(
        np.clip(tuning.DISTANCES_IN_ALL // (n * n_draws), tuning.FEWEST_REFERENCES, tuning.MOST_REFERENCES)
    )
    n_steps = max(tuning.TRIANGLES_IN_ALL // (n * min(wanted, n) * n_draws), tuning.FEWEST_STEPS)
    generator = np.random.default_rng([seed, start])
    # The run's parts may reach beyond it, and so may their references.
    edges = bounds[bounds.searchsorted(start, "right") - 1 : bounds.searchsorted(stop) + 1]
    parts = [
        (
            np.arange(max(low, start), min(high, stop)),
            low + generator.choice(high - low, min(wanted, high - low), False),
        )
        for low, high in itertools.pairwise(edges)
    ]
    needed = np.unique(np.concatenate([each for part in parts for each in part]))
    (drawn,) = posterior.take(codes[needed]).draws(1, int(generator.integers(2**63)))
    points = np.asarray(drawn.means, np.float32)
    for rows, references in parts:
        if len(references) >= 3:
            found[:, rows - start] = _score_points(
                points,
                needed.searchsorted(rows),
                needed.searchsorted(references),
                n_steps,
                posterior.link.dot,
            )
    return np.array([found, found**2])


def _score_points(
    points: Singles, rows: NDArray[np.intp], references: NDArray[np.intp], most_steps: int, dot: bool
) -> NDArray[np.float64]:
    """`rows` are consecutive."""
    r, others = len(references), points[references]
    n_steps = min(r // 2, most_steps)
    # Steps up to half the circle meet every pair. If r is even, the last meets its pairs twice.
    steps = np.arange(1, r if n_steps == r // 2 and r % 2 == 0 else n_steps + 1)
    sides = _dissimilarities(others, others, dot)[np.arange(r), (np.arange(r) + steps[:, None]) % r]
    found = []
    for some in np.array_split(rows, len(rows) * r // _DISTANCES_AT_ONCE + 1):
        distances = _dissimilarities(points[some], others, dot)
        (own,) = np.nonzero((references >= some[0]) & (references <= some[-1]))
        distances[references[own] - some[0], own] = np.nan
        found.append(score_against(distances, sides))
    return np.hstack(found)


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
    means, variances, scored = whole.means, whole.variances.copy(), ~np.isnan(whole.means[0])
    if halves and scored.any():
        known = (ScoreMoments(*(part[:, scored] for part in each)) for each in (whole, *halves))
        variances[:, scored] = checked_variances(*known)
    reach = Z * np.sqrt(variances)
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
