"""A training run: the state that it starts from, its loop, and the model that it leaves."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from dcomp.base.runtime.progress import progress
from dcomp.data.oracles.base import Oracle
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.errors import InputError, name_some
from dcomp.models.boosting.checkpoint import Checkpoint
from dcomp.models.boosting.class_labels import LabelledItems
from dcomp.models.boosting.graph import boost
from dcomp.models.boosting.indexing import IndexedAnswers
from dcomp.models.boosting.model import BoostedModel, Inference
from dcomp.models.boosting.pair_sampling import batch_end
from dcomp.models.boosting.prediction import MergedClassifiers, ReasonsWanted, score_items
from dcomp.models.boosting.state import (
    BoostingState,
    Rounds,
    RunConstants,
    Settings,
    state_from_scores,
    top_label_error,
)


@dataclass(frozen=True)
class Run:
    source: Comparisons | Oracle
    training: LabelledItems
    validation: LabelledItems
    settings: Settings
    n_rounds: int
    patience: int | None
    inference: Inference | None = None

    def fit(
        self,
        answers: IndexedAnswers,
        previous: BoostedModel | None = None,
        checkpoint: Checkpoint | None = None,
        title: str = "Boosting",
    ) -> BoostedModel:
        """Train up to `n_rounds`: from `previous`, which is the checkpoint's model if it has one, or afresh."""
        data = self.training.digest() + self.validation.digest() + answers.checksum
        fingerprint = hashlib.sha256(data.encode()).hexdigest()
        if checkpoint and checkpoint.found and checkpoint.found.fingerprint != fingerprint:
            raise checkpoint.refusal("its labels or comparisons differ")
        state, before = self._start(previous, fingerprint)
        constants, finished = self.constants(answers.owners), [before]
        with progress(title, self.n_rounds) as advance:
            advance(state.done)
            for stretch in boost(constants, state, answers, self.n_rounds):
                advance(stretch.state.done - state.done)
                state = stretch.state
                finished += stretch.rounds
                if checkpoint and checkpoint.is_due():
                    checkpoint.save(self._model(state, finished, fingerprint))
        return self._model(state, finished, fingerprint)

    def check_can_follow(self, previous: BoostedModel | None, checkpoint: Checkpoint | None) -> None:
        if previous is None:
            return
        if checkpoint and checkpoint.found:
            for name, value in vars(previous.settings).items():
                if value != getattr(self.settings, name):
                    raise checkpoint.refusal(f"its {name} is {value}, not {getattr(self.settings, name)}")
        if previous.state.done > self.n_rounds:
            raise InputError(
                f"The model to go on from has {previous.state.done:,} rounds, more than the {self.n_rounds:,} "
                "asked for. The number of rounds counts those already done: raise it."
            )
        if previous.classes != self.training.classes:
            raise InputError(
                f"The model to go on from has the classes {name_some(previous.classes, 10)}, but the labels "
                f"have {name_some(self.training.classes, 10)}. Train a new model."
            )
        if len(lost := previous.items[codes_of(self.training.items, previous.items) < 0]):
            raise InputError(
                f"The model to go on from was trained on items that are now not training items: {name_some(lost)}. "
                "Keep them, or train a new model."
            )

    def _start(self, previous: BoostedModel | None, fingerprint: str) -> tuple[BoostingState, Rounds]:
        n_training, n_labels = self.training.truth.shape
        if previous is None:
            rounds = Rounds.blank(0, n_labels)
            scores = np.zeros((n_training + len(self.validation.codes), n_labels))
        else:
            rounds, done = (
                previous.rounds._replace(history=previous.rounds.history.copy()),
                previous.state.done,
            )
            if previous.fingerprint == fingerprint:
                if done != batch_end(done - 1, previous.settings.batch_size):
                    rounds.history[-1, 2] = np.nan  # measured only because the run ended there
                return previous.state, rounds
            # The data have changed, so the weights are worked out from the model's scores on the new data.
            classifiers = MergedClassifiers.of(rounds, done, previous.items, self.source.items)
            codes = np.concatenate([self.training.codes, self.validation.codes])
            scores = score_items(self.source, classifiers, codes, ReasonsWanted()).scores
            rounds = rounds._replace(pairs=codes_of(self.training.items, previous.items)[rounds.pairs])
        state = state_from_scores(
            self.training.truth, scores[:n_training], scores[n_training:], len(rounds.pairs)
        )
        if previous and len(self.validation.codes):
            state = replace(state, best_error=top_label_error(state.validation_scores, self.validation.truth))
        return state, rounds

    def constants(self, owners: np.ndarray) -> RunConstants:
        label_sets = self.training.label_sets()
        order = np.argsort(label_sets, kind="stable").astype(np.int32)
        in_order = label_sets[order]
        bounds = np.column_stack(
            [np.searchsorted(in_order, in_order), np.searchsorted(in_order, in_order, "right")]
        )
        n_labels = len(self.training.classes)
        return RunConstants(
            self.settings, n_labels, order, bounds, owners, self.validation.truth, self.patience
        )

    def _model(self, state: BoostingState, finished: list[Rounds], fingerprint: str) -> BoostedModel:
        rounds, best_round = Rounds.joined(finished), state.done
        if len(self.validation.codes):
            error = rounds.history[-1, 2] = top_label_error(state.validation_scores, self.validation.truth)
            if self.patience is not None and error >= state.best_error:
                best_round = state.best_round
        return BoostedModel(
            items=self.training.items,
            classes=self.training.classes,
            multilabel=self.training.multilabel,
            settings=self.settings,
            patience=self.patience,
            rounds=rounds,
            best_round=best_round,
            state=state,
            fingerprint=fingerprint,
            inference=self.inference,
        )
