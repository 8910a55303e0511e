"""The estimator."""

from __future__ import annotations

import copy
import math
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from dcomp.base import defaults
from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.hashing import seed_from
from dcomp.base.runtime.notebook import html_table
from dcomp.base.storage.files import StorageOptions, Url
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import sorted_index
from dcomp.errors import InputError, check_count, name_some
from dcomp.migrations import AsFile, Pickled
from dcomp.models.boosting import labelling, results
from dcomp.models.boosting.checkpoint import Checkpoint
from dcomp.models.boosting.class_labels import Label, Labels, one_per_row, training_items, truth_table
from dcomp.models.boosting.labelling import Items, ScoredItems, Source, checked, named_items
from dcomp.models.boosting.model import BoostedModel, model_pieces, parse_model, read_model, write_model
from dcomp.models.boosting.pair_sampling import DEFAULT_BATCH_SIZE
from dcomp.models.boosting.prediction import TOP_LABEL, ReasonsWanted
from dcomp.models.boosting.run import Run
from dcomp.models.boosting.space_source import has_features
from dcomp.models.boosting.state import Settings, top_label_error
from dcomp.models.boosting.training import Training
from dcomp.models.evidence.facts import Evidence, as_evidence
from dcomp.models.evidence.via import check_via
from dcomp.models.space.estimator import Space
from dcomp.models.space.features import feature_tables

MAX_VOTES = 2**28  # rounds times labels: a model of 4 GiB


