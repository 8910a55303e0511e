"""TripletBoost and the ratings rule as published (Perrot and von Luxburg, 2019), with no shortcuts."""

from collections import Counter

import numpy as np


def boost_round(weights, y, sides, votes="shared", rate=0.2):
    """Return the next weights, the two sides' votes, and the normaliser.

    `y` is +1 or -1 by item and label. `sides` is +1 for the items nearer to the pair's first, -1 for
    those nearer to its second, and 0 where the classifier abstains.
    """
    smoothing = 1 / len(y)
    on_side = np.array([sides > 0, sides < 0])
    having = on_side @ (weights * (y > 0))
    lacking = on_side @ (weights * (y < 0))
    if votes == "shared":
        right, wrong = np.maximum(having, lacking).sum(), np.minimum(having, lacking).sum()
        alpha = np.log((right + smoothing) / (wrong + smoothing)) / 2
        cast = alpha * np.where(having > lacking, 1, -1)
    else:
        cast = rate * np.log((having + smoothing) / (lacking + smoothing)) / 2
    weights = weights * np.exp(-y * (on_side.T @ cast))
    normaliser = weights.sum()
    return weights / normaliser, cast, normaliser


def draw_pair(weights, label_sets, rng):
    """Draw one item by its summed weight, then one with another label set likewise."""
    summed = weights.sum(axis=1)
    first = rng.choice(len(summed), p=summed / summed.sum())
    summed = summed * (label_sets != label_sets[first])
    return first, rng.choice(len(summed), p=summed / summed.sum())


def scores(all_sides, all_votes):
    """Sum the votes of the classifiers that do not abstain."""
    return sum(
        np.outer(sides > 0, cast[0]) + np.outer(sides < 0, cast[1])
        for sides, cast in zip(all_sides, all_votes, strict=True)
    )


def table_sides(rows, counts=None):
    """Return sides(anchors, j, k) by the majority of the rows (anchor, near, far)."""
    tally = Counter()
    for row, count in zip(rows, [1] * len(rows) if counts is None else counts, strict=True):
        tally[tuple(row)] += int(count)
    return lambda anchors, j, k: np.sign([tally[i, j, k] - tally[i, k, j] for i in anchors])


def ratings_answer(by_user, near1, near2, far1, far2):
    """Take the majority of the users who rated all the items. `by_user` holds dicts of ratings."""
    lead = 0
    for rated in by_user:
        if {near1, near2, far1, far2} <= rated.keys():
            near, far = abs(rated[near1] - rated[near2]), abs(rated[far1] - rated[far2])
            lead += int(near < far) - int(far < near)
    return np.sign(lead)


def ratings_sides(matrix, j, k):
    """Give every item's side from a dense table (user, item) that holds NaN where unrated."""
    rated = matrix[~np.isnan(matrix[:, j] + matrix[:, k])]
    to_j, to_k = np.abs(rated - rated[:, [j]]), np.abs(rated - rated[:, [k]])
    sides = np.sign((to_j < to_k).sum(axis=0) - (to_k < to_j).sum(axis=0))
    sides[[j, k]] = 0
    return sides


def space_sides(space, items, first, second):
    """+1 for each of the items that the space's fit puts nearer to `first`, and -1 for the others."""
    means, doubts = space.embedding_.to_numpy(), space._model.variances.sum(axis=1)
    points = means[list(items)]

    def farness(item):
        if space.similarity_ == "dot":
            return -points @ means[item]
        return np.square(points - means[item]).sum(axis=1) + doubts[item]

    return np.where(farness(first) <= farness(second), 1, -1)
