"""The likelihood with terms, and the statistics of `compare`, by their definitions."""

import itertools
import math

import numpy as np

from tests.reference.space import probability


def probability_with_terms(kind, row, points, link, lapse, logs):
    """`logs` has the logarithm of the sharpness, the shift of the lapse's log odds, and the weights' logarithms."""
    shifted = 1 / (1 + (1 - lapse) / lapse * math.exp(-logs[1]))
    view, gain = points * np.exp(logs[2:] / 2), link.gain * math.exp(logs[0])
    return probability(kind, row, view, link.dot, gain, link.power, shifted)


def slopes(function, at, step=1e-5):
    units = np.eye(at.size).reshape(-1, *at.shape) * step
    return np.reshape([(function(at + unit) - function(at - unit)) / (2 * step) for unit in units], at.shape)


def between_labels(scores, sizes, labels, best_step):
    sums = {
        label: (scores[labels == label].sum(axis=0), sizes[labels == label].sum()) for label in set(labels)
    }
    return sum(total.max() if best_step else total @ total / size for total, size in sums.values())


def within_raters(scores, sizes, raters, questions):
    """The statistic, and the size of the pairs."""
    centred, size = scores - np.outer(sizes, scores.sum(axis=0)) / sizes.sum(), sizes.sum()
    products = squares = pairs = 0
    for one, two in itertools.product(range(len(scores)), repeat=2):
        if raters[one] == raters[two] and questions[one] == questions[two]:
            squares += centred[one] @ centred[two]
        elif raters[one] == raters[two]:
            products += centred[one] @ centred[two]
            pairs += sizes[one] * sizes[two]
    return products / squares * size + pairs / size, pairs


def stepped_down(real, by_chance):
    """Each item's p-value against the largest score by chance among the items that do not score higher."""
    alone = [
        (1 + np.sum(by_chance[:, real <= score].max(axis=1) >= score)) / (1 + len(by_chance))
        for score in real
    ]
    return np.array(
        [max(p for p, other in zip(alone, real, strict=True) if other >= score) for score in real]
    )
