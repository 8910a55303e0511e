"""The definitions behind choosing questions."""

import numpy as np
from scipy.special import entr, softmax

PAIRS = {"triplet": [(0, 1), (0, 2)], "quadruplet": [(0, 1), (2, 3)]}


def mutual_information(posterior, kind, questions, n_draws=2000):
    """Between each question's answer and the coordinates, by draws from the posterior."""
    noise = np.random.default_rng(0).normal(size=(n_draws, *posterior.means.shape))
    points = posterior.means + np.sqrt(posterior.variances) * noise
    scores = []
    for one, two in PAIRS.get(kind, [(1, 2), (0, 2), (0, 1)]):
        x, y = points[:, questions[:, one]], points[:, questions[:, two]]
        squares = np.square(x - y).sum(axis=2) + 0.02
        scores.append(
            (x * y).sum(axis=2)
            if posterior.link.dot
            else -(squares**posterior.link.power) / posterior.link.power
        )
    sign = -1 if kind == "most-central" else 1
    chances = (1 - posterior.lapse) * softmax(
        sign * posterior.link.gain * np.array(scores), axis=0
    ) + posterior.lapse / len(scores)
    return entr(chances.mean(axis=1)).sum(axis=0) - entr(chances).sum(axis=0).mean(axis=0)


def race_scores(trials, item):
    """The mean over an item's distinct triplets of the share of their votes that it won."""
    offered = (trials["left"] == item) | (trials["right"] == item)
    own = trials[offered & ((trials["purpose"] == "random") | (trials["candidate"] == item))]
    won = own["choice"] == np.where(own["left"] == item, "left", "right")
    return won.groupby([own["anchor"], own["left"] + own["right"]]).mean().mean()
