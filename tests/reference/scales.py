"""Scales by their definitions: a likelihood with a row for each vote, and a general optimiser."""

import numpy as np
from scipy.optimize import minimize
from scipy.stats import norm


def bradley_terry(winners, losers, ties, n_items, *, prior=0.0):
    """Scores with the mean 0, where a tie is half a win for each item."""

    def loss(scores):
        leads = scores[winners] - scores[losers]
        return np.sum(np.logaddexp(0, -leads) + ties * leads / 2) + prior * scores @ scores / 2

    scores = _lowest(loss, n_items)
    return scores - scores.mean()


def davidson(winners, losers, ties, sides, n_items, *, prior, side_prior, tie_prior):
    """The scores, the bias for the side shown first, and each row's probabilities of a win, a tie and a loss."""

    def chances(point):
        leads = point[winners] - point[losers] + point[-2] * sides
        odds = np.exp([leads / 2, np.full(len(leads), point[-1]), -leads / 2])
        return odds / odds.sum(axis=0)

    def loss(point):
        win, tie, _ = chances(point)
        return -np.log(np.where(ties, tie, win)).sum() + precisions @ point**2 / 2

    precisions = np.array([prior] * n_items + [side_prior, tie_prior])
    point = _lowest(loss, n_items + 2)
    return point[:-2], point[-2], chances(point)


def log_likelihood(cells, at):
    """Each rater's, averaged over the types that they may be of."""
    leads = at.scores[cells.codes] @ [1, -1] + at.bias * cells.side
    odds = np.array([np.exp(leads / 2), at.tie_odds[cells.rater], np.exp(-leads / 2)])
    careful = (odds / odds.sum(axis=0))[cells.outcome, np.arange(len(leads))]
    ties = at.guessed_ties[cells.rater]
    first_item = 0.5 + np.outer(cells.side, at.leans) / 2
    by_outcome = np.broadcast_arrays(
        (1 - ties[:, None]) * first_item, ties[:, None], (1 - ties[:, None]) * (1 - first_item)
    )
    chances = np.outer(careful, 1 - at.rates) + np.choose(cells.outcome[:, None], by_outcome) * at.rates
    return cells.votes @ (at.beliefs[cells.rater] * np.log(chances)).sum(axis=1)


def standard_errors(winners, losers, scores):
    """Of centred Bradley-Terry scores, from the dense Fisher information."""
    design = np.eye(len(scores))[winners] - np.eye(len(scores))[losers]
    chances = 1 / (1 + np.exp(-design @ scores))
    return np.sqrt(np.diag(np.linalg.pinv(design.T * (chances * (1 - chances)) @ design, hermitian=True)))


def mlds_design(levels):
    """For triads or quadruples of levels from 0, the second interval minus the first. Level 0 has no column."""
    rows = np.eye(levels.max() + 1)
    first, second = np.sort(levels[:, :2]), np.sort(levels[:, -2:])
    return (rows[second[:, 1]] - rows[second[:, 0]] - rows[first[:, 1]] + rows[first[:, 0]])[:, 1:]


def difference_scale(levels, second_is_larger):
    """A probit regression without an intercept (Knoblauch and Maloney, 2008)."""
    design = mlds_design(levels) * np.where(second_is_larger, 1, -1)[:, None]
    return np.append(0, _lowest(lambda scale: -norm.logcdf(design @ scale).sum(), design.shape[1]))


def _lowest(loss, size):
    return minimize(loss, np.zeros(size), method="BFGS", jac="3-point", options={"gtol": 1e-7}).x
