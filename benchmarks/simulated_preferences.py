"""Simulated preferences and difference judgements, with their true scales."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr


def votes(
    seed,
    n_items=30,
    n_rows=3000,
    *,
    spread=1.0,
    tie_odds=0.0,
    bias=0.0,
    n_raters=0,
    guessers=0.0,
    guessed_side=None,
    lapse=0.0,
    taste=0.0,
    unequal=0.0,
):
    """Rows of winner, loser, tie, position and rater, and the true scores.

    `guessers` is the share of raters who flip coins, and `lapse` the share of the others' answers that are flips.
    With `guessed_side`, 1 or 2, those guesses all go to that side.
    `taste` is the standard deviation of each rater's own scores around the true ones. `unequal` is that of the
    logarithm of how often each item and each rater comes up.
    """
    random = np.random.default_rng(seed)
    truth = random.normal(size=n_items) * spread
    truth -= truth.mean()

    def drawn(size, shape):
        weights = np.exp(random.normal(size=size) * unequal)
        return random.choice(size, shape, p=weights / weights.sum())

    left, right = drawn(n_items, (2, n_rows))
    right = np.where(left == right, (left + random.integers(1, n_items, n_rows)) % n_items, right)
    rater = drawn(max(n_raters, 1), n_rows)
    lead = truth[left] - truth[right] + bias
    if taste:
        own = random.normal(size=(n_raters, n_items)) * taste
        lead += own[rater, left] - own[rater, right]
    guesses = (rater < guessers * n_raters) | (random.random(n_rows) < lapse)
    root = np.exp(np.where(guesses, {None: 0, 1: 40, 2: -40}[guessed_side], lead) / 2)
    point = random.random(n_rows) * (root + 1 / root + tie_odds)
    right_won = point > root + tie_odds
    frame = pd.DataFrame(
        {"winner": np.where(right_won, right, left), "loser": np.where(right_won, left, right)}
    )
    if tie_odds:
        frame["tie"] = (point > root) & ~right_won
    if bias:
        frame["position"] = 1 + right_won
    return frame.assign(rater=rater) if n_raters else frame, truth


def two_camps(seed, share, correlation, n_raters=20, n_rows=6000, n_items=30):
    """Careful raters, of whom a `share` has other scores, which correlate so with the rest's. And the scale of all."""
    random = np.random.default_rng(seed)
    usual, apart = random.normal(size=(2, n_items))
    other = correlation * usual + np.sqrt(1 - correlation**2) * apart
    own = np.where(np.arange(n_raters)[:, None] < share * n_raters, other, usual)
    left, rater = random.integers(n_items, size=n_rows), random.integers(n_raters, size=n_rows)
    right = (left + random.integers(1, n_items, n_rows)) % n_items
    left_won = own[rater, left] - own[rater, right] + random.logistic(size=n_rows) > 0
    winner, loser = np.where(left_won, [left, right], [right, left])
    frame = pd.DataFrame({"winner": winner, "loser": loser, "rater": rater})
    return frame, scale_of(expit(own[:, :, None] - own[:, None]).mean(axis=0))


def scale_of(shares):
    """The scores that best fit a matrix of each pair's true share of wins."""
    scores = np.zeros(len(shares))
    for _ in range(200):
        scores += 4 * (shares - expit(scores[:, None] - scores)).mean(axis=1)
    return scores


def rankings(seed, n_items=30, n_trials=500, size=4):
    """Rows of items from the best to the worst, by the model of Plackett and Luce, and the true scores."""
    random = np.random.default_rng(seed)
    truth = random.normal(size=n_items)
    shown = random.random((n_trials, n_items)).argsort(axis=1)[:, :size]
    order = np.argsort(-truth[shown] - random.gumbel(size=shown.shape), axis=1)
    return np.take_along_axis(shown, order, axis=1), truth - truth.mean()


def differences(seed, n_levels=11, size=4, repeats=1):
    """Every triad or quadruple of levels in the layout of R's MLDS, and the true scale: a power law."""
    random = np.random.default_rng(seed)
    truth = np.linspace(0, 1, n_levels) ** random.uniform(0.5, 2.5) * random.uniform(5, 10)
    levels = np.array(list(itertools.combinations(range(n_levels), size)) * repeats)
    lower, upper = np.diff(truth[levels[:, :2]])[:, 0], np.diff(truth[levels[:, -2:]])[:, 0]
    frame = pd.DataFrame(levels + 1, columns=[f"S{place + 1}" for place in range(size)])
    return frame.assign(resp=(random.random(len(levels)) < ndtr(upper - lower)).astype(int)), truth
