"""From a table to a model: a search from nothing, or a warm start from an earlier model."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dcomp.base.runtime.tasks import compute
from dcomp.base.storage.files import StorageOptions, Url
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.data.table.question_sample import QuestionSample, sample_questions
from dcomp.errors import InputError
from dcomp.models.space import tuning
from dcomp.models.space.features import Basis, FeatureTable, all_items
from dcomp.models.space.fitting import placing
from dcomp.models.space.fitting.checkpoint import FitCheckpoint
from dcomp.models.space.fitting.dataset import Dataset, prepared
from dcomp.models.space.fitting.memory import most_dimensions
from dcomp.models.space.fitting.recipes import SpaceSettings, first_width, warm_recipe
from dcomp.models.space.fitting.review import evidence, sparsity_shift
from dcomp.models.space.fitting.search import Search, SearchResult
from dcomp.models.space.fitting.state import PLAIN, Fitted, State, column_means
from dcomp.models.space.fitting.training import Trainer, training
from dcomp.models.space.fitting.validation import shifted
from dcomp.models.space.geometry.models import with_linear_map
from dcomp.models.space.geometry.tuning import WEAK_PRIOR, WEAK_PRIOR_GAIN
from dcomp.models.space.geometry.weighing import weighed
from dcomp.models.space.model import Model


def fit(
    table: Comparisons,
    features: Sequence[FeatureTable],
    settings: SpaceSettings,
    seed: int,
    earlier: Model | None,
    checkpoint_url: Url | None,
    storage_options: StorageOptions,
    *,
    for_terms: bool = False,
) -> Model:
    """The model of a table in the kind that was asked, with the items of the table and of the features.

    It has no terms. `for_terms` says that they will follow, which takes all the answers.
    """
    earlier = None if earlier is None else replace(earlier, terms=None)
    room = most_dimensions(len(table.items), first_width(len(table.items), settings.n_components))
    items = all_items([table.items, *(each.items for each in features)])
    questions = compute(sample_questions(table), "Sampling questions")
    with prepared(table, seed) as dataset:
        if not dataset.n_rows:
            raise InputError("The table holds no votes, so there is nothing to fit.")
        fingerprint = _fingerprint(dataset, features, settings, seed, earlier) if checkpoint_url else ""
        checkpoint = FitCheckpoint(fingerprint, checkpoint_url, storage_options)
        if earlier is not None and earlier.found_signal and _only_adds(earlier.questions, questions):
            _check_update(earlier, settings, features, for_terms)
            model = placing.with_items(earlier, all_items([earlier.items, items]), features)
            model = placing.updated(model, dataset, table.items, seed, checkpoint, only_new=False)
            return replace(
                model, questions=QuestionSample.merged([earlier.questions, questions]), start="added"
            )

        answered = table.items[dataset.answered]
        if settings.n_components is not None and settings.n_components >= len(answered):
            raise InputError(
                f"The answers compare {len(answered):,} items, which span at most {len(answered) - 1:,} "
                f"dimensions, not {settings.n_components:,}. Ask for fewer dimensions."
            )
        usable = [each for each in features if (codes_of(answered, each.items) >= 0).any()]
        if len(usable) < len(features):
            raise InputError(
                "The features are only of items that have no answers, so nothing can be learnt of them."
            )
        basis = Basis(features, answered, dataset.counts[:, 0], seed) if features else None
        context = dataset.context(seed)._replace(ridge=None if basis is None else basis.ridge)
        with training(dataset, context, checkpoint) as trainer:
            if earlier is not None and _still_suits(earlier, settings, dataset, features):
                model = refit(earlier, trainer, answered, questions, features, basis)
                model = replace(model, searched_answers=earlier.searched_answers, start="refitted")
                model = model if basis is None else with_linear_map(model, basis.reduced)
            else:
                found = Search(trainer, settings, room).run()
                model = _model(found, trainer, answered, questions, basis)
                fits = compute([trainer.fitted(fit) for fit in found.folds]) if basis else []
        if basis is not None and model.start == "searched":
            if _may_mislead(model):
                model, fits = _or_without_prior(model, fits, basis, dataset, settings, room, seed)
            model = weighed(model, basis, dataset, fits, settings)
    if model.geometry is not None:
        return placing.with_items(model, items, [])
    if not model.found_signal:
        model = _predicting_chance(model, keep_coordinates=settings.n_components is not None)
    return placing.with_items(model, items, features)


def _may_mislead(model: Model) -> bool:
    """Whether the features explain so little that the noise of their prior may outweigh its use."""
    plain, featured = model.spreads.sum(axis=1)
    return model.judgement is not None and (not model.found_signal or featured > WEAK_PRIOR * plain)


def _or_without_prior(
    model: Model,
    fits: list[Fitted],
    basis: Basis,
    dataset: Dataset,
    settings: SpaceSettings,
    room: int,
    seed: int,
) -> tuple[Model, list[Fitted]]:
    """The fit of the answers alone, and those of its folds, unless the given one is clearly better."""
    with training(dataset, dataset.context(seed)) as trainer:
        found = Search(trainer, settings, room).run()
        ours, theirs = found.judgement, model.judgement
        assert ours is not None
        assert theirs is not None
        if theirs.log_loss < (1 - WEAK_PRIOR_GAIN) * ours.log_loss:
            return model, fits
        plain = _model(found, trainer, model.items, model.questions, None)
        regression = basis.regression(plain.means[basis.has])
        return replace(plain, regression=regression), compute([trainer.fitted(fit) for fit in found.folds])


def refit(
    earlier: Model,
    trainer: Trainer,
    answered: pd.Index,
    questions: QuestionSample,
    features: Sequence[FeatureTable] = (),
    basis: Basis | None = None,
) -> Model:
    """One short stage from an earlier model, with its settings and axes. `answered` names the dataset's items."""
    dataset, ridge = trainer.dataset, trainer.context.ridge
    known = placing.with_items(earlier, all_items([earlier.items, answered]), features)
    rows, used = codes_of(known.items, answered), slice(earlier.n_components)
    lapses = np.zeros(0) if dataset.raters is None else earlier.posterior.lapses_of(dataset.raters.index)
    shift = earlier.judgement.lapse_shift if earlier.judgement else 0.0
    recipe = warm_recipe(earlier.posterior, dataset.size)
    common, items = recipe.start_at(
        known.means[rows], earlier.spreads, earlier.link, shifted(np.append(lapses, earlier.lapse), -shift)
    )
    items.prior_means[:, used] = sparsity_shift(common, PLAIN) if common.nonnegative else earlier.centre
    if ridge is not None:
        items = items._replace(prior_means=items.prior_means.repeat(len(rows), axis=0))
        items.prior_means[ridge.has, used] = ridge.left_out(items.means[ridge.has, used])
    from_answers = 1 / known.variances[rows] - common.given(trainer.context).prior_precisions[:, used]
    items.curvature[:, used] = earlier.prior_weight * np.maximum(from_answers, 0)
    (fit,) = trainer.follow("Fitting all answers", [(recipe, trainer.placed(State(common, items)), None)])
    model = _model(SearchResult(fit, earlier.judgement), trainer, answered, questions, basis, oriented=True)
    return replace(model, stability=earlier.stability)


