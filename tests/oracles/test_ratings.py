import itertools
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.errors import InputError
from dcomp.models.boosting.oracle_answers import OracleAnswers
from dcomp.oracles import Ratings
from tests.reference import boosting as naive


def simulated_ratings(n_users=25, n_items=9, share=0.6, seed=0):
    """A shuffled table of tenths from -0.3 to 0.3, and the same as a matrix of whole numbers."""
    rng = np.random.default_rng(seed)
    matrix = np.where(rng.random((n_users, n_items)) < share, rng.integers(-3, 4, (n_users, n_items)), np.nan)
    matrix[0] = 0
    user, item = rng.permutation(np.argwhere(~np.isnan(matrix))).T
    return pd.DataFrame({"user": user, "item": item, "rating": matrix[user, item] / 10}), matrix


@pytest.mark.parametrize("share", [0.2, 0.6, 1.0])
def test_every_question_follows_the_majority_rule(share):
    frame, _ = simulated_ratings(n_items=7, share=share)
    by_user = [
        {item: Fraction(str(rating)) for item, rating in zip(rows["item"], rows["rating"], strict=True)}
        for _, rows in frame.groupby("user")
    ]
    questions = np.array(list(itertools.product(range(7), repeat=4)))
    expected = [naive.ratings_answer(by_user, *question) for question in questions]
    assert pickle.loads(pickle.dumps(Ratings(frame))).compare(*questions.T).tolist() == expected
    assert Ratings(frame.astype({"rating": np.float32})).compare(*questions.T).tolist() == expected


@pytest.mark.parametrize("share", [0.15, 0.5, 1.0])
def test_answers_by_pair_follow_it_too(share):
    frame, matrix = simulated_ratings(40, 20, share)
    anchors, references = np.int32([7, 0, 3, 19, 12, 4, 5]), np.arange(20, dtype=np.int32)
    pairs = np.random.default_rng(0).permutation(np.int32(list(itertools.permutations(range(20), 2))))
    ((_, answers),) = OracleAnswers(Ratings(frame), anchors, references).answers(pairs)
    found = np.split(answers.anchors, answers.offsets[1:-1])
    for at, pair in enumerate(pairs):
        sides = naive.ratings_sides(matrix, *pair)[anchors]
        assert found[2 * at].tolist() == np.flatnonzero(sides > 0).tolist()
        assert found[2 * at + 1].tolist() == np.flatnonzero(sides < 0).tolist()


def test_a_sample_is_a_table_of_its_answers():
    frame, matrix = simulated_ratings()
    table = Ratings(frame).sample("triplet", share=1.0)
    expected = {
        (anchor, near, far)
        for near, far in itertools.permutations(range(9), 2)
        for anchor in np.flatnonzero(naive.ratings_sides(matrix, near, far) > 0)
    }
    assert set(table.frame.compute().itertuples(index=False, name=None)) == expected
    assert dcomp.centrality(table, via="answers")["rank_score"].notna().all()


def test_rare_items_are_left_out():
    frame, _ = simulated_ratings()
    sizes = frame["item"].value_counts()
    kept = sorted(sizes.index[sizes >= 15])
    oracle, questions = (
        Ratings(frame, min_ratings=15),
        np.random.default_rng(0).integers(len(kept), size=(4, 99)),
    )
    assert oracle.items.tolist() == kept != list(range(9))
    np.testing.assert_array_equal(
        oracle.compare(*questions), Ratings(frame).compare(*np.array(kept)[questions])
    )
    with pytest.raises(InputError, match="0 of the 9 rated items have at least 99"):
        Ratings(frame, min_ratings=99)
    with pytest.raises(IndexError):
        oracle.compare(*np.full((4, 1), len(kept)))


def test_columns_go_by_name_then_by_order():
    frame, _ = simulated_ratings()
    for names in (["movieId", "Stars", "user_id"], ["film", "rating", "who"]):
        assert len(Ratings(frame[["item", "rating", "user"]].set_axis(names, axis=1)).items) == 9
    wide = frame.set_axis(["a", "b", "c"], axis=1).assign(d=0)
    assert len(Ratings(wide, columns=["b", "a", "c"]).items) == 25
    with pytest.raises(InputError, match="Name the three"):
        Ratings(wide)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (["u", "7.0", 2], "User u rated item 7 more than once, in data rows 1 and 4"),
        (["v", "7", "good"], 'row 4 is "good", which is not a finite number'),
        (["v", "7", np.inf], "not a finite number"),
        (["v", "7", None], "not a finite number"),
        ([None, "7", 1], "row 4 has no user"),
        (["v", " ", 1], "row 4 has no item"),
    ],
)
def test_bad_ratings(last, message):
    with pytest.raises(InputError, match=message):
        Ratings(pd.DataFrame([["u", "7", 1], ["u", "8", 2], ["u", "9", 3], last]))
