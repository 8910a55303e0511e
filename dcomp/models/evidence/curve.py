"""The learning curve: how held-out accuracy grows with the number of questions, and where it may go from there.

The logarithm of the error rate nears its limit as a power of the number of answers. The exponent is near 1 once all
dimensions are found, and near 0 while more answers keep revealing more. A few points tell it only roughly, so the
forecast averages over all exponents: by how well each fits, and by whether the dimensions still grow.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.statistics.accuracy import Accuracy
from dcomp.base.statistics.intervals import Estimate
from dcomp.data.table.comparisons import Comparisons
from dcomp.models.evidence.facts import Evidence
from dcomp.models.evidence.signal import SignalSample, by_cross_validation, by_predictions, by_space, can_fit

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space
    from dcomp.models.space.posterior import Posterior

FARTHEST = 16
"""A curve is extended to this many times the table's answers."""
MULTIPLES = 2.0 ** (np.arange(-24, 8 * math.log2(FARTHEST) + 1) / 8)
"""The multiples of the table for which it is forecast."""
RANGE = (0.5, 0.05, 0.95)
"""The quantiles that give a forecast, and the ends of its 90% range."""

# The benchmarks curve_quality and design_quality guard these.
_SHARES = (0.125, 0.25, 0.5, 0.75)
# A space's own figure comes from fits that each left out a tenth.
_CROSS_VALIDATED_SHARE = 0.9
_EXPONENTS = np.linspace(0.02, 1.2, 60)
_N_DRAWS = 4000
# The prior of the exponent while dimensions grow is exponential, with this mean.
_GROWING_EXPONENT = 0.3
# A curve leaves chance in a steep start, which says nothing of its tail. It ends at this share of the table's gain.
_START = 0.7
# Another sample of the same size, or another start, gives a fit that is about this much better or worse. It is more
# so among few answers, for which a point's standard error is widened by this factor.
_FIT_ERROR, _WIDER = 0.003, 1.3
# Up to here, the table's own space is fitted for the curve.
_MOST_ITEMS = 10_000


@dataclass(frozen=True)
class Curve:
    """The held-out accuracy of spaces that were fitted to these shares of a table's questions.

    Attributes:
        dimensions_grow: whether more questions still reveal more dimensions.
        best: the accuracy that the fit's lapse rate leaves room for, which is only roughly the limit.
    """

    shares: tuple[float, ...]
    accuracies: tuple[Accuracy, ...]
    dimensions_grow: bool = False
    best: float = 1.0

    @property
    def points(self) -> list[tuple[float, Accuracy]]:
        """The measured shares that beat chance, each with its accuracy."""
        return [each for each in zip(self.shares, self.accuracies, strict=True) if each[1].beats_chance]

    @property
    def chance(self) -> float:
        return self.accuracies[-1].chance

    @cached_property
    def _plausible(self) -> Doubles:
        return self.forecasts(MULTIPLES)

    @cached_property
    def expected(self) -> Doubles:
        """The median forecast for each of `MULTIPLES`."""
        return np.asarray(np.median(self._plausible, axis=0))

    def at(self, multiple: float) -> float:
        """The expected accuracy from this multiple of the table's questions."""
        return self.range_at(multiple).value

    def range_at(self, multiple: float) -> Estimate:
        """The same, with its 90% range."""
        ends = np.quantile(self._plausible, RANGE, axis=0)
        return Estimate(*(float(np.interp(math.log(multiple), np.log(MULTIPLES), each)) for each in ends))

    def share_that_suffices(self, wanted: float, certainty: float) -> float:
        """The multiple of the table that gives this share of the farthest gain over chance, with this certainty."""
        gains = self._plausible - self.chance
        shortfalls = np.quantile(wanted * gains[:, -1:] - gains, certainty, axis=0)
        return math.exp(np.interp(0, -shortfalls, np.log(MULTIPLES)))

    def share_for(self, accuracy: float) -> float:
        """The multiple of the table's questions that reaches an accuracy. Infinite if none within reach does."""
        return math.exp(np.interp(accuracy, self.expected, np.log(MULTIPLES), right=math.inf))

    def forecasts(self, multiples: Doubles, seed: int = 0) -> Doubles:
        """Plausible curves, one a row: the accuracy from these multiples of the table."""
        random = np.random.default_rng(seed)
        points = np.column_stack([self.shares, [(each.value, each.error) for each in self.accuracies]])
        is_start = points[:, 1] - self.chance < _START * (points[-1, 1] - self.chance)
        is_start[-3:] = False
        shares, accuracies, errors = points[~is_start].T
        wrong = np.maximum(1 - accuracies, _FIT_ERROR)
        values, weights = -np.log(wrong), wrong / np.hypot(_WIDER * errors, _FIT_ERROR)
        # Each exponent has a level and a slope at the whole table. A wide prior keeps them finite.
        designs = (
            np.stack(np.broadcast_arrays(1.0, _gain(shares, _EXPONENTS[:, None])), axis=2) * weights[:, None]
        )
        covariances = np.linalg.inv(designs.transpose(0, 2, 1) @ designs + np.diag([0, 1]))
        fits = np.einsum("eij,epj,p->ei", covariances, designs, values * weights)
        misfits = np.square(np.einsum("epi,ei->ep", designs, fits) - values * weights).sum(axis=1)
        # Where even the best exponent fits worse than the errors allow, the errors were too small.
        excess = max(misfits.min() / max(len(shares) - 3, 1), 1.0)
        prior = -_EXPONENTS / _GROWING_EXPONENT * self.dimensions_grow
        odds = np.exp((misfits.min() - misfits) / excess / 2 + prior)
        drawn = random.choice(len(_EXPONENTS), _N_DRAWS, p=odds / odds.sum())
        noise = np.linalg.cholesky(excess * covariances)[drawn] @ random.normal(size=(_N_DRAWS, 2, 1))
        level, slope = (fits[drawn] + noise[:, :, 0]).T[:, :, None]
        curves = level + np.maximum(slope, 0) * _gain(multiples, _EXPONENTS[drawn, None])
        # Up to half of that lapse rate may be the fit's own misfit, and any of the other mistakes may be there to stay.
        best, (misfit, staying) = min(self.best, 1), random.random((2, _N_DRAWS, 1))
        limits = best + misfit * (1 - best) / 2 - staying * (best - accuracies[-1])
        limits = np.maximum(limits, 1 - np.exp(-level))
        return np.asarray(np.maximum(np.minimum(1 - np.exp(-curves), limits), self.chance))