def refitted(earlier: Model, table: Comparisons, seed: int) -> Model:
    """The earlier model's settings, fitted to this table alone. It has no stability of dimensions."""
    with prepared(table, seed) as dataset, training(dataset, dataset.context(seed)) as trainer:
        model = refit(
            replace(earlier, stability=None), trainer, table.items[dataset.answered], earlier.questions
        )
    return placing.with_items(model, earlier.items, [])


def _only_adds(earlier: QuestionSample, now: QuestionSample) -> bool:
    """Whether most questions of each table are missing from the other. Then the new one is an addition."""
    # A sample holds all of its table's hashes up to a bound.
    bound = min(earlier.share, now.share)
    before, after = (each.hashes[each.hashes * 2.0**-64 <= bound] for each in (earlier, now))
    return bool(2 * earlier.holds(after).sum() < min(len(before), len(after)))


def _same_settings(earlier: Model, settings: SpaceSettings) -> bool:
    fitted = SpaceSettings(earlier.n_components, earlier.link.dot, earlier.nonnegative, earlier.prior_weight)
    return all(wanted in (None, found) for wanted, found in zip(settings, fitted, strict=True))


def _check_update(
    earlier: Model, settings: SpaceSettings, features: Sequence[FeatureTable], for_terms: bool
) -> None:
    if for_terms or not _same_settings(earlier, settings) or (features and earlier.regression is None):
        raise InputError(
            "This table lacks most of the answers that the space was fitted to. A warm start can add it, but "
            "cannot then change the settings or take up features or `by=`. Give all the answers, old and new."
        )


