"""The kernel against the published algorithm."""

import numpy as np
import pytest

from dcomp import TripletBoost
from dcomp.models.boosting.pair_answers import PairAnswers
from dcomp.models.boosting.pair_sampling import batch_end, draw_pairs, find_partners
from dcomp.models.boosting.rounds import TOTAL, run_rounds
from dcomp.models.boosting.state import state_from_scores, untiled
from dcomp.oracles import Points
from tests.boosting import simulated
from tests.reference import boosting as naive


@pytest.mark.parametrize("rule", ["shared", "per-label"])
@pytest.mark.parametrize(("n_items", "n_labels"), [(5, 2), (30, 8), (25, 19)])
def test_weights_votes_and_loss_equal_the_published_ones_round_by_round(rule, n_items, n_labels):
    rng = np.random.default_rng(n_items)
    truth = rng.random((n_items, n_labels)) < 0.4
    y = np.where(truth, 1.0, -1.0)
    state = state_from_scores(truth, np.zeros(y.shape), np.zeros((0, n_labels)), 0)
    weights, scores, bound = np.full(y.shape, 1 / y.size), np.zeros(y.shape), 1.0
    for _ in range(400):
        sides = rng.integers(-1, 2, n_items) * (rng.random(n_items) < rng.random())
        on_side = [np.flatnonzero(sides > 0), np.flatnonzero(sides < 0)]
        answers = PairAnswers.from_sizes(
            np.array([len(side) for side in on_side]), np.concatenate(on_side, dtype=np.int32)
        )
        votes, history = np.empty((1, 2, n_labels)), np.empty((1, 3))
        run_rounds(state.weights, state.accumulators, *answers, rule == "shared", 0.2, votes, history)

        weights, cast, normaliser = naive.boost_round(weights, y, sides, rule)
        scores, bound = scores + naive.scores([sides], [cast]), bound * normaliser
        np.testing.assert_allclose(
            untiled(state.weights, n_labels) / state.accumulators[TOTAL], y * weights, rtol=1e-9
        )
        np.testing.assert_allclose(votes[0], cast, rtol=1e-9, atol=1e-13)
        assert history[0, 0] == np.mean(y * scores < 1e-11)
        assert np.exp(history[0, 1]) == pytest.approx(bound, rel=1e-9)


@pytest.mark.parametrize("rule", ["shared", "per-label"])
def test_a_fitted_model_equals_the_published_algorithm_on_its_pairs(rule, rows, labels):
    counts = np.random.default_rng(0).integers(1, 4, len(rows))
    answers, sides_of = simulated.table(rows, counts=counts, npartitions=3), naive.table_sides(rows, counts)
    model = TripletBoost(250, votes=rule, random_state=1).fit(answers, labels[:30])

    y = np.where(labels[:30].to_numpy()[:, None] == np.arange(3), 1.0, -1.0)
    weights, all_sides, all_votes = np.full(y.shape, 1 / y.size), [], []
    for first, second in model.pairs_.to_numpy():
        assert labels[first] != labels[second]
        all_sides.append(sides_of(range(40), first, second))
        assert all_sides[-1][:30].any()
        weights, cast, _ = naive.boost_round(weights, y, all_sides[-1][:30], rule)
        all_votes.append(cast)

    np.testing.assert_allclose(model.votes_, all_votes, rtol=1e-9, atol=1e-13)
    scores = naive.scores(all_sides, all_votes)
    np.testing.assert_allclose(model.decision_function(answers, range(40)), scores, atol=1e-10)
    assert model.history_["loss"].iloc[-1] == np.mean(y * scores[:30] <= 0)
    assert model.history_["bound"].iloc[-1] == pytest.approx(np.exp(-y * scores[:30]).mean())
    assert (model.history_["loss"] <= model.history_["bound"]).all()


@pytest.mark.parametrize("rule", ["shared", "per-label"])
@pytest.mark.slow
def test_a_million_rounds_stay_finite(rule):
    # The classes are well apart, so the product of the normalisers falls far below the smallest double.
    points, labels = simulated.blobs(60)
    model = TripletBoost(1_000_000, votes=rule, random_state=0).fit(Points(points), labels[:45])
    assert np.isfinite(model.votes_).all()
    assert np.isfinite(model.history_[["loss", "bound", "log_bound"]]).all(axis=None)
    assert model.history_["log_bound"].iloc[-1] < -2000
    assert np.abs(model.votes_[-100:]).max() > 0
    assert model.score(Points(points), labels[45:]) >= 0.9


def test_the_weight_of_an_easy_item_stops_above_zero():
    truth = np.array([[True, False], [False, True], [True, False]])
    state = state_from_scores(truth, np.array([[459.0, -459], [0, 0], [0, 0]]), np.zeros((0, 2)), 0)
    # The first item gains from each round that the third does, and from none that the second does.
    answers = PairAnswers.from_sizes(np.tile([2, 0, 1, 0], 5000), np.tile(np.int32([0, 2, 1]), 5000))
    run_rounds(
        state.weights,
        state.accumulators,
        *answers,
        False,
        1.0,
        np.empty((10_000, 2, 2)),
        np.empty((10_000, 3)),
    )
    assert np.abs(untiled(state.weights, 2)).min() > np.finfo(float).smallest_normal


def test_batches_stay_under_a_tenth_of_the_rounds_done():
    done, sizes = 0, []
    while done < 100_000:
        end = batch_end(done, 2000)
        assert 1 <= end - done <= min(2000, max(1, done // 10))
        assert batch_end(end - 1, 2000) == end
        done, sizes = end, [*sizes, end - done]
    assert max(sizes) == 2000
    assert len(sizes) < 150
    assert [batch_end(done, 1) for done in range(50)] == list(range(1, 51))


def test_pairs_are_drawn_as_published():
    weights, sets = np.array([0.3, 0.05, 0.15, 0.1, 0.4]), np.array([0, 0, 1, 2, 2])
    items, bounds = np.arange(5, dtype=np.int32), np.array([[0, 2], [0, 2], [2, 3], [3, 5], [3, 5]])
    pairs = draw_pairs(weights, items, bounds, items, 7, 0, 200_000)
    seen = np.zeros((5, 5))
    np.add.at(seen, tuple(pairs.T), 1 / len(pairs))
    second = weights * (sets[:, None] != sets)
    expected = weights[:, None] * second / second.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(seen + seen.T, expected + expected.T, atol=0.004)
    np.testing.assert_array_equal(draw_pairs(weights, items, bounds, items, 7, 50, 60), pairs[50:60])


def test_a_heavy_label_set_does_not_drown_the_light_ones():
    weights, items = np.array([1e-100, 1.0, 3e-100]), np.arange(3, dtype=np.int32)
    pairs = draw_pairs(weights, items, np.array([[0, 1], [1, 2], [2, 3]]), items, 0, 0, 4000)
    assert (pairs == 2).any(axis=1).mean() == pytest.approx(0.75, abs=0.03)


def test_a_pair_without_answers_gets_an_answered_partner_by_weight():
    n, weights = 20_000, np.array([0.1, 0.1, 0.4, 0.3, 0.1])
    listed, starts, ends = np.int32([1, 3]), np.zeros(n, np.int64), np.full(n, 2)
    assert (find_partners(listed, starts, ends, np.full(n, 3, np.int32), np.arange(n), weights, 0) == 1).all()
    found = find_partners(listed, starts, ends, np.full(n, 2, np.int32), np.arange(n), weights, 0)
    assert found.mean() == pytest.approx(0.75, abs=0.015)
