"""A fit in progress, and what is learnt between steps: the axes, the prior and the lapse rates."""

import copy
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats, aligned_zeros
from dcomp.base.runtime.lanes import padded, widened
from dcomp.models.space import tuning
from dcomp.models.space.features import Basis
from dcomp.models.space.fitting.descent import LOG_GAIN, POWER, Given, Moving, posterior_variances

# The rows of `State.spreads`.
PLAIN, FEATURED = 0, 1

# Coordinates are scaled to this summed variance, so that a typical squared distance is 1. The gain adapts.
_TOTAL_VARIANCE = 0.5
_LEAST_SPREAD = 1e-4
_PADDING_PRECISION = 1e12
_FIRST_GAIN, _FIRST_POWER, _FIRST_LAPSE = 3.0, 0.5, 0.1
_LEAST_LAPSE, _MOST_LAPSE, _MOST_RATER_LAPSE = 0.001, 0.9, 0.999


class Context(NamedTuple):
    """What all fits to one table share.

    Attributes:
        rater_answers: how many answers each rater gave.
        limits: each item's `precision_limits`.
        prior: if given, the prior and the link stay as they are, and only items move.
    """

    seed: int
    rater_answers: Doubles
    limits: Floats
    basis: Basis | None = None
    prior: Given | None = None


@dataclass
class State:
    """The matrices have a row for each item with answers, and are filled up to whole lanes.

    Attributes:
        prior_means: a row for each item if there are features, or else one for all.
        spreads: each dimension's prior variance, for items without features and with them.
        link: the logarithm of the gain, the power, and the scales of their gradients.
        guesses: for each rater, the recent weight of guesses and of all answers.
        steps: the steps taken in the current stage.
        clock: all steps taken, which decides the next batch and its noise.
    """

    dot: bool
    nonnegative: bool
    prior_weight: float
    means: Floats
    momentum: Floats
    curvature: Floats
    prior_means: Floats
    spreads: Doubles
    link: Doubles
    lapses: Floats
    guesses: Doubles
    steps: int = 0
    clock: int = 0

    @classmethod
    def around(
        cls,
        means: Floats,
        spreads: Doubles,
        n_raters: int,
        *,
        dot: bool,
        nonnegative: bool,
        prior_weight: float,
    ) -> Self:
        """A state that knows nothing but where to start."""
        n_items, width = len(means), padded(means.shape[1])
        return cls(
            dot,
            nonnegative,
            prior_weight,
            means=widened(means),
            momentum=aligned_zeros(n_items, width),
            curvature=aligned_zeros(n_items, width),
            prior_means=aligned_zeros(1, width),
            spreads=spreads,
            link=np.array([math.log(_FIRST_GAIN), _FIRST_POWER, 0, 0]),
            lapses=np.full(n_raters, _FIRST_LAPSE, np.float32),
            guesses=np.zeros((n_raters, 2)),
        )

    @property
    def n_components(self) -> int:
        return int(self.spreads.shape[1])

    @property
    def gain(self) -> float:
        return math.exp(self.link[LOG_GAIN])

    @property
    def power(self) -> float:
        return float(self.link[POWER])

    @property
    def moving(self) -> Moving:
        return Moving(self.means, self.momentum, self.curvature, self.link, self.guesses)

    def given(self, context: Context) -> Given:
        precisions = self.prior_precisions(context.basis)
        return Given(self.prior_means, precisions, context.limits, self.lapses, self.dot, self.nonnegative, 0)

    def prior_precisions(self, basis: Basis | None) -> Floats:
        rows = precisions_of(self.spreads)
        if basis is None or basis.has.all():
            return rows[[PLAIN if basis is None else FEATURED]]
        return rows[basis.has.astype(np.intp)]

    def variances(self, context: Context, prior_weight: float | None = None) -> Floats:
        precisions = (
            self.prior_precisions(context.basis) if context.prior is None else context.prior.prior_precisions
        )
        return posterior_variances(
            self.curvature, precisions, context.limits, prior_weight or self.prior_weight
        )

    def resized(self, n_components: int | None = None) -> Self:
        """A copy that can be changed. It keeps the first dimensions, or has new ones with a narrow prior."""
        wanted = n_components or self.n_components
        kept, state = min(wanted, self.n_components), copy.copy(self)
        for name in ("means", "momentum", "curvature", "prior_means"):
            setattr(state, name, widened(getattr(self, name)[:, :kept], padded(wanted)))
        state.spreads = np.pad(self.spreads[:, :kept], [(0, 0), (0, wanted - kept)], mode="edge")
        state.link, state.lapses, state.guesses = self.link.copy(), self.lapses.copy(), self.guesses.copy()
        return state

    def branched(self, dot: bool, prior_weight: float) -> Self:
        """A copy of a fit with the dot product, under other settings."""
        state = self.resized()
        state.dot, state.prior_weight = dot, prior_weight
        if not dot:
            # Among points of one length, x.y is a constant minus half their squared distance.
            state.link[LOG_GAIN] -= math.log(2)
        return state

    def __sizeof__(self) -> int:
        return 3 * self.means.nbytes + self.prior_means.nbytes


def precisions_of(variances: NDArray[Any]) -> Floats:
    """The inverses, filled up to whole lanes with dimensions that cannot move."""
    precisions = np.full((len(variances), padded(variances.shape[1])), _PADDING_PRECISION, np.float32)
    precisions[:, : variances.shape[1]] = 1 / variances
    return precisions