def _still_suits(
    earlier: Model, settings: SpaceSettings, dataset: Dataset, features: Sequence[FeatureTable]
) -> bool:
    growth = dataset.n_answers / earlier.searched_answers
    fitted = [] if earlier.regression is None else earlier.regression.columns
    return (
        earlier.found_signal
        and earlier.geometry is None
        and _same_settings(earlier, settings)
        and 1 / tuning.GROWTH_TO_SEARCH_AGAIN < growth < tuning.GROWTH_TO_SEARCH_AGAIN
        and [len(names) for names in fitted] == [len(each.columns) for each in features]
    )


def _fingerprint(
    dataset: Dataset,
    features: Sequence[FeatureTable],
    settings: SpaceSettings,
    seed: int,
    earlier: Model | None,
) -> str:
    digest = hashlib.sha256(repr((dataset.digest, dataset.kind, tuple(settings), seed)).encode())
    for table in features:
        table.feed(digest.update)
    if earlier is not None:
        digest.update(earlier.means.tobytes())
    return digest.hexdigest()


def _model(
    outcome: SearchResult,
    trainer: Trainer,
    items: pd.Index,
    questions: QuestionSample,
    basis: Basis | None,
    *,
    oriented: bool = False,
) -> Model:
    """`oriented` says that the axes keep their directions."""
    common, judgement, dataset = outcome.fit.common, outcome.judgement, trainer.dataset
    means, variances, link, lapses = compute(trainer.fitted(outcome.fit))
    signs = np.ones(common.n_components, np.float32)
    if not (common.nonnegative or oriented):
        # An axis points to its longer tail, so that refits agree on it.
        centred = means - column_means(means)
        signs[np.einsum("ij,ij,ij->j", centred, centred, centred) < 0] = -1
        means *= signs
    centre, spreads = column_means(means), common.spreads.copy()
    if common.nonnegative:
        spreads[PLAIN] = column_means(np.square(means - centre) + variances)
    lapses = shifted(lapses, judgement.lapse_shift if judgement else 0.0)
    regression = None
    if basis is not None:
        regression = basis.regression(evidence(trainer.fetched(outcome.fit), basis.ridge) * signs)
    return Model(
        items=items,
        means=means,
        variances=variances,
        counts=dataset.counts,
        link=link._replace(sharpness=judgement.sharpness if judgement else 1.0),
        nonnegative=common.nonnegative,
        prior_weight=common.prior_weight,
        centre=centre,
        spreads=spreads,
        lapse=float(np.average(lapses, weights=dataset.rater_answers)),
        raters=pd.Index([], dtype="int64") if dataset.raters is None else dataset.raters.index,
        # The last rater stands for blanks, or for everyone.
        rater_counts=np.column_stack([dataset.rater_answers, lapses])[:-1],
        judgement=judgement,
        searched_answers=dataset.n_answers,
        questions=questions,
        regression=regression,
    )


def _predicting_chance(model: Model, *, keep_coordinates: bool) -> Model:
    rater_counts = np.column_stack([model.rater_counts[:, 0], np.ones(len(model.raters))])
    model = replace(model, lapse=1.0, rater_counts=rater_counts)
    if keep_coordinates:
        return model
    emptied = {name: getattr(model, name)[..., :0] for name in ("means", "variances", "centre", "spreads")}
    return replace(model, regression=None, stability=None, **emptied)
