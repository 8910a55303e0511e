"""Each answer counts once, in whichever files it comes, and equal answers are no copies. All are simulated."""

import itertools
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dcomp
from dcomp.data.store.duplicates import repeats
from dcomp.data.store.format.samples import row_hashes
from dcomp.data.store.versions import Store
from dcomp.data.table.block import Block
from dcomp.data.table.kinds import COLUMNS
from dcomp.data.table.questions import questions_of
from tests.store.lake import ITEMS, Lake, answers, counted, studies, write
from tests.table.strategies import SIMILARITY_KINDS

pytestmark = pytest.mark.filterwarnings("error::dcomp.DcompWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def append(disk, **options):
    return disk.ingest(disk / "in", append=True, **options)


def assert_refused(disk, message, **options):
    before = disk.files("store")
    with pytest.raises(dcomp.InputError, match=message + r'.*overlap="once".*overlap="votes"'):
        append(disk, **options)
    assert disk.files("store") == before


@pytest.mark.parametrize(("seed", "n_items", "raters"), [(0, 300, 0), (1, 40, 0), (2, 15, 9)])
def test_a_store_follows_any_history_of_a_lake(tmp_path, seed, n_items, raters):
    assert Lake(tmp_path, seed, n_items, raters).live(22) <= 1


@pytest.mark.parametrize("n_items", [8, 25, 500])
def test_a_compaction_may_arrive_before_its_inputs_leave(disk, rng, n_items):
    days = [answers(rng, rows, n_items) for rows in (1500, 700, 1, 900, 1100)]
    paths = [write(disk / f"in/{day}.csv", rows) for day, rows in enumerate(days[:4])]
    append(disk)
    write(disk / "in/4.csv", days[4])
    write(disk / "in/merged/all.parquet", pd.concat(days[::2]).sample(frac=1, random_state=0))
    assert append(disk).rows_added == 1100
    for path in paths[::2]:
        path.unlink()
    for mirror in (False, True):
        append(disk, mirror=mirror)
        assert disk.rows() == counted(*days)


@pytest.mark.parametrize("n_items", [8, 500])
def test_a_cumulative_export_under_new_names_adds_only_its_new_rows(disk, rng, n_items):
    rows = answers(rng, 3000, n_items)
    for end in (1000, 1001, 2000, 3000):
        write(disk / f"in/until-{end}.csv", rows[:end])
        assert append(disk).rows == end
    assert disk.rows() == counted(rows)


@pytest.mark.parametrize("n_items", [8, 500])
def test_a_day_that_is_written_again_with_late_rows_adds_only_those(disk, rng, n_items):
    rows = answers(rng, 2200, n_items)
    old = write(disk / "in/a.csv", rows[:2000])
    append(disk)
    old.unlink()
    write(disk / "in/b.csv", rows.sample(frac=1, random_state=0))
    assert append(disk).rows_added == 200
    assert disk.rows() == counted(rows)


def test_a_part_of_a_copy_may_hold_the_one_row_that_the_copy_added(disk, rng):
    rows = answers(rng, 501, 300)
    for name, part in {"a": rows[:500], "b": rows, "c": rows[300:]}.items():
        write(disk / f"in/{name}.csv", part)
        append(disk)
    assert disk.rows() == counted(rows)


def test_a_file_that_is_saved_again_with_the_same_rows_needs_no_flag(disk, rng):
    rows = answers(rng, 50, 30)
    for saved in (rows, rows[::-1]):
        write(disk / "in/a.csv", saved)
        assert append(disk).rows == 50


def test_a_partial_overlap_stops_until_it_is_settled(disk, rng):
    rows = answers(rng, 1900, 200)
    write(disk / "in/a.csv", rows[:1000])
    append(disk)
    write(disk / "in/b.csv", rows[900:])
    assert_refused(disk, r"a\.csv, .*b\.csv share 10\d rows, and each has others")
    assert append(disk, overlap="once").rows in range(1895, 1901)
    assert append(disk).files_added == ()
    assert disk.ingest(disk / "in", "other", overlap="votes").rows == 2000


def test_a_day_that_is_written_again_with_corrections_is_not_added(disk, rng):
    rows = answers(rng, 1000, 200)
    old = write(disk / "in/a.csv", rows)
    append(disk)
    old.unlink()
    rows.loc[:49, ["near", "far"]] = rows.loc[:49, ["far", "near"]].to_numpy()
    write(disk / "in/b.csv", rows)
    assert_refused(disk, "share")
    append(disk, mirror=True)
    assert disk.rows() == counted(rows)


@pytest.mark.parametrize("design", range(8))
def test_independent_answers_all_count(disk, rng, design):
    _, files = next(itertools.islice(studies(rng), design, None))
    for number, rows in enumerate(files):
        write(disk / f"in/{number}.csv", rows)
        if number % (len(files) // 2) == len(files) // 2 - 1:
            append(disk)
    assert disk.rows() == counted(*files)


@pytest.mark.parametrize("folder", ["worker_id", "station"])
def test_equal_files_in_folders_of_different_keys_all_count(disk, rng, folder):
    rows = answers(rng, 3, 20)
    for values in ("xy", "z"):
        for value in values:
            write(disk / f"in/{folder}={value}/a.csv", rows)
        append(disk)
    os.utime(disk / f"in/{folder}=y/a.csv")
    assert append(disk).files_added == ()
    assert disk.rows() == counted(rows, rows, rows)


def test_a_large_file_in_two_folders_counts_twice_only_if_their_key_is_kept(disk, rng):
    rows = answers(rng, 1000, 50)
    for day in "12":
        write(disk / f"in/day={day}/a.csv", rows)
    assert_refused(disk, 'differ in "day"')
    assert append(disk, keep="day").rows == 2000


def test_a_few_equal_rows_are_refused_unless_their_file_has_moved(disk, rng):
    rows = answers(rng, 4, 20)
    first = write(disk / "in/ann.csv", rows)
    append(disk)
    write(disk / "in/bob.csv", rows)
    assert_refused(disk, "share 4 rows, too few")
    first.unlink()
    assert append(disk).rows == 4
    assert append(disk, overlap="votes").rows == 8


def test_equal_answers_beside_a_column_that_was_not_read_are_refused(disk, rng):
    rows = answers(rng, 60, 20)
    for name in ("ann", "bob"):
        write(disk / f"in/{name}.csv", rows.assign(who=name))
    assert_refused(disk, "differ in what was not read")
    assert disk.ingest(disk / "in", "kept", keep="who").rows == append(disk, rater="who").rows == 120


def test_kept_columns_may_be_spelled_otherwise_in_a_copy(disk, rng):
    rows = answers(rng, 60, 20).assign(at="2026-11-01 10:00:00", seconds="1.50")
    write(disk / "in/a.csv", rows)
    append(disk, keep="at,seconds")
    write(disk / "in/b.parquet", rows.assign(at=pd.Timestamp("2026-11-01T10:00"), seconds=1.5))
    assert append(disk, keep="at,seconds").rows == 60


def test_the_catch_trials_of_a_copy_count_once(disk, rng):
    caught = pd.DataFrame([(1, 1, 2), (1, 2, 1)], columns=ITEMS)
    days = [pd.concat([answers(rng, 50, 50), caught]).assign(rater="ann") for _ in range(2)]
    for name, rows in {"a": days[0], "b": days[0][::-1], "c": pd.concat(days)}.items():
        write(disk / f"in/{name}.csv", rows)
        with pytest.warns(dcomp.DcompWarning, match="catch trial"):
            append(disk)
    assert (disk.read().catch_trials, disk.read().skipped) == ({"ann": (4, 2)}, {"catch trial": 4})


@pytest.mark.parametrize("mirror", [False, True])
def test_a_lift_brings_back_the_rows_that_were_deleted_or_kept_out(disk, rng, mirror):
    days = [
        answers(rng, 100, 50).assign(rater=raters * 50) for raters in (["a", "b"], ["a", "c"], ["b", "c"])
    ]
    for day, rows in enumerate(days):
        write(disk / f"in/{day}.csv", rows)
        append(disk)
        if day == 1:
            dcomp.delete(disk / "store", "rater=b")
    dcomp.delete(disk / "store", "rater=b", lift=True)
    assert [Path(url).name for url in append(disk, mirror=mirror).files_added] == ["0.csv", "2.csv"]
    assert disk.rows() == counted(*days)
    assert append(disk, mirror=mirror).files_added == ()


def test_an_append_of_new_rows_reads_no_large_earlier_file(disk, rng):
    write(disk / "in/old.parquet", answers(rng, 140_000, 2000))
    append(disk)
    Path(disk / "store", Store(disk / "store").latest().data[0].path).unlink()
    write(disk / "in/new.parquet", answers(rng, 1000, 2000))
    assert append(disk).rows == 141_000


def test_a_key_skips_what_is_delivered_again(disk, rng, cli):
    rows = answers(rng, 300, 4).assign(event=range(300))
    write(disk / "in/a.parquet", pd.concat([rows[:200], rows[:5]]))
    assert append(disk, key="event").rows_repeated == 5
    write(disk / "in/b.csv", rows[150:].rename(columns={"event": "Event"}))
    assert (
        "store has them already: 50" in cli("ingest", disk / "in", "--to", disk / "store", "--append").stdout
    )
    assert disk.rows() == counted(rows)

    os.remove(disk / "in/a.parquet")
    append(disk, mirror=True)
    assert disk.rows() == counted(rows[150:])
    with pytest.raises(dcomp.InputError, match='by the column "event"'):
        append(disk, key="other")


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("a,c,b,ann,e1\n", 'the event "e1" stands for two different answers'),
        ("a,b,c,bob,e1\n", 'the event "e1" stands for two different answers'),
        ("a,b,c,ann,e2\na,c,b,ann,e2\n", 'the event "e2" stands for two different answers'),
        ("a,b,c,ann,\n", 'have no "event"'),
    ],
)
def test_a_key_must_name_one_answer(disk, new, message):
    header = "anchor,near,far,rater,event\n"
    disk.ingest(disk.put("in/a.csv", header + "a,b,c,ann,e1\n"), key="event")
    disk.put("in/b.csv", header + new)
    with pytest.raises(dcomp.InputError, match=rf"b\.csv: .*{message}"):
        append(disk)
    assert disk.read().version == 1


