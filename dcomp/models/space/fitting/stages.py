"""A stage is a run of rounds with a falling rate. This module runs them on a table that is one block."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats, aligned_zeros
from dcomp.models.space import tuning
from dcomp.models.space.fitting.gradient import Sums, zero_draws
from dcomp.models.space.fitting.review import Moments, Revision, moments, review, revised
from dcomp.models.space.fitting.rounds import PRIOR_WEIGHT, find_variances, noise_table, run_rounds
from dcomp.models.space.fitting.state import Common, Context, State, resized
from dcomp.models.space.likelihood import Choices


class Stage(NamedTuple):
    """How to train.

    Attributes:
        rate: the first rounds' share of a Newton step.
        cold: whether it starts from random points. The prior then gains its weight gradually.
        n_components: if given, only so many dimensions are kept after the first half.
        gain: if given, the link's gain at the start.
        turns: whether the axes may turn.
        tempering: as for `review`.
        name: under which a checkpoint keeps its state.
    """

    n_rounds: int
    rate: float
    pace: tuning.Pace
    cold: bool = False
    n_components: int | None = None
    gain: float | None = None
    turns: bool = True
    tempering: float = 1.0
    name: str = ""

    def schedule(self, common: Common, context: Context) -> Doubles:
        """A row for each round and one after the last, with the columns that `rounds` names."""
        rounds, pace = np.arange(self.n_rounds + 1), self.pace
        done = rounds / self.n_rounds
        fall = np.minimum(1, pace.last_rate + (1 - done) / (1 - pace.full_rate_share))
        link_rate = tuning.LINK_RATE * fall * (context.prior_precisions is None)
        weight, forgetting = np.full(len(done), common.prior_weight), np.full(len(done), pace.forgetting)
        if self.cold:
            # Until there is a structure, the best gain is 0, and the best posterior is the prior.
            link_rate = link_rate * (done > tuning.COLD_SHARE)
            weight = weight * np.minimum(1, tuning.FIRST_WEIGHT_SHARE + done / tuning.RISING_SHARE)
            forgetting = np.maximum(
                np.where(done < tuning.COLD_SHARE, 2 * forgetting, forgetting), 1 / (rounds + 1)
            )
        else:
            # Under sharp answers few rows have a slope, so the curvature needs all the rounds that it can get.
            forgetting = np.minimum(forgetting, tuning.FORGOTTEN_IN_A_STAGE / self.n_rounds)
        return np.column_stack(
            [self.rate * fall, link_rate, weight, forgetting, np.full(len(done), pace.momentum)]
        )

    def review_rounds(self, context: Context) -> int:
        most = tuning.MOST_ROUNDS_UNREVIEWED if context.ridge is None else tuning.MOST_ROUNDS_WITH_FEATURES
        return min(max(self.n_rounds // self.pace.reviews, 1), most)

    def reviews(self, common: Common, context: Context) -> bool:
        return common.rounds % self.review_rounds(context) == 0 and context.prior_precisions is None

    def review(self, common: Common, found: Moments, context: Context) -> tuple[Common, Revision]:
        """What follows from the moments, which may be fewer dimensions."""
        learns = not self.cold or common.rounds > tuning.COLD_SHARE * self.n_rounds
        common, revision = review(
            common, found, context, turns=self.turns, learns=learns, tempering=self.tempering
        )
        if (
            self.n_components
            and self.n_components < common.n_components
            and 2 * common.rounds >= self.n_rounds
        ):
            return common.resized(self.n_components), revision
        return common, revision


def follow(state: State, after: Common, revision: Revision, context: Context, room: Floats) -> State:
    """The block after a review. `room` is as for `revised`."""
    items = revised(state, revision, context, room)
    narrower = after.n_components < state.common.n_components
    return State(after, resized(items, after.n_components) if narrower else items)


def advance(
    state: State,
    stage: Stage,
    n_rounds: int,
    batches: NDArray[np.int64],
    load_shard: Callable[[int], Choices],
    context: Context,
) -> State:
    """The state after more rounds. Each row of `batches` has a shard's number and a range of its rows."""
    common, items = state.common, resized(state.items, state.common.n_components)
    last, schedule = common.rounds + n_rounds, stage.schedule(common, context)
    variances = aligned_zeros(0, 0)
    while common.rounds < last:
        if variances.shape != (shape := items.means.shape):
            variances, draws, sums = (
                aligned_zeros(*shape),
                zero_draws(*shape),
                Sums.zeros(shape[0], shape[1], 0),
            )
        until_review = stage.review_rounds(context) - common.rounds % stage.review_rounds(context)
        coming = batches[(common.clock + np.arange(min(until_review, last - common.rounds))) % len(batches)]
        ranges = coming[np.logical_and.accumulate(coming[:, 0] == coming[0, 0]), 1:].copy()
        link, guesses, given = common.link.copy(), common.guesses.copy(), common.given(context)
        run_rounds(
            load_shard(int(coming[0, 0])),
            ranges,
            len(batches),
            schedule[common.rounds :],
            context.seed // 2,
            common.clock,
            items,
            given,
            common.dot,
            link,
            np.require(common.lapses, requirements="W"),
            noise_table(),
            (variances, draws, sums._replace(guesses=guesses)),
        )
        common = common._replace(
            link=link, guesses=guesses, rounds=common.rounds + len(ranges), clock=common.clock + len(ranges)
        )
        if stage.reviews(common, context):
            find_variances(items.curvature, given, schedule[common.rounds, PRIOR_WEIGHT], variances)
            state = State(common, items)
            decided = stage.review(common, moments(state, variances, context), context)
            common, items = follow(state, *decided, context, variances.reshape(-1))
    return State(common, items)
