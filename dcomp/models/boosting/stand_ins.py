"""Unlabelled items that take a training item's place in some rounds, which is a form of self-training.

In a wide space, a few labelled items leave the rounds too little to go by: each sees only the side of a plane. An
item stands in for its nearest training item, if a logistic regression on the coordinates gives it the same labels.
"""

import warnings

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from dcomp.base.runtime.arrays import Doubles
from dcomp.models.boosting import tuning
from dcomp.models.boosting.class_labels import LabelledItems, lots
from dcomp.models.space.posterior import Posterior

# They bound the memory of the turns, and the time of the regression.
_MOST_OTHERS, _MOST_LABEL_SETS = 2**13, 512


def stand_ins(posterior: Posterior, training: LabelledItems) -> list[NDArray[np.int32]]:
    """For each turn, the code of the item that stands for each training item. In the first, that is itself."""
    codes, label_sets = training.codes, training.label_sets()
    others = np.setdiff1d(np.flatnonzero(posterior.placed), codes)
    most = min(tuning.MOST_OTHERS_AN_ITEM * len(codes), _MOST_OTHERS)
    others = others[np.argsort(lots(posterior.items[others], 0), kind="stable")[:most]]
    if len(others) < len(codes) or not 1 < len(np.unique(label_sets)) <= _MOST_LABEL_SETS:
        return [codes]
    # BLAS threads would round their sums by their number.
    with threadpool_limits(1, "blas"):
        owners = _owners(posterior.means[codes].astype(float), label_sets, posterior.means[others])
    owners[posterior.parts[others] != posterior.parts[codes[owners]]] = -1
    teams = [np.append(code, others[owners == place]) for place, code in enumerate(codes)]
    n_turns = 2 * len(others) // len(codes) + 1
    return list(np.array([np.resize(team, n_turns) for team in teams], np.int32).T)


def _owners(
    labelled: Doubles, label_sets: NDArray[np.int32], others: NDArray[np.float32]
) -> NDArray[np.intp]:
    """For each other item, the nearest labelled one, or -1 if the regression gives it other labels."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import pairwise_distances_argmin

    centre, unit = labelled.mean(axis=0), np.sqrt(labelled.var(axis=0).sum()) or 1
    labelled, points = (labelled - centre) / unit, (others - centre) / unit
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.filterwarnings("ignore", "The number of unique classes")
        likely = LogisticRegression(C=tuning.REGRESSION_C).fit(labelled, label_sets).predict(points)
    nearest = pairwise_distances_argmin(points, labelled)
    return np.where(label_sets[nearest] == likely, nearest, -1)
