"""Verdicts and intervals by simulation, and the public data sets."""

import warnings

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from sklearn.datasets import make_moons

import dcomp
from tests.space.studies import accuracy, quick

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("kind", "n_items", "n_questions", "repeats", "flip"),
    [("triplet", 12, 150, 1, 1 / 2), ("triplet", 30, 300, 10, 1 / 2), ("odd-one-out", 20, 400, 1, 2 / 3)],
)
def test_guesses_are_seldom_taken_for_signal(kind, n_items, n_questions, repeats, flip):
    truth, found = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(n_items, 2))), 0
    with warnings.catch_warnings(action="ignore", category=dcomp.DcompWarning):
        for seed in range(14):
            answers = truth.sample(kind, n_questions, flip=flip, repeats=repeats, random_state=seed)
            found += dcomp.Space().fit(answers).found_signal_
    assert found <= 1
    assert dcomp.Space().fit(truth.sample(kind, n_questions, flip=0.1, repeats=repeats)).found_signal_


@pytest.mark.parametrize(
    ("n_items", "n_components", "n_answers", "flip"),
    [(300, 4, 15_000, 0.1), (100, 2, 50_000, 0.2), (400, 6, 60_000, 0.05)],
)
def test_intervals_cover_the_true_coordinates(n_items, n_components, n_answers, flip):
    points = np.random.default_rng(5).normal(size=(n_items, n_components))
    space = dcomp.Space().fit(dcomp.oracles.Points(points).sample("triplet", n_answers, flip=flip))
    assert space.n_components_ == n_components
    means, points = space.embedding_.to_numpy(), points - points.mean(axis=0)
    turned = points @ orthogonal_procrustes(points, means)[0]
    errors = turned * np.sum(means * means) / np.sum(turned * means) - means
    assert 0.88 < np.mean(np.abs(errors) < 1.96 * space.deviations_.to_numpy()) < 0.995


@pytest.mark.parametrize("seed", range(3))
def test_a_narrow_dimension_of_a_sparse_table_is_kept(seed):
    """One dimension predicts 87%."""
    truth = dcomp.oracles.Points(make_moons(1000, noise=0.1, random_state=seed)[0])
    space = dcomp.Space(random_state=seed).fit(truth.sample("triplet", 20_000, flip=0.1, random_state=seed))
    assert accuracy(space, truth.sample("triplet", 20_000, random_state=9)) > 0.885


def test_it_takes_more_dimensions_than_it_starts_with():
    truth = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(120, 40)))
    space = quick().fit(truth.sample("triplet", 150_000))
    assert 38 <= space.n_components_ <= 45
    assert accuracy(space, truth.sample("triplet", 5000, random_state=1)) > 0.96


def test_material(shared):
    """No worse than t-STE at its best dimension."""
    train, test = (dcomp.read(shared / "data" / "material" / f"{part}.csv") for part in ("train", "test"))
    assert dcomp.evaluate(dcomp.Space().fit(train), test)["accuracy"].iloc[0] >= 0.787


def test_things(shared):
    train, test = (dcomp.read(shared / "data" / "things" / f"{part}.csv.gz") for part in ("train", "test"))
    assert dcomp.evaluate(dcomp.Space().fit(train), test)["log_loss"].iloc[0] <= 0.853
