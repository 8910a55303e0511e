import numpy as np
import pytest

from dcomp.base.runtime.lanes import WIDE_LANES, padded, widened
from dcomp.data.table.block import Block
from dcomp.data.table.questions import question_hashes
from dcomp.models.space.fitting import rows as arranging
from dcomp.models.space.fitting.gradient import DRAW_UNIT, Sums, add_gradient
from dcomp.models.space.likelihood import choices_of
from dcomp.models.space.posterior import Posterior
from dcomp.models.space.prediction import Link
from tests.reference import space as reference

GAIN, POWER, LAPSES = 2.5, 0.4, np.array([0.02, 0.3, 0.9], np.float32)
FORMS = [("triplet", 3), ("triplet", 6), ("quadruplet", 4), ("odd-one-out", 3), ("most-central", 3)]


def random_rows(generator, n_items, n_rows, width):
    rows = np.argsort(generator.random((n_rows, n_items)), axis=1)[:, :width]
    if width > 4:
        rows[np.arange(width) >= generator.integers(3, width + 1, (n_rows, 1))] = -1
    return rows


def gradient_of(choices, start, stop, points, block, dot, gain, power):
    draws = widened(np.round(points / DRAW_UNIT), padded(points.shape[1], WIDE_LANES)).astype(np.int16)
    sums = Sums.zeros(len(block), points.shape[1], 3)
    add_gradient(choices, start, stop, draws, block.start, dot, gain, power, LAPSES, sums)
    return sums


@pytest.mark.parametrize("dot", [False, True])
@pytest.mark.parametrize(("kind", "width"), FORMS)
def test_the_gradient_of_a_block_is_that_of_the_definition(kind, width, dot):
    generator, block, some = np.random.default_rng(0), range(2, 5), range(3, 150)
    points = np.round(generator.normal(0, 0.25, (7, 19)) / DRAW_UNIT) * DRAW_UNIT
    rows, weights = random_rows(generator, 7, 160, width), generator.random(160)
    raters = generator.integers(3, size=160)
    found = gradient_of(choices_of(kind, rows, weights, raters), 3, 150, points, block, dot, GAIN, POWER)

    def naive(shift=0.0, log_gain=0.0, power=0.0):
        moved, gain = points + shift, GAIN * np.exp(log_gain)
        lapses = LAPSES[raters].astype(float)
        return np.log(
            [
                reference.probability(kind, rows[at], moved, dot, gain, POWER + power, lapses[at])
                for at in some
            ]
        )

    def slopes(name, direction=1.0):
        return (naive(**{name: 1e-6 * direction}) - naive(**{name: -1e-6 * direction})) / 2e-6

    weights, gains, powers = weights[some], slopes("log_gain"), slopes("power")
    expected = np.array([gains, powers, gains**2, gains * powers, powers**2]) @ weights
    checked = [0, 2] if dot else slice(None)
    assert found.link[checked] == pytest.approx(expected[checked], rel=1e-4, abs=1e-3)
    for item, axis in [(2, 0), (3, 18), (4, 8)]:
        direction = np.zeros(points.shape)
        direction[item, axis] = 1
        by_row = slopes("shift", direction)
        assert found.items[item - 2, [axis, 32 + axis]] == pytest.approx(
            [weights @ by_row, weights @ by_row**2], rel=1e-4, abs=1e-4
        )

    n_options = np.array([len(reference.options(kind, row)) for row in rows[some]])
    guessed = weights * LAPSES[raters[some]] / n_options / np.exp(naive())
    by_rater = [np.bincount(raters[some], each) for each in (guessed, weights)]
    assert np.transpose(by_rater) == pytest.approx(found.guesses, rel=1e-4)


def test_extreme_scores_give_finite_gradients():
    points = np.array([[0.0], [0.0], [7.9], [-7.9]])
    choices = choices_of("triplet", np.array([[0, 1, 2], [0, 2, 1], [2, 3, 0]]), np.ones(3))
    for dot in (False, True):
        assert all(
            np.isfinite(each).all() for each in gradient_of(choices, 0, 3, points, range(4), dot, 1e4, 1.0)
        )


@pytest.mark.parametrize("dot", [False, True])
@pytest.mark.parametrize("kind", ["triplet", "quadruplet", "odd-one-out", "most-central"])
def test_probabilities_are_close_to_the_mean_over_draws(kind, dot):
    generator = np.random.default_rng(1)
    means, deviations = (
        generator.normal(0, 0.3, (12, 5)),
        generator.uniform(0, 0.2, (12, 1)).repeat(5, axis=1),
    )
    rows = random_rows(generator, 12, 20, 4 if kind == "quadruplet" else 3)
    first, second = np.array([reference.options(kind, row) for row in rows]).transpose(2, 0, 1)

    def predicted(deviations):
        posterior = Posterior.of(means, deviations**2, link=Link(dot, 4.0, POWER), lapse=0.1)
        return posterior.probabilities(first, second, farthest=kind == "most-central")

    def naive(points):
        return [reference.probability(kind, row, points, dot, 4.0, POWER, 0.1) for row in rows]

    assert predicted(0 * deviations)[:, 0] == pytest.approx(naive(means), rel=1e-4)
    drawn = np.mean([naive(generator.normal(means, deviations)) for _ in range(400)], axis=0)
    assert predicted(deviations).sum(axis=1) == pytest.approx(1)
    error, error_without_doubt = (
        np.abs(each - drawn).mean() for each in (predicted(deviations)[:, 0], naive(means))
    )
    assert error < min(0.02, error_without_doubt)


@pytest.mark.parametrize("kind", ["triplet", "quadruplet", "odd-one-out", "most-central"])
def test_arranged_rows_are_the_capped_answers_in_one_order(kind):
    generator = np.random.default_rng(2)
    rows = random_rows(generator, 5, 200, 4 if kind == "quadruplet" else 3).astype(np.int32)
    votes = generator.integers(1, 4, 200)

    def arranged(order):
        block = Block(rows[order].T)
        return arranging.arranged(kind, block.codes, question_hashes(block, kind), votes[order], None, None)

    one, other = arranged(np.arange(200)), arranged(generator.permutation(200))
    assert all(np.array_equal(one[name], other[name]) for name in one)
    expected = reference.capped_answers(kind, rows.tolist(), votes, arranging.MOST_VOTES)
    assert len(one["codes"]) == len(expected)
    assert reference.capped_answers(kind, one["codes"].tolist(), one["weights"], np.inf) == pytest.approx(
        expected
    )
    assert sum(expected.values()) < votes.sum()
