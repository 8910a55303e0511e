"""Trials: runs that hold some labelled items out, to choose the way and to calibrate probabilities."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.progress import progress
from dcomp.models.boosting import tuning
from dcomp.models.boosting.calibration import Calibration, Doubles, fit_line
from dcomp.models.boosting.class_labels import LabelledItems, lots
from dcomp.models.boosting.graph import boost
from dcomp.models.boosting.indexing import IndexedAnswers
from dcomp.models.boosting.rounds import rescale
from dcomp.models.boosting.run import Run
from dcomp.models.boosting.scores import top_labels
from dcomp.models.boosting.state import state_from_scores, top_label_hits


def folds(training: LabelledItems, seed: int, n_folds: int) -> list[NDArray[np.intp]]:
    """Equal parts of the training items, each with its share of each label."""
    order = np.lexsort((lots(training.items, seed), training.label_sets()))
    return [np.sort(order[fold::n_folds]) for fold in range(min(n_folds, len(order)))]


def trial_rounds(run: Run, share: float) -> int:
    return max(int(min(run.n_rounds * share, run.patience or math.inf)), tuning.FEWEST_TRIAL_ROUNDS)


@dataclass(frozen=True)
class HeldOut:
    """The scores of labelled items, each from a run that did not see its label."""

    codes: NDArray[np.int32]
    scores: Doubles
    truth: NDArray[np.bool_]
    multilabel: bool

    @classmethod
    def of(cls, training: LabelledItems, places: list[NDArray[np.intp]], scores: list[Doubles]) -> HeldOut:
        rows = np.concatenate(places)
        return cls(training.codes[rows], np.vstack(scores), training.truth[rows], training.multilabel)

    @property
    def is_enough(self) -> bool:
        """Whether more items would hardly change the probabilities."""
        n_items, share = len(self.codes), (self.hits.sum() + 1) / (len(self.codes) + 2)
        error = tuning.ENOUGH_ERROR_IF_SEVERAL if self.multilabel else tuning.ENOUGH_ERROR
        return bool(n_items >= tuning.FEWEST_HELD_OUT and share * (1 - share) <= n_items * error**2)

    @property
    def hits(self) -> NDArray[np.bool_]:
        return top_label_hits(self.scores, self.truth)

    @property
    def accuracy(self) -> float:
        return float(self.hits.mean())


@dataclass(frozen=True)
class AnswersTrial:
    """`unknown` is the share of the held-out items without a label, or that of the probes if it is larger.

    `sharper` is the factor by which the model's scores are less noisy, because its training items are more.
    """

    held_out: HeldOut
    earlier_scores: Doubles
    n_rounds: int
    unknown: float
    sharper: float = 1.0

    @classmethod
    def first(cls, run: Run, answers: IndexedAnswers) -> AnswersTrial:
        """A short one, for a table."""
        return cls._of(run, answers, tuning.FOLDS, trial_rounds(run, tuning.FIRST_SHARE_OF_ROUNDS))

    @classmethod
    def for_model(
        cls, run: Run, answers: IndexedAnswers, n_rounds: int, first: AnswersTrial | None
    ) -> AnswersTrial:
        """One that can calibrate a model of `n_rounds`. That may be the `first`, if there was one."""
        if answers.n_answers is None:
            n_folds = tuning.FINE_FOLDS if len(run.training.codes) < tuning.FEW_ITEMS else tuning.FOLDS
            return cls._of(run, answers, n_folds, trial_rounds(run, tuning.TRIAL_SHARE_OF_ROUNDS))
        first = first or cls.first(run, answers)
        if first.held_out.accuracy >= tuning.NEARLY_PERFECT or first.n_rounds >= n_rounds:
            return first
        trial = cls._of(run, answers, tuning.FINE_FOLDS, n_rounds)
        return replace(trial, sharper=math.sqrt(tuning.FINE_FOLDS / (tuning.FINE_FOLDS - 1)))

    @classmethod
    def _of(cls, run: Run, answers: IndexedAnswers, n_folds: int, n_rounds: int) -> AnswersTrial:
        parts = folds(run.training, run.settings.seed, n_folds)
        n_labelled = len(run.training.codes) + len(run.validation.codes)
        earlier, scores, probes = [], [], []
        with progress("Validating", len(parts)) as advance:
            for part in parts:
                before, after = _scores_without(run, answers, part, (n_rounds // tuning.EARLIER, n_rounds))
                earlier.append(before[part])
                scores.append(after[part])
                probes.append(after[n_labelled:])
                held_out = HeldOut.of(run.training, parts[: len(scores)], scores)
                if held_out.is_enough:
                    break
                advance(1)
        unknown = max(_unknown_share(held_out.scores), _unknown_share(np.vstack(probes)))
        return cls(held_out, np.vstack(earlier), n_rounds, unknown)

    def calibration(self, n_rounds: int) -> Calibration:
        """For a model of `n_rounds`. Scores grow with the rounds, and the slope falls as a power of them."""
        held = self.held_out
        before, after = (
            fit_line(each, held.truth, held.multilabel) for each in (self.earlier_scores, held.scores)
        )
        power = 1.0
        if before.slope and after.slope:
            power = min(max(math.log(before.slope / after.slope, tuning.EARLIER), 0), 1)
        slope = self.sharper * after.slope * (self.n_rounds / n_rounds) ** power
        return Calibration([0.0], [slope], [after.offset], [after.lift], held.accuracy, len(held.codes))


def _scores_without(
    run: Run, answers: IndexedAnswers, held_out: NDArray[np.intp], ends: tuple[int, ...]
) -> Iterator[Doubles]:
    """All anchors' scores after each number of rounds. An item of weight zero has no say in any round."""
    truth = run.training.truth
    constants = replace(run.constants(answers.owners), patience=None, scores_all=True)
    state = state_from_scores(truth, np.zeros(truth.shape), np.zeros((answers.n_anchors, truth.shape[1])), 0)
    state.weights[:, held_out] = 0
    state = replace(state, draw_weights=rescale(state.weights, truth.shape[1], state.accumulators))
    for end in ends:
        for stretch in boost(constants, state, answers, end, first_stretch=end):
            state = stretch.state
        yield state.validation_scores


def _unknown_share(scores: Doubles) -> float:
    return float(np.mean(top_labels(scores, 1) < 0)) if len(scores) else 0.0
