"""What is learnt between rounds from sums over the blocks: the axes, the prior and the lapse rates.

`moments` maps a block to small sums, `review` decides from their total, and `revised` changes a block to match.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.lanes import padded, widened
from dcomp.models.space import tuning
from dcomp.models.space.fitting.rounds import LOG_GAIN, POWER, Items
from dcomp.models.space.fitting.state import FEATURED, PLAIN, TOTAL_VARIANCE, Common, Context, State
from dcomp.models.space.ridge import Ridge, RidgeSolution

_LEAST_SPREAD = 1e-4
_LEAST_LAPSE, _MOST_LAPSE, _MOST_RATER_LAPSE = 0.001, 0.9, 0.999
# The rows of `Moments.sums`. The last two are over the items with features.
_MEANS, _VARIANCES, _FEATURED_VARIANCES, _RESIDUALS = range(4)


class Moments(NamedTuple):
    """Sums over items. `products` are those of every two coordinates, and `evidence` is for `Ridge.solve`."""

    n_items: int
    sums: Doubles
    products: Doubles
    evidence: Doubles


class Revision(NamedTuple):
    """How a block follows a review: new prior means, and then the coordinates `(old - shift) @ turn`."""

    prior_mean: Floats
    regression: RidgeSolution | None
    shift: Floats
    turn: Floats


def added(parts: Sequence[Moments]) -> Moments:
    return Moments(*(sum(values[1:], values[0]) for values in zip(*parts, strict=True)))


def moments(state: State, variances: Floats, context: Context) -> Moments:
    means, ridge, used = state.items.means, context.ridge, slice(state.common.n_components)
    ones, sums = np.ones(len(means), np.float32), np.zeros((4, used.stop))
    sums[_MEANS], sums[_VARIANCES] = (ones @ means)[used], (ones @ variances)[used]
    products = (means.T @ means)[used, used].astype(float)
    if ridge is None:
        return Moments(len(means), sums, products, np.zeros(0))
    residuals = (means - state.items.prior_means)[ridge.has, used] + sparsity_shift(state.common, FEATURED)
    sums[_FEATURED_VARIANCES] = (ridge.has.astype(np.float32) @ variances)[used]
    sums[_RESIDUALS] = np.square(residuals).sum(axis=0, dtype=float)
    return Moments(len(means), sums, products, ridge.sums(evidence(state, ridge)))


def evidence(state: State, ridge: Ridge) -> Floats:
    """Where their answers alone would put the items that have features: the prior's pull is undone."""
    means = state.means
    prior = np.broadcast_to(state.items.prior_means[:, : means.shape[1]], means.shape)[ridge.has]
    return np.asarray(prior + (means[ridge.has] - prior) / state.common.informed.astype(np.float32))


def sparsity_shift(common: Common, row: int) -> Floats:
    """Among non-negative numbers, an exponential prior times a normal one is a normal one further down."""
    return np.asarray(-tuning.SPARSITY * common.nonnegative * common.spreads[row], np.float32)


def review(
    common: Common, found: Moments, context: Context, *, turns: bool, learns: bool, tempering: float
) -> tuple[Common, Revision]:
    """With `learns`, each dimension gets the prior variance that its coordinates have, so an unused one vanishes.

    Those variances are taken to the power `tempering`, and keep their sum. Below 1, none vanishes.
    With `turns`, the widest dimension comes first. Signed ones become principal axes, which changes no similarity.
    """
    ridge, n_items = context.ridge, found.n_items
    centre = found.sums[_MEANS] / n_items
    covariance = found.products / n_items - np.outer(centre, centre)
    turn: NDArray[Any] = np.eye(common.n_components)
    if turns and common.nonnegative:
        turn = _merging(covariance) if learns else turn
        turn = turn[:, np.argsort(-((covariance @ turn) * turn).sum(axis=0), kind="stable")]
    elif turns:
        turn = np.linalg.eigh(covariance)[1][:, ::-1]
        # An axis keeps its direction, so that a review changes little once a fit has settled.
        turn = turn * np.where(turn.diagonal() < 0, -1, 1)
    mixing, regression, factor = np.square(turn), None, 1.0
    spreads, informed = common.spreads @ mixing, common.informed
    if learns:
        seconds = found.products / n_items if common.nonnegative else covariance
        spreads[:] = ((seconds @ turn) * turn).sum(axis=0) + found.sums[_VARIANCES] / n_items @ mixing
        if ridge is not None:
            doubt = found.sums[_FEATURED_VARIANCES] / ridge.n_rows
            regression = ridge.solve(found.evidence)
            informed = np.maximum(1 - doubt / common.spreads[FEATURED], 0.2)
            spreads[FEATURED] = (found.sums[_RESIDUALS] / ridge.n_rows + doubt) @ mixing
        spreads = np.maximum(spreads, _LEAST_SPREAD * spreads.max())
        if tempering < 1:
            tempered = spreads**tempering
            spreads = tempered * (spreads.sum(axis=1) / tempered.sum(axis=1))[:, None]
        factor = math.sqrt(TOTAL_VARIANCE / spreads[PLAIN].sum())
        if common.guesses.any():
            common = common._replace(lapses=_lapses(common.guesses, context.rater_answers))
    link = common.link.copy()
    link[LOG_GAIN] -= 2 * math.log(factor) * (1 if common.dot else link[POWER])
    after = common._replace(
        spreads=spreads * factor**2,
        informed=informed @ mixing,
        link=link,
        guesses=tuning.KEPT_GUESSES * common.guesses,
    )
    shift = 0 * centre if common.dot else centre
    prior_mean = sparsity_shift(after, PLAIN) if common.nonnegative else (centre - shift) @ turn * factor
    return after, Revision(
        prior_mean.astype(np.float32),
        regression,
        shift.astype(np.float32),
        (turn * factor).astype(np.float32),
    )


