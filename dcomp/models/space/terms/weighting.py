"""Each value's sharpness, lapse shift and weights, by Newton steps under a normal prior that the answers choose."""

from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.arrays import Doubles
from dcomp.data.table.block import Codes
from dcomp.models.space import tuning
from dcomp.models.space.terms.kernels import FIRST_WEIGHT, SHARPNESS
from dcomp.models.space.terms.residuals import Residuals

_LONGEST_STEP = 0.8
_FIRST_VARIANCE, _VARIANCE_BOUNDS = 0.1, (1e-6, 2.0)
_MOST_ROUNDS, _UPDATES_A_ROUND = 12, 4
_MOST_STEPS = 6
# Steps end when the next is expected to raise the log likelihood by less than this for each row.
_SETTLED = 1e-4


class Prior(NamedTuple):
    """The mean and the variance of each term."""

    means: Doubles
    variances: Doubles


def fit_terms(
    residuals: Residuals, owners: Codes, n_owners: int, prior: Prior, settled: float = _SETTLED
) -> Doubles:
    """The most probable terms of each owner."""
    return _climbed(
        residuals, owners, np.tile(prior.means, (n_owners, 1)), np.diag(1 / prior.variances), settled
    )


def _climbed(
    residuals: Residuals, owners: Codes, means: Doubles, precision: Doubles, settled: float = _SETTLED
) -> Doubles:
    logs = means.copy()
    for _ in range(_MOST_STEPS):
        score, information = _sums(residuals, logs, owners, 1 / np.diag(precision))
        score -= (logs - means) @ precision
        step = np.linalg.solve(information + precision, score[:, :, None])[:, :, 0]
        logs += _bounded(step)
        # What a step leaves undone is about a tenth of what it does.
        if 0.1 * np.sum(step * score) / 2 < settled * len(residuals):
            break
    return logs


def _sums(residuals: Residuals, logs: Doubles, owners: Codes, variances: Doubles) -> tuple[Doubles, Doubles]:
    """The scores and the information, with the sharpness charged for the weights that are fitted beside it.

    Weights fitted to a few answers make those look sharper than they are, and more sharpness then frees the
    weights further. Laplace's approximation has a term against that: minus half the logarithm of the determinant
    of the weights' precision. Their information grows about in proportion to the sharpness.
    """
    score, information = residuals.term_sums(logs, owners)
    learnt = (np.einsum("vii->vi", information) * variances)[:, FIRST_WEIGHT:]
    score[:, SHARPNESS] -= np.sum(learnt / (1 + learnt), axis=1) / 2
    return score, information


def pooled_terms(residuals: Residuals, n_terms: int) -> Doubles:
    """The terms of all rows together.

    A space fits its own answers better than new ones, and these terms take that up. So they are the point from
    which each value's terms are measured.
    """
    owners = np.zeros(len(residuals), np.int32)
    return np.asarray(
        _climbed(residuals, owners, np.zeros((1, n_terms)), _shared_precision(residuals, n_terms))[0]
    )


def _shared_precision(residuals: Residuals, n_terms: int) -> Doubles:
    """The prior of terms that all share.

    To raise all weights is nearly the same as to raise the sharpness, and the two would run apart without end.
    So the logarithms of shared weights must average 0, where each dimension counts by its variance.
    """
    precision = np.eye(n_terms)
    variances = residuals.means[:, : n_terms - FIRST_WEIGHT].var(axis=0, dtype=float)
    precision[FIRST_WEIGHT:, FIRST_WEIGHT:] += 1e8 * np.outer(variances, variances)
    return precision


def learn_terms(residuals: Residuals, owners: Codes, n_owners: int, pooled: Doubles) -> tuple[Doubles, Prior]:
    """Each owner's terms, with the prior under which the answers are most likely (MacKay, 1992)."""
    prior = Prior(pooled, np.full(len(pooled), _FIRST_VARIANCE))
    logs = np.tile(pooled, (n_owners, 1))
    # The prior's mean is learnt from the same owners, which costs each its share of a degree of freedom.
    freedom = 1 - np.bincount(owners, minlength=n_owners) / len(owners)
    shared = _shared_precision(residuals, len(pooled))
    for _ in range(_MOST_ROUNDS):
        score, information = _sums(residuals, logs, owners, prior.variances)
        evidence = score + np.einsum("vij,vj->vi", information, logs - pooled)
        for _ in range(_UPDATES_A_ROUND):
            wanted, prior = _updated(evidence, information, prior.variances, freedom, shared)
        step = pooled + wanted - logs
        logs += _bounded(step) * tuning.WEIGHT_RATE
        if np.einsum("vi,vij,vj->", step, information, step) / 2 < _SETTLED * len(residuals):
            break
    return logs, prior._replace(means=pooled + prior.means)


def _updated(
    evidence: Doubles, information: Doubles, variances: Doubles, freedom: Doubles, shared: Doubles
) -> tuple[Doubles, Prior]:
    """The terms and a better prior, if each owner's log likelihood is `evidence'x - x'information x / 2`."""
    doubts = np.linalg.inv(information + np.diag(1 / variances))
    alone = np.einsum("vij,vj->vi", doubts, evidence)
    measured = np.eye(len(variances)) - doubts / variances
    means = np.linalg.solve(
        measured.sum(axis=0) / variances[:, None] + shared,
        alone.sum(axis=0) / variances,
    )
    departures = alone - measured @ means
    squares, counts = np.square(departures).sum(axis=0), freedom @ np.einsum("vii->vi", measured) + 1e-12
    weights = np.s_[FIRST_WEIGHT:]
    squares[weights] += tuning.POOLING * squares[weights].sum() / counts[weights].sum()
    counts[weights] += tuning.POOLING
    return means + departures, Prior(means, np.clip(squares / counts, *_VARIANCE_BOUNDS))


def _bounded(steps: np.ndarray) -> Doubles:
    return np.asarray(steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True) / _LONGEST_STEP, 1))
