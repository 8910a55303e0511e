import itertools
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import dcomp
from dcomp import Comparisons
from dcomp.data.table.base import fact
from dcomp.data.table.kinds import COLUMNS
from dcomp.data.table.tally import number_groups
from tests.reference.quality import question_and_answer
from tests.table.strategies import answers, frame_of, rows_of


def as_triplets(kind, row):
    if kind == "quadruplet":
        near, far = set(row[:2]), set(row[2:])
        return [(anchor, *(near - far), *(far - near)) for anchor in near & far]
    first, second, third = row
    return {
        "triplet": [row],
        "most-central": [(second, first, third), (third, first, second)],
        "odd-one-out": [(second, third, first), (third, second, first)],
    }[kind]


def expected_rows(drawn, convert=lambda row: [row]):
    return sorted(
        (*new, *([count] if drawn.weighted else []), group)
        for row, count, group in zip(drawn.rows, drawn.counts, drawn.groups, strict=True)
        for new in convert(row)
    )


@given(answers())
def test_a_table_keeps_every_row(drawn):
    table = drawn.table()
    assert rows_of(table) == rows_of(pickle.loads(pickle.dumps(table))) == expected_rows(drawn)
    assert list(table.items) == sorted({item for row in drawn.rows for item in row})
    pd.testing.assert_frame_equal(table.to_frame().compute(), frame_of(table), check_dtype=False)
    codes = table.frame.compute()[list(COLUMNS[drawn.kind])].to_numpy()
    assert table.items.to_numpy()[codes].tolist() == [list(row) for row in drawn.rows]


@given(answers())
def test_conversions_equal_their_definitions(drawn):
    triplets = drawn.table().to_kind("triplet")
    expected = expected_rows(drawn, lambda row: as_triplets(drawn.kind, row))
    assert (triplets.asked, triplets.n_rows, rows_of(triplets)) == (drawn.kind, len(expected), expected)
    quadruplets = triplets.to_kind("quadruplet")
    assert rows_of(quadruplets) == sorted((a, b, a, *rest) for a, b, *rest in expected)
    if drawn.kind != "quadruplet":
        back = quadruplets.to_kind(drawn.kind)
        assert (back.n_rows, rows_of(back.to_kind("triplet"))) == (len(drawn.rows), expected)


def test_triplets_cannot_become_picks_among_three():
    with pytest.raises(dcomp.InputError, match="cannot be turned into odd-one-out"):
        Comparisons.from_array([[1, 2, 3]], "triplet").to_kind("odd-one-out")


@given(answers())
def test_filter_and_exclude_share_out_the_rows(drawn):
    table, rows = drawn.table(), expected_rows(drawn)
    assert rows_of(table.filter("rater", ["a", " b"])) == [row for row in rows if row[-1] != "c"]
    assert rows_of(table.exclude("rater", "c")) == [row for row in rows if row[-1] != "c"]
    assert table.filter("rater", "nobody").n_rows == 0
    assert table.filter("rater", "nobody").items.equals(table.items)


def test_filter_matches_values_as_ids():
    padded = pd.DataFrame({"anchor": 1, "near": 2, "far": 3, "round": ["1", "01", "a,b"]})
    table = Comparisons.from_frame(padded, "triplet", keep=["round"])
    assert [table.filter("round", each).n_rows for each in ("01", 1, "a,b", [])] == [1, 1, 1, 0]
    assert [table.exclude("round", each).n_rows for each in ("01", [], pd.Index(["1"]))] == [2, 3, 2]
    frame = pd.DataFrame({"anchor": 1, "near": 2, "far": 3, "round": ["1", "2.0", None]})
    table = Comparisons.from_frame(frame, "triplet", keep=["round"])
    assert (table.filter("round", 2).n_rows, table.exclude("round", [1, 2]).n_rows) == (1, 1)


@pytest.mark.slow
@given(answers())
def test_a_split_keeps_questions_together_in_any_order(drawn):
    train, test = map(rows_of, drawn.table().split(0.5, random_state=3))
    assert sorted(train + test) == expected_rows(drawn)
    width = len(drawn.rows[0])
    sides = [{question_and_answer(drawn.kind, row[:width])[0] for row in side} for side in (train, test)]
    assert not sides[0] & sides[1]
    backwards = drawn._replace(
        rows=drawn.rows[::-1], counts=drawn.counts[::-1], groups=drawn.groups[::-1], npartitions=2
    )
    assert rows_of(backwards.table().split(0.5, random_state=3)[1]) == test
    if drawn.kind != "quadruplet":
        converted = drawn.table().to_kind("quadruplet").split(0.5, random_state=3)[1]
        assert rows_of(converted) == rows_of(
            drawn.table().split(0.5, random_state=3)[1].to_kind("quadruplet")
        )


def test_a_split_has_the_share_asked_for_and_follows_its_seed():
    table = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(50, 2))).sample("triplet", 20_000)
    first, second = (table.split(0.25, random_state=seed)[1] for seed in (0, 1))
    assert first.n_rows == pytest.approx(5000, abs=200)
    assert len(set(rows_of(first)) & set(rows_of(second))) == pytest.approx(1250, abs=120)
    with pytest.raises(dcomp.InputError, match="between 0 and 1"):
        table.split(20)


def test_a_dask_frame_is_encoded_on_worker_processes(client):
    frame = pd.DataFrame({"anchor": ["b", "a", "10"], "near": ["9", "b", "a"], "far": ["a", "10", "9"]})
    table = Comparisons.from_frame(dd.from_pandas(frame, npartitions=3), "triplet")
    assert (list(table.items), table.n_partitions) == (["9", "10", "a", "b"], 3)
    assert rows_of(table) == sorted(frame.itertuples(index=False, name=None))


def test_a_table_does_not_follow_later_changes_to_its_input():
    rows, counts = np.array([[0, 1, 2]], np.int32), np.array([4])
    table = Comparisons.from_array(rows, "triplet", counts=counts)
    rows[:], counts[:] = [2, 1, 0], 5
    assert rows_of(table) == [(0, 1, 2, 4)]


def test_ids_are_text_in_the_html_repr():
    page = Comparisons.from_array([["<b>", "a&b", "c"]], "triplet")._repr_html_()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_groups_are_numbered_even_when_their_keys_would_overflow():
    rows = np.random.default_rng(0).choice([0, 7, 2**31 - 1], size=(300, 5))
    distinct, expected = np.unique(rows, axis=0, return_inverse=True)
    group, first = number_groups(list(rows.T))
    assert (group.tolist(), rows[first].tolist()) == (expected.ravel().tolist(), distinct.tolist())


def test_a_fact_is_found_once_and_stays_with_its_rows():
    table, calls = Comparisons.from_array([[1, 2, 3], [2, 3, 4]], "triplet"), itertools.count()
    same_rows = [table, table, table.to_kind("triplet")]
    assert [fact(each, "call", lambda: next(calls)) for each in same_rows] == [0, 0, 0]
    other_rows = [table.sample(0.5), table.to_kind("quadruplet"), table.where("anchor=1")]
    assert [fact(each, "call", lambda: next(calls)) for each in other_rows] == [1, 2, 3]
    assert (table.known_rows, other_rows[2].known_rows, other_rows[2].n_rows) == (2, None, 1)
