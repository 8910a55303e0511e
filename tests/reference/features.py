"""The log loss of answers under features that a change has moved."""

import numpy as np


def changed_log_loss(choices, points, changes, spherical, gain, lapse):
    moved, loss = points + changes, 0.0
    if spherical:
        moved = moved / np.linalg.norm(moved, axis=1, keepdims=True)
    for row, weight in zip(choices.codes, choices.weights, strict=True):
        offered = [(row[one], row[two]) for one, two in choices.pairs if row[two] >= 0]
        odds = np.exp([-choices.sign * gain * np.sum((moved[a] - moved[b]) ** 2) / 2 for a, b in offered])
        loss -= weight * np.log((1 - lapse) * odds[0] / odds.sum() + lapse / len(offered))
    return loss
