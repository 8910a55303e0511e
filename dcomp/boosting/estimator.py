"""The estimator."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from dcomp.boosting import results
from dcomp.boosting.checkpoint import Checkpoint
from dcomp.boosting.class_labels import Label, Labels, one_per_row, training_items, truth_table
from dcomp.boosting.model import Model, read_model, write_model
from dcomp.boosting.pair_sampling import DEFAULT_BATCH_SIZE
from dcomp.boosting.prediction import TOP_LABEL, ItemScores, MergedClassifiers, ReasonsWanted, score_items
from dcomp.boosting.run import Run
from dcomp.boosting.state import Settings, top_label_error
from dcomp.errors import InputError, check_count, name_some, warn
from dcomp.oracles.active import where_asked
from dcomp.oracles.base import Oracle
from dcomp.runtime.hashing import seed_from
from dcomp.runtime.notebook import html_table
from dcomp.storage.files import StorageOptions, Url
from dcomp.table.comparisons import Comparisons
from dcomp.table.ids import codes_of, sorted_index

RULES = ("per-label", "shared")
MAX_VOTES = 2**28  # rounds times labels: a model of 4 GiB
MAX_REASONS = 2**27

Items = Iterable[Any] | None


class TripletBoost(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify items from triplets alone (Perrot and von Luxburg, "Boosting for Comparison-Based Learning", 2019).

    Each round draws two training items with different labels. Items that are nearer to the one get
    one vote for each label, those nearer to the other get another, and on the rest it abstains.

    Args:
        n_rounds: how many rounds the model is to have, counting those of a warm start.
        votes: "per-label" gives each label a vote of its own size. "shared" is the published rule.
        learning_rate: scales per-label votes. The published rule has none.
        batch_size: the most pairs drawn from the same weights. With 1, every draw is as published.
        early_stopping_rounds: stop when the validation error has not fallen for this many rounds, and
            predict with the rounds up to its lowest.
        warm_start: make `fit` add rounds to the fitted model. There may be new comparisons and labelled items.
        random_state: one seed gives one model, whatever the partitions and the workers.

    Attributes:
        classes_: the labels in sorted order.
        items_: the training items.
        multilabel_: whether some training item has several labels.
        n_rounds_: the rounds that were run.
        best_round_: the rounds that predictions use.
        history_: by round, the training Hamming `loss`, its `bound`, `log_bound` and the `validation_error`.
        pairs_: by round, the two items.
        votes_: by round, side and label, what an item nearer to that side's item gets.
    """

    def __init__(
        self,
        n_rounds: int = 100_000,
        *,
        votes: str = "per-label",
        learning_rate: float = 0.2,
        batch_size: int = DEFAULT_BATCH_SIZE,
        early_stopping_rounds: int | None = None,
        warm_start: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.n_rounds = n_rounds
        self.votes = votes
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.early_stopping_rounds = early_stopping_rounds
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(
        self,
        answers: Comparisons | Oracle,
        labels: Labels,
        *,
        validation: Labels | None = None,
        checkpoint: Url | None = None,
        storage_options: StorageOptions = None,
    ) -> Self:
        """Train on the items that have labels.

        Args:
            answers: a table of any kind, or an oracle.
            labels: a Series or dict from item to a label or a list of labels. An array labels items 0, 1, ...
            validation: labels of other items, on which the error is tracked. They change no round.
            checkpoint: a path or URL where the run keeps its progress. The same call resumes from it.
            storage_options: for the checkpoint's file system.
        """
        self._check_parameters(validation)
        training, validating = training_items(labels, validation, _checked(answers).items)
        if self.n_rounds * len(training.classes) > MAX_VOTES:
            raise InputError(
                f"{self.n_rounds:,} rounds on {len(training.classes):,} different labels would make a model of "
                "over 4 GiB. Check that the label column holds classes, or ask for fewer rounds."
            )
        saved = None if checkpoint is None else Checkpoint(checkpoint, storage_options)
        previous = self._fitted if self.warm_start and self.__sklearn_is_fitted__() else None
        followed = (saved and saved.found) or previous
        seed = (
            followed.settings.seed if followed and self.random_state is None else seed_from(self.random_state)
        )
        settings = Settings(self.votes, float(self.learning_rate), int(self.batch_size), seed)
        patience = None if self.early_stopping_rounds is None else int(self.early_stopping_rounds)
        self._model = Run(answers, training, validating, settings, int(self.n_rounds), patience).fit(
            previous, saved
        )
        return self

    def decision_function(self, answers: Comparisons | Oracle, items: Items = None) -> pd.DataFrame:
        """Each item's score for each label, all missing where every classifier abstains.

        `items` are by default those of `answers` that were not trained on. They need not have been
        known in training: all that counts is how they compare with pairs of training items.
        """
        return results.score_table(*self._score_items(answers, items)[:3])

    def predict(
        self, answers: Comparisons | Oracle, items: Items = None, *, multilabel: bool | None = None
    ) -> pd.Series:
        """Each item's top label, or None where it is unknown.

        With `multilabel`, the default for a model trained on such labels, an item gets the list of
        its labels with a positive score, best first.
        """
        several = self.multilabel_ if multilabel is None else multilabel
        return (results.positive_labels if several else results.best_labels)(
            *self._score_items(answers, items)[:3]
        )

    def predict_top(
        self, answers: Comparisons | Oracle, items: Items = None, *, top: int = 1
    ) -> pd.DataFrame:
        """The `top` labels of each item, as rows of item, position, label, score and votes.

        `votes` counts the classifiers that did not abstain. An unknown item has one row, without a label.
        """
        check_count("top", top)
        return results.ranking_table(*self._score_items(answers, items)[:3], top)

    def explain(
        self, answers: Comparisons | Oracle, items: Items = None, *, label: Label | None = None, top: int = 5
    ) -> pd.DataFrame:
        """The comparisons that weighed most, for or against, on each item's top label or on `label`.

        A row says that `item` is nearer to `near` than to `far`, which added `weight` to its score.
        All of an item's weights sum to that score.
        """
        check_count("top", top)
        classes = self._fitted.classes
        if label is not None and label not in classes:
            raise InputError(f"The model has no label {label!r}. Its labels are {name_some(classes, 20)}.")
        reasons = ReasonsWanted(
            min(top, self.best_round_), TOP_LABEL if label is None else classes.index(label)
        )
        return results.reason_table(*self._score_items(answers, items, reasons), answers.items, reasons)

    def score(self, answers: Comparisons | Oracle, labels: Labels) -> float:
        """The share of the labelled items whose top label is true. An unknown item counts as wrong."""
        rows = one_per_row(labels)
        if rows.empty:
            raise InputError("There are no labelled items to score: every label is missing.")
        scored, items, _, _ = self._score_items(answers, sorted_index(rows.index))
        return 1 - top_label_error(scored.scores, truth_table(rows, items, self._fitted.classes))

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
        estimator._model = model
        return estimator

    @property
    def classes_(self) -> pd.Index:
        return pd.Index(self._fitted.classes, name="label")

    @property
    def items_(self) -> pd.Index:
        return self._fitted.items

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
        first, second = (self.items_[places] for places in self._fitted.rounds.pairs.T)
        return pd.DataFrame({"first": first, "second": second}, index=self._round_numbers())

    @property
    def votes_(self) -> NDArray[np.float64]:
        votes = self._fitted.rounds.votes.view()
        votes.flags.writeable = False
        return votes

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    @property
    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TripletBoost is not fitted yet. Call fit, or TripletBoost.load.")
        return self._model

    def _round_numbers(self) -> pd.Index:
        return pd.RangeIndex(1, self.n_rounds_ + 1, name="round")

    def _check_parameters(self, validation: Labels | None) -> None:
        check_count("The number of rounds", self.n_rounds)
        check_count("The batch size", self.batch_size)
        if self.votes not in RULES:
            raise InputError(f'votes must be "per-label" or "shared", not {self.votes!r}.')
        if not (isinstance(self.learning_rate, Real) and 0 < self.learning_rate <= 1):
            raise InputError(f"The learning rate must be above 0 and at most 1, not {self.learning_rate!r}.")
        if self.early_stopping_rounds is not None:
            check_count("The number of rounds for early stopping", self.early_stopping_rounds)
            if validation is None:
                raise InputError("Early stopping needs validation items: pass `validation=`.")

    def _score_items(
        self, answers: Comparisons | Oracle, items: Items, reasons: ReasonsWanted | None = None
    ) -> tuple[ItemScores, pd.Index, pd.Index, MergedClassifiers]:
        model, known, reasons = self._fitted, _checked(answers).items, reasons or ReasonsWanted()
        if items is None:
            codes = np.flatnonzero(codes_of(model.items, known) < 0).astype(np.int32)
            wanted = known[codes]
            if not len(codes):
                warn(
                    "Every item of the comparisons was trained on. Name the items to predict them all the same."
                )
        else:
            single = isinstance(items, str) or not isinstance(items, Iterable)
            wanted = pd.Index([items] if single else list(items), name="item")
            codes = codes_of(known, wanted)
            if len(absent := wanted[codes < 0]):
                warn(
                    f"{len(absent):,} items are not in the comparisons, so they are unknown: {name_some(absent)}."
                )
        if len(codes) * reasons.top > MAX_REASONS:
            raise InputError(
                f"{reasons.top:,} comparisons for each of {len(codes):,} items are too many to list."
            )
        classifiers = MergedClassifiers.of(model.rounds, model.best_round, model.items, known)
        with where_asked(answers):
            return score_items(answers, classifiers, codes, reasons), wanted, self.classes_, classifiers

    def _repr_html_(self) -> str:
        facts: dict[str, object] = dict(self.get_params())
        if self.__sklearn_is_fitted__():
            loss, log_bound, _ = self._model.rounds.history[self.best_round_ - 1]
            facts = {
                "votes": self._model.settings.votes,
                "rounds": f"{self.best_round_:,} used of {self.n_rounds_:,}",
                "training items": f"{len(self.items_):,}",
                "labels": name_some(self.classes_, 10),
                "training loss": f"{loss:.4f} (bound {np.exp(log_bound):.4f})",
            }
        return html_table("TripletBoost", facts.items())

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}


def _checked(answers: Comparisons | Oracle) -> Comparisons | Oracle:
    if not isinstance(answers, Comparisons | Oracle):
        raise InputError(
            f"Expected comparisons or an oracle, not {type(answers).__name__}. "
            "Make them with dcomp.read, Comparisons.from_frame or Comparisons.from_array."
        )
    return answers
