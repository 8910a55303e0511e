"""The intervals cover the truth about 95 times in 100, on simulated surveys."""

import functools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcomp import evaluate
from dcomp.base.statistics.intervals import Moments, mean_with_interval, share_with_interval
from dcomp.base.statistics.sums import exact_sum
from dcomp.oracles import Points

REPEATS = {
    "once": lambda rng, size: np.ones(size, int),
    "twenty times": lambda rng, size: np.full(size, 20),
    "unevenly": lambda rng, size: np.ceil(rng.lognormal(0, 1.2, size)).astype(int),
    "a few very often": lambda rng, size: np.where(np.arange(size) < size // 10, 50, 1),
}
# How the chance of agreeing with a model varies between questions, as a beta distribution.
QUESTIONS = {"noise": (1e9, 1e9), "mixed": (1.4, 0.6), "clean": (0.95, 0.05)}


def plain_moments(y, n):
    return Moments(*(float(each.sum()) for each in (n, n * n, y, y * n, y * y)))


def test_exact_moments_are_the_plain_ones():
    y, n = np.random.default_rng(0).random((2, 100))
    assert [float(each) for each in Moments.of(y, n)] == pytest.approx(plain_moments(y, n))


@functools.cache
def coverage(repeats, questions, size, runs):
    """For an accuracy, a paired difference and a log loss."""
    rng, (a, b) = np.random.default_rng(0), QUESTIONS[questions]
    truth, covered = a / (a + b), []
    for _ in range(runs):
        asked = REPEATS[repeats](rng, size)
        right = rng.binomial(asked, rng.beta(a, b, size))
        # A rival predicts the other answer to a tenth of the questions.
        rival = np.where(rng.random(size) < 0.1, asked - right, right)
        # The model gives its own answer a probability of 0.75.
        loss = -right * np.log(0.75) - (asked - right) * np.log(0.25)
        # Plain sums, which are far quicker than the exact ones.
        one, two, three = (plain_moments(y, asked) for y in (right, right - rival, loss))
        checks = [
            (share_with_interval(one), truth),
            (mean_with_interval(two, least=-1, most=1), 0.1 * (2 * truth - 1)),
            (mean_with_interval(three, least=0), -truth * np.log(0.75) - (1 - truth) * np.log(0.25)),
        ]
        covered.append([low <= value <= high for (_, low, high), value in checks])
    return np.mean(covered, axis=0)


@pytest.mark.parametrize(
    "size", [pytest.param(30, marks=pytest.mark.slow), 300, pytest.param(3000, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("questions", QUESTIONS)
@pytest.mark.parametrize("repeats", REPEATS)
def test_intervals_cover(repeats, questions, size):
    """With 200 surveys, a true coverage of 95% is measured to within about 1.5 points."""
    assert coverage(repeats, questions, size, 200 if size == 300 else 1000).min() >= 0.91


@pytest.mark.slow
@pytest.mark.parametrize("repeats", ["once", "twenty times"])
@pytest.mark.parametrize("questions", ["noise", "mixed"])
def test_intervals_are_no_wider_than_needed(repeats, questions):
    assert coverage(repeats, questions, 3000, 1000).max() <= 0.975


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["triplet", "odd-one-out"])
def test_on_pure_noise_nothing_beats_chance_or_a_rival(kind):
    rng = np.random.default_rng(0)
    one, other, raters = (Points(rng.normal(size=(40, 2))) for _ in range(3))
    verdicts = []
    for seed in range(400):
        guesses = raters.sample(
            kind, 300, flip=0.5 if kind == "triplet" else 2 / 3, repeats=3, random_state=seed
        )
        row = evaluate({"one": one, "other": other}, guesses).loc["other"]
        verdicts.append(
            [
                not row.accuracy_low <= row.chance <= row.accuracy_high,
                not row.difference_low <= 0 <= row.difference_high,
            ]
        )
    assert np.mean(verdicts, axis=0) == pytest.approx([0.05, 0.05], abs=0.03)


def test_one_question_asked_a_million_times_settles_nothing():
    asked = np.array([1e6, *[1.0] * 100])
    assert share_with_interval(Moments.of(0.9 * asked, asked)) == (pytest.approx(0.9), 0, 1)


def test_a_perfect_record_on_ten_questions_is_not_certain():
    _, low, high = share_with_interval(Moments.of(np.ones(10), np.ones(10)))
    assert (low, high) == (pytest.approx(0.66, abs=0.01), 1)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_sums_are_exact(values):
    assert exact_sum(np.array(values)) == sum(map(Fraction, values))
