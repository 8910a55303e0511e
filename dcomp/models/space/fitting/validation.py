"""Judging fits by the questions that were held out of them."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.lanes import widened
from dcomp.base.statistics.accuracy import Accuracy, beats_chance, credit
from dcomp.models.space import tuning
from dcomp.models.space.fitting.recipes import rows_in_fit
from dcomp.models.space.fitting.state import Fitted, column_means
from dcomp.models.space.likelihood import Choices
from dcomp.models.space.prediction import option_scores, softmax

HeldOut = tuple[Choices, NDArray[np.uint32]]
"""A fold's choices, and the question of each."""


class Judgement(NamedTuple):
    """The two numbers that calibrate a fit, and how well it then predicts.

    Attributes:
        lapse_shift: is added to the log odds of each lapse rate.
        deviations: by how many standard deviations the predictions agree with the answers more than with guesses.
    """

    sharpness: float
    lapse_shift: float
    log_loss: float
    chance_log_loss: float
    accuracy: float
    accuracy_error: float
    chance: float
    answers: float
    deviations: float

    @property
    def found_signal(self) -> bool:
        return bool(beats_chance(self.deviations))

    @property
    def as_accuracy(self) -> Accuracy:
        figures = self.accuracy, self.accuracy_error, self.chance, round(self.answers)
        return Accuracy("a space", *figures, self.found_signal)


def shifted(lapses: NDArray[Any], shift: float) -> Doubles:
    return np.asarray(expit(logit(lapses.astype(float)) + shift))


def among_named_items(folds: Sequence[HeldOut]) -> tuple[list[HeldOut], list[NDArray[np.intp]]]:
    """The folds, with codes that count only the items which each names, and those. Of a million, that is a few."""
    recoded, named = [], []
    for choices, questions in folds:
        named.append(np.flatnonzero(np.bincount(choices.codes.ravel() + 1)[1:]))
        codes = rows_in_fit(named[-1], named[-1][-1] + 1)[choices.codes]
        recoded.append((choices._replace(codes=codes), questions))
    return recoded, named


class Validation:
    """The choices of some folds, each of which has a fit that never saw it."""

    def __init__(self, folds: Sequence[HeldOut]) -> None:
        self._choices = [choices for choices, _ in folds]
        self._weights = np.concatenate([choices.weights for choices in self._choices]).astype(float)
        questions = np.concatenate([each for _, each in folds])
        self._questions, self._unmarked = np.unique(questions, return_inverse=True)[1], questions % 2 == 0
        self._chances = 1 / np.concatenate(
            [(c.codes[:, c.pairs[:, 1]] >= 0).sum(axis=1) for c in self._choices]
        )

    def judge(self, fits: Sequence[Fitted], calibration: Doubles | None = None) -> Judgement:
        scores, lapses = self._scores(fits), self._lapses(fits)
        if calibration is None:
            calibration = minimize(
                self._loss, [0.0, 0.0], (scores, lapses), jac=True, method="L-BFGS-B", tol=1e-7
            ).x
        weights, total = self._weights, self._weights.sum()
        own = self._own(calibration, scores, lapses)[0]
        right = credit(scores)
        accuracy = weights @ right / total
        # Uncalibrated, because calibration looks at the answers.
        agreement = self._by_question(softmax(scores)[0] - self._chances)
        return Judgement(
            sharpness=float(np.exp(calibration[0])),
            lapse_shift=float(calibration[1]),
            log_loss=float(-weights @ np.log(own) / total),
            chance_log_loss=float(-weights @ np.log(self._chances) / total),
            accuracy=float(accuracy),
            accuracy_error=float(np.linalg.norm(self._by_question(right - accuracy)) / total),
            chance=float(weights @ self._chances / total),
            answers=float(total),
            deviations=float(agreement.sum() / (np.linalg.norm(agreement) + 1e-12)),
        )

    def on_random_share(self, fits: Sequence[Fitted], judgement: Judgement) -> Judgement:
        """The figures for people. Chosen questions help to pick and calibrate a fit, but understate its accuracy."""
        if not self._unmarked.any():
            return judgement
        fair = copy.copy(self)
        fair._weights = self._weights * self._unmarked
        found = fair.judge(fits, np.array([np.log(judgement.sharpness), judgement.lapse_shift]))
        return found._replace(deviations=max(found.deviations, judgement.deviations))

    def useful_dimensions(self, fits: Sequence[Fitted], judgement: Judgement) -> int:
        """How many of the leading dimensions predict best, at a small price for each."""
        lapses = self._lapses(fits)
        calibration = np.array([np.log(judgement.sharpness), judgement.lapse_shift])
        costs: dict[int, float] = {}
        for n_components in range(max(living_dimensions(fit) for fit in fits), 0, -1):
            own = self._own(calibration, self._scores(fits, n_components), lapses)[0]
            loss = -self._weights @ np.log(own)
            costs[n_components] = loss + n_components * max(
                tuning.DIMENSION_PRICE, tuning.DIMENSION_SHARE * loss
            )
            if costs[n_components] > 1.05 * min(costs.values()):
                break
        return min(costs, key=costs.__getitem__)

    def _scores(self, fits: Sequence[Fitted], keep: int | None = None) -> Doubles:
        parts = []
        for fit, choices in zip(fits, self._choices, strict=True):
            means, variances = widened(fit.means[:, :keep]), widened(fit.variances[:, :keep])
            parts.append(
                choices.sign * option_scores(choices.codes, choices.pairs, means, variances, fit.link)
            )
        scores = np.concatenate(parts, axis=1)
        return np.asarray(scores - scores[0])

    def _lapses(self, fits: Sequence[Fitted]) -> Doubles:
        """Their log odds, by row."""
        rates = [
            fit.lapses[choices.raters] if len(choices.raters) else fit.lapses.repeat(len(choices.codes))
            for fit, choices in zip(fits, self._choices, strict=True)
        ]
        return np.asarray(logit(np.concatenate(rates).astype(float)))

    def _own(
        self, calibration: Doubles, scores: Doubles, lapses: Doubles
    ) -> tuple[Doubles, Doubles, Doubles]:
        """The probability of each row's answer, an attentive rater's of every option, and the lapse rates."""
        attentive, lapse = softmax(scores * np.exp(calibration[0])), expit(lapses + calibration[1])
        return (1 - lapse) * attentive[0] + lapse * self._chances, attentive, lapse

    def _loss(self, calibration: Doubles, scores: Doubles, lapses: Doubles) -> tuple[float, Doubles]:
        """The mean log loss and its gradient. A standard normal prior steadies both numbers on a tiny table."""
        own, attentive, lapse = self._own(calibration, scores, lapses)
        by_sharpness = (
            (lapse - 1) * attentive[0] * np.nansum(attentive * scores, axis=0) * np.exp(calibration[0])
        )
        by_shift = (self._chances - attentive[0]) * lapse * (1 - lapse)
        slope = calibration - np.array([by_sharpness, by_shift]) @ (self._weights / own)
        total = self._weights.sum()
        return float(calibration @ calibration / 2 - self._weights @ np.log(own)) / total, slope / total

    def _by_question(self, values: Doubles) -> Doubles:
        """Answers to one question are not independent."""
        return np.asarray(np.bincount(self._questions, self._weights * values))


def living_dimensions(fit: Fitted) -> int:
    """Up to the last one in which the means differ noticeably."""
    living = column_means(np.square(fit.means - column_means(fit.means))) > tuning.DEAD_SHARE * column_means(
        fit.variances
    )
    return int(np.flatnonzero(living).max(initial=0)) + 1