def accuracy_and_curve(
    evidence: Evidence, seen: SignalSample, seed: int = 0
) -> tuple[Accuracy | None, Curve | None]:
    """The held-out accuracy of the table's space, and the curve if that beats chance. `seen` samples its answers.

    It takes a search only if the evidence has no space. If the sample is not the whole table, that is of the sample.
    """
    from dcomp.models.space.estimator import posterior_of, usual_space

    sample = evidence.answers if seen.share == 1 else seen.sample
    if (space := evidence.known_space) is None:
        # A sample's space serves nothing else, and among many items a search for the prior's weight takes minutes.
        quick = usual_space(seed)
        space = (
            evidence.space(seed)
            if seen.share == 1 and len(sample.items) <= _MOST_ITEMS
            else quick.fit(sample)
        )
        own, share = by_space(space), seen.share
    elif share := 1.0 if evidence.given_space is None else _share_behind(evidence, seen, space):
        own = by_space(space)
    else:
        own, share = by_cross_validation(seen, space) if can_fit(seen) else None, seen.share
    if own is None or not (own.beats_chance and space.found_signal_ and can_fit(seen)):
        return own, None
    return own, _measured(sample, posterior_of(space), own, (seen.share, share), seed)


def _share_behind(evidence: Evidence, seen: SignalSample, space: "Space") -> float:
    """The share of the table that a given space's held-out accuracy stands for, or 0 if it is about other answers."""
    from dcomp.models.space.estimator import model_of

    model, own = model_of(space), by_space(space)
    if own is None or not own.beats_chance or model.start != "searched" or not seen.block.votes.any():
        return 0.0
    # Other people may have got the same questions.
    if by_predictions(seen, space).interval.high < own.interval.low:
        return 0.0
    if seen.share == 1:
        return float(evidence.space_is_of_these_questions)
    # The space of a huge table is often that of a sample, which may be larger than this one.
    share = min(model.searched_answers / evidence.answers.n_rows, 1.0)
    return share if _CROSS_VALIDATED_SHARE * share > _SHARES[-1] * seen.share else 0.0


def _measured(
    sample: Comparisons, fitted: "Posterior", own: Accuracy, shares: tuple[float, float], seed: int
) -> Curve:
    """Fit a space's settings to nested parts of a bounded sample, and judge each fit on the rest.

    Args:
        fitted, own: a space that found a signal, and its cross-validated accuracy.
        shares: the shares of the table's questions that the sample has, and that `own` rests on.
    """
    from dcomp.models.space.fitting import validated_by_share

    points, dimensions = {_CROSS_VALIDATED_SHARE * shares[1]: own}, [fitted.n_components]
    found = validated_by_share(sample, fitted, _SHARES, seed)
    for share, (judgement, n_components) in zip(_SHARES[::-1], found[::-1], strict=True):
        dimensions.append(n_components * judgement.found_signal)
        if not judgement.found_signal:
            # The curve rises from chance somewhere after this point.
            error = (own.value - own.chance) / 4
            points[share * shares[0]] = own._replace(value=own.chance, error=error, beats_chance=False)
            break
        points[share * shares[0]] = judgement.as_accuracy
    grow = len(dimensions) < 4 or sum(dimensions[:2]) > sum(dimensions[2:4])
    best = max(1 - fitted.lapse * (1 - own.chance), own.value + 2 * own.error)
    in_order = tuple(sorted(points))
    return Curve(in_order, tuple(points[share] for share in in_order), grow, best)


def _gain(multiples: Doubles, exponent: Doubles) -> Doubles:
    """0 at the whole table, where it rises as the logarithm does."""
    return np.asarray((1 - multiples**-exponent) / exponent)
