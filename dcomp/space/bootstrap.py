"""Refits of a space to bootstrap resamples of its answers, one task each.

The table is prepared once, and a resample multiplies the weights of its rows. That comes after the cap on
repeats, so copies count in full. A refit keeps the space's settings, so it holds nothing out. It starts from
random points: one that started from the space would lean toward it.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.runtime.tasks import task
from dcomp.space.dataset import Reader, as_asked, prepared
from dcomp.space.descent import precision_limits
from dcomp.space.likelihood import Choices, Doubles
from dcomp.space.model import Model
from dcomp.space.search import effort_for, first_width, rate_for
from dcomp.space.stages import Stage, advance
from dcomp.space.state import Context, random_state
from dcomp.storage.shared import Shared
from dcomp.table.block import frozen
from dcomp.table.cache import Piece
from dcomp.table.comparisons import Comparisons


class _Recipe(NamedTuple):
    """`answered` has the table's code of each item that has answers.

    With `from_dot`, the cold stage uses the dot product, as the search does among many items.
    """

    reader: Reader
    context: Context
    batches: NDArray[np.int64]
    stages: list[Stage]
    settings: dict[str, Any]
    n_items: int
    answered: NDArray[np.intp]
    by_rater: bool
    from_dot: bool


@contextlib.contextmanager
def refits(
    answers: Comparisons, model: Model, seed: int, *, by_rater: bool
) -> Iterator[Callable[[int], Delayed]]:
    """Gives a function from a resample's seed to its coordinates, with a row for each item of the table."""
    with prepared(as_asked(answers), seed) as dataset:
        effort, n_components = effort_for(dataset.batch_rows), model.n_components
        recipe = _Recipe(
            dataset.reader(),
            Context(seed, dataset.rater_answers, precision_limits(dataset.counts[:, 0])),
            dataset.batches(None),
            [
                Stage(effort.cold, effort.trial_rate, cold=True, n_components=n_components),
                Stage(effort.branch + effort.final, rate_for(dataset, n_components)),
            ],
            {"dot": model.link.dot, "nonnegative": model.nonnegative, "prior_weight": model.prior_weight},
            len(answers.items),
            dataset.answered,
            by_rater,
            bool(effort.branch),
        )
        shared = Shared(recipe)
        yield lambda draw: task("refit-space", _refit, shared.node(), draw, *dataset.shards)


def copies_of_questions(questions: NDArray[np.uint32], generator: np.random.Generator) -> NDArray[np.int64]:
    """For rows in order of their question, a Poisson count that all rows of one question share."""
    numbers = np.cumsum(np.diff(questions, prepend=questions[:1]) != 0)
    return np.asarray(generator.poisson(size=len(numbers))[numbers])


def _refit(recipe: _Recipe, seed: int, *shards: Piece) -> Doubles:
    context = recipe.context._replace(seed=seed)
    n_raters, raters = len(context.rater_answers), np.flatnonzero(context.rater_answers)
    rater_copies = np.bincount(np.random.default_rng(seed).choice(raters, len(raters)), minlength=n_raters)

    @lru_cache(1)
    def load(number: int) -> Choices:
        choices = recipe.reader.choices(shards[number], n_raters > 1)
        if recipe.by_rater:
            copies = rater_copies[choices.raters]
        else:
            copies = copies_of_questions(shards[number]["questions"], np.random.default_rng([seed, number]))
        return choices._replace(weights=frozen(choices.weights * copies, np.float32))

    n_components = recipe.stages[0].n_components
    shape = len(recipe.answered), first_width(len(recipe.answered), n_components)
    settings = recipe.settings | ({"dot": True} if recipe.from_dot else {})
    state = random_state(shape, n_raters, [seed], **settings)
    for stage in recipe.stages:
        state.steps = 0
        state = advance(state, stage, stage.n_steps, recipe.batches, load, context)
        if stage.cold and recipe.from_dot:
            state = state.branched(recipe.settings["dot"], recipe.settings["prior_weight"])
    means = state.means[:, :n_components].astype(float)
    points = np.tile(means.mean(axis=0), (recipe.n_items, 1))
    points[recipe.answered] = means
    return points
