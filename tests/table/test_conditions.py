import contextlib
import warnings
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dcomp
from dcomp import Comparisons, DcompWarning, InputError
from dcomp.data.table.selection.conditions import Condition, parse_conditions
from dcomp.data.table.selection.matching import mask, values_found
from tests.reference.conditions import meets
from tests.table.strategies import cells_and_conditions


def table_with(**columns):
    frame = pd.DataFrame(columns).assign(anchor=lambda frame: frame.index + 2, near=0, far=1)
    return Comparisons.from_frame(frame, "triplet", keep=[name for name in columns if name != "count"])


def rows(table):
    return (table.to_array()[:, 0] - 2).tolist()


@settings(max_examples=150)
@given(cells_and_conditions())
def test_typed_cells_and_their_text_compare_as_python_does(drawn):
    cells, op, value = drawn
    (condition,) = parse_conditions([("x", op, value)])
    texts = pa.array(["" if cell is None else f" {cell}" for cell in cells])
    for column in (pa.array(cells), texts, texts.dictionary_encode()):
        assert mask(condition, column).tolist() == [meets(cell, op, value) for cell in cells]
    if "in" in op:
        found = [any(meets(cell, "==", each) for cell in cells) for each in value]
        assert len(values_found(condition, texts)) == len(
            {each for each, met in zip(value, found, strict=True) if met}
        )


@pytest.mark.parametrize(
    ("cells", "condition", "expected"),
    [
        (["01", "1", "10"], "x=1", [0, 1]),
        (["0.50", "NA", "5e-1"], "x>=.5", [0, 2]),
        (np.array([0.1, 0.2], np.float32), "x>0.1", [1]),
        ([2**60, 2**60 + 1], f"x={2**60}", [0]),
        ([2**60, 2**60 + 1], f"x>{2**60}", [1]),
        ([True, False], ("x", "==", True), [0]),
        (["TRUE", "FALSE"], "x=false", [1]),
        (["a,b", "a", "c"], 'x="a,b", c', [0, 2]),
        (["a", None, ""], "x=", [1, 2]),
        (["Rejected", None, "Approved"], "X != Rejected", [1, 2]),
        (["2026-10-31", "2026-11-30 23:59", "2026-12"], "x=2026-11", [1]),
        (["2026-11-01T01:00+02:00", "2026-11-01T01:00", "2026-11-01 00:00:00Z"], "x>=2026-11-01", [1, 2]),
        (pd.to_datetime(["2026-11-01 00:30", "2026-11-01 01:30"]).tz_localize("CET"), "x>=2026-11-01", [1]),
        (
            [datetime(2026, 1, 1, 9, tzinfo=UTC)],
            ("x", "==", datetime(2026, 1, 1, 10, tzinfo=timezone(timedelta(hours=1)))),
            [0],
        ),
        ([date(2026, 1, 1), date(2026, 1, 2)], ("x", ">", np.datetime64("2026-01-01")), [1]),
        (["2026-12-31", "31.12.2026", "12/30/2026"], "x=12/31/2026", [0, 1]),
        (["01/02/2026", "02/01/2026", "2026-05-05"], "x=01/02/2026", [0]),
        (["2026-11", "pilot2", "2026-11-01_b"], "x=2026-11", [0]),
        (["__import__('os')", "b"], "x=__import__('os')", [0]),
        ([5, 6, 7], ["x>5", "x<7", "x!=5"], [1]),
        ([5, 6, 7], ("anchor", "in", {2, 4}), [0, 2]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_conditions_as_users_write_them(cells, condition, expected):
    assert rows(table_with(x=cells).where(condition)) == expected


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        *[
            (day, "2026-12-31T00:00")
            for day in ("12/31/2026", "31/12/2026", "31-12-2026", "2026/12/31", "12/31/26")
        ],
        *[
            (day, "2026-02-01T00:00")
            for day in ("1.2.2026", "01. 02. 2026", "2026-2-1", "20260201", 20260201)
        ],
        *[(day, "2026-02-01T00:00") for day in ("1 Feb 2026", "February 1, 2026", "01-FEB-26", "01feb2026")],
        ("3/3/2026 12:05 AM", "2026-03-03T00:05"),
        ("12/31/2026, 9:30:15 PM", "2026-12-31T21:30:15"),
        ("31.12.2026 23:30:00.25 -01:30", "2027-01-01T01:00:00.25"),
        ("Thu, 31 Dec 2026 12:00:00 GMT", "2026-12-31T12:00"),
        ("2026-12-31 09:30:00 UTC", "2026-12-31T09:30"),
    ],
)
def test_dates_that_have_one_reading(cell, moment):
    conditions = parse_conditions([("x", op, moment) for op in ("==", "!=", "<", "<=", ">")])
    assert [mask(each, [cell, None])[0] for each in conditions] == [True, False, False, True, False]


@given(st.dates(date(2025, 1, 1), date(2027, 1, 1)), st.dates(date(2025, 1, 1), date(2027, 1, 1)), st.data())
def test_a_date_is_refused_only_if_its_readings_disagree(day, bound, data):
    op = data.draw(st.sampled_from(["<", ">=", "=="]))
    (condition,) = parse_conditions([("x", op, bound)])
    cell = day.strftime(data.draw(st.sampled_from(["%m/%d/%Y", "%d/%m/%Y"])))
    swapped = date(day.year, day.day, day.month) if day.day <= 12 else day
    if meets(day, op, bound) == meets(swapped, op, bound):
        assert mask(condition, [cell]).tolist() == [meets(day, op, bound)]
    else:
        with pytest.raises(InputError, match=f'"{cell}" in the column "x".*order of day and month'):
            mask(condition, [cell])


@pytest.mark.parametrize(
    ("cell", "condition"),
    [
        (1798675200, "x>=2026-11-01"),
        ("13/13/2026", "x!=2026-11-01"),
        ("Thu Dec 31 11:08:37 PST 2026", "x=2026-12"),
        ("26/12/31", "x<2027-01-01"),
        ("2026-01-02", "x=01/02/2026"),
    ],
)
def test_unclear_dates_are_refused(cell, condition):
    with pytest.raises(InputError, match=f'cannot be told whether "{cell}"'):
        table_with(x=[cell]).where(condition).to_array()


def test_raters_are_ids_and_take_their_catch_trials_along():
    table = table_with(rater=["001", "1"], count=[1, 3])
    table.catch_trials = {"001": (2, 1), "1": (1, 0), "2": (5, 5)}
    assert (rows(table.where("rater=001")), table.where("rater=001").catch_trials) == ([0], {"001": (2, 1)})
    assert table.where("count>1").n_rows == 1


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("phase=main,Test", 'No row has "Test" in the column "phase"'),
        ("phase!=practise", 'No row has "practise"'),
        ("day>2027-01-01", 'not a date written as 2026-11-01, such as "soon"'),
        ("rt>900", "No row meets the condition rt>900"),
        ("near=7", 'No row has "7"'),
    ],
)
@pytest.mark.parametrize("in_memory", [True, False])
def test_a_likely_slip_gets_one_warning(condition, message, in_memory):
    table = table_with(phase=["main", "test"], day=["2026-11-01", "soon"], rt=["5", "NA"])
    with pytest.warns(DcompWarning, match=message) as caught:
        [
            (chosen := (table if in_memory else table.repartition(2)).where(condition)).n_rows,
            dcomp.centrality(chosen, via="answers"),
        ]
    assert len(caught) == 1


