"""Whether another study would find the same non-negative dimensions."""

import numpy as np

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.hashing import derived_seed
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.comparisons import Comparisons
from dcomp.models.space import tuning
from dcomp.models.space.fitting import refits
from dcomp.models.space.posterior import Posterior


def stability_of(posterior: Posterior, table: Comparisons, seed: int) -> Doubles:
    """Each dimension's correlation with its match in a refit to resampled questions, averaged over such refits."""
    ours = Shared(posterior.for_items(table.items).means, "means").node()
    seeds = [derived_seed(seed, number) for number in range(tuning.STABILITY_RESAMPLES)]
    with refits(table, posterior, seed, by_rater=False) as refit:
        matches = [task("match-dimensions", _matches, ours, refit(each)) for each in seeds]
        return np.asarray(np.mean(compute(matches, "Resampling the answers"), axis=0))


def _matches(ours: Floats, other: Posterior) -> Doubles:
    """Each of the other's dimensions matches only one of ours, or two halves of it would both pass for stable."""
    from scipy.optimize import linear_sum_assignment

    answered = other.answers > 0
    correlations = _standardised(ours[answered]).T @ _standardised(other.means[answered])
    rows, columns = linear_sum_assignment(correlations, maximize=True)
    return np.bincount(rows, np.clip(correlations[rows, columns], 0, 1), ours.shape[1]).astype(float)


def _standardised(means: Floats) -> Doubles:
    centred = means - means.mean(axis=0, dtype=float)
    return np.asarray(centred / (np.linalg.norm(centred, axis=0) + 1e-20))
