"""Much repeated questions are found, named, and counted exactly in the intervals of a large table."""

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.data.table import first_pass
from dcomp.data.table.base import with_row_count
from dcomp.data.table.graph import after
from dcomp.data.table.kinds import COLUMNS
from dcomp.data.table.repeats import much_repeated
from tests.table.strategies import SIMILARITY_KINDS


def simulated(kind="triplet", questions=20_000, **options):
    points = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(100, 2)))
    return points.sample(kind, questions, flip=0.1, **options).persist()


def with_copies(table, row, copies, as_count=False):
    extra = dcomp.Comparisons.from_array(
        [row] * (1 if as_count else copies), table.kind, counts=[copies] if as_count else None, npartitions=3
    )
    return dcomp.concat([table, extra])


@pytest.mark.parametrize("as_count", [False, True])
@pytest.mark.parametrize("kind", SIMILARITY_KINDS)
def test_the_question_is_named_with_its_votes(kind, as_count):
    row = [3, 5, 8, 9][: len(COLUMNS[kind])]
    table = simulated(kind, 5000, repeats=2)
    assert much_repeated(table) is None
    found = much_repeated(
        with_copies(table, row, 146, as_count).to_kind("quadruplet" if kind != "triplet" else kind)
    )
    assert (found.n_questions, list(found.ids), found.votes, found.usual) == (1, row, 146, 2)


@pytest.mark.parametrize(("questions", "repeats"), [(1, 500), (300, 20), (3000, 50), (20_000, 25)])
def test_evenly_repeated_questions_are_not_much_repeated(questions, repeats):
    assert much_repeated(simulated(questions=questions, repeats=repeats)) is None


def test_a_small_table_with_one_repeat():
    assert much_repeated(with_copies(simulated(questions=30), [3, 5, 8], 25)).votes == 25


def test_a_second_pass_is_made_only_for_a_repeat():
    loads = []
    for table, passes in [(simulated(), 1), (with_copies(simulated(), [3, 5, 8], 900).repartition(1), 2)]:
        watched = after(table, lambda block: loads.append(1) or block)
        with_row_count(watched, table.n_rows)
        dcomp.centrality(watched, compute=False, via="answers").compute()
        assert len(loads) == passes
        loads.clear()


@pytest.mark.parametrize("by", [None, "side"])
@pytest.mark.parametrize("far", range(8, 14))
def test_a_large_tables_intervals_follow_a_repeat_in_or_out_of_its_sample(monkeypatch, far, by):
    table = with_copies(simulated(), [3, 5, far], 5000)
    table = table.map_partitions(lambda rows: rows.assign(side=rows.anchor % 2)).persist()
    with pytest.warns(
        dcomp.DcompWarning, match=f"whether 3 is more like 5 or {far} has 5,00.*`cap_repeats=4`"
    ):
        exact = dcomp.centrality(table, by=by, exact_intervals=True, via="answers")
    monkeypatch.setattr(first_pass, "MOST_ROWS_TO_SEARCH", 1000)
    monkeypatch.setattr(first_pass, "SAMPLE_ROWS", 12_000)
    pd.testing.assert_frame_equal(
        dcomp.centrality(table, by=by, compute=False, via="answers").compute(), exact
    )
    assert ((exact.rank_high - exact.rank_low) > 0.5).sum() == 2
