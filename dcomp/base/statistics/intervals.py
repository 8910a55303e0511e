"""Estimates with 95% intervals: the normal one, Wilson's for a share, and Student's for a mean.

In a mean over answers, a question is one observation, and not an answer. The answers to one question stand or fall
together: a model that gets the question wrong gets most of them wrong. So the variance comes from each question's
total, as for a ratio in a cluster sample.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.jit import kernel
from dcomp.base.statistics.sums import exact_sum

LEVEL = 0.95
Z = 1.959963984540054
"""The normal quantile for that level."""


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def normal(cls, value: float, error: float, *, least: float = -math.inf, most: float = math.inf) -> Self:
        """From a standard error, for a value that lies from `least` to `most`."""
        return cls(value, max(value - Z * error, least), min(value + Z * error, most))

    @property
    def error(self) -> float:
        """The standard error that gives the interval's longer side."""
        return max(self.high - self.value, self.value - self.low) / Z

    def named(self, name: str) -> dict[str, float]:
        """As three columns of a table."""
        return dict(zip([name, f"{name}_low", f"{name}_high"], self, strict=True))


NO_ESTIMATE = Estimate(math.nan, math.nan, math.nan)


def wilson(share: ArrayLike, trials: ArrayLike, quantile: ArrayLike = Z) -> tuple[Doubles, Doubles]:
    """The ends of Wilson's interval for each share of so many independent trials."""
    shares, counts = (np.require(np.atleast_1d(each), np.float64, ["C", "W"]) for each in (share, trials))
    if np.ndim(quantile):
        return _wilson(shares, counts / np.square(quantile), 1.0)
    return _wilson(shares, counts, float(np.square(quantile)))


@kernel
def _wilson(share: Doubles, trials: Doubles, squared_quantile: float) -> tuple[Doubles, Doubles]:
    low, high = np.empty(len(share)), np.empty(len(share))
    for item in range(len(share)):
        p, spread = share[item], squared_quantile / trials[item]
        middle, half = p + spread / 2, np.sqrt(spread * (p * (1 - p) + spread / 4))
        # At the ends, rounding would leave the share just outside its interval. NaN trials give NaN.
        low[item] = 0 * spread if p == 0 else (middle - half) / (1 + spread)
        high[item] = 1 + 0 * spread if p == 1 else (middle + half) / (1 + spread)
    return low, high


def trials_behind(share: Doubles, low: Doubles, high: Doubles) -> Doubles:
    """The number of independent trials that gives this Wilson interval: infinite for an exact share."""
    bound = np.where(share > 0.5, low, high)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(low == high, np.inf, Z**2 * bound * (1 - bound) / (share - bound) ** 2)


class Moments(NamedTuple):
    """Sums over questions, each with n answers whose values add up to y. Those of partitions can be added.

    They are exact fractions, or else arrays with an entry for each group. Then their estimates hold arrays too.
    """

    n: Any
    nn: Any
    y: Any
    yn: Any
    yy: Any

    @classmethod
    def of(cls, y: Doubles, n: Doubles) -> "Moments":
        return cls(*map(exact_sum, (n, n * n, y, y * n, y * y)))

    @property
    def mean(self) -> Any:
        return _floats(self.y / self.n)

    @property
    def effective_questions(self) -> Any:
        """How many equally often asked questions these are worth (Kish's effective size)."""
        return _floats(self.n**2 / self.nn)

    def variance(self) -> Any:
        """The variance of the mean, with one more question counted that lies 1 away from it.

        Most of the spread can come from rare questions, such as those that a good model gets wrong. A small
        table may hold none of them, and would look certain without that addition.
        """
        mean, questions = self.y / self.n, np.maximum(self.effective_questions, 2)
        squares = np.maximum(_floats((self.yy - 2 * mean * self.yn + mean**2 * self.nn) / self.n**2), 0)
        return _floats(squares * questions / (questions - 1) + 1 / questions**2)


def share_with_interval(moments: Moments) -> Estimate:
    """For values from 0 to 1: Wilson's interval, for the number of coin flips that would vary as much.

    That is never fewer than one flip for each question, since a question's mean cannot vary more than a flip.
    """
    share, questions = moments.mean, moments.effective_questions
    flips = np.maximum(share * (1 - share) / moments.variance(), questions)
    low, high = (end.reshape(np.shape(share)) for end in wilson(share, flips, _quantile(questions)))
    return _within(moments, np.minimum(low, share), np.maximum(high, share), 0.0, 1.0)


def mean_with_interval(moments: Moments, *, least: float = -math.inf, most: float = math.inf) -> Estimate:
    """Student's interval, for values from `least` to `most`."""
    reach = _quantile(moments.effective_questions) * np.sqrt(moments.variance())
    return _within(moments, moments.mean - reach, moments.mean + reach, least, most)


def _within(moments: Moments, low: Any, high: Any, least: float, most: float) -> Estimate:
    """With fewer than two questions, the interval is the whole range."""
    enough = moments.effective_questions >= 2
    low, high = (
        np.where(enough, np.maximum(low, least), least),
        np.where(enough, np.minimum(high, most), most),
    )
    return Estimate(moments.mean, _floats(low), _floats(high))


def _floats(values: Any) -> Any:
    return np.asarray(values, np.float64) if np.ndim(values) else float(values)


def difference_across_items(moments: Moments, by_item: Doubles) -> Estimate:
    """Student's interval for a difference of shares, which also covers other items of the same sort.

    `by_item` has two rows: the sums of y and of n over each item's questions. Questions that share an item
    vary together. The items' totals hold that, but count a question's own variance once for each of its items.
    """
    mean, (y, n) = moments.mean, by_item[:, by_item[1] > 0]
    if moments.effective_questions < 2:
        return Estimate(mean, -1.0, 1.0)
    answers, own = float(moments.n), moments.variance()
    items_a_question = n.sum() / answers
    # The mean is taken from the same items, which hides this share of their spread.
    shared = np.square(y - mean * n).sum() / answers**2 / max(1 - items_a_question / len(n), 0.5)
    variance = max(shared - (items_a_question - 1) * own, own)
    reach = _quantile(min(len(n), moments.effective_questions)) * math.sqrt(variance)
    return Estimate(mean, max(mean - reach, -1.0), min(mean + reach, 1.0))


def _quantile(questions: Any) -> Any:
    from scipy.special import stdtrit

    return _floats(stdtrit(np.maximum(questions, 2) - 1, (1 + LEVEL) / 2))
