import json
import os
import subprocess

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import dcomp
from dcomp import Comparisons
from tests.reference.reading import triplets_of_trial
from tests.table.strategies import answers

ROWS = np.array([[0, 1, 2], [3, 2, 1], [1, 0, 5]])


def votes(rows):
    """Sorted rows, with each pair of a quadruplet in order."""
    return sorted(
        tuple(row) if len(row) == 3 else (*sorted(row[:2]), *sorted(row[2:]))
        for row in np.asarray(rows).tolist()
    )


@pytest.mark.filterwarnings("ignore::dcomp.DcompWarning")
@pytest.mark.parametrize(
    ("responses", "expected"),
    [
        ([True, False, True], [(0, 1, 2), (1, 0, 5), (3, 1, 2)]),
        ([1, 0, 1], [(0, 1, 2), (1, 0, 5), (3, 1, 2)]),
        ([1.0, -1.0, 1.0], [(0, 1, 2), (1, 0, 5), (3, 1, 2)]),
        ([-2, 1, 0], [(0, 2, 1), (0, 2, 1), (3, 2, 1)]),
    ],
)
def test_responses(responses, expected):
    assert votes(Comparisons.from_array(ROWS, "triplet", responses=responses).to_array()) == expected


def test_the_sparse_tensor():
    flat = scipy.sparse.csr_matrix(([2, -1], ([0, 3], [1 * 4 + 2, 1 * 4 + 2])), shape=(4, 16))
    assert votes(Comparisons.from_array(flat, "triplet").to_array()) == [(0, 1, 2), (0, 1, 2), (3, 2, 1)]


@given(
    answers(kinds=("triplet", "quadruplet")), st.sampled_from(["list-order", "list-boolean", "list-count"])
)
def test_every_format_keeps_every_vote(given_answers, form):
    table = given_answers.table()
    back = Comparisons.from_array(table.to_array(format=form, positions=True), table.kind, items=table.items)
    assert votes(back.to_array()) == votes(np.repeat(given_answers.rows, given_answers.counts, axis=0))


def test_cblearn_gets_row_numbers_and_triplets():
    assert np.array_equal(Comparisons.from_array(ROWS, "triplet").to_array(format="list-order"), ROWS)
    odd = Comparisons.from_array([["c", "a", "b"]], "odd-one-out")
    assert odd.to_array().tolist() == [["c", "a", "b"]]
    assert odd.to_array(format="list-order").tolist() == [[0, 1, 2], [1, 0, 2]]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["triplet", "quadruplet"])
def test_cblearn_itself_agrees(kind):
    python = os.environ.get("DCOMP_CBLEARN_PYTHON") or pytest.skip("needs $DCOMP_CBLEARN_PYTHON")
    random = np.random.default_rng(0)
    rows = np.array([random.permutation(6)[: 3 + (kind == "quadruplet")] for _ in range(50)])
    table = Comparisons.from_array(rows, kind, responses=random.choice([-3, -1, 1, 2], 50))
    ours = [
        [part.tolist() for part in table.to_array(format=form)] for form in ("list-boolean", "list-count")
    ]
    script = (
        "import json, sys, numpy as np; from cblearn.utils import check_query_response as convert\n"
        "pairs = [[np.array(part) for part in pair] for pair in json.load(sys.stdin)]\n"
        "ordered = [convert(*pair, result_format='list-order') for pair in pairs]\n"
        "signed = convert(ordered[0], result_format='list-count')\n"
        "print(json.dumps([array.tolist() for array in (*ordered, *signed)]))"
    )
    output = subprocess.run(
        [python, "-c", script], input=json.dumps(ours), capture_output=True, text=True, check=True
    )
    *ordered, queries, signs = json.loads(output.stdout)
    for theirs in (*ordered, Comparisons.from_array(queries, kind, responses=signs).to_array()):
        assert votes(theirs) == votes(table.to_array())


@given(
    st.lists(st.tuples(st.permutations("abcdefg"), st.integers(2, 6), st.randoms()), min_size=1, max_size=6),
    st.booleans(),
)
def test_choices_give_the_naive_triplets(drawn, ranked):
    trials = [
        (ids[0], ids[1 : 1 + n], random.sample(ids[1 : 1 + n], random.randint(1, n - 1)))
        for ids, n, random in drawn
    ]
    table = Comparisons.from_choices(*zip(*trials, strict=True), ranked=ranked)
    assert votes(table.to_array()) == sorted(
        row for trial in trials for row in triplets_of_trial(*trial, ranked)
    )
    assert table.asked == "choices"


@pytest.mark.parametrize(("ranked", "expected"), [(True, 13), (False, 12)])
def test_two_of_eight(ranked, expected):
    table = Comparisons.from_choices([0], np.arange(1, 9)[None], 2, ranked=ranked, counts=[3], raters=["ann"])
    frame = table.to_frame().compute()
    assert (len(frame), set(frame["near"]), set(frame["count"]), set(frame["rater"])) == (
        expected,
        {1, 2},
        {3},
        {"ann"},
    )


def test_a_trial_without_picks_is_counted():
    with pytest.warns(dcomp.DcompWarning, match="unanswered question: 1"):
        assert Comparisons.from_choices([0, 0], [[1, 2], [3, 4]], [2, None]).to_array().tolist() == [
            [0, 2, 1]
        ]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Comparisons.from_choices([0], [[1, 2, 3]], [[4]]), 'Trial 1: "4" was picked but not shown'),
        (lambda: Comparisons.from_choices([0], [[1, 2, 3]], [[1, 1]]), "picked twice"),
        (lambda: Comparisons.from_choices([0, 1], [[1, 2, 3]], 1), "2 anchors, but 1 rows"),
        (lambda: Comparisons.from_choices([], [], []), "empty"),
        (lambda: Comparisons.from_array(ROWS, "triplet", responses=[0.5, 1, 1]), "whole numbers"),
        (lambda: Comparisons.from_array(ROWS, "triplet", responses=[1]), "3 rows"),
        (lambda: Comparisons.from_array(ROWS, "odd-one-out", responses=[1, 1, 0]), "yes or no"),
        (lambda: Comparisons.from_array(ROWS, "triplet").to_array(format="tensor"), "Unknown format"),
    ],
)
def test_bad_arrays(build, message):
    with pytest.raises(dcomp.InputError, match=message):
        build()


def test_a_bad_row_of_an_array_is_named_and_can_be_skipped_as_advised():
    rows = [[1, 2, 3], [1, None, 3]]
    with pytest.raises(dcomp.InputError, match=r"The array, row 2: .* pass `skip_bad=True`"):
        Comparisons.from_array(rows, "triplet")
    with pytest.warns(dcomp.DcompWarning, match="malformed row: 1"):
        assert Comparisons.from_array(rows, "triplet", skip_bad=True).n_rows == 1
