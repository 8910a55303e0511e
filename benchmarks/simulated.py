"""Simulated items with a known truth, for the largest runs."""

import numpy as np
import pandas as pd

import dcomp

CLUSTERS, FLIP = 10, 0.1


def clustered_points(n_items, seed=0):
    """An oracle of points around ten centres, and each item's centre."""
    rng = np.random.default_rng(seed)
    centres = rng.integers(CLUSTERS, size=n_items)
    points = 4 * np.eye(CLUSTERS)[centres] + rng.normal(size=(n_items, CLUSTERS))
    return dcomp.oracles.Points(points), pd.Series(centres, name="label").rename_axis("item")