@pytest.mark.parametrize("asked", ["odd-one-out", "most-central"])
def test_a_key_may_name_the_several_rows_of_one_answer(disk, asked):
    def table(rows):
        frame = pd.DataFrame(rows, columns=[*COLUMNS[asked], "event"])
        return dcomp.Comparisons.from_frame(frame, asked, keep="event").to_kind("triplet")

    assert disk.ingest(table([(1, 2, 3, 7), (1, 2, 3, 8)]), key="event").rows == 4
    assert disk.ingest(table([(1, 2, 3, 8), (2, 1, 3, 9)]), append=True).rows == 6
    with pytest.raises(dcomp.InputError, match="two different answers"):
        disk.ingest(table([(2, 1, 3, 8)]), append=True)


def test_workers_find_copies_and_keys_in_several_parts(disk, rng, client, monkeypatch):
    monkeypatch.setattr(repeats, "ROWS_AT_ONCE", 700)
    rows = answers(rng, 1200, 60).assign(event=range(1200))
    for store, options in {"rows": {}, "keys": {"key": "event"}}.items():
        for name, part in {"a": rows[:400], "b": rows[400:800], "c": rows}.items():
            disk.ingest(write(disk / f"{name}.parquet", part), store, append=True, **options)
        assert disk.rows(store) == counted(rows)


