"""Recipes: the settings and stages of a fit, for every use.

`fit_arrays` runs a recipe on rows in memory, `bootstrap.refits` lazily on a table, and `Trainer.follow` with a
checkpoint. The search runs the recipes of its candidates a stage at a time, so that it can judge them.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.lanes import padded
from dcomp.data.table.block import Codes
from dcomp.models.space import tuning
from dcomp.models.space.fitting.stages import Stage, advance
from dcomp.models.space.fitting.state import PLAIN, Common, Context, State, items_at, random_items
from dcomp.models.space.likelihood import Choices, choices_of
from dcomp.models.space.posterior import Posterior
from dcomp.models.space.prediction import Link

# Under sharp answers, an item far from its place has no gradient. So placing raises the gain by these shares, each
# for so many rounds at this rate.
_PLACING = [(0.15, 60, 1.0), (0.4, 60, 0.7), (1.0, 160, 0.4)]
# With few items, a batch is a fiftieth of the table, within these bounds.
_SMALL_BATCHES = 2000, 24_000
# More would make the steps too short to arrive, and a block names its batches by a byte.
_MOST_BATCHES_FOR_RATE, _MOST_LONG_BATCHES = 50, 120


class SpaceSettings(NamedTuple):
    """The user's choices. None leaves one to the search."""

    n_components: int | None
    dot: bool | None
    nonnegative: bool
    prior_weight: float | None


