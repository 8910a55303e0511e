"""The share of each rater's answers that are guesses, from the options that a space held to be unlikely.

An option whose log odds lie d below those of a guess among k is picked with the probability
(1 - lapse) / (1 + (k - 1) exp(slope d)) + lapse / k. A vague rater or a poor space lowers the slope, but only
guesses leave a floor. Raters share a distribution of slopes and one of lapse rates, which are fitted to all of them
(empirical Bayes). Where few options are clearly wrong, slope and lapse rate trade off, and the intervals are wide.
"""

import itertools

import numpy as np

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.statistics.intervals import LEVEL
from dcomp.models.space.guessing import tuning

_EDGES = np.linspace(0, 1, 51)
_LAPSES = (_EDGES[1:] + _EDGES[:-1]) / 2
_LOG_SLOPES = np.linspace(-2.0, 2.0, 33)
_SHARED_LOG_SLOPES = np.linspace(-1.3, 1.3, 27)
# Lapse rates come from a mixture of these beta distributions, with these prior counts. Most raters are careful.
_BETAS = np.array([(1, 40), *((1 + step, 11 - step) for step in range(11)), (40, 1)])
_PRIOR_COUNTS = np.array([0.4, 0.4, 0.3, 0.2, *[0.1] * 8, 0.4])
_EM_STEPS = 30
_RATERS_AT_ONCE = 500


def lapse_rates(offered: Doubles, picked: Doubles, options: int) -> Doubles:
    """A row for each rater: the posterior mean and its 95% interval, or NaN without any option.

    `offered` and `picked` count options, by rater and by the groups of `tuning.DEPTHS`.
    """
    found, judged = np.full((len(offered), 3), np.nan), np.flatnonzero(offered.any(axis=1))
    if not len(judged):
        return found
    some = judged[:: len(judged) // _RATERS_AT_ONCE + 1]
    slopes, lapses, weights = _priors(_likelihoods(offered[some], picked[some], options), offered[some].sum())
    for start in range(0, len(judged), _RATERS_AT_ONCE):
        rows = judged[start : start + _RATERS_AT_ONCE]
        under_each = _likelihoods(offered[rows], picked[rows], options) @ slopes.T * lapses.T
        posterior = (under_each / under_each.sum(axis=1, keepdims=True)) @ weights
        found[rows] = _summary(posterior)
    return found


def in_thin_table(rates: Doubles) -> Doubles:
    """Among few answers, a space can put whole regions in the wrong place, which leaves a floor as guesses do.

    So the intervals allow that the careful raters' floor is all the space's.
    """
    if np.isnan(rates).all():
        return rates
    rate, low, high = rates.T
    floor = np.nanquantile(rate, 0.25)
    low = np.maximum((low - floor) / (1 - floor), 0)
    return np.column_stack([np.where(high - low > tuning.WIDEST_INTERVAL, np.nan, rate), low, high])


def _likelihoods(offered: Doubles, picked: Doubles, options: int) -> Doubles:
    """By rater, lapse rate and slope, relative to the rater's highest."""
    attentive = 1 / (1 + (options - 1) * np.exp(np.outer(np.exp(_LOG_SLOPES), tuning.DEPTHS)))
    chances = (1 - _LAPSES[:, None, None]) * attentive + _LAPSES[:, None, None] / options
    chances = chances.reshape(-1, len(tuning.DEPTHS)).T
    logs = picked @ np.log(chances) + (offered - picked) @ np.log1p(-chances)
    logs = np.maximum(logs - logs.max(axis=1, keepdims=True), -200)
    return np.asarray(np.exp(logs).reshape(len(offered), len(_LAPSES), -1))


def _priors(likelihoods: Doubles, n_options: float) -> tuple[Doubles, Doubles, Doubles]:
    """Candidate distributions of the slopes, the likeliest one of the lapse rates for each, and their weights."""
    middles, spreads = np.array([*itertools.product(_SHARED_LOG_SLOPES, tuning.SLOPE_SPREADS)]).T
    slopes = _normalised(np.exp(-np.square((_LOG_SLOPES - middles[:, None]) / spreads[:, None]) / 2))
    betas = _normalised(_LAPSES ** (_BETAS[:, :1] - 1) * (1 - _LAPSES) ** (_BETAS[:, 1:] - 1))
    by_beta = (likelihoods @ slopes.T).transpose(2, 0, 1) @ betas.T
    shares = _normalised(np.tile(_PRIOR_COUNTS, (len(slopes), 1)))
    for _ in range(_EM_STEPS):
        by_rater = by_beta @ shares[:, :, None]
        shares = _normalised(shares * (by_beta / by_rater).sum(axis=1) + _PRIOR_COUNTS)
    evidence = np.log(by_rater).sum(axis=(1, 2)) + np.log(shares) @ _PRIOR_COUNTS
    evidence *= min(1, tuning.MOST_OPTIONS_FOR_THE_SLOPE / n_options)
    evidence -= np.square(middles / tuning.SLOPE_PRIOR) / 2
    return slopes, shares @ betas, _normalised(np.exp(evidence - evidence.max()))


def _summary(posterior: Doubles) -> Doubles:
    """The mean, and the outer edges of the cells that hold the central interval."""
    below, tail = posterior.cumsum(axis=1), (1 - LEVEL) / 2
    low, high = _EDGES[(below <= tail).sum(axis=1)], _EDGES[1:][(below < 1 - tail).sum(axis=1)]
    return np.column_stack([posterior @ _LAPSES, low, high])


def _normalised(weights: Doubles) -> Doubles:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
