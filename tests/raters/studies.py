"""Simulated studies whose raters share no questions on purpose."""

import numpy as np
import pandas as pd


def sheet(rng, points, rater, n_trials, lapse):
    """One rater's triplet trials, as shown. A lapse is a guess, and a negative rate reverses every answer."""
    anchor, left, right = np.argsort(rng.random((n_trials, len(points))), axis=1)[:, :3].T
    to_left, to_right = (np.linalg.norm(points[anchor] - points[side], axis=1) for side in (left, right))
    picks_left = (to_left + 0.3 * rng.normal(size=n_trials) < to_right) ^ (lapse < 0)
    picks_left = np.where(rng.random(n_trials) < abs(lapse), rng.random(n_trials) < 0.5, picks_left)
    columns = {"anchor": anchor, "left": left, "right": right, "choice": np.where(picks_left, left, right)}
    return pd.DataFrame(columns).assign(rater=rater)


def study(seed=0, *, n_items=100, n_trials=300, lapse=0.1, dimensions=3, **raters):
    """A frame with so many raters of each sort, who are named by it: honest0, guesser0, minority0, reversed0."""
    rng = np.random.default_rng(seed)
    common, other = rng.normal(size=(2, n_items, dimensions))
    sorts = {
        "honest": (common, lapse),
        "guesser": (common, 1.0),
        "tired": (common, 0.4),
        "minority": (other, lapse),
        "reversed": (common, -lapse),
    }
    return pd.concat(
        sheet(rng, sorts[sort][0], f"{sort}{number}", n_trials, sorts[sort][1])
        for sort, count in raters.items()
        for number in range(count)
    ).reset_index(drop=True)
