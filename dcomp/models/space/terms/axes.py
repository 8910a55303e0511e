"""Turning a space so that its values differ along its axes, as in INDSCAL (Carroll and Chang, 1970).

Principal axes need not be the directions that some raters heed and others ignore. Weights on axes that lie
halfway between those would show nothing. A turn changes no similarity of the common space.
"""

import itertools
import math
from dataclasses import replace

import numpy as np

from dcomp.base.runtime.arrays import Doubles
from dcomp.data.table.block import Codes
from dcomp.models.space import tuning
from dcomp.models.space.fitting.state import column_means
from dcomp.models.space.model import Model
from dcomp.models.space.terms.residuals import Residuals

_MOST_AXES, _MOST_ROWS = 12, 2**15
_PRIOR_PRECISION, _SWEEPS = 10.0, 8


def telling_axes(residuals: Residuals, owners: Codes, pooled: Doubles, n_components: int) -> Doubles | None:
    """The turn that makes the owners' metrics most nearly diagonal, or None. Rows are in order of owner."""
    n_axes, n_owners = min(n_components, _MOST_AXES), owners.max() + 1
    one, two = np.triu_indices(n_axes)
    sums, squares = np.zeros((2, n_owners, len(one)))
    for start in range(0, len(residuals), _MOST_ROWS):
        part, own = residuals.part(rows := slice(start, start + _MOST_ROWS)), owners[rows]
        odds = part.odds(pooled[None], part.spaces(pooled[None], np.zeros_like(own)))
        scores, firsts = part.metric_scores(odds, 0, n_axes), np.flatnonzero(np.diff(own, prepend=-1))
        sums[own[firsts]] += np.add.reduceat(scores, firsts)
        squares[own[firsts]] += np.add.reduceat(np.square(scores), firsts)
    shares = squares / (squares.sum(axis=0) + 1e-20)
    sums -= shares * sums.sum(axis=0)
    usual = (squares * (1 - shares) / (squares + _PRIOR_PRECISION))[:, one != two]
    excess = (np.square(sums) / (squares + _PRIOR_PRECISION))[:, one != two] - usual
    if excess.sum() <= tuning.AXIS_DEVIATIONS * math.sqrt(
        2 * np.sum(usual * (usual + shares[:, one != two]))
    ):
        return None

    metrics = np.zeros((n_owners, n_axes, n_axes))
    # A change of an entry off the diagonal changes its mirror image too.
    information = squares * np.where(one == two, 1, 2)
    metrics[:, one, two] = metrics[:, two, one] = sums / (information + _PRIOR_PRECISION)
    turn = np.eye(n_components)
    turn[:n_axes, :n_axes] = diagonalising(metrics)
    return turn


def diagonalising(matrices: Doubles) -> Doubles:
    """The rotation that leaves symmetric matrices the least off their diagonals (Cardoso and Souloumiac, 1996)."""
    matrices, turn = np.ascontiguousarray(matrices.transpose(1, 2, 0)), np.eye(matrices.shape[1])
    for _ in range(_SWEEPS):
        for one, two in itertools.combinations(range(len(turn)), 2):
            gaps, crosses = matrices[one, one] - matrices[two, two], 2 * matrices[one, two]
            angle = math.atan2(2 * gaps @ crosses, gaps @ gaps - crosses @ crosses) / 4
            cos, sin = math.cos(angle), math.sin(angle)
            for rows in (matrices, matrices.swapaxes(0, 1), turn.T):
                rows[one], rows[two] = cos * rows[one] + sin * rows[two], cos * rows[two] - sin * rows[one]
    return turn


def principal_axes(model: Model) -> Doubles:
    return np.asarray(np.linalg.eigh(np.atleast_2d(np.cov(model.means[model.counts[:, 0] > 0].T)))[1])


def turned(model: Model, turn: np.ndarray) -> Model:
    """The model on other axes. As in any fit, the widest comes first, and each points to its longer tail."""
    points = model.means[model.counts[:, 0] > 0] @ turn.astype(np.float32)
    points -= column_means(points)
    order = np.argsort(-column_means(np.square(points)), kind="stable")
    turn = (turn * np.where(column_means(points**3) < 0, -1, 1))[:, order].astype(np.float32)
    regression = model.regression
    if regression is not None:
        regression = replace(
            regression, coefficients=regression.coefficients @ turn, intercept=regression.intercept @ turn
        )
    return replace(
        model,
        means=model.means @ turn,
        variances=model.variances @ np.square(turn),
        centre=model.centre @ turn,
        spreads=model.spreads @ np.square(turn),
        regression=regression,
        terms=None,
    )