def random_state(
    shape: tuple[int, int],
    n_raters: int,
    seed: list[int],
    *,
    dot: bool,
    nonnegative: bool,
    prior_weight: float,
) -> State:
    """Items close to the origin, from where the strongest directions grow first."""
    generator, spread = np.random.default_rng(seed), _TOTAL_VARIANCE / shape[1]
    if nonnegative:
        means = generator.random(shape, np.float32) * math.sqrt(spread)
    else:
        means = generator.standard_normal(shape, np.float32) * (0.1 * math.sqrt(spread))
    spreads = np.full((2, shape[1]), spread)
    return State.around(means, spreads, n_raters, dot=dot, nonnegative=nonnegative, prior_weight=prior_weight)


def turn_axes(state: State) -> None:
    """Put the widest dimension first. Signed ones are turned to principal axes, which changes no similarity."""
    used = slice(state.n_components)
    centre = column_means(state.means[:, used])
    if state.nonnegative:
        order = np.argsort(-column_means(np.square(state.means[:, used] - centre)), kind="stable")
        turn = np.eye(state.n_components, dtype=np.float32)[:, order]
    else:
        centred = state.means[:, used] - centre
        turn = np.linalg.eigh((centred.T @ centred).astype(float))[1][:, ::-1].astype(np.float32)
        if not state.dot:
            state.means[:, used] = centred
            state.prior_means[:, used] -= centre
    for matrix in (state.means, state.momentum, state.prior_means):
        matrix[:, used] = matrix[:, used] @ turn
    state.curvature[:, used] = state.curvature[:, used] @ np.square(turn)
    state.spreads = state.spreads @ np.square(turn)


def learn_prior(state: State, context: Context, prior_weight: float) -> None:
    """Give each dimension the prior variance that its coordinates have. An unused one shrinks to nothing."""
    used, basis = slice(state.n_components), context.basis
    means, variances = state.means[:, used], state.variances(context, prior_weight)[:, used]
    centre = 0 if state.nonnegative else column_means(means)
    plain = column_means(np.square(means - centre) + variances)
    spreads = np.array([plain, plain], float)
    if basis is not None:
        if len(state.prior_means) == 1:
            state.prior_means = widened(state.prior_means.repeat(len(means), axis=0))
        before = state.prior_means[basis.has, used]
        shift = _sparsity_shift(state, FEATURED)
        # Half a step, because all items move their priors at once.
        after = (before + basis.left_out(evidence(state, basis, variances)) + shift) / 2
        state.prior_means[basis.has, used] = after
        spreads[FEATURED] = column_means(np.square(means[basis.has] - after + shift) + variances[basis.has])
    state.spreads = np.maximum(spreads, _LEAST_SPREAD * spreads.max())
    _rescale(state, math.sqrt(_TOTAL_VARIANCE / state.spreads[PLAIN].sum()))
    state.prior_means[slice(None) if basis is None else ~basis.has, used] = plain_prior_mean(state)


def plain_prior_mean(state: State) -> NDArray[Any]:
    if state.nonnegative:
        return _sparsity_shift(state, PLAIN)
    return column_means(state.means[:, : state.n_components])


def _sparsity_shift(state: State, row: int) -> Floats:
    """Among non-negative numbers, an exponential prior times a normal one is a normal one further down."""
    return np.asarray(-tuning.SPARSITY * state.nonnegative * state.spreads[row], np.float32)


def evidence(state: State, basis: Basis, variances: Floats) -> Floats:
    """Where their answers alone would put the items that have features: the prior's pull is undone."""
    used = slice(state.n_components)
    variances = variances[basis.has, used]
    from_answers = np.maximum(1 - column_means(variances) / state.spreads[FEATURED], 0.2).astype(np.float32)
    prior = np.broadcast_to(state.prior_means, state.means.shape)[basis.has, used]
    return np.asarray(prior + (state.means[basis.has, used] - prior) / from_answers)


def _rescale(state: State, factor: float) -> None:
    state.means *= factor
    state.prior_means *= factor
    state.momentum /= factor
    state.curvature /= factor**2
    state.spreads *= factor**2
    state.link[LOG_GAIN] -= 2 * math.log(factor) * (1 if state.dot else state.power)


def learn_lapses(state: State, rater_answers: Doubles) -> None:
    """A step of expectation maximisation, on the latest batches."""
    guessed, seen = state.guesses.T
    common = np.clip(guessed.sum() / seen.sum(), _LEAST_LAPSE, _MOST_LAPSE)
    own = np.divide(guessed, seen, np.zeros(len(seen)), where=seen > 0)
    trust = np.minimum(seen, rater_answers) if len(seen) > 1 else 0
    shrunk = (trust * own + tuning.LAPSE_PRIOR_ANSWERS * common) / (trust + tuning.LAPSE_PRIOR_ANSWERS)
    state.lapses[:] = np.clip(shrunk, _LEAST_LAPSE, _MOST_RATER_LAPSE)


def column_means(matrix: Floats) -> Floats:
    """Several times faster than `mean` on tall matrices."""
    return np.asarray(np.full(len(matrix), 1 / len(matrix), np.float32) @ matrix)
