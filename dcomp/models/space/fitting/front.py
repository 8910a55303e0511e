"""From a table to a model: a search from nothing, or a warm start from an earlier model."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dcomp.base.runtime.lanes import LANES
from dcomp.base.runtime.resources import worker_size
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
from dcomp.models.space.fitting.descent import MOST_DIMENSIONS
from dcomp.models.space.fitting.recipes import SpaceSettings, first_width, warm_recipe
from dcomp.models.space.fitting.search import Search, SearchResult
from dcomp.models.space.fitting.state import PLAIN, column_means, evidence, plain_prior_mean
from dcomp.models.space.fitting.training import Trainer
from dcomp.models.space.fitting.validation import shifted
from dcomp.models.space.model import Model
from dcomp.models.space.prediction import Link

# A task holds a state's three matrices twice, its draws and gradient, and a few more while it turns the axes.
_BYTES_A_COORDINATE = 4 * 12


def most_dimensions(n_items: int, settings: SpaceSettings) -> int:
    """As many as fit on the largest worker. Too few for the first fits is an error."""
    room = worker_size() // (_BYTES_A_COORDINATE * max(n_items, 1)) // LANES * LANES
    if (width := first_width(n_items, settings.n_components)) > room:
        raise InputError(
            f"Fitting {n_items:,} items in {width:,} dimensions needs "
            f"{_BYTES_A_COORDINATE * n_items * width / 2**30:.3g} GiB on one worker, and the largest has "
            f"{worker_size() / 2**30:.3g} GiB. Use larger workers, or a smaller `n_components=`."
        )
    return min(room, MOST_DIMENSIONS)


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
    room = most_dimensions(len(table.items), settings)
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
        context = dataset.context(seed)._replace(basis=basis)
        trainer = Trainer(dataset, context, checkpoint)
        if earlier is not None and _still_suits(earlier, settings, dataset, features):
            model = _model(refit(earlier, trainer, answered, features), trainer, answered, questions)
            model = replace(model, searched_answers=earlier.searched_answers, start="refitted")
        else:
            model = _model(Search(trainer, settings, room).run(), trainer, answered, questions)
    if not model.found_signal:
        model = _predicting_chance(model, keep_coordinates=settings.n_components is not None)
    return placing.with_items(model, items, features)


def refit(
    earlier: Model, trainer: Trainer, answered: pd.Index, features: Sequence[FeatureTable]
) -> SearchResult:
    """One short stage from an earlier model, with its settings. `answered` names the dataset's items."""
    dataset, basis, link = trainer.dataset, trainer.context.basis, earlier.link
    known = placing.with_items(earlier, all_items([earlier.items, answered]), features)
    rows, used = codes_of(known.items, answered), np.s_[:, : earlier.n_components]
    lapses = np.zeros(0) if dataset.raters is None else earlier.posterior.lapses_of(dataset.raters.index)
    shift = earlier.judgement.lapse_shift if earlier.judgement else 0.0
    recipe = warm_recipe(earlier.posterior, dataset.size)
    start = recipe.start_at(
        known.means[rows], earlier.spreads, link, shifted(np.append(lapses, earlier.lapse), -shift)
    )
    start.prior_means[used] = plain_prior_mean(start)
    if basis is not None:
        start.prior_means = start.prior_means.repeat(len(rows), axis=0)
        start.prior_means[basis.has, used[1]] = basis.left_out(start.means[basis.has, used[1]])
    from_answers = 1 / known.variances[rows] - start.prior_precisions(basis)[used]
    start.curvature[used] = earlier.prior_weight * np.maximum(from_answers, 0)
    (state,) = trainer.follow("Fitting all answers", recipe, {None: start})
    stability = None
    if earlier.stability is not None:
        matches = np.corrcoef(state.means[used].T, known.means[rows].T)[
            : earlier.n_components, earlier.n_components :
        ]
        stability = earlier.stability[np.nan_to_num(matches).argmax(axis=1)]
    return SearchResult(state, earlier.judgement, stability)


def refitted(earlier: Model, table: Comparisons, seed: int) -> Model:
    """The earlier model's settings, fitted to this table alone. It has no stability of dimensions."""
    earlier = replace(earlier, stability=None)
    with prepared(table, seed) as dataset:
        answered = table.items[dataset.answered]
        trainer = Trainer(dataset, dataset.context(seed), FitCheckpoint())
        model = _model(refit(earlier, trainer, answered, []), trainer, answered, earlier.questions)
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
        digest.update(table.digest())
    if earlier is not None:
        digest.update(earlier.means.tobytes())
    return digest.hexdigest()


def _model(outcome: SearchResult, trainer: Trainer, items: pd.Index, questions: QuestionSample) -> Model:
    (state, judgement, stability), dataset, basis = outcome, trainer.dataset, trainer.context.basis
    state, used = state.resized(), np.s_[:, : state.n_components]
    if not state.nonnegative:
        # An axis points to its longer tail, so that refits agree on it.
        skews = column_means((state.means[used] - column_means(state.means[used])) ** 3)
        for matrix in (state.means, state.prior_means):
            matrix[used] *= np.where(skews < 0, -1, 1).astype(np.float32)
    means, variances = state.means[used].copy(), state.variances(trainer.context)[used].copy()
    centre, spreads = column_means(means), state.spreads.copy()
    spreads[PLAIN] = (
        column_means(np.square(means - centre) + variances) if state.nonnegative else spreads[PLAIN]
    )
    lapses = shifted(state.lapses, judgement.lapse_shift if judgement else 0.0)
    return Model(
        items=items,
        means=means,
        variances=variances,
        counts=dataset.counts,
        link=Link(state.dot, state.gain, state.power, judgement.sharpness if judgement else 1.0),
        nonnegative=state.nonnegative,
        prior_weight=state.prior_weight,
        centre=centre,
        spreads=spreads,
        lapse=float(np.average(lapses, weights=dataset.rater_answers)),
        raters=pd.Index([], dtype="int64") if dataset.raters is None else dataset.raters.index,
        # The last rater stands for blanks, or for everyone.
        rater_counts=np.column_stack([dataset.rater_answers, lapses])[:-1],
        judgement=judgement,
        searched_answers=dataset.n_answers,
        questions=questions,
        stability=stability,
        regression=None if basis is None else basis.regression(evidence(state, basis, variances)),
    )


def _predicting_chance(model: Model, *, keep_coordinates: bool) -> Model:
    rater_counts = np.column_stack([model.rater_counts[:, 0], np.ones(len(model.raters))])
    model = replace(model, lapse=1.0, rater_counts=rater_counts)
    if keep_coordinates:
        return model
    emptied = {name: getattr(model, name)[..., :0] for name in ("means", "variances", "centre", "spreads")}
    return replace(model, regression=None, stability=None, **emptied)