def test_a_value_in_any_partition_or_only_in_rows_that_fail_another_condition_occurs():
    table = table_with(x=["a", "b", "c"], y=[1, 2, 3]).repartition(3)
    with warnings.catch_warnings(action="error"):
        assert table.where(["x=a,c", "y<2"]).n_rows == 1


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("x", "not a condition"),
        ("=3", "not a condition"),
        ("x=>3", 'has "=>"'),
        ("x>11/01/2026", "one date written as"),
        ("x>1,5", "one number"),
        ('x="a', "stray quote"),
        ("y=1", 'no column "y"'),
        ("lists=1", "single values"),
        (lambda frame: frame, "use map_partitions"),
        ([("x", "==", len)], "use map_partitions"),
        ([("x", "like", "a")], 'has "like"'),
        ([[("x", "==", 1)], [("x", "==", 2)]], "A condition is text"),
        ({"x": 1}, "not dict"),
        pytest.param("x=" + "1," * 60_000, "the limit", id="long"),
    ],
)
def test_a_bad_condition_is_refused(condition, message):
    with pytest.raises(InputError, match=message):
        table_with(x=[1], lists=[[1]]).where(condition)


PIECES = st.sampled_from([*'x=!<>,"- .:eTZ+019\n\0\ud800é', "2026-11", "-01", "9999-12", "1e400", "nan"])


@settings(max_examples=300)
@given(
    st.lists(PIECES, max_size=9).map("".join), st.lists(st.lists(PIECES, max_size=6).map("".join), max_size=4)
)
def test_any_text_is_a_condition_that_reads_back_or_a_clear_error(text, cells):
    with contextlib.suppress(InputError):
        (condition,) = parse_conditions(f"x{text}")
        assert parse_conditions(str(condition)) == (Condition(*condition),)
        column = pa.array([cell.replace("\ud800", "") for cell in cells], pa.string())
        assert len(mask(condition, column)) == len(cells)
        values_found(condition, column)
