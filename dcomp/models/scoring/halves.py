"""A split-half check of the posterior variance of scores.

A posterior is only as right as its model. Where answers are sharper than the model expects, as on close calls
that are answered well, it is too wide. Two halves show that: their scores differ less than their posteriors say.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.data.table.resampling import hold_out
from dcomp.errors import DcompWarning
from dcomp.models.evidence.facts import Evidence
from dcomp.models.scoring import tuning
from dcomp.models.space.estimator import Space, model_of, posterior_of
from dcomp.models.space.posterior import Posterior


class ScoreMoments(NamedTuple):
    """Over posterior draws, by score and item."""

    means: NDArray[np.float64]
    variances: NDArray[np.float64]

    @property
    def explained(self) -> NDArray[np.float64]:
        """The share of each score's prior variance that the answers removed."""
        prior = self.means.var(axis=1, keepdims=True) + self.variances.mean(axis=1, keepdims=True)
        return np.asarray(np.clip(1 - self.variances / (prior + 1e-12), 0, 1))


def fit_halves(evidence: Evidence) -> list[Posterior]:
    """Two fits with the settings that the table's space chose, or none where they could not check it."""
    whole, n_items = evidence.posterior(), len(evidence.items)
    if not (
        whole.found_signal
        and tuning.FEWEST_HALVED_ITEMS <= n_items <= tuning.MOST_HALVED_ITEMS
        # Halves would lack the features.
        and model_of(evidence.space()).regression is None
        and evidence.space_is_of_these_questions
    ):
        return []
    halves = hold_out(evidence.answers, 0.5)
    if min(half.n_rows for half in halves) < n_items:
        return []
    settings: dict[str, Any] = {
        "similarity": "dot" if whole.link.dot else "distance",
        "prior_weight": whole.prior_weight,
    }
    with warnings.catch_warnings(action="ignore", category=DcompWarning):
        fitted = [posterior_of(Space(whole.n_components, **settings).fit(half)) for half in halves]
    return fitted if all(each.found_signal for each in fitted) else []


def checked_variances(whole: ScoreMoments, first: ScoreMoments, second: ScoreMoments) -> NDArray[np.float64]:
    """The variances of `whole`, scaled by as much as those of the halves are off.

    Both halves are drawn toward one prior. So a right posterior expects their squared difference to be the sum of
    their variances times the share that was explained. Variance that stems from the prior is left as it is.
    """
    squares = (first.means - second.means) ** 2 / (first.variances + second.variances + 1e-12)
    expected = (first.explained + second.explained).sum(axis=1) / 2
    factors = np.clip(
        squares.sum(axis=1) / (expected + 1e-12), tuning.LEAST_VARIANCE_FACTOR, tuning.MOST_VARIANCE_FACTOR
    )
    return np.asarray(whole.variances * (1 + (factors[:, None] - 1) * whole.explained))
