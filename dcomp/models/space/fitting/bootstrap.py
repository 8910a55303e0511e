"""Refits of a space to bootstrap resamples of its answers, one task each.

The table is prepared once, and a resample multiplies the weights of its rows. That comes after the cap on
repeats, so copies count in full. A refit keeps the space's settings, so it holds nothing out. It starts from
random points: one that started from the space would lean toward it.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import frozen
from dcomp.data.table.cache import Piece
from dcomp.data.table.comparisons import Comparisons
from dcomp.models.space.fitting.dataset import Reader, as_asked, prepared
from dcomp.models.space.fitting.recipes import Recipe, by_code, refit_recipe
from dcomp.models.space.fitting.state import Context
from dcomp.models.space.likelihood import Choices
from dcomp.models.space.posterior import Posterior


class _Refitting(NamedTuple):
    """`answers` counts those about each item of the table."""

    recipe: Recipe
    reader: Reader
    context: Context
    batches: NDArray[np.int64]
    answers: Doubles
    by_rater: bool


@contextlib.contextmanager
def refits(
    table: Comparisons, earlier: Posterior, seed: int, *, by_rater: bool
) -> Iterator[Callable[[int], Delayed]]:
    """Gives a function from a resample's seed to its lazy `Posterior`, with a row for each item of the table."""
    with prepared(as_asked(table), seed) as dataset:
        answers = np.bincount(dataset.answered, dataset.counts[:, 0], len(table.items)).astype(float)
        recipe, batches = refit_recipe(earlier, dataset.size), dataset.batches(None)
        shared = Shared(
            _Refitting(recipe, dataset.reader(), dataset.context(seed), batches, answers, by_rater), "refit"
        )
        yield lambda draw: task("refit-space", _refit, shared.node(), draw, *dataset.shards)


def copies_of_questions(questions: NDArray[np.uint32], generator: np.random.Generator) -> NDArray[np.int64]:
    """For rows in order of their question, a Poisson count that all rows of one question share."""
    numbers = np.cumsum(np.diff(questions, prepend=questions[:1]) != 0)
    return np.asarray(generator.poisson(size=len(numbers))[numbers])


def _refit(given: _Refitting, seed: int, *shards: Piece) -> Posterior:
    context = given.context._replace(seed=seed)
    n_raters, raters = len(context.rater_answers), np.flatnonzero(context.rater_answers)
    rater_copies = np.bincount(np.random.default_rng(seed).choice(raters, len(raters)), minlength=n_raters)

    @lru_cache(1)
    def load(number: int) -> Choices:
        choices = given.reader.choices(shards[number], n_raters > 1)
        if given.by_rater:
            copies = rater_copies[choices.raters]
        else:
            copies = copies_of_questions(shards[number]["questions"], np.random.default_rng([seed, number]))
        return choices._replace(weights=frozen(choices.weights * copies, np.float32))

    return by_code(given.recipe.run(given.batches, load, context), given.answers)
