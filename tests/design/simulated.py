"""Simulated raters for trial lists."""

import numpy as np
import pandas as pd

from dcomp.data.table.kinds import KINDS, SHOWN


def kind_of(trials):
    return next(kind for kind, columns in SHOWN.items() if columns[0] in trials)


def shown_in(trials):
    return trials[list(SHOWN[kind_of(trials)])].to_numpy()


def true_sides(points, kind, *shown):
    """For ids that are row numbers of `points`."""
    pairs = {"triplet": [(0, 1), (0, 2)], "quadruplet": [(0, 1), (2, 3)]}.get(kind, [(1, 2), (0, 2), (0, 1)])
    gaps = np.array([np.linalg.norm(points[shown[a]] - points[shown[b]], axis=1) for a, b in pairs])
    return gaps.argmax(axis=0) if kind == "most-central" else gaps.argmin(axis=0)


def answered(trials, points, flip=0.0, seed=0):
    kind, random = kind_of(trials), np.random.default_rng([seed, len(trials), *shown_in(trials)[0]])
    words, picked = np.array(KINDS[kind].sides), true_sides(points, kind, *shown_in(trials).T)
    picked += (random.random(len(picked)) < flip) * random.integers(1, len(words), len(picked))
    return trials.assign(choice=words[picked % len(words)])


def joined(lists):
    return pd.concat(lists, ignore_index=True)
