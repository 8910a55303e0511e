"""Neighbours, closest pairs and the similarity matrix."""

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.models.space import neighbours
from dcomp.models.space.posterior import Link, Posterior
from tests.reference import space as reference
from tests.space.studies import quick, table, triplets


def on_a_grid(seed):
    """Many distances tie, and are exact in any arithmetic. Some parts have one item."""
    random = np.random.default_rng(seed)
    means = random.integers(4, size=(70, 1 + seed % 4)).astype(np.float32) + 100 * (seed % 2)
    parts = np.minimum(random.geometric(0.5, 70) - 1, seed * 2).astype(np.int32)
    return neighbours.Places(means, np.arange(70, dtype=np.int32), parts, random.integers(3, size=70) / 4)


@pytest.fixture
def small_tasks(monkeypatch):
    for name, value in {"_ITEMS_A_TASK": 25, "_FEWEST_QUERIES": 12, "_TILE": (9, 11)}.items():
        monkeypatch.setattr(neighbours, name, value)


@pytest.mark.usefixtures("small_tasks")
@pytest.mark.parametrize("seed", range(5))
def test_the_search_follows_its_definition(seed):
    places, random = on_a_grid(seed), np.random.default_rng(seed)
    queries, candidates, top = random.integers(70, size=40), random.permutation(70)[:55], 1 + 7 * seed
    naive = {
        query: reference.nearest_items(places.means, places.variances, places.parts, query, candidates)
        for query in range(70)
    }
    found = neighbours.nearest(places, queries, candidates, top)
    for query, codes, distances in zip(queries, *found, strict=True):
        assert list(zip(distances, codes, strict=True)) == [*naive[query], *[(np.inf, -1)] * top][:top]

    pairs = sorted((gap, one, other) for one in candidates for gap, other in naive[one] if one < other)
    for count in (1, 60, 10_000):
        first, second, distances = neighbours.closest(places, candidates, count)
        assert distances.tolist() == [gap for gap, *_ in pairs[:count]]
        assert len(set(zip(distances, first, second, strict=True)) & set(pairs)) == len(distances)


@pytest.mark.parametrize("on_workers", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_large_search_finds_nearly_all(on_workers, monkeypatch, request):
    points = np.random.default_rng(0).normal(size=(4000, 4)).astype(np.float32)
    posterior, codes = Posterior.of(points, 0 * points + 1e-4), np.arange(4000)
    exact = posterior.neighbours(codes, codes, 5)
    for name, value in {"MOST_EXACT_PAIRS": 10**6, "CANDIDATES_MET": 300, "_ITEMS_A_TASK": 1500}.items():
        monkeypatch.setattr(neighbours, name, value)
    found = posterior.neighbours(codes, codes, 5)
    if on_workers:
        request.getfixturevalue("client")
        assert np.array_equal(posterior.neighbours(codes, codes, 5), found)
    assert 0.97 < (found[:, :, None] == exact[:, None]).any(axis=2).mean() < 1
    assert np.array_equal(posterior.neighbours(codes[:50], codes, 5), exact[:50])


def test_an_item_without_a_place_neither_has_neighbours_nor_is_one():
    points, codes = np.float32([[0], [1], [2], [4]]), np.arange(4)
    posterior = Posterior.of(
        points, 0 * points + 0.1, answers=np.array([0.0, 5, 5, 5]), link=Link(True, 1, 1)
    )
    assert posterior.neighbours(codes, codes, 3).tolist() == [[-1] * 3, [2, 3, -1], [1, 3, -1], [2, 1, -1]]
    assert np.array_equal(posterior.similarities(codes[:3])[1], [np.nan, 1, 2], equal_nan=True)


@pytest.mark.parametrize("similarity", ["distance", "dot"])
def test_planted_duplicates_are_found(similarity):
    random = np.random.default_rng(0)
    points = random.normal(size=(200, 5))[np.r_[:200, :100]]
    rows = dcomp.oracles.Points(random.normal(size=(300, 1))).sample("triplet", 90_000).to_array()
    rows = np.where(random.random((len(rows), 1)) < 0.5, rows, rows[:, [0, 2, 1]])
    space = quick(n_components=6, similarity=similarity).fit(table(triplets(points, rows, flip=0.1)))
    pairs = space.closest_pairs()
    assert list(pairs.columns) == ["item", "other", "similarity"]
    assert pairs["similarity"].is_monotonic_decreasing
    assert (pairs["other"] - pairs["item"] == 200).sum() >= 90
    assert (space.similar(range(200, 300), 1)["neighbor"] == np.arange(100)).sum() >= 95


def test_the_cars_have_no_hubs(shared):
    cars = dcomp.read(shared / "data" / "car" / "ALL.csv", kind="most-central")
    assert quick(n_components=3, similarity="dot").fit(cars).similar(top=1)["neighbor"].nunique() >= 30


def test_the_similarity_matrix_has_ids_and_follows_the_truth(space, truth):
    matrix, codes = space.similarity_matrix(), np.arange(60)
    assert matrix.index.tolist() == matrix.columns.tolist() == space.items.tolist()
    assert np.array_equal(matrix, matrix.T)
    assert np.corrcoef(matrix.to_numpy().ravel(), -truth.distances(codes, codes).ravel())[0, 1] > 0.98
    pd.testing.assert_frame_equal(space.similarity_matrix([9, "3", 20]), matrix.loc[[9, 3, 20], [9, 3, 20]])


def test_counts_of_few_votes_lead_to_the_matrix(truth):
    few = truth.sample("triplet", 1000)
    with pytest.warns(dcomp.DcompWarning, match="similarity_matrix"):
        counts = dcomp.pair_similarity(few)
    assert counts.equals(dcomp.pair_similarity(few, "adds"))


@pytest.mark.filterwarnings("ignore:.*was fitted to")
@pytest.mark.parametrize("kind", ["triplet", "most-central", "choices"])
def test_the_score_is_the_accuracy_by_trial(space, truth, kind):
    if kind == "choices":
        shown = np.random.default_rng(0).random((300, 60)).argsort()[:, :5]
        test = dcomp.Comparisons.from_choices(shown[:, 0], shown[:, 1:], shown[:, 1:3])
    else:
        test = truth.sample(kind, 500, flip=0.2, random_state=5, npartitions=3).to_kind("triplet")
    assert space.score(test) == pytest.approx(dcomp.evaluate(space, test)["accuracy"].iloc[0])
