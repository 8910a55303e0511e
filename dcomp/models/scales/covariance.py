"""How far the scores may be off, by the answers alone. The prior does not count as evidence here.

The covariance is the inverse of the Fisher information. For few items that is exact. For many it comes from random
probes, of which each item's own share is known exactly (Siden, Lindgren, Bolin and Villani, 2018). It is then
widened by how much the raters differ, as a cluster-robust (sandwich) estimate.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.statistics.intervals import LEVEL, Z
from dcomp.data.table.block import frozen
from dcomp.models.scales import kernels, tuning
from dcomp.models.scales.information import SIDE, Information, centred
from dcomp.models.scales.kernels import NO_FOLD, Cells, Parameters
from dcomp.models.scales.solver import GUESSER, Fit

MOST_EXACT_ITEMS = 1000
_FEWEST_PROBES, _MOST_PROBES, _MOST_NUMBERS = 4, 256, 2**22
_MOST_RATER_GROUPS, _MOST_RATER_GROUPS_TO_SOLVE = 256, 32
_RIDGE, _NUDGE = 1e-9, 1e-4


class Covariance(NamedTuple):
    """The scores' covariance is diag(own) + factors @ factors.T.

    Attributes:
        centres: the middles of the intervals: the scores without the prior's pull, by one step of Newton's method.
        bias_error: the standard error of the side bias.
    """

    centres: Doubles
    own: Doubles
    factors: Floats
    bias_error: float

    @property
    def variances(self) -> Doubles:
        return np.asarray(self.own + np.einsum("ij,ij->i", self.factors, self.factors, dtype=float))

    def of_differences(self, one: NDArray[np.integer], two: NDArray[np.integer]) -> Doubles:
        shared = np.square(self.factors[one] - self.factors[two]).sum(axis=1, dtype=float)
        return np.asarray((self.own[one] + self.own[two]) * (one != two) + shared)


class Zero(NamedTuple):
    """Where each part has its zero: at the mean of its `placed` items, or for levels at the first.

    An item that the answers do not place would make the mean of all, and with it every score, unsure.
    """

    parts: NDArray[np.integer]
    placed: NDArray[np.bool_]
    of_levels: bool

    def __call__(self, values: Doubles) -> Doubles:
        if self.of_levels:
            return np.asarray(values - values[np.unique(self.parts, return_index=True)[1][self.parts]])
        counted = self.placed | (np.bincount(self.parts, self.placed) == 0)[self.parts]
        return centred(values, self.parts, counted)


def zeroed_scores(fit: Fit, to_zero: Zero) -> Doubles:
    """Those of preferences have the mean 0 already."""
    return to_zero(fit.point[:SIDE]) if to_zero.of_levels else fit.point[:SIDE]


def covariance_of(fit: Fit, at: Information, to_zero: Zero, seed: int) -> tuple[Covariance, Doubles]:
    """The covariance, and the factor by which each item's variance has grown for the raters' sake."""
    parts, precisions = to_zero.parts, at.no_prior
    pull = at.pull(fit.prior, fit.point, parts)
    if len(parts) <= MOST_EXACT_ITEMS:
        root = _root_of_inverse(at, precisions, parts)
        own, factors, bias_error = (
            np.zeros(len(parts)),
            to_zero(root[:SIDE]),
            float(np.linalg.norm(root[SIDE])),
        )

        def solve(targets: Doubles) -> Doubles:
            return np.asarray(root @ (root.T @ targets))

        step = solve(pull)
    else:
        solve = partial(at.solve, precisions, tolerance=0.03)
        own, factors, bias_error, step = _by_probes(at, precisions, pull, to_zero, seed)

    centres = zeroed_scores(fit, to_zero) + to_zero(step[:SIDE, 0])
    found = Covariance(centres, own, factors.astype(np.float32), bias_error)
    if at.sums.n_raters <= 2:
        return found, np.ones(len(parts))
    widths = _design_effects(at, found, lambda slopes: to_zero(solve(slopes)[:SIDE]))
    stretch = centres * (_stretch_error(fit, at) if at.terms.lapses else 0.0)
    factors = np.column_stack([factors * np.sqrt(widths)[:, None], stretch])
    return found._replace(own=own * widths, factors=factors.astype(np.float32)), widths


def _root_of_inverse(at: Information, precisions: Doubles, parts: NDArray[np.integer]) -> Doubles:
    from scipy.linalg import cholesky, solve_triangular

    matrix = at.matrix() + np.diag(precisions)
    # This fixes each part's mean, which no answer does, and changes no difference within a part.
    matrix[:SIDE, :SIDE] += (parts[:, None] == parts) * (1 + at.diagonal[:SIDE].mean()) / len(parts)
    return np.asarray(solve_triangular(cholesky(matrix), np.eye(len(matrix))))


def _by_probes(
    at: Information, precisions: Doubles, pull: Doubles, to_zero: Zero, seed: int
) -> tuple[Doubles, Doubles, float, Doubles]:
    """Solutions for random slopes vary as the scores do."""
    sizes = np.bincount(to_zero.parts)[to_zero.parts]
    diagonal, count = (at.diagonal + precisions)[:SIDE], _FEWEST_PROBES
    most = int(np.clip(_MOST_NUMBERS // len(diagonal), _FEWEST_PROBES, _MOST_PROBES))
    while True:
        noise, is_plain = at.noise(count, seed), count == _MOST_PROBES or to_zero.of_levels
        # A loose solution lacks the slow directions, which are the ones that matter in chains.
        tolerance = 0.03 if at.by_cell is None else 1e-3
        solved = at.solve(precisions, np.hstack([pull, noise]), tolerance, ties=False)
        draws, own = to_zero(solved[:SIDE, 1:]), np.zeros(len(diagonal))
        if not is_plain:
            draws -= noise[:SIDE] / diagonal[:, None]
            own = np.maximum(1 - 2 / sizes, 0) / diagonal
        drawn = np.square(draws).mean(axis=1)
        needed = 2 * (np.quantile(drawn / (own + drawn + _RIDGE), 0.9) / tuning.PROBE_ERROR) ** 2
        if count >= min(needed, most):
            return own, draws / np.sqrt(count), float(np.sqrt(np.square(solved[SIDE, 1:]).mean())), solved
        count = int(min(max(needed, 2 * count), most))


def _stretch_error(fit: Fit, at: Information) -> float:
    """The scale's relative error for not knowing how many raters guess: more guessers would mean a longer scale.

    It comes from each rater's slopes by those two. It matters where raters give few answers each.
    """
    longer = replace(fit, point=fit.point * np.append(np.full(at.sums.n_items, 1 + _NUDGE), [1, 1]))
    changes = Information.of(at.sums, at.terms, longer.parameters).log_likelihoods - at.log_likelihoods
    answered = at.log_likelihoods.any(axis=1)
    by_stretch = (fit.beliefs * changes).sum(axis=1)[answered] / _NUDGE
    by_guessers = (fit.beliefs[:, GUESSER] / fit.mix[GUESSER] - fit.beliefs[:, 0] / fit.mix[0])[answered]
    # The squared slopes of few raters would be a noisy measure of the information on the stretch.
    scores = np.append(fit.point[:SIDE], [0, 0])[:, None]
    stretch, both = float((scores * at.times(scores)).sum()), by_stretch @ by_guessers
    if (left := by_guessers @ by_guessers * stretch - both**2) <= 0:
        return 0.0
    # With hardly any guessers, their share can err to one side only.
    share_error = min(np.sqrt(stretch / left), float(fit.mix @ fit.parameters.rates))
    return float(abs(both) / stretch * share_error)


def _design_effects(at: Information, found: Covariance, solve: Callable[[Doubles], Doubles]) -> Doubles:
    """By how much each item's variance grows because a rater's answers go together.

    An item's own sandwich estimate rests on few raters. So it is drawn toward what all items say: the variance of
    independent answers, plus that of a rater's taste divided by the item's effective number of raters.
    """
    from scipy.special import stdtrit

    n_items = at.sums.n_items
    most = _MOST_RATER_GROUPS if n_items <= MOST_EXACT_ITEMS else _MOST_RATER_GROUPS_TO_SOLVE
    n_groups = int(np.clip(_MOST_NUMBERS // (2 * n_items), 2, min(most, at.sums.n_raters - 1)))
    slopes, information, singly = at.sums.total("sum-by-rater", _by_rater_group, at.at, n_groups)
    total = np.maximum(information.sum(axis=1), _RIDGE)
    shares = information / total[:, None]
    slopes -= shares * slopes.sum(axis=1, keepdims=True)  # What is left in all is the prior's pull.
    slopes = np.vstack([slopes * at.terms.weight, np.zeros((2, n_groups))])
    overlap, alone = np.square(shares).sum(axis=1), found.variances
    usable = (overlap < 1 - 1e-6) & (total * at.terms.weight > tuning.LEAST_INFORMATION) & (alone > 0)
    if not usable.any():
        return np.ones(n_items)
    freedom = np.where(usable, 1 / np.maximum(overlap, _RIDGE) - 1, 0)
    observed = np.square(solve(slopes)).sum(axis=1) / np.where(usable, 1 - overlap, 1)
    exposure, alone = np.maximum(overlap - singly / total**2, 0), np.maximum(alone, _RIDGE)

    pooled = alone
    for _ in range(3):
        weights = freedom * exposure / pooled**2
        pooled = alone + exposure * max(weights @ (observed - alone) / (weights @ exposure or 1), 0)
    # Scores that err together, as along a chain, tell no more about the raters than one of them does.
    together = np.square(found.factors.T @ found.factors, dtype=float).sum() + found.own @ found.own
    borrowed = min(tuning.POOLED_RATERS, freedom[usable].mean() * alone.sum() ** 2 / together)
    variances = np.maximum((freedom * observed + borrowed * pooled) / (freedom + borrowed), alone)
    # Student's quantile, with Satterthwaite's degrees of freedom for the part that was estimated.
    estimated = np.maximum(1 - alone / variances, 1e-3)
    quantiles = stdtrit(np.maximum(np.maximum(freedom, borrowed) / estimated**2, 1), (1 + LEVEL) / 2)
    return np.asarray(variances / alone * (quantiles / Z) ** 2)


def _by_rater_group(pieces: Iterable[Cells], at: Parameters, n_groups: int) -> tuple[Doubles, ...]:
    """Slopes and information by item and group of raters, and by item the squared information of single votes.

    Many raters are dealt into fewer groups. Rows that name no rater are dealt too, as if each had its own.
    """
    n_items, nobody = len(at.scores), len(at.lapses) - 1
    sums, singly = np.zeros((n_items * n_groups, 4)), np.zeros((n_items, 4))
    for cells in pieces:
        terms = kernels.differentiate(cells, at, NO_FOLD, np.zeros((0, 0)))[0]
        groups = np.where(cells.rater == nobody, np.arange(len(cells.rater)), cells.rater) % n_groups
        codes = frozen(cells.codes * n_groups + groups[:, None], np.int32)
        kernels.add_by_item(codes, cells.side, terms, sums)
        terms[1] = terms[1] ** 2 / cells.votes
        kernels.add_by_item(cells.codes, cells.side, terms, singly)
    return sums[:, 0].reshape(n_items, -1), sums[:, 1].reshape(n_items, -1), singly[:, 1]
