import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import chisquare

import dcomp
from dcomp.data.oracles import sampling_kernels
from dcomp.oracles import Points
from tests.reference.quality import question_and_answer
from tests.table.strategies import SIMILARITY_KINDS, rows_of

POINTS = np.random.default_rng(0).normal(size=(40, 2))


def is_true(kind, d, row):
    if kind == "quadruplet":
        return d[row[0], row[1]] < d[row[2], row[3]]
    x, y, z = row
    return {
        "triplet": d[x, y] < d[x, z],
        "most-central": max(d[x, y], d[x, z]) < d[y, z],
        "odd-one-out": min(d[x, y], d[x, z]) > d[y, z],
    }[kind]


@given(
    st.sampled_from(SIMILARITY_KINDS), st.lists(st.tuples(*[st.integers(0, 3)] * 2), min_size=3, max_size=7)
)
def test_all_questions_give_each_true_answer_once(kind, points):
    d, items = cdist(points, points), range(len(points))
    pairs = list(itertools.combinations(items, 2))
    possible = (
        [one + two for one in pairs for two in pairs]
        if kind == "quadruplet"
        else itertools.permutations(items, 3)
    )
    expected = {question_and_answer(kind, row) for row in possible if is_true(kind, d, row)}
    found = [
        question_and_answer(kind, row) for row in rows_of(Points(points).sample(kind, share=1, npartitions=2))
    ]
    assert (len(found), set(found)) == (len(expected), expected)


@pytest.mark.parametrize("kind", SIMILARITY_KINDS)
def test_a_sample_is_uniform_distinct_and_flipped_at_the_rate(kind):
    rows, d = rows_of(Points(POINTS).sample(kind, 5000, flip=0.2)), cdist(POINTS, POINTS)
    assert len({question_and_answer(kind, row)[0] for row in rows}) == 5000
    assert np.mean([is_true(kind, d, row) for row in rows]) == pytest.approx(0.8, abs=0.02)
    assert chisquare(np.bincount(np.ravel(rows))).pvalue > 0.001


def test_the_seed_alone_decides_the_rows():
    def rows(**options):
        return rows_of(Points(POINTS).sample("odd-one-out", 500, flip=0.3, repeats=2, **options))

    assert rows(npartitions=1) == rows(npartitions=7) != rows(random_state=1)


def test_more_questions_than_exist_start_another_round():
    rows = rows_of(Points(POINTS[:4]).sample("triplet", 36))
    assert [rows.count(row) for row in set(rows)] == [3] * 12


@pytest.mark.parametrize(
    ("kind", "n"), [("triplet", 10**6), ("most-central", 1_900_000), ("quadruplet", 10**5)]
)
def test_huge_sets_of_questions_are_sampled_evenly(kind, n):
    places = np.random.default_rng(0).random(n)
    rows = np.array(rows_of(Points(places).sample(kind, 3000)))
    assert all(len(set(row)) == rows.shape[1] for row in rows)
    assert chisquare(np.bincount(rows.ravel() * 10 // n)).pvalue > 0.001
    near, far = {
        "triplet": ([0, 1], [0, 2]),
        "most-central": ([0, 1], [1, 2]),
        "quadruplet": ([0, 1], [2, 3]),
    }[kind]
    assert (np.ptp(places[rows[:, near]], axis=1) < np.ptp(places[rows[:, far]], axis=1)).all()


def test_a_huge_table_is_lazy():
    assert Points(POINTS).sample("triplet", 10**10).n_partitions == 2385


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a number"),
        ({"n_questions": 5, "share": 0.1}, "either a number"),
        ({"share": 10}, "at most 1"),
        ({"n_questions": 0}, "at least 1"),
        ({"n_questions": 5, "flip": 10}, "flip rate"),
        ({"n_questions": 10**13}, "limit"),
        ({"n_questions": 5, "random_state": -1}, "seed"),
        ({"n_questions": 5, "kind": "pair"}, "Unknown kind"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(dcomp.InputError, match=message):
        Points(POINTS).sample(**options)


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("triplet", [[3, 6, 1], [2, 0, 8], [0, 6, 7]]),
        ("quadruplet", [[0, 7, 6, 8], [2, 3, 1, 7], [2, 7, 1, 7]]),
        ("most-central", [[8, 2, 7], [3, 0, 7], [7, 3, 8]]),
    ],
)
def test_a_seed_gives_the_same_rows_in_every_release(kind, rows):
    oracle = Points(np.arange(9.0) ** 1.5)
    table = oracle.sample(kind, 700, repeats=3, flip=0.2, random_state=5, npartitions=4)
    assert table.to_array()[[0, 1000, 2099]].tolist() == rows


@given(st.integers(1, 3 * 2**29))
def test_pairs_are_numbered_exactly_where_a_square_root_rounds(high):
    for low in (0, high - 1):
        assert sampling_kernels._pair_numbered(high * (high - 1) // 2 + low) == (low, high)