def _merging(covariance: Doubles) -> Doubles:
    """The turn that makes one of two non-negative dimensions which are nearly the same. No step would do it."""
    deviations, turn = np.sqrt(np.abs(covariance.diagonal())) + 1e-9, np.eye(len(covariance))
    correlations = np.triu(covariance / np.outer(deviations, deviations), 1)
    pair = np.array(np.unravel_index(correlations.argmax(), correlations.shape))
    if correlations.max() > tuning.SAME_DIMENSION:
        one, two = deviations[pair] / np.linalg.norm(deviations[pair])
        turn[np.ix_(pair, pair)] = [[one, -two], [two, one]]
    return turn


def revised(state: State, revision: Revision, context: Context, room: Floats) -> Items:
    """`state` is as the review found it, and is changed. So is `room`, a flat array that could hold its means."""
    (means, momentum, curvature, prior_means), ridge = state.items, context.ridge
    used, width = slice(len(revision.turn)), padded(len(revision.turn))
    if ridge is not None and revision.regression is not None:
        wanted = ridge.left_out(evidence(state, ridge), revision.regression) + sparsity_shift(
            state.common, FEATURED
        )
        prior_means = widened(np.broadcast_to(prior_means, means.shape))
        # Half a step, because all items move their priors at once.
        prior_means[ridge.has, used] = (prior_means[ridge.has, used] + wanted) / 2
    turn, shift = np.zeros((width, width), np.float32), np.zeros(width, np.float32)
    turn[used, used], shift[used] = revision.turn, revision.shift
    inverse = turn / np.square(revision.turn[:, 0]).sum()
    prior_means = (prior_means - shift) @ turn
    prior_means[slice(None) if ridge is None or revision.regression is None else ~ridge.has, used] = (
        revision.prior_mean
    )
    before = np.subtract(means, shift, out=room[: means.size].reshape(means.shape))
    np.matmul(before, turn, out=means)
    for matrix, factors in ((momentum, inverse), (curvature, np.square(inverse))):
        np.copyto(before, matrix)
        np.matmul(before, factors, out=matrix)
    if state.common.nonnegative:
        np.maximum(means, 0, out=means)
    return Items(means, momentum, curvature, prior_means)


def _lapses(guesses: Doubles, rater_answers: Doubles) -> Floats:
    """A step of expectation maximisation, on the latest batches."""
    guessed, seen = guesses.T
    common = min(max(guessed.sum() / seen.sum(), _LEAST_LAPSE), _MOST_LAPSE)
    if len(seen) == 1:
        return np.array([common], np.float32)
    own = np.divide(guessed, seen, np.zeros(len(seen)), where=seen > 0)
    trust = np.minimum(seen, rater_answers)
    shrunk = (trust * own + tuning.LAPSE_PRIOR_ANSWERS * common) / (trust + tuning.LAPSE_PRIOR_ANSWERS)
    return np.asarray(np.clip(shrunk, _LEAST_LAPSE, _MOST_RATER_LAPSE), np.float32)
