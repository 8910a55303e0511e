import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcomp.base.runtime.tasks import compute, task
from dcomp.data.table.shuffle import regroup

DTYPES = {"key": np.uint32, "row": np.int64, "small": np.int8}


def check_regrouping(keys, cuts, npartitions, **options):
    rows = np.arange(len(keys))
    columns = {"key": keys, "row": rows, "small": rows % 100, "unused": rows}
    parts = [
        task("part", lambda own=own: {name: column[own] for name, column in columns.items()})
        for own in np.split(rows, sorted(cuts))
    ]
    results = compute(regroup(parts, DTYPES, "key", npartitions, **options))
    assert len(results) == npartitions
    assert sorted(row for result in results for row in result["row"]) == rows.tolist()
    assert sum(len(set(result["key"])) for result in results) == len(set(keys))
    for result in results:
        assert {name: column.dtype for name, column in result.items()} == DTYPES
        assert np.array_equal(result["key"], keys[result["row"]])
        assert np.array_equal(result["small"], result["row"] % 100)
    return [len(result["row"]) for result in results]


@given(st.lists(st.integers(0, 9), max_size=30), st.lists(st.integers(0, 30), max_size=3), st.integers(1, 5))
def test_every_row_arrives_once_beside_the_others_of_its_key(keys, cuts, npartitions):
    sizes = check_regrouping(np.array(keys, np.uint32), cuts, npartitions)
    assert check_regrouping(np.array(keys, np.uint32), cuts, npartitions, n_bytes=1) == sizes


@pytest.mark.parametrize("n_keys", [0, 1, 5000])
def test_workers_deliver_the_rows_also_where_parts_are_empty(client, n_keys):
    check_regrouping(np.arange(n_keys, dtype=np.uint32).repeat(2), [0, 1, 3000], 6)


def test_keys_with_a_pattern_are_spread_evenly():
    sizes = check_regrouping(np.arange(8000, dtype=np.uint32) << 16, [], 8)
    assert 900 < min(sizes) <= max(sizes) < 1100