def test_the_join_leaves_the_most_that_any_layer_has_of_each_row(rng):
    hashes, layers = rng.integers(20, size=200).astype(np.uint64), rng.integers(3, size=200)
    places = np.arange(200)
    found = repeats._match_rows(
        {"hash": hashes, "layer": layers, "file": places, "row": places, "source": places}
    )
    each_layer = [Counter(hashes[layers == layer]) for layer in range(3)]
    assert Counter(np.delete(hashes, found["row"])) == each_layer[0] | each_layer[1] | each_layer[2]
    assert layers[found["row"]].min() == 1


@pytest.mark.parametrize("kind", SIMILARITY_KINDS)
def test_rows_share_a_hash_just_if_they_are_equal_and_its_high_bits_just_if_their_question_is(rng, kind):
    codes = np.argsort(rng.random((600, 5)))[:, : len(COLUMNS[kind])]
    raters = pa.array(rng.choice(["ann", "bob", "ab", None], 600).tolist())
    block = Block(codes.T, rng.integers(1, 3, 600), {"rater": raters})
    hashes, (question, option) = row_hashes(block, kind), questions_of(block, kind)
    asked = list(zip(*question, raters.to_pylist(), strict=True))
    for ours, plain in [(hashes >> 4, asked), (hashes, list(zip(asked, option, block.counts, strict=True)))]:
        assert len(set(ours)) == len(set(plain)) == len(set(zip(ours, plain, strict=True)))
    as_categories = Block(block.codes, block.counts, {"rater": raters.dictionary_encode()})
    assert (row_hashes(as_categories, kind) == hashes).all()
    unnamed = np.asarray(raters.is_null())
    assert (row_hashes(block.carrying([]), kind)[unnamed] == hashes[unnamed]).all()
