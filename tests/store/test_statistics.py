"""A condition skips data files, and never one that has a row for it."""

import warnings

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings

import dcomp
from dcomp.data.store.format import statistics
from dcomp.data.store.versions import Store
from dcomp.data.table.block import Block
from dcomp.data.table.selection.conditions import parse_conditions
from dcomp.data.table.selection.filtering import selected
from tests.reference.conditions import meets
from tests.table.strategies import cells_and_conditions, votes


@settings(max_examples=150)
@given(cells_and_conditions())
@pytest.mark.parametrize("most_values", [0, 8])
def test_no_file_with_a_matching_row_is_skipped(most_values, drawn):
    cells, op, value = drawn
    conditions = parse_conditions([("x", op, value)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(statistics, "_MOST_VALUES", most_values)
        for column in (pa.array(cells), pa.array(["" if cell is None else str(cell) for cell in cells])):
            found = statistics.statistics_of(Block([], None, {"x": column}))
            if any(meets(cell, op, value) for cell in cells):
                assert statistics.may_meet(found, conditions)
            elif op[0] in "<>" and any(cell is not None for cell in cells):
                assert not statistics.may_meet(found, conditions)


@pytest.fixture
def store(tmp_path):
    """Three days of answers, each with an item of its own."""
    for day, country in [(1, "de"), (2, "fr"), (3, "fr")]:
        rows = [f"a,b,day{day},2026-11-0{day} {hour:02}:00,{country},u{hour}" for hour in range(20)]
        (tmp_path / f"{day}.csv").write_text("\n".join(["anchor,near,far,ts,country,rater", *rows]))
        dcomp.ingest(tmp_path / f"{day}.csv", tmp_path / "store", append=True, keep=["ts", "country"])
    return tmp_path / "store"


@pytest.mark.parametrize("where", ["ts>=2026-11-02", "country=fr", "ts=2026-11-02,2026-11-03"])
def test_a_file_without_a_matching_row_is_not_opened(store, where):
    (store / Store(store).require().data[0].path).unlink()
    with warnings.catch_warnings(action="error"):
        assert dcomp.read(store).where(where).n_rows == 40
        assert list(selected(dcomp.read(store), where).items) == ["a", "b", "day2", "day3"]
    assert dcomp.read(store).where("rater=u3").to_kind("quadruplet").where(where).to_array().shape == (2, 4)


def test_a_condition_that_skips_every_file_warns(store):
    with pytest.warns(dcomp.DcompWarning, match='No row has "FR"'):
        assert dcomp.read(store).where("country=FR").n_rows == 0
    with pytest.raises(dcomp.InputError, match="No row meets country=de and ts>2026-11-01"):
        selected(dcomp.read(store), ["country=de", "ts>2026-11-01"])


def test_statistics_follow_a_compaction_and_name_no_rater(store):
    dcomp.compact(store)
    (merged,) = Store(store).require().data
    hours = pd.to_datetime(["2026-11-01 00:00", "2026-11-03 19:00"]).as_unit("us").astype("int64")
    assert [(each.moments, each.values) for each in merged.statistics] == [
        (tuple(hours), None),
        (None, ("de", "fr")),
    ]


def test_a_store_keeps_the_trials_of_choices(tmp_path):
    table = dcomp.Comparisons.from_choices(range(10, 50), [[1, 2, 3, 4]] * 40, 2)
    dcomp.ingest(table, tmp_path)
    stored = dcomp.read(tmp_path)
    assert (stored.carried, votes(stored.sample(0.5))) == ((), votes(table.sample(0.5)))
