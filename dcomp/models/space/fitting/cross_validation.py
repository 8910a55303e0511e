"""The held-out accuracy of a recipe, without a search: on a table's folds, or from shares of its questions."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from threadpoolctl import threadpool_limits

from dcomp.base.runtime.tasks import compute
from dcomp.data.table.comparisons import Comparisons
from dcomp.models.space.fitting.dataset import Dataset, Fold, as_asked, prepared
from dcomp.models.space.fitting.recipes import Recipe, rough_recipe, validation_recipe
from dcomp.models.space.fitting.state import Fitted
from dcomp.models.space.fitting.training import Fit, Trainer, training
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
        fits = _fitted(trainer, "Testing for a signal", dict.fromkeys(folds, recipe))
        return _judged(dataset, Validation([dataset.held_out(fold) for fold in folds]), fits)


def validated_by_share(
    table: Comparisons, earlier: Posterior, shares: Sequence[float], seed: int
) -> list[tuple[Judgement, int]]:
    """Fit the earlier settings to nested shares of a table of one shard, and judge each fit on the other questions.

    Each judgement comes with the number of dimensions that were of use.
    """
    with _trainer(table, seed) as trainer:
        dataset = trainer.dataset
        folds = [dataset.all_but(share) for share in shares]
        recipes = {fold: validation_recipe(earlier, dataset.size_without(fold)) for fold in folds}
        fits = dict(zip(recipes, _fitted(trainer, "Measuring the learning curve", recipes), strict=True))
        return [_in_useful_dimensions(dataset, fold, fits[fold]) for fold in folds]


@contextlib.contextmanager
def _trainer(table: Comparisons, seed: int) -> Iterator[Trainer]:
    # BLAS threads would spin beside Dask's, and round their sums by their number.
    with (
        threadpool_limits(1, "blas"),
        prepared(as_asked(table), seed) as dataset,
        training(dataset, dataset.context(seed), one_block=True) as trainer,
    ):
        yield trainer


def _fitted(trainer: Trainer, title: str, recipes: Mapping[Fold, Recipe]) -> list[Fitted]:
    """Each starts from random points: the earlier fit has seen the held-out answers."""
    n_raters = len(trainer.dataset.rater_answers)
    plans = [
        (recipe, Fit(recipe.start(n_raters), number), fold)
        for number, (fold, recipe) in enumerate(recipes.items())
    ]
    return list(compute([trainer.fitted(fit) for fit in trainer.follow(title, plans)]))


def _in_useful_dimensions(dataset: Dataset, fold: Fold, fit: Fitted) -> tuple[Judgement, int]:
    validation = Validation([dataset.held_out(fold._replace(stop=min(fold.stop, _MOST_JUDGED)))])
    n_components = validation.useful_dimensions([fit], validation.judge([fit]))
    fit = fit._replace(means=fit.means[:, :n_components], variances=fit.variances[:, :n_components])
    return _judged(dataset, validation, [fit]), n_components


def _judged(dataset: Dataset, validation: Validation, fits: list[Fitted]) -> Judgement:
    judgement = validation.judge(fits)
    return validation.on_random_share(fits, judgement) if dataset.marks_chosen else judgement
