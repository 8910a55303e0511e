import warnings

import numpy as np
import pandas as pd

import dcomp

PLAIN = {"ties": False, "side_bias": False, "lapses": False, "prior_weight": 0}


def table(rows, *more, **options):
    """From a frame, or from rows of winner, loser, count and the further columns."""
    frame = (
        rows
        if isinstance(rows, pd.DataFrame)
        else pd.DataFrame(rows, columns=["winner", "loser", "count", *more])
    )
    return dcomp.Comparisons.from_frame(frame, "preference", **options)


def quietly(answers, **settings):
    """For tables too small to be told from guesses."""
    with warnings.catch_warnings(action="ignore", category=dcomp.DcompWarning):
        return dcomp.Scale(**settings).fit(answers)


def by_item(scale):
    return scale.scores_.sort_index()


def widths(scale):
    return by_item(scale).eval("high - low")


def covered(scale, truth):
    scores = by_item(scale)
    own = truth[scores.index] - truth[scores.index].mean()
    return np.asarray((scores["low"] <= own) & (own <= scores["high"]))
