"""Recipes: the settings and stages of a fit, for every use.

`fit_arrays` runs a recipe on rows in memory, `bootstrap.refits` lazily on a table, and `Trainer.follow` with a
checkpoint. The search runs the recipes of its candidates a stage at a time, so that it can judge them.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.lanes import padded
from dcomp.data.table.block import Codes
from dcomp.models.space import tuning
from dcomp.models.space.fitting.descent import LOG_GAIN, POWER, precision_limits
from dcomp.models.space.fitting.stages import Stage, advance
from dcomp.models.space.fitting.state import PLAIN, Context, State, random_state
from dcomp.models.space.likelihood import Choices, choices_of
from dcomp.models.space.posterior import Posterior
from dcomp.models.space.prediction import Link

# Under sharp answers, an item far from its place has no gradient. So placing raises the gain by these shares.
_PLACING = [(0.15, Stage(200, 0.7, cold=True)), (0.4, Stage(200, 0.5)), (1.0, Stage(600, 0.3))]
ROWS_AN_ITEM, SMALLEST_BATCH, FEWEST_BATCHES = 4, 1000, 8


class SpaceSettings(NamedTuple):
    """The user's choices. None leaves one to the search."""

    n_components: int | None
    dot: bool | None
    nonnegative: bool
    prior_weight: float | None


class FitSize(NamedTuple):
    """What a recipe needs to know of the answers. Items without any do not count."""

    n_items: int
    answers_an_item: float
    batch_rows: int


class Effort(NamedTuple):
    """How hard to search.

    Attributes:
        cold, polish, final: the steps of those stages.
        branch: if not 0, all candidates take so many steps from one cold fit, instead of each from nothing.
        first_weights, most_weights: how many weights of the prior are tried at first, and in all.
    """

    trial_rate: float
    cold: int
    branch: int
    polish: int
    final: int
    first_weights: int
    most_weights: int


def effort_for(batch_rows: int) -> Effort:
    if batch_rows <= 40_000:
        return Effort(0.35, 600, 0, 1000, 600, 2, len(tuning.PRIOR_WEIGHTS))
    if batch_rows <= 800_000:
        return Effort(0.7, 240, 160, 500, 200, 1, 5)
    return Effort(0.8, 200, 100, 260, 100, 1, 3)


def first_width(n_items: int, n_components: int | None, answers_an_item: float = math.inf) -> int:
    """Spare dimensions let groups of items pass each other, but too many drown a sparse table's signal."""
    if n_components is not None:
        return padded(n_components + 2)
    return padded(int(min(32 if n_items <= 20_000 else 16, n_items / 4, answers_an_item / 10)))


def rate_for(size: FitSize, n_components: int) -> float:
    """Steps are measured in posterior deviations. Where many answers make those tiny, they must be longer."""
    answers_a_coordinate = size.answers_an_item / n_components
    return 0.3 * float(np.clip(math.sqrt(answers_a_coordinate / 50), 1, 3.3))


class Recipe(NamedTuple):
    """Where a fit starts, and the stages that it goes through.

    Attributes:
        width: the dimensions at the start. A stage may drop some.
        from_dot: whether the cold stage uses the dot product, whatever the similarity.
        most_batches: for `fit_arrays`. A table's dataset has batches of its own.
    """

    dot: bool
    nonnegative: bool
    prior_weight: float
    width: int
    stages: list[Stage]
    from_dot: bool = False
    most_batches: float = math.inf

    def start(self, n_items: int, n_raters: int, seed: list[int]) -> State:
        return random_state(
            (n_items, self.width),
            n_raters,
            seed,
            dot=self.dot or self.from_dot,
            nonnegative=self.nonnegative,
            prior_weight=self.prior_weight,
        )

    def start_at(self, means: Floats, spreads: Doubles, link: Link, lapses: Doubles) -> State:
        """Where an earlier fit ended."""
        state = State.around(
            means,
            spreads,
            len(lapses),
            dot=self.dot,
            nonnegative=self.nonnegative,
            prior_weight=self.prior_weight,
        )
        state.link[[LOG_GAIN, POWER]], state.lapses[:] = (np.log(link.gain), link.power), lapses
        return state

    def entering(self, number: int, state: State) -> State:
        """A copy of the state, ready for the stage of this number."""
        leaves_dot = self.from_dot and number > 0 and self.stages[number - 1].cold
        state = state.branched(self.dot, self.prior_weight) if leaves_dot else state.resized()
        if (gain := self.stages[number].gain) is not None:
            state.link[LOG_GAIN] = np.log(gain)
        state.steps = 0
        return state

    def run(self, batches: NDArray[np.int64], load: Callable[[int], Choices], context: Context) -> Posterior:
        """Of the items that have answers. `batches` and `load` are as for `advance`."""
        state = self.start(len(context.limits), len(context.rater_answers), [context.seed])
        for number, stage in enumerate(self.stages):
            state = advance(self.entering(number, state), stage, stage.n_steps, batches, load, context)
        means, variances = (each[:, : state.n_components] for each in (state.means, state.variances(context)))
        return Posterior.of(
            means,
            variances,
            link=Link(state.dot, state.gain, state.power),
            lapse=float(np.average(state.lapses, weights=context.rater_answers)),
            centre=means.mean(axis=0, dtype=float).astype(np.float32),
            prior_variances=state.spreads[PLAIN],
            prior_weight=self.prior_weight,
            nonnegative=self.nonnegative,
        )


