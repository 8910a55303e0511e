"""Predicting labels with a TripletBoost classifier."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dcomp.base import defaults
from dcomp.base.options import REQUIRED, option
from dcomp.errors import InputError, counted, warn
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    features_option,
    source_argument,
    table_option,
)

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.models.space.estimator import Space


@dataclass(frozen=True, kw_only=True)
class PredictCommand(Command["pd.DataFrame"]):
    """Predict the labels of items from how they compare with a model's training items."""

    model: str = option(str, "FILE", "A model from dcomp train.", default=REQUIRED, reads=True)
    source: AnswerSource = source_argument(
        "Answers about the items: files, globs or folders, or one store. A model that holds a space needs them only "
        "for new items.",
        required=False,
    )
    features: Sequence[str] = features_option()
    items: str | None = option(
        str, "FILE", "The items to predict. By default, all that were not trained on.", reads=True
    )
    top: int = option(int, "K", "How many labels to give for each item.", default=defaults.TOP_LABELS, ge=1)
    probabilities: bool | None = option(
        bool, None, "Add the column probability. By default, a model that holds a space does."
    )
    out: str = table_option()
    explain: str | None = option(
        str, "FILE", "Write the comparisons that weighed most on each top label.", writes="table"
    )
    explain_top: int = option(
        int, "K", "How many of those for each item.", default=defaults.TOP_REASONS, ge=1, job=False
    )

    def run(self) -> pd.DataFrame:
        from dcomp.models.boosting.estimator import TripletBoost
        from dcomp.models.space.features import all_items

        booster, source = TripletBoost.load(self.model, storage_options=self.storage_options), self.source
        answers, space = source.open() if source.urls else None, booster.space_
        if answers is None and space is None:
            raise InputError(
                f"{self.model} went by the answers, so it needs a SOURCE of answers about the items to label."
            )
        known = all_items([each.items for each in (answers, space) if each is not None])
        tables, wanted = (
            source.read_features(self.features, known, adding=True),
            source.read_items(self.items, known=known),
        )
        probabilities = self.probabilities
        if probabilities is None:
            probabilities = space is not None and not math.isnan(booster.trial_accuracy_)
        predictions = booster.predict_top(
            answers, wanted, features=tables, top=self.top, probabilities=probabilities
        )
        self.write(predictions, self.out)
        if self.explain:
            reasons = booster.explain(answers, wanted, features=tables, top=self.explain_top)
            self.write(reasons, self.explain, id_columns=("item", "label", "near", "far"))
        if unknown := int(predictions["label"].isna().sum()):
            warn(
                f"No label for {unknown:,} of {counted(predictions['item'].nunique(), 'item')}. {_why_unknown(space)}"
            )
        return predictions


def _why_unknown(space: Space | None) -> str:
    if space is None:
        return "Such unknown items need more comparisons with pairs of training items, or the model needs more rounds."
    if space.n_components_:
        return "Such unknown items need answers that compare them with known items, or features."
    return "The model's space found nothing in the answers that it was fitted to."
