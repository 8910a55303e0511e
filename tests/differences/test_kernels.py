"""Scores and statistics against their definitions."""

import math
from collections import Counter

import numpy as np
import pytest

from benchmarks.simulated_raters import ORDERS
from dcomp.models.differences import kernels, significance
from dcomp.models.space.likelihood import choices_of
from dcomp.models.space.posterior import Posterior
from dcomp.models.space.prediction import Link
from dcomp.models.space.terms.axes import diagonalising
from dcomp.models.space.terms.kernels import pair_values
from dcomp.models.space.terms.residuals import Residuals
from tests.reference import differences as naive

N_ITEMS, N_AXES, LAPSE = 6, 3, 0.15


@pytest.mark.parametrize("dot", [False, True])
@pytest.mark.parametrize("kind", [*ORDERS, "choices"])
def test_scores_are_the_slopes_of_the_log_likelihood(kind, dot):
    generator, link = np.random.default_rng(0), Link(dot, 2.0, 0.6)
    points, logs = generator.normal(0, 0.5, (N_ITEMS, N_AXES)), generator.normal(0, 0.3, (1, 2 + N_AXES))
    rows = np.argsort(generator.random((5, N_ITEMS)))[:, : len(ORDERS[kind][0]) if kind in ORDERS else 5]
    orders, votes, owners = ORDERS.get(kind), generator.uniform(1, 2, 5), np.zeros(5, np.int32)
    if kind == "choices":
        kind, rows[0, 3:] = "triplet", -1
    common = Posterior.of(points, 0 * points, link=link, lapse=LAPSE)
    residuals = Residuals(choices_of(kind, rows, votes), common, np.full(5, LAPSE))

    def chances(points=points, logs=logs[0], rows=rows):
        return np.array([naive.probability_with_terms(kind, row, points, link, LAPSE, logs) for row in rows])

    def close(found, expected):
        np.testing.assert_allclose(found, expected, atol=2e-4)

    close(residuals.odds(logs, residuals.spaces(logs, owners)).chances[0], chances())
    score, information = residuals.term_sums(logs, owners)
    close(score[0], naive.slopes(lambda at: votes @ np.log(chances(logs=at)), logs[0]))
    if orders:
        expected = 0
        for row, vote in (
            (row[None, order], vote) for row, vote in zip(rows, votes, strict=True) for order in orders
        ):
            slope = naive.slopes(lambda at, row=row: chances(logs=at, rows=row)[0], logs[0])
            expected += vote * np.outer(slope, slope) / chances(rows=row)[0]
        close(information[0], expected)

    offsets, cells = generator.normal(0, 0.1, points.shape).astype(np.float32), (rows + 1).astype(np.int32)
    by_offset = residuals.offset_sums(logs, owners, cells, offsets)[0]
    close(by_offset, naive.slopes(lambda at: votes @ np.log(chances(points + at)), offsets.astype(float)))

    plain = 0 * logs
    spaces = residuals.spaces(plain, owners)
    odds, by_item = residuals.odds(plain, spaces), np.zeros((N_ITEMS + 1, N_AXES))
    np.add.at(by_item, rows, residuals.item_scores(odds, 0, N_AXES))
    close(by_item[:-1], naive.slopes(lambda at: votes @ np.log(chances(at, plain[0])), points))
    by_metric = naive.slopes(
        lambda at: votes @ np.log(chances(points @ np.linalg.cholesky((at + at.T) / 2), plain[0])),
        np.eye(N_AXES),
    )
    close(residuals.metric_scores(odds, 0, N_AXES).sum(axis=0), by_metric[np.triu_indices(N_AXES)])

    steps, sums = (
        generator.normal(0, 0.3, (N_AXES, 8)).astype(np.float32),
        np.zeros((N_ITEMS + 1, 8), np.float32),
    )
    values = pair_values(residuals.choices.codes, residuals.choices.pairs, spaces)
    moves = kernels.Moves(
        steps, residuals.means, dot, link.power, values, *residuals.scales_and_lapses(plain, owners)
    )
    kernels.add_move_likelihoods(residuals.choices, moves, cells, sums)
    moved = points + np.outer(np.arange(N_ITEMS) == 2, steps[:, 5])
    close(sums[3, 5], (votes * (rows == 2).any(axis=1)) @ np.log(chances(moved, plain[0])))


def segments_of(generator, n_options):
    """Two segments of 20 entries, with an empty one between them."""
    scores = generator.normal(size=(40, n_options, 8)).astype(np.float32)
    sources, sizes = (
        np.tile(np.arange(20, dtype=np.int32), 2),
        generator.uniform(0.5, 2, 40).astype(np.float32),
    )
    return significance._read_only(kernels.Segments(np.array([0, 20, 20, 40]), sources, scores, sizes))


@pytest.mark.parametrize("seed", range(3))
def test_statistics_follow_their_definitions(seed):
    generator, halves = np.random.default_rng(seed), {0: slice(20), 2: slice(20, 40)}
    blocks, labels = segments_of(generator, 1), generator.integers(3, size=20, dtype=np.int32)
    for best_step in (False, True):
        found = kernels.between_labels(blocks, labels, 3, best_step)
        for at, own in halves.items():
            expected = naive.between_labels(blocks.scores[own, 0], blocks.sizes[own], labels, best_step)
            assert (found[at], found[1]) == pytest.approx((expected, 0), abs=1e-4)
        assert found.tolist() == kernels.between_labels(blocks, 2 - labels, 3, best_step).tolist()

    rows, questions = segments_of(generator, 3), np.sort(generator.integers(14, size=20, dtype=np.int32))
    raters, questions = (significance._read_only(each) for each in (np.sort(labels), questions))
    found = kernels.within_raters(rows, labels, raters, questions)
    for at, own in halves.items():
        picked = rows.scores[own][np.arange(20), labels]
        assert found[:, at] == pytest.approx(
            naive.within_raters(picked, rows.sizes[own], raters, questions), abs=1e-3
        )


def test_labels_are_exchanged_evenly_and_only_within_strata():
    labels, strata = np.arange(5, dtype=np.int32), np.array([1, 0, 1, 0, 1], np.int32)
    given = [significance._read_only(each) for each in (labels, np.argsort(strata).astype(np.int32), strata)]
    seen = Counter(tuple(kernels.exchanged(*given, seed).tolist()) for seed in range(2400))
    assert all((strata[list(each)] == strata).all() for each in seen)
    assert len(seen) == 12
    assert 150 < min(seen.values()) <= max(seen.values()) < 250


def test_items_are_corrected_by_stepping_down(monkeypatch):
    scores = np.random.default_rng(0).normal(size=(100, 7))
    real = significance._Scores([9, 9, 9], scores[0] + [4, 3, 2, 0, 0, 0, 0])
    monkeypatch.setattr(
        significance, "_scores", lambda _, __, seed: significance._Scores([0, 0, 0], scores[seed])
    )
    parts = [significance._by_chance(scores, (None, real), seeds) for seeds in np.split(np.arange(1, 100), 3)]
    verdict = significance._verdict((None, real), parts)
    assert verdict.item_p_values == pytest.approx(naive.stepped_down(real.items, scores[1:]))
    assert verdict.p_value == 0.01


def test_matrices_with_common_axes_are_made_diagonal():
    generator = np.random.default_rng(0)
    axes = np.linalg.qr(generator.normal(size=(4, 4)))[0]
    turn = diagonalising(np.array([axes * generator.normal(size=4) @ axes.T for _ in range(5)]))
    assert math.isclose(np.abs(turn.T @ axes).max(axis=1).min(), 1)
