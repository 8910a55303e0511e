import os

import dask
import numpy as np
import pytest

from dcomp import Comparisons
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.failures import StorageError
from dcomp.data.table.cache import cache_blocks, cache_parts

ROWS = np.arange(60).reshape(20, 3)
HUGE = 1e18


@pytest.fixture(params=["memory", "disk", "url"])
def n_bytes(request, tmp_path):
    scratch = f"memory://{tmp_path.name}" if request.param == "url" else str(tmp_path / "[scratch]")
    with dask.config.set({"dcomp.scratch": scratch}):
        yield 0 if request.param == "memory" else HUGE
    assert not list(tmp_path.glob("*/*"))


def prepare(block, shift):
    rows = np.column_stack(block.codes) + shift
    return {"rows": rows, "none": rows[:0], "last": rows[:, 2].astype(np.float32), "size": len(block)}


def contents(piece):
    return piece.in_memory, {name: piece[name] for name in ("rows", "none", "last", "size")}


def check_pieces(n_bytes):
    table = Comparisons.from_array(ROWS, "triplet", npartitions=4)
    with cache_blocks(table, "hold", prepare, 100, n_bytes=n_bytes) as cache:
        places, pieces = zip(*compute(cache.map("read", contents)), strict=True)
        sizes = compute(cache.map_groups("count", lambda group: sum(len(piece["rows"]) for piece in group)))
    assert set(places) == {n_bytes == 0}
    np.testing.assert_array_equal(np.concatenate([piece["rows"] for piece in pieces]), ROWS + 100)
    assert (pieces[0]["none"].shape, pieces[0]["size"], pieces[0]["last"].dtype) == ((0, 3), 5, np.float32)
    assert pieces[3]["last"].tolist() == (ROWS[15:, 2] + 100).tolist()
    assert sum(sizes) == 20


def test_pieces_come_back_as_they_were(n_bytes):
    check_pieces(n_bytes)


@pytest.mark.parametrize("size", [0, HUGE])
def test_pieces_on_workers(client, size):
    check_pieces(size)


def test_ranges_of_rows_are_joined_in_the_order_asked(n_bytes):
    starts, ends = np.array([7, 0, 4, 1]), np.array([10, 2, 4, 3])
    with cache_parts(
        [task("part", ROWS.copy)], "hold", lambda rows: {"a": rows[0], "rows": rows}, n_bytes=n_bytes
    ) as cache:
        (some,) = compute(cache.map("read", lambda piece: piece.ranges("rows", starts, ends)))
        (none,) = compute(cache.map("read", lambda piece: piece.ranges("rows", starts[:0], ends[:0])))
    np.testing.assert_array_equal(some, ROWS[[7, 8, 9, 0, 1, 1, 2]])
    assert none.shape == (0, 3)


def test_a_block_is_prepared_once_for_many_steps(n_bytes):
    calls = []
    table = Comparisons.from_array(ROWS, "triplet", npartitions=2)
    with cache_blocks(
        table, "hold", lambda block: calls.append(1) or prepare(block, 0), n_bytes=n_bytes
    ) as cache:
        for _ in range(3):
            compute(cache.map("read", contents))
    assert len(calls) == 2


def test_a_long_range_of_a_file_is_mapped_and_a_cut_file_is_noticed(monkeypatch):
    monkeypatch.setattr("dcomp.data.table.cache._BYTES_TO_MAP", 1)
    with cache_parts([task("part", ROWS.copy)], "hold", lambda rows: {"rows": rows}, n_bytes=np.inf) as cache:
        (piece,) = compute(cache.map("itself", lambda piece: piece))
        np.testing.assert_array_equal(piece.ranges("rows", np.array([3]), np.array([9])), ROWS[3:9])
        os.truncate(piece._path, 8)
        with pytest.raises(StorageError, match="cut off"):
            piece["rows"]