class FitSize(NamedTuple):
    """What a recipe needs to know of the answers. Items without any do not count.

    With `whole_rounds`, every round takes all rows, and the size of the table changes no item's path.
    """

    n_items: int
    answers_an_item: float
    n_rows: int
    whole_rounds: bool = False

    @property
    def pace(self) -> tuning.Pace:
        is_large = self.n_items >= tuning.FEWEST_ITEMS_FOR_LONG_ROUNDS and not self.whole_rounds
        return tuning.LONG_ROUNDS if is_large else tuning.SHORT_ROUNDS

    @property
    def n_batches(self) -> int:
        wanted = max(self.pace.rows_an_item * self.n_items, np.clip(self.n_rows // 50, *_SMALL_BATCHES))
        n_batches = 1 if self.whole_rounds else max(round(self.n_rows / wanted), 1)
        return min(n_batches, _MOST_LONG_BATCHES) if self.pace is tuning.LONG_ROUNDS else n_batches

    @property
    def batch_rows(self) -> int:
        return max(self.n_rows // self.n_batches, 1)


class Effort(NamedTuple):
    """How hard to search.

    Attributes:
        cold, heat, polish, final: the rounds of those stages.
        from_dot: whether all candidates start from one cold fit with the dot product, instead of each from nothing.
        grid: the first heat's similarities (true for the dot product) and weights of the prior.
        survivors: how many of them go on.
        strides: how far the neighbours of each further heat lie, among `PRIOR_WEIGHTS`.
    """

    cold: int
    heat: int
    polish: int
    final: int
    from_dot: bool
    grid: tuple[tuple[bool, float], ...]
    survivors: int
    strides: tuple[int, ...]


def effort_for(size: FitSize) -> Effort:
    if size.pace is tuning.SHORT_ROUNDS:
        grid = tuple(itertools.product((False, True), (0.95, 0.56, 0.2, 0.03)))
        # The last fit should pass over a dense table's rows many times too.
        final = round(320 * np.clip(size.n_batches / 12, 1, 4))
        return Effort(64, 32, 96, final, size.n_items > tuning.MOST_ITEMS_BY_DISTANCE, grid, 3, (1, 1))
    # A sparse table's structure takes more rounds to emerge, and a smaller one can afford more.
    sparseness = max(size.pace.rows_an_item * size.n_items / size.batch_rows, 1)
    longer = min(sparseness**1.5 * np.clip(math.sqrt(60_000 / size.n_items), 1, 2), 6)
    cold, heat, polish, final = (round(n * longer) for n in (1.6 * math.log(size.n_items), 6, 14, 16))
    return Effort(cold, heat, polish, final, True, ((False, 0.56), (True, 0.56), (False, 0.06)), 1, (1,))


def first_width(
    n_items: int,
    n_components: int | None,
    answers_an_item: float = math.inf,
    prior_weight: float = tuning.USUAL_PRIOR_WEIGHT,
) -> int:
    """Spare dimensions let groups of items pass each other, but too many drown a sparse table's signal.

    Under a weaker prior, each answer counts for more.
    """
    if n_components is not None:
        return padded(n_components + 2)
    counted = answers_an_item * max(tuning.START_PRIOR_WEIGHT / prior_weight, 1)
    return padded(int(min(32 if n_items <= 20_000 else 16, n_items / 4, counted / 10)))


def stage_for(
    size: FitSize, n_rounds: int, share: float = 1.0, tempering: float = 1.0, **options: Any
) -> Stage:
    """With a share of the cold rate. A batch's Newton step has a noise of sqrt(batches) posterior deviations."""
    rate = share * size.pace.cold_rate / math.sqrt(min(size.n_batches, _MOST_BATCHES_FOR_RATE))
    pace = size.pace
    if pace is tuning.SHORT_ROUNDS and size.answers_an_item < tuning.ANSWERS_FOR_ALL_REVIEWS:
        pace = pace._replace(reviews=pace.reviews // 2)
    tempering = tempering if size.pace is tuning.SHORT_ROUNDS else 1.0
    return Stage(n_rounds, rate, pace, tempering=tempering, **options)


class Recipe(NamedTuple):
    """Where a fit starts, and the stages that it goes through.

    Attributes:
        width: the dimensions at the start. A stage may drop some.
        from_dot: whether the cold stage uses the dot product, whatever the similarity.
    """

    dot: bool
    nonnegative: bool
    prior_weight: float
    width: int
    stages: list[Stage]
    from_dot: bool = False

    def start(self, n_raters: int) -> Common:
        dot, weight = self.dot or self.from_dot, self.prior_weight
        return Common.first(self.width, n_raters, dot=dot, nonnegative=self.nonnegative, prior_weight=weight)

    def start_at(self, means: Floats, spreads: Doubles, link: Link, lapses: Doubles) -> State:
        """Where an earlier fit ended."""
        common = self.start(len(lapses))._replace(
            spreads=spreads, link=np.array([np.log(link.gain), link.power]), lapses=lapses.astype(np.float32)
        )
        return State(common, items_at(means))

    def entering(self, number: int, common: Common) -> Common:
        """Ready for the stage of this number."""
        if self.from_dot and number > 0 and self.stages[number - 1].cold:
            common = common.branched(self.dot, self.prior_weight, common.n_components)
        gain = self.stages[number].gain
        return (common if gain is None else common.with_gain(gain))._replace(rounds=0)

    def run(self, batches: NDArray[np.int64], load: Callable[[int], Choices], context: Context) -> Posterior:
        """Of the items that have answers. `batches` and `load` are as for `advance`."""
        common = self.start(len(context.rater_answers))
        items = random_items(common, context, 0)
        for number, stage in enumerate(self.stages):
            state = State(self.entering(number, common), items)
            common, items = advance(state, stage, stage.n_rounds, batches, load, context)
        means, variances, link, lapses = State(common, items).fitted(context)
        return Posterior.of(
            means,
            variances,
            link=link,
            lapse=float(np.average(lapses, weights=context.rater_answers)),
            centre=means.mean(axis=0, dtype=float).astype(np.float32),
            prior_variances=common.spreads[PLAIN],
            prior_weight=self.prior_weight,
            nonnegative=self.nonnegative,
        )


def refit_recipe(earlier: Posterior, size: FitSize, share: float = 1.0) -> Recipe:
    """The settings of an earlier fit, with about the rounds that the search gives its choice, or a share of them."""
    effort, n_components = effort_for(size), earlier.n_components
    if earlier.featured_variances is not None:  # Most of its dimensions are the features'.
        n_components = min(n_components, first_width(size.n_items, None, size.answers_an_item))
    # Non-negative dimensions cannot turn, and take long to sort themselves out.
    n_cold = effort.cold * (3 if earlier.nonnegative else 1)
    stages = [
        stage_for(size, n_cold, cold=True, n_components=n_components, tempering=tuning.COLD_TEMPERING),
        stage_for(size, effort.heat + round(2 * share * effort.polish), tuning.POLISH_RATE),
    ]
    width = first_width(size.n_items, n_components)
    return Recipe(earlier.link.dot, earlier.nonnegative, earlier.prior_weight, width, stages, effort.from_dot)


def validation_recipe(earlier: Posterior, size: FitSize) -> Recipe:
    """A shorter refit. Its coordinates are rougher, but its held-out accuracy is the same."""
    return refit_recipe(earlier, size, 0.25)


def warm_recipe(earlier: Posterior, size: FitSize) -> Recipe:
    """The search's last stage, to go on from an earlier fit with its settings and its axes."""
    stage = stage_for(size, effort_for(size).final, tuning.FINAL_RATE, turns=False, name="warm")
    return Recipe(earlier.link.dot, earlier.nonnegative, earlier.prior_weight, earlier.n_components, [stage])


def placing_recipe(earlier: Posterior, size: FitSize) -> Recipe:
    """For new answers under an earlier posterior. That is a true prior, so it has the weight 1."""
    link, shorter = earlier.link, size.pace.rows_an_item // tuning.SHORT_ROUNDS.rows_an_item
    gain = link.gain * link.sharpness
    stages = [
        stage_for(size, n_rounds // shorter, rate, cold=not number, gain=share * gain, name=f"place {share}")
        for number, (share, n_rounds, rate) in enumerate(_PLACING)
    ]
    return Recipe(link.dot, earlier.nonnegative, 1.0, earlier.n_components, stages)


def rough_recipe(size: FitSize) -> Recipe:
    """One short stage with guessed settings, for checks that need many fits and show none."""
    weight = (
        tuning.USUAL_PRIOR_WEIGHT
        if size.answers_an_item > tuning.SPARSE_ANSWERS
        else tuning.SPARSE_PRIOR_WEIGHT
    )
    width, effort = min(first_width(size.n_items, None, size.answers_an_item), 16), effort_for(size)
    return Recipe(
        effort.from_dot, False, weight, width, [stage_for(size, effort.cold + 2 * effort.heat, cold=True)]
    )


def simulation_recipe(n_components: int, size: FitSize) -> Recipe:
    """For simulated answers about few points, whose dimensions are known."""
    n_components, effort = min(n_components, size.n_items - 1), effort_for(size)
    stages = [
        stage_for(size, effort.cold + 2 * effort.heat, cold=True, n_components=n_components),
        stage_for(size, effort.polish, tuning.POLISH_RATE),
    ]
    return Recipe(False, False, tuning.USUAL_PRIOR_WEIGHT, first_width(size.n_items, n_components), stages)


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
    size = FitSize(len(answered), answers[answered].mean(), len(codes))
    recipe, edges = recipe_for(size), np.linspace(0, len(codes), size.n_batches + 1).astype(np.int64)
    batches = np.column_stack([np.zeros(size.n_batches, np.int64), edges[:-1], edges[1:]])
    context = Context.of(seed, np.bincount(raters, weights).astype(float), answers[answered])
    return by_code(recipe.run(batches, lambda _: choices, context), answers)


def rows_in_fit(answered: NDArray[np.intp], n_codes: int) -> Codes:
    """Each code's place among those that are `answered`, or -1. A last entry stands for the code -1."""
    rows = np.full(n_codes + 1, -1, np.int32)
    rows[answered] = np.arange(len(answered))
    return rows


def by_code(fitted: Posterior, answers: Doubles) -> Posterior:
    """What a recipe gave, with a row for every item. `answers` counts those about each."""
    return replace(fitted.take(rows_in_fit(np.flatnonzero(answers), len(answers))[:-1]), answers=answers)
