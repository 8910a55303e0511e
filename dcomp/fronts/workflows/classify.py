"""Training a TripletBoost classifier, and predicting labels with it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from dcomp.data.io.options import Column
from dcomp.data.io.readers.item_files import read_items, read_labels
from dcomp.data.io.writers import write_frame
from dcomp.errors import InputError, counted, warn
from dcomp.fronts.workflows.answers import AnswerSource
from dcomp.fronts.workflows.files import check_outputs
from dcomp.fronts.workflows.space import read_all_features
from dcomp.models.boosting.class_labels import among, split_labels
from dcomp.models.boosting.estimator import TripletBoost
from dcomp.models.boosting.labelling import named_items
from dcomp.models.metrics.classification import label_quality
from dcomp.models.space.features import all_items


class Trained(NamedTuple):
    """The model. With a holdout, also its scores for the held-out items, and the measures of their quality."""

    model: TripletBoost
    held_out_scores: pd.DataFrame | None = None
    quality: pd.DataFrame | None = None


def train(
    source: AnswerSource,
    *,
    labels: str,
    model: str,
    label_columns: Sequence[Column] | str | None = None,
    features: Sequence[str] = (),
    via: str | None = None,
    rounds: int = 100_000,
    votes: str | None = None,
    learning_rate: float | None = None,
    holdout: float | None = None,
    validation: float | None = None,
    early_stopping: int | None = None,
    warm_start: str | None = None,
    checkpoint: str | None = None,
    history: str | None = None,
    seed: int | None = None,
) -> Trained:
    """Train on the items in the file `labels`, and write the classifier to `model`.

    `votes`, `learning_rate` and `seed` default to those of the `warm_start` model, if there is one.
    """
    storage_options = source.storage_options
    check_outputs(
        reads=[*source.urls, labels, *features],
        files=[model],
        tables=[history],
        storage_options=storage_options,
    )
    booster = TripletBoost(random_state=0)
    if warm_start:
        booster = TripletBoost.load(warm_start, storage_options=storage_options).set_params(warm_start=True)
    given = {"via": via, "votes": votes, "learning_rate": learning_rate, "random_state": seed}
    booster.set_params(**{name: value for name, value in given.items() if value is not None})
    booster.set_params(n_rounds=rounds, early_stopping_rounds=early_stopping)

    answers = source.open()
    tables = read_all_features(features, answers.items, source.side_options)
    known = named_items(answers, tables)
    labelled = read_labels(
        labels,
        label_columns,
        known=known,
        encoding=source.options.encoding,
        storage_options=storage_options,
    )
    training, held_out, checking = among(labelled, known), None, None
    if holdout:
        training, held_out = split_labels(training, holdout, random_state=booster.random_state)
    if validation:
        training, checking = split_labels(training, validation, random_state=booster.random_state)

    booster.fit(
        answers,
        training,
        features=tables,
        validation=checking,
        checkpoint=checkpoint,
        storage_options=storage_options,
    )
    booster.save(model, storage_options=storage_options)
    if history:
        write_frame(booster.history_.reset_index(), history, storage_options=storage_options)
    if held_out is None:
        return Trained(booster)
    scores = booster.decision_function(answers, held_out.index.unique())
    return Trained(booster, scores, label_quality(held_out, scores, training))


def predict(
    source: AnswerSource,
    *,
    model: str,
    out: str,
    items: str | None = None,
    features: Sequence[str] = (),
    top: int = 1,
    probabilities: bool | None = None,
    explain: str | None = None,
    explain_top: int = 5,
) -> pd.DataFrame:
    """Write the `top` labels of each item, and to `explain` the comparisons that weighed most on the first.

    `source` may have no URLs if the model holds a space. Such a model gives `probabilities` by default.
    """
    storage_options = source.storage_options
    check_outputs(
        reads=[*source.urls, items, model, *features], tables=[out, explain], storage_options=storage_options
    )
    booster = TripletBoost.load(model, storage_options=storage_options)
    answers, space = source.open() if source.urls else None, booster.space_
    if answers is None and space is None:
        raise InputError(
            f"{model} went by the answers, so it needs a SOURCE of answers about the items to label."
        )
    known = all_items([each.items for each in (answers, space) if each is not None])
    tables = read_all_features(features, known, source.side_options)
    wanted = None
    if items:
        wanted = read_items(
            items, known=known, encoding=source.options.encoding, storage_options=storage_options
        )
    if probabilities is None:
        probabilities = space is not None and not math.isnan(booster.trial_accuracy_)
    predictions = booster.predict_top(answers, wanted, features=tables, top=top, probabilities=probabilities)
    write_frame(predictions, out, storage_options=storage_options)
    if explain:
        write_frame(
            booster.explain(answers, wanted, features=tables, top=explain_top),
            explain,
            id_columns=("item", "label", "near", "far"),
            storage_options=storage_options,
        )
    if unknown := int(predictions["label"].isna().sum()):
        if space is None:
            why = (
                "Such unknown items need more comparisons with pairs of training items, "
                "or the model needs more rounds."
            )
        elif space.found_signal_:
            why = "Such unknown items need answers that compare them with known items, or features."
        else:
            why = "The model's space found nothing in the answers that it was fitted to."
        warn(f"No label for {unknown:,} of {counted(predictions['item'].nunique(), 'item')}. {why}")
    return predictions
