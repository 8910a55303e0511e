"""A fit in progress: what all items have in common, and what each block of them keeps for itself."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats, aligned_zeros
from dcomp.base.runtime.lanes import padded, widened
from dcomp.models.space import tuning
from dcomp.models.space.fitting.rounds import LOG_GAIN, POWER, Given, Items, find_variances, precision_limits
from dcomp.models.space.prediction import Link
from dcomp.models.space.ridge import Ridge

# The rows of `Common.spreads`.
PLAIN, FEATURED = 0, 1
# Coordinates are scaled to this summed variance, so that a typical squared distance is 1. The gain adapts.
TOTAL_VARIANCE = 0.5

_PADDING_PRECISION = 1e12
_FIRST_GAIN, _FIRST_POWER, _FIRST_LAPSE = 3.0, 0.5, 0.1


class Context(NamedTuple):
    """What all fits to one table share. It is of all items, or of a block.

    Attributes:
        rater_answers: how many answers each rater gave.
        limits, scales, first_item, n_fixed: as in `Given`.
        ridge: the regression that sets the prior means of items with features.
        prior_precisions: if given, the prior and the link stay as they are, and only items move.
        keys: as in `Given`. By default, the items' numbers.
    """

    seed: int
    rater_answers: Doubles
    limits: Floats
    scales: Floats
    ridge: Ridge | None = None
    prior_precisions: Floats | None = None
    first_item: int = 0
    n_fixed: int = 0
    keys: NDArray[np.int64] | None = None

    @classmethod
    def of(cls, seed: int, rater_answers: Doubles, item_answers: Doubles) -> Self:
        return cls(
            seed, rater_answers, precision_limits(item_answers), np.ones(len(item_answers), np.float32)
        )

    def block(self, start: int, stop: int) -> Self:
        return self._replace(
            limits=self.limits[start:stop],
            scales=self.scales[start:stop],
            ridge=self.ridge and self.ridge.block(start, stop),
            prior_precisions=None if self.prior_precisions is None else self.prior_precisions[start:stop],
            first_item=start,
            keys=None if self.keys is None else self.keys[start:stop],
            n_fixed=min(max(self.n_fixed - start, 0), stop - start),
        )


class Common(NamedTuple):
    """All of a fit but its items. Its arrays are replaced, never changed.

    Attributes:
        spreads: each dimension's prior variance, for items without features and with them.
        informed: in each dimension, the share of the prior variance that answers remove from items with features.
        link: the logarithm of the gain, and the power.
        guesses: for each rater, the recent weight of guesses and of all answers.
        rounds: those of the current stage so far.
        clock: all rounds so far, which decides the next batch and its noise.
    """

    dot: bool
    nonnegative: bool
    prior_weight: float
    spreads: Doubles
    informed: Doubles
    link: Doubles
    lapses: Floats
    guesses: Doubles
    rounds: int = 0
    clock: int = 0

    @classmethod
    def first(cls, width: int, n_raters: int, *, dot: bool, nonnegative: bool, prior_weight: float) -> Self:
        return cls(
            dot,
            nonnegative,
            prior_weight,
            spreads=np.full((2, width), TOTAL_VARIANCE / width),
            informed=np.ones(width),
            link=np.array([math.log(_FIRST_GAIN), _FIRST_POWER]),
            lapses=np.full(n_raters, _FIRST_LAPSE, np.float32),
            guesses=np.zeros((n_raters, 2)),
        )

    @property
    def n_components(self) -> int:
        return int(self.spreads.shape[1])

    @property
    def as_link(self) -> Link:
        return Link(self.dot, math.exp(self.link[LOG_GAIN]), float(self.link[POWER]))

    def with_gain(self, gain: float) -> Self:
        return self._replace(link=np.array([math.log(gain), self.link[POWER]]))

    def resized(self, n_components: int) -> Self:
        """With the first dimensions, or with new ones that have the narrowest prior."""
        axes = np.minimum(np.arange(n_components), self.n_components - 1)
        return self._replace(spreads=self.spreads[:, axes], informed=self.informed[axes])

    def branched(self, dot: bool, prior_weight: float, n_components: int) -> Self:
        """Under other settings. They may have use for dimensions that had vanished, so those get room again."""
        common = self.resized(n_components)
        if dot != self.dot or prior_weight < self.prior_weight or n_components > self.n_components:
            least = tuning.REVIVED_SHARE * common.spreads.mean(axis=1, keepdims=True)
            common = common._replace(spreads=np.maximum(common.spreads, least))
        # Among points of one length, x.y is a constant minus half their squared distance.
        gain = self.as_link.gain * 2.0 ** (dot - self.dot)
        return common.with_gain(gain)._replace(dot=dot, prior_weight=prior_weight)

    def given(self, context: Context) -> Given:
        precisions, ridge = context.prior_precisions, context.ridge
        if precisions is None:
            rows = [PLAIN] if ridge is None else [FEATURED] if ridge.has.all() else ridge.has.astype(np.intp)
            precisions = precisions_of(self.spreads)[rows]
        keys = context.first_item + np.arange(len(context.limits)) if context.keys is None else context.keys
        # Arrays from another process may be read-only, and numba would compile again for them.
        own: list[Any] = [
            np.require(each, requirements="W") for each in (precisions, context.limits, context.scales, keys)
        ]
        return Given(own[0], own[1], own[2], own[3], self.nonnegative, context.first_item, context.n_fixed)


class Fitted(NamedTuple):
    """What predicts answers: a row for each item and a column for each dimension, and each rater's lapse rate."""

    means: Floats
    variances: Floats
    link: Link
    lapses: Floats

    def take(self, rows: NDArray[Any]) -> Self:
        return self._replace(means=self.means[rows], variances=self.variances[rows])


