"""Trials: short runs that hold some labelled items out, to choose the way and to calibrate probabilities."""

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


def folds(training: LabelledItems, seed: int) -> list[NDArray[np.intp]]:
    """Quarters of the training items, each with its share of each label: as many as hold enough items."""
    order = np.lexsort((lots(training.items, seed), training.label_sets()))
    n_folds = min(math.ceil(tuning.ENOUGH_HELD_OUT * tuning.FOLDS / len(order)), tuning.FOLDS, len(order))
    return [np.sort(order[fold :: tuning.FOLDS]) for fold in range(n_folds)]


def trial_rounds(run: Run, n_folds: int) -> int:
    rounds = min(run.n_rounds * tuning.TRIAL_SHARE_OF_ROUNDS, run.patience or math.inf)
    return max(int(rounds / n_folds), tuning.FEWEST_TRIAL_ROUNDS)


@dataclass(frozen=True)
class HeldOut:
    """The scores of labelled items, each from a run that did not see its label."""

    codes: NDArray[np.int32]
    scores: Doubles
    truth: NDArray[np.bool_]
    multilabel: bool

    @property
    def hits(self) -> NDArray[np.bool_]:
        return top_label_hits(self.scores, self.truth)

    @property
    def accuracy(self) -> float:
        return float(self.hits.mean())


@dataclass(frozen=True)
class AnswersTrial:
    """`unknown` is the share of the held-out items without a label, or that of the probes if it is larger."""

    held_out: HeldOut
    earlier_scores: Doubles
    n_rounds: int
    unknown: float
    on_table: bool

    @classmethod
    def of(cls, run: Run, answers: IndexedAnswers) -> AnswersTrial:
        parts = folds(run.training, run.settings.seed)
        n_rounds, n_labelled = (
            trial_rounds(run, len(parts)),
            len(run.training.codes) + len(run.validation.codes),
        )
        earlier, scores, probes = [], [], []
        with progress("Validating", len(parts)) as advance:
            for part in parts:
                before, after = _scores_without(run, answers, part, (n_rounds // tuning.EARLIER, n_rounds))
                earlier.append(before[part])
                scores.append(after[part])
                probes.append(after[n_labelled:])
                advance(1)
        places, training = np.concatenate(parts), run.training
        held_out = HeldOut(
            training.codes[places], np.vstack(scores), training.truth[places], training.multilabel
        )
        unknown = max(_unknown_share(held_out.scores), _unknown_share(np.vstack(probes)))
        return cls(held_out, np.vstack(earlier), n_rounds, unknown, answers.n_answers is not None)

    def calibration(self, n_rounds: int) -> Calibration:
        """For a model of `n_rounds`. Scores grow with the rounds, and the slope falls as a power of them."""
        held = self.held_out
        before, after = (
            fit_line(each, held.truth, held.multilabel) for each in (self.earlier_scores, held.scores)
        )
        power = 1.0
        if before.slope and after.slope:
            power = max(math.log(before.slope / after.slope, tuning.EARLIER), 0)
            power = min(power + tuning.REUSE_POWER * (self.on_table and n_rounds > self.n_rounds), 1)
        slope = after.slope * (self.n_rounds / n_rounds) ** power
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
