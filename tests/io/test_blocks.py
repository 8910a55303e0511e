"""Large files, at a small scale: blocks of a few bytes stand for blocks of 64 MiB."""

import gc
import gzip
import json

import dask
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dcomp
from dcomp.data.io import input_file
from dcomp.data.io.formats import blocks, parquet
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.readers.answers import plan
from dcomp.data.io.writers import write_table
from dcomp.data.table.encoding import scan
from dcomp.data.table.kinds import COLUMNS
from tests.io.files import HEADER, as_csv, quietly, rows, saved
from tests.reference.reading import rows_of_text

MANY = [(at, at + 1, at + 2) for at in range(300)]
TEXT = as_csv(["anchor", "near", "far"], MANY)
CELLS = [
    "7",
    "",
    "x y",
    '5" disk',
    '"a,b"',
    '"\n"',
    '"1,2,3\r\n4,5,6\n"',
    '"""\n"""',
    '""',
    ' "p\nq"',
    '"a"b"',
]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 100)
    monkeypatch.setattr(scan, "KEPT_BYTES", 0)


@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=3), min_size=1, max_size=25),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(3, 60),
    st.booleans(),
)
def test_blocks_hold_the_rows_that_one_parser_finds(tmp_path_factory, lines, newline, size, closed):
    text = newline.join(["anchor,near,far", "1,2,3", *map(",".join, lines)]) + newline * closed
    path = saved(tmp_path_factory.mktemp("blocks"), text)
    with pytest.MonkeyPatch.context() as patch, dask.config.set(scheduler="sync"):
        patch.setattr(blocks, "BLOCK_BYTES", size)
        patch.setattr(blocks, "_WINDOW_BYTES", size // 2)
        pieces = plan(path, ReadOptions(sep=",", quotes=True))
    found = [
        (piece.first_row + at, list(row.values()))
        for piece in pieces
        for at, row in enumerate(piece.load().to_pylist())
    ]
    assert found == [(number, [*row, "", "", ""][:3]) for number, row in rows_of_text(text)[1:]]


def test_a_bad_row_in_a_late_block_has_its_number(tmp_path):
    noted = as_csv(["anchor", "near", "far", "note"], [(*row, "a\nb") for row in MANY])
    with pytest.raises(dcomp.InputError, match='row 302: column "far" has no item'):
        dcomp.read(saved(tmp_path, noted + "1,2,,\n"))
    with pytest.raises(dcomp.InputError, match="row 302: a cell starts with a quote"):
        dcomp.read(saved(tmp_path, TEXT + '1,2,"3\n' + TEXT))


def test_ids_that_look_numeric_in_one_block_only(tmp_path):
    table = quietly(saved(tmp_path, TEXT + "7.0,x,007\n"))
    assert table.n_partitions > 2
    assert list(table.items) == [*map(str, range(302)), "007", "x"]
    assert rows(table) == [*(tuple(map(str, row)) for row in MANY), ("7", "x", "007")]


@pytest.mark.parametrize("name", ["a.jsonl", "a.npy", "f.npy", "groups.parquet", "group.parquet"])
@pytest.mark.parametrize("first", [0, 5])
def test_other_formats_in_parts(tmp_path, monkeypatch, name, first):
    monkeypatch.setattr(parquet, "SLICE_ROWS", 128)
    frame, path = pd.DataFrame(MANY, columns=["anchor", "near", "far"]) + first, tmp_path / name
    if name == "a.jsonl":
        last = json.dumps(frame.astype(str).iloc[-1].to_dict())
        saved(tmp_path, frame[:-1].to_json(orient="records", lines=True) + last, name)
    elif name.endswith("npy"):
        np.save(path, np.array(frame, order="F" if name == "f.npy" else "C"))
    else:
        frame.to_parquet(path, row_group_size=40 if "groups" in name else None)
    table = dcomp.read(path, kind="triplet", ordered=True)
    assert table.n_partitions > 2
    assert rows(table) == list(frame.itertuples(index=False, name=None))


def test_a_large_packed_file_is_unpacked_once_and_removed_with_its_table(tmp_path, monkeypatch):
    monkeypatch.setattr(input_file, "IN_MEMORY_BYTES", 100)
    path, scratch = saved(tmp_path, gzip.compress(TEXT.encode("utf-16")), "a.csv.gz"), tmp_path / "scratch"
    with dask.config.set({"dcomp.scratch": str(scratch)}):
        table = dcomp.read(path, encoding="utf-16").to_kind("triplet")
    path.unlink()
    gc.collect()
    assert table.n_partitions > 2
    assert rows(table) == MANY
    del table
    gc.collect()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_file_that_changes_is_noticed(tmp_path, name):
    def save(far):
        frame = pd.DataFrame({"anchor": [1], "near": [2], "far": [far]})
        saved(tmp_path, frame.to_csv(index=False) if name == "a.csv" else frame.to_parquet(), name)

    save(3)
    table = dcomp.read(tmp_path / name)
    save(9)
    with pytest.raises(dcomp.DcompError, match="has changed since it was read"):
        rows(table)


@pytest.mark.slow
def test_workers_read_blocks_and_write_folders(tmp_path, client, monkeypatch):
    monkeypatch.setattr(input_file, "IN_MEMORY_BYTES", 100)
    noted = as_csv(["anchor", "near", "far", "note"], [(*row, "a,\nb") for row in MANY])
    table = dcomp.read(saved(tmp_path, gzip.compress(noted.encode()), "a.csv.gz"), keep="note")
    assert table.n_partitions > 2
    write_table(table, tmp_path / "out")
    assert rows(dcomp.read(tmp_path / "out")) == MANY
    with pytest.raises(dcomp.InputError, match="row 2"):
        dcomp.read(saved(tmp_path, HEADER + "1,2,\n"))


@given(
    st.sampled_from(["triplet", "quadruplet"]),
    st.sampled_from(
        [[0, 1, 2, 3, 4], [1, 2, 3, 9, 700], [-1, 0, 1, 2], [0, 1, 2, 2**32 + 1], [0, 1, 2, 3, None]]
    ),
    st.sampled_from(["Int64", "Int32", "UInt16"]),
    st.integers(0, 2**32),
)
def test_the_fast_path_for_integers_gives_what_text_gives(tmp_path_factory, kind, ids, dtype, seed):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("integers")
    cells = [
        random.choice(np.array(ids, object), len(COLUMNS[kind]), replace=at % 600 < 9) for at in range(1500)
    ]
    frame = pd.DataFrame([*cells, [ids[0], 5, 5, 5][: len(cells[0])]], columns=COLUMNS[kind])
    frame = frame.astype("Int64" if -1 in ids or 2**32 + 1 in ids else dtype)
    frame.to_parquet(folder / "a.parquet", row_group_size=1400)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "SMALL_BATCH_ROWS", 650)
        patch.setattr(blocks, "BLOCK_BYTES", 10**6)
        patch.setattr(blocks, "BLOCK_ROWS", 1400)
        text = saved(folder, frame.to_csv(index=False))
        fast, plain = (quietly(path, skip_bad=True) for path in (folder / "a.parquet", text))
        assert (list(fast.items), fast.skipped, fast.n_rows) == (
            list(plain.items),
            plain.skipped,
            plain.n_rows,
        )
        assert np.array_equal(fast.to_array(), plain.to_array())
