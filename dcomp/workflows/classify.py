"""Training a TripletBoost classifier, and predicting labels with it."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from dcomp.boosting.class_labels import among, split_labels
from dcomp.boosting.estimator import TripletBoost
from dcomp.errors import counted, warn
from dcomp.io.item_files import read_items, read_labels
from dcomp.io.options import Column
from dcomp.io.writers import write_frame
from dcomp.metrics.classification import label_quality
from dcomp.workflows.answers import AnswerSource
from dcomp.workflows.files import check_outputs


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
        reads=[*source.urls, labels], files=[model], tables=[history], storage_options=storage_options
    )
    booster = TripletBoost(random_state=0)
    if warm_start:
        booster = TripletBoost.load(warm_start, storage_options=storage_options).set_params(warm_start=True)
    given = {"votes": votes, "learning_rate": learning_rate, "random_state": seed}
    booster.set_params(**{name: value for name, value in given.items() if value is not None})
    booster.set_params(n_rounds=rounds, early_stopping_rounds=early_stopping)

    answers = source.open()
    labelled = read_labels(
        labels,
        label_columns,
        known=answers.items,
        encoding=source.options.encoding,
        storage_options=storage_options,
    )
    training, held_out, checking = among(labelled, answers.items), None, None
    if holdout:
        training, held_out = split_labels(training, holdout, random_state=booster.random_state)
    if validation:
        training, checking = split_labels(training, validation, random_state=booster.random_state)

    booster.fit(answers, training, validation=checking, checkpoint=checkpoint)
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
    top: int = 1,
    explain: str | None = None,
    explain_top: int = 5,
) -> pd.DataFrame:
    """Write the `top` labels of each item, and to `explain` the comparisons that weighed most on the first."""
    storage_options = source.storage_options
    check_outputs(reads=[*source.urls, items, model], tables=[out, explain], storage_options=storage_options)
    booster, answers = TripletBoost.load(model, storage_options=storage_options), source.open()
    wanted = None
    if items:
        wanted = read_items(
            items, known=answers.items, encoding=source.options.encoding, storage_options=storage_options
        )
    predictions = booster.predict_top(answers, wanted, top=top)
    write_frame(predictions, out, storage_options=storage_options)
    if explain:
        write_frame(
            booster.explain(answers, wanted, top=explain_top),
            explain,
            id_columns=("item", "label", "near", "far"),
            storage_options=storage_options,
        )
    if unknown := int(predictions["label"].isna().sum()):
        warn(
            f"No label for {unknown:,} of {counted(predictions['item'].nunique(), 'item')}. Such unknown items need "
            "more comparisons with pairs of training items, or the model needs more rounds."
        )
    return predictions
