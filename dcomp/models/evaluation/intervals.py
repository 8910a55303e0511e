"""Means over answers, with intervals in which a question, not an answer, is one observation.

The answers to one question stand or fall together: a model that gets the question wrong gets most of them
wrong. So the variance comes from each question's total, as for a ratio in a cluster sample.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.models.evaluation.exact_sums import exact_sum

Floats = NDArray[np.float64]
Estimate = tuple[float, float, float]

LEVEL = 0.95
NO_ESTIMATE = (math.nan, math.nan, math.nan)


class Moments(NamedTuple):
    """Sums over questions, each with n answers whose values add up to y. Those of partitions can be added."""

    n: Fraction
    nn: Fraction
    y: Fraction
    yn: Fraction
    yy: Fraction

    @classmethod
    def of(cls, y: Floats, n: Floats) -> "Moments":
        return cls(*map(exact_sum, (n, n * n, y, y * n, y * y)))

    @property
    def mean(self) -> float:
        return float(self.y / self.n)

    @property
    def effective_questions(self) -> float:
        """How many equally often asked questions these are worth (Kish's effective size)."""
        return float(self.n**2 / self.nn)

    def variance(self) -> float:
        """The variance of the mean, with one more question counted that lies 1 away from it.

        Most of the spread can come from rare questions, such as those that a good model gets wrong. A small
        table may hold none of them, and would look certain without that addition.
        """
        mean, questions = self.y / self.n, self.effective_questions
        squares = max(self.yy - 2 * mean * self.yn + mean**2 * self.nn, Fraction(0))
        return float(squares / self.n**2) * questions / (questions - 1) + 1 / questions**2


def share_with_interval(moments: Moments) -> Estimate:
    """For values from 0 to 1: Wilson's interval, for the number of coin flips that would vary as much.

    That is never fewer than one flip for each question, since a question's mean cannot vary more than a flip.
    """
    share, questions = moments.mean, moments.effective_questions
    if questions < 2:
        return share, 0.0, 1.0
    flips = max(share * (1 - share) / moments.variance(), questions)
    pull = _quantile(questions) ** 2 / flips
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return share, min(max(low, 0.0), share), max(min(high, 1.0), share)


def mean_with_interval(moments: Moments, *, least: float = -math.inf, most: float = math.inf) -> Estimate:
    """Student's interval, for values from `least` to `most`."""
    mean, questions = moments.mean, moments.effective_questions
    if questions < 2:
        return mean, least, most
    reach = _quantile(questions) * math.sqrt(moments.variance())
    return mean, max(mean - reach, least), min(mean + reach, most)


def difference_across_items(moments: Moments, by_item: Floats) -> Estimate:
    """Student's interval for a difference of shares, which also covers other items of the same sort.

    `by_item` has two rows: the sums of y and of n over each item's questions. Questions that share an item
    vary together. The items' totals hold that, but count a question's own variance once for each of its items.
    """
    mean, (y, n) = moments.mean, by_item[:, by_item[1] > 0]
    if moments.effective_questions < 2:
        return mean, -1.0, 1.0
    answers, own = float(moments.n), moments.variance()
    items_a_question = n.sum() / answers
    # The mean is taken from the same items, which hides this share of their spread.
    shared = np.square(y - mean * n).sum() / answers**2 / max(1 - items_a_question / len(n), 0.5)
    variance = max(shared - (items_a_question - 1) * own, own)
    reach = _quantile(min(len(n), moments.effective_questions)) * math.sqrt(variance)
    return mean, max(mean - reach, -1.0), min(mean + reach, 1.0)


def _quantile(questions: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(questions - 1, (1 + LEVEL) / 2))