class State(NamedTuple):
    """A fit with the items of one block, or with all. Their matrices are filled up to whole lanes."""

    common: Common
    items: Items

    @property
    def means(self) -> Floats:
        return self.items.means[:, : self.common.n_components]

    def variances(self, context: Context) -> Floats:
        """Filled up to whole lanes."""
        variances = np.empty_like(self.items.curvature)
        find_variances(self.items.curvature, self.common.given(context), self.common.prior_weight, variances)
        return variances

    def fitted(self, context: Context) -> Fitted:
        """The items may still have dimensions that the common part has dropped."""
        common, used = self.common, np.s_[:, : self.common.n_components]
        state = State(common, resized(self.items, common.n_components))
        return Fitted(state.means, state.variances(context)[used], common.as_link, common.lapses)


def joined_items(blocks: Sequence[Items]) -> Items:
    means, momentum, curvature, prior_means = (np.concatenate(each) for each in zip(*blocks, strict=True))
    return Items(
        means, momentum, curvature, prior_means if len(prior_means) == len(means) else prior_means[:1]
    )


def items_at(means: Floats) -> Items:
    """Items that know nothing but where to start."""
    n_items, width = len(means), padded(means.shape[1])
    return Items(
        widened(means), aligned_zeros(n_items, width), aligned_zeros(n_items, width), aligned_zeros(1, width)
    )


def random_items(common: Common, context: Context, number: int) -> Items:
    """Close to the origin, from where the strongest directions grow first. `number` tells starts apart."""
    generator = np.random.default_rng([context.seed, number, context.first_item])
    shape, deviation = (len(context.limits), common.n_components), math.sqrt(common.spreads[PLAIN, 0])
    if common.nonnegative:
        return items_at(generator.random(shape, np.float32) * deviation)
    return items_at(generator.standard_normal(shape, np.float32) * (0.1 * deviation))


def resized(items: Items, n_components: int) -> Items:
    """A copy that can be changed, with the first dimensions, or with new ones at 0."""
    return Items(*(widened(matrix[:, :n_components], padded(n_components)) for matrix in items))


def precisions_of(variances: NDArray[Any]) -> Floats:
    """The inverses, filled up to whole lanes with dimensions that cannot move."""
    precisions = np.full((len(variances), padded(variances.shape[1])), _PADDING_PRECISION, np.float32)
    precisions[:, : variances.shape[1]] = 1 / variances
    return precisions


def column_means(matrix: Floats) -> Floats:
    """Several times faster than `mean` on tall matrices."""
    return np.asarray(np.full(len(matrix), 1 / len(matrix), np.float32) @ matrix)
