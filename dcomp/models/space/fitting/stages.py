"""A stage is a run of steps with a falling rate. It can be cut after any step, and go on in another task."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, aligned_zeros
from dcomp.models.space import tuning
from dcomp.models.space.fitting.descent import LINK_RATE, PRIOR_WEIGHT, descend, noise_table
from dcomp.models.space.fitting.state import Context, State, learn_lapses, learn_prior, turn_axes
from dcomp.models.space.likelihood import Choices

# The axes, the prior and the lapse rates are learnt again after so many steps.
REVIEW_STEPS = 20


class Stage(NamedTuple):
    """How to train.

    Attributes:
        rate: the first steps' size, in posterior deviations.
        cold: whether it starts from random points. The prior then gains its weight gradually.
        n_components: if given, only so many dimensions are kept after the first half.
        gain: if given, the link's gain at the start.
        name: under which a checkpoint keeps its state.
    """

    n_steps: int
    rate: float
    cold: bool = False
    n_components: int | None = None
    gain: float | None = None
    name: str = ""

    def schedule(self, prior_weight: float) -> Doubles:
        """A row for each step, with the columns that `descend` names."""
        steps = np.arange(self.n_steps)
        done = steps / self.n_steps
        fall = np.minimum(1, tuning.LAST_RATE + (1 - done) / (1 - tuning.FULL_RATE_SHARE))
        if not self.cold:
            return np.column_stack(
                np.broadcast_arrays(
                    self.rate * fall, tuning.LINK_STEP * fall, prior_weight, tuning.FORGETTING
                )
            )
        # Until there is a structure, the best gain is 0, and the best posterior is the prior.
        return np.column_stack(
            [
                self.rate * fall,
                tuning.LINK_STEP * fall * (done > 0.05),
                prior_weight * np.minimum(1, 0.2 + done / 0.3),
                np.where(steps < 30, 0.15, tuning.FORGETTING),
            ]
        )


def advance(
    state: State,
    stage: Stage,
    n_steps: int,
    batches: NDArray[np.int64],
    load_shard: Callable[[int], Choices],
    context: Context,
) -> State:
    """The state after more steps. Each row of `batches` has a shard's number and a range of its rows."""
    state, last = state.resized(), state.steps + n_steps
    schedule = stage.schedule(state.prior_weight)
    if context.prior is not None:
        schedule[:, LINK_RATE] = 0
    points = gradient = aligned_zeros(0, 0)
    while state.steps < last:
        if points.shape != state.means.shape:
            points, gradient = aligned_zeros(*state.means.shape), aligned_zeros(*state.means.shape)
        until_review = REVIEW_STEPS - state.steps % REVIEW_STEPS
        coming = batches[(state.clock + np.arange(min(until_review, last - state.steps))) % len(batches)]
        shard = coming[0, 0]
        ranges = np.ascontiguousarray(coming[np.logical_and.accumulate(coming[:, 0] == shard), 1:])
        descend(
            load_shard(int(shard)),
            ranges,
            float(len(batches)),
            schedule[state.steps :],
            context.seed // 2 + state.clock,
            state.moving,
            context.prior or state.given(context),
            noise_table(),
            points,
            gradient,
        )
        state.steps += len(ranges)
        state.clock += len(ranges)
        if state.steps % REVIEW_STEPS == 0:
            state = _review(state, stage, context, float(schedule[state.steps - 1, PRIOR_WEIGHT]))
    return state


def _review(state: State, stage: Stage, context: Context, prior_weight: float) -> State:
    if context.prior is not None:
        return state
    turn_axes(state)
    if not stage.cold or state.steps > 0.1 * stage.n_steps:
        learn_lapses(state, context.rater_answers)
        learn_prior(state, context, prior_weight)
    state.guesses *= 0.3
    if stage.n_components and stage.n_components < state.n_components and 2 * state.steps >= stage.n_steps:
        return state.resized(stage.n_components)
    return state
