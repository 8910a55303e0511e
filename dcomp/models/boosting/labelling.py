"""From a model and a source to scores: which items are meant, and where the answers about them come from."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.data.oracles.active import where_asked
from dcomp.data.oracles.base import Oracle
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.errors import InputError, counted, name_some, warn
from dcomp.models.boosting.model import BoostedModel
from dcomp.models.boosting.prediction import ItemScores, MergedClassifiers, ReasonsWanted, score_items
from dcomp.models.boosting.scores import top_labels
from dcomp.models.space.estimator import Space, posterior_of
from dcomp.models.space.features import all_items, feature_tables

MAX_REASONS = 2**27

Source = Comparisons | Oracle
Items = Iterable[Any] | None


class ScoredItems(NamedTuple):
    """The scores of `items`. `source` gave the answers, and the classifiers' pairs hold its codes."""

    sums: ItemScores
    items: pd.Index
    classes: pd.Index
    classifiers: MergedClassifiers
    source: Source


def checked(answers: object) -> Source:
    if not isinstance(answers, Comparisons | Oracle):
        raise InputError(
            f"Expected comparisons or an oracle, not {type(answers).__name__}. "
            "Make them with dcomp.read, Comparisons.from_frame or Comparisons.from_array."
        )
    return answers


def named_items(answers: Source | None, features: Any) -> pd.Index:
    named = [each.items for each in (answers, *feature_tables(features)) if each is not None]
    return named[0] if len(named) == 1 else all_items(named)


def score(
    model: BoostedModel, answers: Source | None, items: Items, features: Any, reasons: ReasonsWanted
) -> ScoredItems:
    features = features if feature_tables(features) else None
    in_own_space = model.inference is not None and not isinstance(answers, Oracle)
    if features is not None and not in_own_space:
        raise InputError(
            "`features=` place items in a model's own space. That takes a model that was trained with them, "
            "and a table of answers or no source at all."
        )
    if answers is None and not in_own_space:
        raise InputError("This model went by the answers, so it needs answers about the items to label.")
    if model.inference and answers is None and features is None:
        answers = model.inference.space
    wanted = _wanted(model, named_items(answers if answers is None else checked(answers), features), items)
    if len(wanted) * reasons.top > MAX_REASONS:
        raise InputError(
            f"{reasons.top:,} comparisons for each of {len(wanted):,} items are too many to list."
        )
    if isinstance(answers, Oracle) or not model.inference:
        source = checked(answers)
    else:
        source = _with_new_items(model.inference.space, answers, features, wanted)
    codes = codes_of(source.items, wanted)
    if items is not None and len(absent := wanted[codes < 0]):
        are = (
            "is not in the comparisons, so it is"
            if len(absent) == 1
            else "are not in the comparisons, so they are"
        )
        warn(f"{counted(len(absent), 'item')} {are} unknown: {name_some(absent)}.")
    classifiers = MergedClassifiers.of(model.rounds, model.best_round, model.items, source.items)
    with where_asked(source):
        sums = score_items(source, classifiers, codes, reasons)
    return ScoredItems(sums, wanted, pd.Index(model.classes, name="label"), classifiers, source)


def probabilities(model: BoostedModel, scored: ScoredItems) -> NDArray[np.float64]:
    """By item and label. They are missing for an unknown item."""
    if model.calibration is None:
        raise InputError(
            "This model has no probabilities: it is from an earlier dcomp, an unfinished run or an Active oracle. "
            "A warm start with the same answers, labels and number of rounds adds them, and changes no round."
        )
    source, own = scored.source, np.zeros(len(scored.items))
    if isinstance(source, Space):
        own = posterior_of(source).for_items(scored.items).relative_variances
    found = model.calibration.probabilities(scored.sums.scores, own, model.multilabel)
    found[top_labels(scored.sums.scores, 1)[:, 0] < 0] = np.nan
    return found


def _wanted(model: BoostedModel, named: pd.Index, items: Items) -> pd.Index:
    if items is not None:
        single = isinstance(items, str) or not isinstance(items, Iterable)
        return pd.Index([items] if single else list(items), name="item")
    wanted = named[codes_of(model.labelled, named) < 0]
    if not len(wanted):
        warn("Every item of the comparisons was trained on. Name the items to predict them all the same.")
    return wanted


def _with_new_items(space: Space, answers: Comparisons | None, features: Any, wanted: pd.Index) -> Space:
    """The space, with the items placed that it had no answers about. It takes no pass if none is wanted."""
    answered = space.items[space.n_answers_.to_numpy() > 0]
    if features is None and answers is not None:
        new = wanted[codes_of(answered, wanted) < 0]
        if not (codes_of(answers.items, new) >= 0).any():
            return space
        if not (codes_of(space.items, answers.items) >= 0).any():
            warn(
                "The comparisons hold none of the items that the model knows, so all their items are unknown."
            )
            return space
    return space.extend(answers, features)
