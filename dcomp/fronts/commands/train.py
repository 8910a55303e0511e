"""Training a TripletBoost classifier."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from dcomp.base import defaults
from dcomp.base.options import REQUIRED, option
from dcomp.data.io.options import Column
from dcomp.errors import counted, name_some
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    checkpoint_option,
    features_option,
    given,
    seed_option,
    source_argument,
    space_option,
    via_option,
)
from dcomp.fronts.commands.shared.display import print_table, say

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.models.boosting.estimator import TripletBoost


class TrainedModel(NamedTuple):
    """The model. With a holdout, also its scores for the held-out items, and the measures of their quality."""

    model: TripletBoost
    held_out_scores: pd.DataFrame | None = None
    quality: pd.DataFrame | None = None


@dataclass(frozen=True, kw_only=True)
class TrainCommand(Command[TrainedModel]):
    """Train a TripletBoost classifier on comparisons and the labels of some items."""

    source: AnswerSource = source_argument()
    labels: str = option(
        str, "FILE", "Items and their labels; join several with |.", default=REQUIRED, reads=True
    )
    model: str = option(str, "FILE", "Where to write the model.", default=REQUIRED, writes="file")
    label_columns: Sequence[Column] | str | None = option(
        list, "ITEM,LABEL", "The two columns of the labels file."
    )
    via: str | None = via_option(
        "answers: use them alone, as published. space: fit a similarity space, and use the answers that it "
        "infers. auto, the default: choose by held-out items."
    )
    space: str | None = space_option()
    features: Sequence[str] = features_option()
    rounds: int = option(int, "N", "Rounds of boosting, in all.", default=defaults.ROUNDS, gt=0)
    votes: str | None = option(
        str,
        "RULE",
        "per-label (the default), or shared for the published rule.",
        fallback=defaults.VOTES,
        choices=defaults.VOTE_RULES,
    )
    learning_rate: float | None = option(
        float,
        "RATE",
        f"Scales per-label votes. By default, {defaults.LEARNING_RATE}.",
        fallback=defaults.LEARNING_RATE,
        gt=0,
        le=1,
    )
    holdout: float | None = option(
        float, "SHARE", "Keep this share of the labelled items out, and test on it.", gt=0, lt=1
    )
    validation: float | None = option(
        float, "SHARE", "Track the error on this share of the other labelled items.", job=False
    )
    early_stopping: int | None = option(
        int, "N", "Stop after N rounds without a lower validation error.", job=False
    )
    # Not among the inputs, because `model` may replace it.
    warm_start: str | None = option(
        str, "FILE", "Add rounds to this model, whose settings become the defaults."
    )
    checkpoint: str | None = checkpoint_option()
    history: str | None = option(
        str, "FILE", "Write the loss, its bound and the validation error by round.", writes="table"
    )
    seed: int | None = seed_option("For the pairs drawn and the items set aside. By default, 0.", None)

    def run(self) -> TrainedModel:
        from dcomp.data.io.readers.item_files import read_labels
        from dcomp.models.boosting.class_labels import among, split_labels
        from dcomp.models.boosting.labelling import named_items
        from dcomp.models.boosting.space_source import has_features
        from dcomp.models.metrics.classification import label_quality

        booster, source, storage_options = self._estimator(), self.source, self.storage_options
        answers, space = source.open(), self.given_space(self.space)
        evidence = source.with_space(answers, space)
        tables = source.read_features(self.features, answers.items)
        known = (
            space.items
            if space and booster.via != "answers" and has_features(space)
            else named_items(answers, tables)
        )
        labelled = read_labels(self.labels, self.label_columns, source.side_options, known=known)
        training, held_out, checking = among(labelled, known), None, None
        if self.holdout:
            training, held_out = split_labels(training, self.holdout, random_state=booster.random_state)
        if self.validation:
            training, checking = split_labels(training, self.validation, random_state=booster.random_state)

        booster.fit(
            evidence,
            training,
            features=tables,
            validation=checking,
            checkpoint=self.checkpoint,
            storage_options=storage_options,
        )
        booster.save(self.model, storage_options=storage_options)
        self.write(booster.history_.reset_index(), self.history)
        if held_out is None:
            return TrainedModel(booster)
        scores = booster.decision_function(answers, held_out.index.unique())
        return TrainedModel(booster, scores, label_quality(held_out, scores, training))

    def _estimator(self) -> TripletBoost:
        """Settings that are not given are those of the `warm_start` model, if there is one."""
        from dcomp.models.boosting.estimator import TripletBoost

        booster = TripletBoost(random_state=0)
        if self.warm_start:
            booster = TripletBoost.load(self.warm_start, storage_options=self.storage_options)
            booster.set_params(warm_start=True)
        booster.set_params(
            **given(via=self.via, votes=self.votes, learning_rate=self.learning_rate, random_state=self.seed)
        )
        booster.set_params(n_rounds=self.rounds, early_stopping_rounds=self.early_stopping)
        return booster

    def show(self, result: TrainedModel) -> None:
        booster, scores, quality = result
        best = booster.history_.loc[booster.best_round_]
        say(f"Trained {counted(booster.n_rounds_, 'round')} on {len(booster.items_):,} items.")
        say(f"Labels: {name_some(booster.classes_, 20)}")
        if booster.best_round_ < booster.n_rounds_:
            say(
                f"Predictions use the first {counted(booster.best_round_, 'round')}, "
                "where the validation error was lowest."
            )
        say(f"Training Hamming loss: {best['loss']:.4f} (bound {best['bound']:.4f})")
        if booster.space_ is not None:
            say(f"The model holds a space of {counted(booster.space_.n_components_, 'dimension')}.")
        if self.validation:
            say(f"Validation error: {best['validation_error']:.4f}")
        if scores is not None and quality is not None:
            print_table(
                f"On {counted(len(scores), 'held-out item')}, with {scores.iloc[:, 0].isna().sum():,} unknown",
                ["measure", *quality.columns],
                [(name, *(f"{value:.3f}" for value in values)) for name, values in quality.iterrows()],
            )
