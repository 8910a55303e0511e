import numpy as np
import pytest

from dcomp.base.statistics.accuracy import Accuracy, credit


def test_options_that_tie_share_the_credit():
    scores = np.array([[2, 1, 1, 1, 1, np.nan], [1, 2, 1, 1, 0, np.nan], [0, 0, 0, 1, np.nan, np.nan]])
    assert credit(scores).tolist() == [1, 0, 1 / 2, 1 / 3, 1, 0]
    assert credit(scores, 2).tolist() == [1, 1, 1, 2 / 3, 1, 0]


@pytest.mark.parametrize(("truth", "least", "most"), [(0.5, 0, 0.002), (0.6, 0.99, 1)])
def test_guesses_do_not_beat_chance_and_a_signal_does(truth, least, most):
    totals = np.random.default_rng(0).binomial(1000, truth, 2000)
    found = [Accuracy.of_questions("", each, each, 1000, 0.5, 1000) for each in totals]
    assert least <= np.mean([each.beats_chance for each in found]) <= most
    covered = [each.interval.low <= truth <= each.interval.high for each in found]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)
