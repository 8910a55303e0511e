"""Whether a table's counted scores are nearer the truth than those of its space.

Counts err by sampling, and wrong answers pull them together. A space errs where its shape cannot follow the items.
A line from the space's scores to the counts tells these apart: its slope is the pull, and the scatter about it,
beyond that of sampling, is the space's error.
"""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.statistics.intervals import trials_behind
from dcomp.models.scoring.selection import scores_in


def counts_are_closer(counted: pd.DataFrame, fitted: pd.DataFrame) -> bool:
    """Over all scores and groups. The questions must be a random sample."""
    both = counted.join(fitted.filter(like="_score").add_suffix("_fitted"))
    if (both.filter(like="_score").dropna(how="all").isna()).any(axis=None):
        return False
    labels = both.index.droplevel(-1).factorize()[0] if both.index.nlevels > 1 else np.zeros(len(both))
    errors = [
        _squared_errors(rows.dropna(), name)
        for _, rows in both.groupby(labels)
        for name in scores_in(counted)
    ]
    of_counts, of_space = np.sum(errors, axis=0)
    return bool(of_counts <= of_space)


def _squared_errors(both: pd.DataFrame, name: str) -> NDArray[np.float64]:
    """Those of the counts and of the space, summed over the items."""
    share, low, high, votes, fitted = (
        both[f"{name}_{part}"].to_numpy(float) for part in ("score", "low", "high", "n", "score_fitted")
    )
    n = len(share)
    if n < 3 or not fitted.var():
        return np.zeros(2)
    slope = float(np.clip(np.cov(share, fitted, bias=True)[0, 1] / fitted.var(), 0.1, 1))
    line = share.mean() + slope * (fitted - fitted.mean())
    # Asking all of an item's questions leaves only the noise of the answers.
    possible = math.comb(n - 1, 2) * (2 if name == "rank" else 1)
    unasked = np.maximum(1 / trials_behind(share, low, high) - 1 / possible, 0)
    sampling = (share * (1 - share) * (slope**2 * unasked + (1 - slope**2) / votes)).sum()
    scatter = np.square(share - line).sum()
    return np.array([np.square(line - fitted).sum() + sampling, max(scatter - sampling, 0) / slope**2])