@plain_numbers
class TripletBoost(Pickled, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify items from triplets alone (Perrot and von Luxburg, "Boosting for Comparison-Based Learning", 2019).

    Each round draws two training items with different labels. Items that are nearer to the one get
    one vote for each label, those nearer to the other get another, and on the rest it abstains.

    Args:
        n_rounds: how many rounds the model is to have, counting those of a warm start.
        via: "answers" uses the collected answers alone, as published. "space" fits a `Space` and uses the answers
            that it infers. "auto" chooses by held-out items. The default is "auto", or with `votes="shared"`
            "answers". A warm start or a checkpoint keeps its way.
        votes: "per-label" gives each label a vote of its own size. "shared" is the published rule.
        learning_rate: scales per-label votes. The published rule has none.
        batch_size: the most pairs drawn from the same weights. With 1, every draw is as published.
        early_stopping_rounds: stop when the validation error has not fallen for this many rounds, and
            predict with the rounds up to its lowest.
        warm_start: make `fit` add rounds to the fitted model. There may be new comparisons and labelled items.
        random_state: one seed gives one model, whatever the partitions and the workers. None means the seed of a
            warm start or a checkpoint, and otherwise 0.

    Attributes:
        classes_: the labels in sorted order.
        items_: the training items.
        multilabel_: whether some training item has several labels.
        n_rounds_: the rounds that were run.
        best_round_: the rounds that predictions use.
        history_: by round, the training Hamming `loss`, its `bound`, `log_bound` and the `validation_error`.
        pairs_: by round, the two items.
        votes_: by round, side and label, what an item nearer to that side's item gets.
        via_, via_reason_: the way that training went, "answers" or "space", and why.
        space_: the space that it went through, or None.
        trial_accuracy_: the accuracy of short runs on training items that they held out, or NaN without any.
    """

    _public_name = "dcomp:TripletBoost"
    _as_file = AsFile("_model", "model file", model_pieces, parse_model)

    def __init__(
        self,
        n_rounds: int = defaults.ROUNDS,
        *,
        via: str | None = None,
        votes: str = defaults.VOTES,
        learning_rate: float = defaults.LEARNING_RATE,
        batch_size: int = DEFAULT_BATCH_SIZE,
        early_stopping_rounds: int | None = None,
        warm_start: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.n_rounds = n_rounds
        self.via = via
        self.votes = votes
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.early_stopping_rounds = early_stopping_rounds
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(
        self,
        answers: Source | Evidence,
        labels: Labels,
        *,
        space: Space | None = None,
        features: Any = None,
        validation: Labels | None = None,
        checkpoint: Url | None = None,
        storage_options: StorageOptions = None,
    ) -> Self:
        """Train on the items that have labels.

        Args:
            answers: a table of any kind, or an oracle such as a fitted `Space`.
            labels: a Series or dict from item to a label or a list of labels. An array labels items 0, 1, ...
            space: the table's fitted space, which serves if training goes through one. It must have all the
                table's items. One that was fitted with features counts as `features` do.
            features: numbers by item, as for `Space.fit`. The model can then label items by theirs alone.
            validation: labels of other items, on which the error is tracked. They change no round.
            checkpoint: a path or URL where the run keeps its progress. The same call resumes from it.
            storage_options: for the checkpoint's file system.
        """
        self._check_parameters(validation)
        given = as_evidence(answers, space)
        evidence = given if isinstance(given, Evidence) else None
        source = given.answers if isinstance(given, Evidence) else checked(given)
        features = features if feature_tables(features) else None
        space = evidence.given_space if evidence else None
        if space is not None and features is not None:
            raise InputError(
                "`features=` help to fit a space, and `space=` is fitted already. Give the features to that "
                "space's fit, or leave out `space=`."
            )
        by_features = self.via != "answers" and has_features(space)
        items = space.items if space and by_features else named_items(source, features)
        training, validating = training_items(labels, validation, items)
        if self.n_rounds * len(training.classes) > MAX_VOTES:
            raise InputError(
                f"{self.n_rounds:,} rounds on {len(training.classes):,} different labels would make a model of "
                "over 4 GiB. Check that the label column holds classes, or ask for fewer rounds."
            )
        saved = None if checkpoint is None else Checkpoint(checkpoint, storage_options)
        previous = self._fitted if self.warm_start and self.__sklearn_is_fitted__() else None
        followed = (saved and saved.found) or previous
        own_seed = seed_from(0 if self.random_state is None else self.random_state)
        seed = followed.settings.seed if followed and self.random_state is None else own_seed
        settings = Settings(self.votes, float(self.learning_rate), int(self.batch_size), seed)
        patience = None if self.early_stopping_rounds is None else int(self.early_stopping_rounds)
        run = Run(source, training, validating, settings, int(self.n_rounds), patience)
        self._model, way = Training(run, evidence, features, own_seed, followed, saved).fit(self.via)
        self.via_reason_ = way.reason
        return self

    def decision_function(
        self, answers: Source | None = None, items: Items = None, *, features: Any = None
    ) -> pd.DataFrame:
        """Each item's score for each label, all missing where every classifier abstains.

        `items` are by default those of `answers` and `features` that were not trained on. They need not have
        been known in training. By the answers, all that counts is how they compare with pairs of training
        items. A model with a space places new items by any answers about them and by their `features`, and
        needs neither for the items that its space holds.
        """
        return results.score_table(*self._score(answers, items, features)[:3])

    def predict(
        self,
        answers: Source | None = None,
        items: Items = None,
        *,
        features: Any = None,
        multilabel: bool | None = None,
    ) -> pd.Series:
        """Each item's top label, or None where it is unknown.

        With `multilabel`, the default for a model trained on such labels, an item gets the list of
        its labels with a positive score, best first.
        """
        several = self.multilabel_ if multilabel is None else multilabel
        return (results.positive_labels if several else results.best_labels)(
            *self._score(answers, items, features)[:3]
        )

    def predict_proba(
        self, answers: Source | None = None, items: Items = None, *, features: Any = None
    ) -> pd.DataFrame:
        """Each item's probability of each label, all missing for an unknown item.

        They sum to 1, unless the model was trained on items with several labels.
        """
        scored = self._score(answers, items, features)
        return pd.DataFrame(labelling.probabilities(self._fitted, scored), scored.items, scored.classes)

    def predict_top(
        self,
        answers: Source | None = None,
        items: Items = None,
        *,
        features: Any = None,
        top: int = defaults.TOP_LABELS,
        probabilities: bool = False,
    ) -> pd.DataFrame:
        """The `top` labels of each item, as rows of item, position, label, score and votes.

        `votes` counts the classifiers that did not abstain. An unknown item has one row, without a label.
        `probabilities` adds a last column, probability.
        """
        check_count("top", top)
        scored = self._score(answers, items, features)
        chances = labelling.probabilities(self._fitted, scored) if probabilities else None
        return results.ranking_table(*scored[:3], top, chances)

    def explain(
        self,
        answers: Source | None = None,
        items: Items = None,
        *,
        features: Any = None,
        label: Label | None = None,
        top: int = defaults.TOP_REASONS,
    ) -> pd.DataFrame:
        """The comparisons that weighed most, for or against, on each item's top label or on `label`.

        A row says that `item` is nearer to `near` than to `far`, which added `weight` to its score.
        All of an item's weights sum to that score. Where a space gave the comparisons, a last column,
        `inferred`, is true unless `answers` holds that very answer.
        """
        check_count("top", top)
        classes = self._fitted.classes
        if label is not None and label not in classes:
            raise InputError(f"The model has no label {label!r}. Its labels are {name_some(classes, 20)}.")
        reasons = ReasonsWanted(
            min(top, self.best_round_), TOP_LABEL if label is None else classes.index(label)
        )
        scored = self._score(answers, items, features, reasons)
        table = results.reason_table(*scored[:4], scored.source.items, reasons)
        if isinstance(scored.source, Space):
            table["inferred"] = (
                ~results.is_collected(answers, table) if isinstance(answers, Comparisons) else True
            )
        return table

    def score(self, answers: Source | None, labels: Labels, *, features: Any = None) -> float:
        """The share of the labelled items whose top label is true. An unknown item counts as wrong."""
        rows = one_per_row(labels)
        if rows.empty:
            raise InputError("There are no labelled items to score: every label is missing.")
        scored = self._score(answers, sorted_index(rows.index), features)
        return 1 - top_label_error(scored.sums.scores, truth_table(rows, scored.items, self._fitted.classes))

    def save(self, url: Url, *, storage_options: StorageOptions = None) -> None:
        """Write the model to a path or URL. The file holds no pickle, and every later release opens it."""
        write_model(self._fitted, url, storage_options)

    @classmethod
    def load(cls, url: Url, *, storage_options: StorageOptions = None) -> Self:
        """Open a model file or a checkpoint."""
        model = read_model(url, storage_options)
        estimator = cls(
            model.state.done,
            votes=model.settings.votes,
            learning_rate=model.settings.learning_rate,
            batch_size=model.settings.batch_size,
            early_stopping_rounds=model.patience,
            random_state=model.settings.seed,
        )
        estimator._model, estimator.via_reason_ = model, "the model was trained that way"
        return estimator

    @property
    def classes_(self) -> pd.Index:
        return pd.Index(self._fitted.classes, name="label")

    @property
    def items_(self) -> pd.Index:
        return self._fitted.labelled

    @property
    def via_(self) -> str:
        return "space" if self._fitted.inference else "answers"

    @property
    def space_(self) -> Space | None:
        inference = self._fitted.inference
        return copy.copy(inference.space) if inference else None

    @property
    def trial_accuracy_(self) -> float:
        calibration = self._fitted.calibration
        return calibration.accuracy if calibration else math.nan

    @property
    def multilabel_(self) -> bool:
        return self._fitted.multilabel

    @property
    def n_rounds_(self) -> int:
        return self._fitted.state.done

    @property
    def best_round_(self) -> int:
        return self._fitted.best_round

    @property
    def history_(self) -> pd.DataFrame:
        loss, log_bound, error = self._fitted.rounds.history.T
        columns = {
            "loss": loss,
            "bound": np.exp(log_bound),
            "log_bound": log_bound,
            "validation_error": error,
        }
        return pd.DataFrame(columns, index=self._round_numbers())

    @property
    def pairs_(self) -> pd.DataFrame:
        first, second = (self._fitted.items[places] for places in self._fitted.rounds.pairs.T)
        return pd.DataFrame({"first": first, "second": second}, index=self._round_numbers())

    @property
    def votes_(self) -> NDArray[np.float64]:
        votes = self._fitted.rounds.votes.view()
        votes.flags.writeable = False
        return votes

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    @property
    def _fitted(self) -> BoostedModel:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TripletBoost is not fitted yet. Call fit, or TripletBoost.load.")
        return self._model

    def _round_numbers(self) -> pd.Index:
        return pd.RangeIndex(1, self.n_rounds_ + 1, name="round")

    def _check_parameters(self, validation: Labels | None) -> None:
        check_count("The number of rounds", self.n_rounds)
        check_count("The batch size", self.batch_size)
        check_via(self.via)
        if self.votes not in defaults.VOTE_RULES:
            raise InputError(f'votes must be "per-label" or "shared", not {self.votes!r}.')
        if not (isinstance(self.learning_rate, Real) and 0 < self.learning_rate <= 1):
            raise InputError(f"The learning rate must be above 0 and at most 1, not {self.learning_rate!r}.")
        if self.early_stopping_rounds is not None:
            check_count("The number of rounds for early stopping", self.early_stopping_rounds)
            if validation is None:
                raise InputError("Early stopping needs validation items: pass `validation=`.")

    def _score(
        self, answers: Source | None, items: Items, features: Any, reasons: ReasonsWanted | None = None
    ) -> ScoredItems:
        return labelling.score(self._fitted, answers, items, features, reasons or ReasonsWanted())

    def _repr_html_(self) -> str:
        facts: dict[str, object] = dict(self.get_params())
        if self.__sklearn_is_fitted__():
            loss, log_bound, _ = self._model.rounds.history[self.best_round_ - 1]
            facts = {
                "via": f"{self.via_}: {self.via_reason_}",
                "votes": self._model.settings.votes,
                "rounds": f"{self.best_round_:,} used of {self.n_rounds_:,}",
                "training items": f"{len(self.items_):,}",
                "labels": name_some(self.classes_, 10),
                "training loss": f"{loss:.4f} (bound {np.exp(log_bound):.4f})",
            }
        return html_table("TripletBoost", facts.items())

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}