def trial_recipe(settings: SpaceSettings, effort: Effort, size: FitSize) -> Recipe:
    """The cold stage of one candidate of the search. Only the dimensions may be left open."""
    assert settings.prior_weight is not None
    width = first_width(size.n_items, settings.n_components, size.answers_an_item)
    stage = Stage(effort.cold, max(effort.trial_rate, rate_for(size, width)), True, settings.n_components)
    return Recipe(bool(settings.dot), settings.nonnegative, settings.prior_weight, width, [stage])


def refit_recipe(earlier: Posterior, size: FitSize) -> Recipe:
    """The settings of an earlier fit, with as many steps as the search gives its choice."""
    effort, n_components = effort_for(size.batch_rows), earlier.n_components
    stages = [
        Stage(effort.cold, effort.trial_rate, cold=True, n_components=n_components),
        Stage(effort.branch + effort.final, rate_for(size, n_components)),
    ]
    width = first_width(size.n_items, n_components)
    return Recipe(
        earlier.link.dot, earlier.nonnegative, earlier.prior_weight, width, stages, bool(effort.branch)
    )


def validation_recipe(earlier: Posterior, size: FitSize) -> Recipe:
    """A refit with about half the steps. Its coordinates are rougher, but its held-out accuracy is the same."""
    recipe, effort = refit_recipe(earlier, size), effort_for(size.batch_rows)
    cold, warm = recipe.stages
    steps = min(cold.n_steps, 400), effort.branch + effort.final // 3
    return recipe._replace(stages=[cold._replace(n_steps=steps[0]), warm._replace(n_steps=steps[1])])


def warm_recipe(earlier: Posterior, size: FitSize) -> Recipe:
    """The search's last stage, to go on from an earlier fit with its settings."""
    stage = Stage(effort_for(size.batch_rows).final, rate_for(size, earlier.n_components), name="warm")
    return Recipe(earlier.link.dot, earlier.nonnegative, earlier.prior_weight, earlier.n_components, [stage])


def placing_recipe(earlier: Posterior) -> Recipe:
    """For new answers under an earlier posterior. That is a true prior, so it has the weight 1."""
    link = earlier.link
    stages = [
        stage._replace(gain=share * link.gain * link.sharpness, name=f"place {share}")
        for share, stage in _PLACING
    ]
    return Recipe(link.dot, earlier.nonnegative, 1.0, earlier.n_components, stages)


def rough_recipe(size: FitSize) -> Recipe:
    """One short stage with guessed settings, for checks that need many fits and show none."""
    weight = (
        tuning.USUAL_PRIOR_WEIGHT
        if size.answers_an_item > tuning.SPARSE_ANSWERS
        else tuning.SPARSE_PRIOR_WEIGHT
    )
    width = min(first_width(size.n_items, None, size.answers_an_item), 16)
    return Recipe(
        size.n_items > tuning.MOST_ITEMS_BY_DISTANCE, False, weight, width, [Stage(400, 0.5, cold=True)]
    )


def simulation_recipe(n_components: int, size: FitSize) -> Recipe:
    """For simulated answers about few points, whose dimensions are known."""
    n_components = min(n_components, size.n_items - 1)
    stages = [Stage(400, 0.7, cold=True, n_components=n_components), Stage(400, 0.3)]
    width = first_width(size.n_items, n_components)
    return Recipe(False, False, tuning.USUAL_PRIOR_WEIGHT, width, stages, most_batches=50)


def fit_arrays(
    recipe_for: Callable[[FitSize], Recipe],
    kind: str,
    n_items: int,
    codes: Codes,
    weights: Floats,
    raters: Codes | None = None,
    *,
    seed: int,
) -> Posterior:
    """Fit rows that are in random order, as `arranged` gives them. Items without answers are not known."""
    # A short row is filled up with the code -1.
    answers = np.bincount(codes.ravel() + 1, weights.repeat(codes.shape[1]), n_items + 1)[1:].astype(float)
    answered = np.flatnonzero(answers)
    raters = np.unique(np.zeros(len(codes)) if raters is None else raters, return_inverse=True)[1].astype(
        np.int32
    )
    choices = choices_of(
        kind, rows_in_fit(answered, n_items)[codes], weights, raters if raters.any() else None
    )
    size = FitSize(len(answered), answers[answered].mean(), max(ROWS_AN_ITEM * len(answered), SMALLEST_BATCH))
    recipe = recipe_for(size)
    n_batches = int(np.clip(len(codes) // size.batch_rows, FEWEST_BATCHES, recipe.most_batches))
    edges = np.linspace(0, len(codes), n_batches + 1).astype(np.int64)
    batches = np.column_stack([np.zeros(n_batches, np.int64), edges[:-1], edges[1:]])
    context = Context(seed, np.bincount(raters, weights).astype(float), precision_limits(answers[answered]))
    return by_code(recipe.run(batches, lambda _: choices, context), answers)


def rows_in_fit(answered: NDArray[np.intp], n_codes: int) -> Codes:
    """Each code's place among those that are `answered`, or -1. A last entry stands for the code -1."""
    rows = np.full(n_codes + 1, -1, np.int32)
    rows[answered] = np.arange(len(answered))
    return rows


def by_code(fitted: Posterior, answers: Doubles) -> Posterior:
    """What a recipe gave, with a row for every item. `answers` counts those about each."""
    return replace(fitted.take(rows_in_fit(np.flatnonzero(answers), len(answers))[:-1]), answers=answers)
