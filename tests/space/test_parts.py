"""Sets of items that no answer connects, or only an item or two."""

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.data.table.parts import by_size
from dcomp.models.space import weak_links
from dcomp.models.space.estimator import file_of, from_file
from tests.space.studies import accuracy, questions, quick, table, triplets

POINTS = np.random.default_rng(0).normal(size=(60, 2))
TRUE_PARTS = np.repeat([0, 1], [30, 20])
pytestmark = pytest.mark.filterwarnings("ignore:The items fall into")


def among(items, n_rows, seed=0):
    return triplets(POINTS, np.asarray(items)[questions(len(items), n_rows, seed)], flip=0.05, seed=seed)


ROWS = np.vstack([among(range(30), 2500), among(range(30, 50), 1500)])


@pytest.fixture(scope="module")
def apart():
    with pytest.warns(dcomp.DcompWarning, match="fall into 2 parts.*lacks 20 items: 30, 31"):
        return quick(n_components=2).fit(table(ROWS))


def test_nothing_is_said_across_parts(apart):
    assert apart.parts_.tolist() == TRUE_PARTS.tolist()
    with pytest.warns(dcomp.DcompWarning, match="of its own part"):
        similar = apart.similar(top=25)
    assert len(similar) == 30 * 25 + 20 * 19
    assert (TRUE_PARTS[similar["item"]] == TRUE_PARTS[similar["neighbor"]]).all()
    assert len(apart.closest_pairs(2000)) == 30 * 29 // 2 + 20 * 19 // 2
    assert np.array_equal(apart.similarity_matrix().isna(), TRUE_PARTS[:, None] != TRUE_PARTS)

    rows = among(range(50), 400, seed=1)
    across = np.ptp(TRUE_PARTS[rows], axis=1) > 0
    assert np.array_equal(apart.predict_proba(table(rows)).compute().isna(), across)
    assert np.array_equal(apart.compare(*rows.T[[0, 1, 0, 2]]) == 0, across)
    assert apart.score(table(rows[across])) == 0.5
    assert dcomp.evaluate(apart, table(rows[across]))["log_loss"].iloc[0] == pytest.approx(np.log(2))


def test_the_file_keeps_the_parts(apart):
    assert from_file(dcomp.Space, b"".join(file_of(apart)), "").parts_.equals(apart.parts_)


def test_features_connect_and_strays_stay_apart():
    rows = np.vstack([ROWS, [[50, 51, 52]]])
    space = quick(n_components=2).fit(table(rows), pd.DataFrame(POINTS).drop([50, 51, 52]))
    assert space.parts_[space.parts_ > 0].index.tolist() == [50, 51, 52]
    assert len(space.similar(top=1)) == 57


def test_new_items_join_the_part_that_they_were_compared_with(apart):
    first, second = among([*range(10), 50], 200), among([*range(30, 40), 51], 200)
    rows = np.vstack([first, second, [[51, 0, 31]], among(range(55, 60), 30)])
    parts = apart.extend(table(rows)).parts_
    assert parts.tolist() == [*TRUE_PARTS, 0, 1, 2, 2, 2, 2, 2]


def test_ask_connects_the_parts_and_a_warm_start_then_aligns_them(apart):
    trials = dcomp.ask(table(ROWS), n_questions=200, space=apart, random_share=0, catch_share=0)
    shown = trials.iloc[:, trials.columns.get_indexer(["anchor", "left", "right"])].to_numpy(int)
    assert (np.ptp(TRUE_PARTS[shown], axis=1) == 1).all()
    assert set(range(30, 50)) <= set(shown.ravel())
    space = from_file(dcomp.Space, b"".join(file_of(apart)), "").set_params(warm_start=True)
    space.fit(table(np.vstack([ROWS, triplets(POINTS, shown, flip=0.05)])))
    assert not space.parts_.any()
    assert accuracy(space, table(triplets(POINTS, questions(50, 2000, seed=3)))) > 0.95


def test_labels_do_not_cross_parts(apart):
    labels = pd.Series(np.where(POINTS[:50, 0] > 0, "east", "west"))
    model = dcomp.TripletBoost(100, random_state=0).fit(apart, labels[:22])
    found = model.predict(apart)
    assert found.loc[30:].isna().all()
    assert (found.loc[:29] == labels[22:30]).mean() > 0.8

    labels[30:] = np.where(POINTS[30:50, 1] > 0, "north", "south")
    model = dcomp.TripletBoost(200, random_state=0).fit(apart, labels.drop([*range(22, 30), *range(44, 50)]))
    found = model.predict(apart)
    assert set(found.loc[:29]) <= {"east", "west"}
    assert set(found.loc[30:]) <= {"north", "south"}
    assert (found == labels[found.index]).mean() > 0.75


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize(
    ("shared", "bridges", "is_split"),
    [
        ([0], [], True),
        ([0, 1], [], True),
        ([0, 1, 2], [], False),
        ([], [[3, 31, 32]], True),
        ([0], [[3, 31, 32], [33, 4, 5], [6, 34, 35]], False),
    ],
)
def test_an_item_or_two_connect_nothing(shared, bridges, is_split, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(weak_links, "_FEWEST_ROWS", 400)
    strays = [[50, 40, 41], [51, 7, 8]]
    rows = np.vstack([among(range(30), 4000), among([*shared, *range(30, 50)], 1500), *bridges, *strays])
    found = by_size(weak_links.firm_parts(table(rows, npartitions=3)))
    expected = np.r_[TRUE_PARTS, 1, 0] * is_split
    assert found.tolist() == expected.tolist()


def test_batches_with_the_same_two_anchors_are_parts():
    rows = np.vstack([among([0, 1, *range(start, start + 10)], 200) for start in range(2, 52, 10)])
    found = weak_links.firm_parts(table(rows))[2:].reshape(5, 10)
    assert len(set(found[:, 0])) == 5
    assert (found == found[:, :1]).all()


@pytest.mark.parametrize("design", ["sparse", "two references", "one anchor", "neighbours in a line"])
def test_designs_that_hold_together_are_not_split(design):
    random, others = np.random.default_rng(0), np.arange(2, 500)
    rows = {
        "sparse": questions(500, 600),
        "two references": np.column_stack([others, 0 * others, 0 * others + 1]),
        "one anchor": np.column_stack([np.zeros(3000, int), 1 + questions(100, 3000)[:, :2]]),
        "neighbours in a line": random.integers(100, size=(3000, 1)) + questions(4, 3000),
    }[design]
    answers = table(rows)
    assert np.array_equal(weak_links.firm_parts(answers), weak_links.parts_of(answers).roots)
