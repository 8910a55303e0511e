"""The held-out accuracy of a recipe, without a search: on a table's folds, or from shares of its questions."""

import contextlib
from collections.abc import Iterator, Sequence

from threadpoolctl import threadpool_limits

from dcomp.data.table.comparisons import Comparisons
from dcomp.models.space.fitting.checkpoint import FitCheckpoint
from dcomp.models.space.fitting.dataset import Fold, as_asked, prepared
from dcomp.models.space.fitting.recipes import Recipe, rough_recipe, validation_recipe
from dcomp.models.space.fitting.state import State
from dcomp.models.space.fitting.training import Trainer
from dcomp.models.space.fitting.validation import Judgement, Validation
from dcomp.models.space.posterior import Posterior

# More held-out rows would measure a fit more finely than two fits to one share agree.
_MOST_JUDGED = 2**15


def cross_validated(table: Comparisons, earlier: Posterior | None = None) -> Judgement | None:
    """How well the settings of an earlier fit, or else guessed ones, predict the folds that the search would use.

    None if there are too few questions to hold any out.
    """
    with _trainer(table, 0) as trainer:
        dataset = trainer.dataset
        if not dataset.n_rows or not (folds := dataset.folds()):
            return None
        recipe = rough_recipe(dataset.size) if earlier is None else validation_recipe(earlier, dataset.size)
        # With all dimensions: to choose them by the held-out answers would let guesses pass for a signal more often.
        return _judged(
            trainer, _validation(trainer, folds), _fitted(trainer, "Testing for a signal", recipe, folds)
        )


def validated_by_share(
    table: Comparisons, earlier: Posterior, shares: Sequence[float], seed: int
) -> list[tuple[Judgement, int]]:
    """Fit the earlier settings to nested shares of a table of one shard, and judge each fit on the other questions.

    Each judgement comes with the number of dimensions that were of use.
    """
    with _trainer(table, seed) as trainer:
        folds = [trainer.dataset.all_but(share) for share in shares]
        distinct = list(dict.fromkeys(folds))
        states = _fitted(
            trainer,
            "Measuring the learning curve",
            validation_recipe(earlier, trainer.dataset.size),
            distinct,
        )
        return [_in_useful_dimensions(trainer, fold, states[distinct.index(fold)]) for fold in folds]


@contextlib.contextmanager
def _trainer(table: Comparisons, seed: int) -> Iterator[Trainer]:
    # BLAS threads would spin beside Dask's, and round their sums by their number.
    with threadpool_limits(1, "blas"), prepared(as_asked(table), seed) as dataset:
        yield Trainer(dataset, dataset.context(seed), FitCheckpoint())


def _fitted(trainer: Trainer, title: str, recipe: Recipe, folds: Sequence[Fold]) -> list[State]:
    """Each starts from random points: the earlier fit has seen the held-out answers."""
    n_items, n_raters, seed = (
        len(trainer.dataset.answered),
        len(trainer.dataset.rater_answers),
        trainer.context.seed,
    )
    starts: dict[Fold | None, State] = {
        fold: recipe.start(n_items, n_raters, [seed, number]) for number, fold in enumerate(folds)
    }
    return trainer.follow(title, recipe, starts)


def _validation(trainer: Trainer, folds: Sequence[Fold]) -> Validation:
    return Validation([trainer.dataset.held_out(fold) for fold in folds], trainer.context)


def _in_useful_dimensions(trainer: Trainer, fold: Fold, state: State) -> tuple[Judgement, int]:
    validation = _validation(trainer, [fold._replace(stop=min(fold.stop, _MOST_JUDGED))])
    n_components = validation.useful_dimensions([state], validation.judge([state]))
    return _judged(trainer, validation, [state.resized(n_components)]), n_components


def _judged(trainer: Trainer, validation: Validation, states: list[State]) -> Judgement:
    judgement = validation.judge(states)
    return validation.on_random_share(states, judgement) if trainer.dataset.marks_chosen else judgement
