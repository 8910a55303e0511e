"""The share of answers that a model predicts, and whether that is more than guessing would."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.statistics.intervals import Estimate
from dcomp.errors import counted

SIGNAL_ERRORS = 3.5
"""The standard errors by which a model must beat chance.

That is more than usual, because the best of several models is judged, and folds train on each other's answers.
"""


def credit(scores: NDArray[np.floating], n_right: int = 1) -> Doubles:
    """For each answer, 1 if the option with the highest score was picked, else 0. Options that tie share the 1.

    `scores` has a row for each option and a column for each answer. The first `n_right` rows are the picked
    options. NaN marks an option that was not on offer.
    """
    best = scores == np.fmax.reduce(scores, axis=0)
    return np.asarray(best[:n_right].sum(axis=0) / np.maximum(best.sum(axis=0), 1))


def beats_chance(gain: Any, error: Any = 1.0) -> Any:
    """The test for noise: whether a gain over guessing, with this standard error, shows a signal."""
    return gain > SIGNAL_ERRORS * error


class Accuracy(NamedTuple):
    """The share of held-out answers that a model predicts, and its standard error."""

    model: str
    value: float
    error: float
    chance: float
    answers: int
    beats_chance: bool

    @classmethod
    def of_questions(
        cls, model: str, total: float, squares: float, questions: float, chance: float, answers: int
    ) -> Self:
        """From the sum of each question's accuracy, and of its square."""
        mean = total / questions
        error = math.sqrt((max(squares / questions - mean**2, 0) + 1 / questions) / questions)
        return cls(model, float(mean), error, chance, answers, bool(beats_chance(mean - chance, error)))

    @property
    def interval(self) -> Estimate:
        return Estimate.normal(self.value, self.error, least=0.0, most=1.0)


def accuracy_in_words(found: Estimate, answers: int, chance: float, noun: str = "answer") -> str:
    """Such as "67.0% of 1,200 answers (95% interval 64.2% to 69.7%; chance is 33.3%)"."""
    return (
        f"{found.value:.1%} of {counted(answers, noun)} "
        f"(95% interval {found.low:.1%} to {found.high:.1%}; chance is {chance:.1%})"
    )
