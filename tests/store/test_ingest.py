import hashlib
import os
import zipfile
from collections import Counter
from datetime import datetime

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dcomp
from dcomp.data.store import fingerprints
from dcomp.data.store.intake import staging
from dcomp.data.store.versions import Store
from dcomp.data.table.kinds import COLUMNS
from tests.reference.store import stored_rows
from tests.store.places import ON_SEAWEEDFS, Place, rows_of, triplets
from tests.table.strategies import SIMILARITY_KINDS

MONDAY, TUESDAY = triplets(1, "monday"), triplets(2, "a-tuesday")
SURVEY = {
    "kind": "triplet",
    "columns": "a,b,c",
    "choice": "picked",
    "rater": "who",
    "count": "n",
    "keep": "day",
}


def frame_of(table):
    frame = table.to_frame().compute()
    return frame.sort_values(list(frame.columns)).reset_index(drop=True)


def assert_same_table(stored, read):
    assert (stored.kind, stored.asked, stored.n_rows) == (read.kind, read.asked, read.n_rows)
    assert (stored.skipped, stored.catch_trials) == (read.skipped, read.catch_trials)
    pd.testing.assert_index_equal(stored.items, read.items)
    pd.testing.assert_frame_equal(frame_of(stored), frame_of(read), check_like=True)


def test_appends_bring_new_items_and_leave_earlier_versions_readable(place):
    first = place.ingest(place.put("in/monday.csv", MONDAY))
    opened_before = place.read()
    place.put("in/tuesday.csv", TUESDAY)
    second = place.ingest(place / "in/*.csv", append=True)

    assert (first.version, second.version, second.rows_added, second.rows) == (1, 2, 30, 60)
    assert [url.rpartition("/")[2] for url in (*second.files_added, *second.files_skipped)] == [
        "tuesday.csv",
        "monday.csv",
    ]
    assert place.rows() == stored_rows(place / "store", place.options) == Counter(MONDAY + TUESDAY)
    assert list(place.read().items) == sorted({item for row in MONDAY + TUESDAY for item in row})
    assert place.rows(version=1) == rows_of(opened_before) == Counter(MONDAY)
    assert not [name for name in place.files("store") if name.startswith(("staging", "writers"))]


def test_a_retry_and_a_renamed_copy_are_skipped(place):
    place.ingest([place.put("monday.csv", MONDAY), place.put("twin.csv", MONDAY)])
    before = place.files("store")
    again = place.ingest([place / "monday.csv", place.put("renamed.csv", MONDAY)], append=True)
    assert (again.version, again.rows, again.rows_added, len(again.files_skipped)) == (1, 30, 0, 2)
    assert place.files("store") == before


def test_a_changed_file_is_an_error_unless_its_rows_are_to_be_replaced(place):
    place.ingest([place.put("export.csv", MONDAY), place.put("other.csv", triplets(3))])
    place.put("export.csv", TUESDAY)
    with pytest.raises(dcomp.InputError, match=r"Changed since .*export\.csv.*replace_changed=True"):
        place.ingest(place / "export.csv", append=True)

    done = place.ingest(place / "export.csv", append=True, replace_changed=True)
    assert (done.version, done.rows_added, done.rows_removed) == (2, 30, 30)
    assert place.rows() == Counter(TUESDAY + triplets(3))
    assert not [item for item in place.read().items if item.startswith("monday")]
    assert place.rows(version=1) == Counter(MONDAY + triplets(3))


def test_an_untouched_file_is_not_read_again(place, monkeypatch):
    place.ingest(place.put("in/monday.csv", MONDAY))
    monkeypatch.setattr(fingerprints, "_hash_blocks", None)
    assert place.ingest(place / "in", append=True).version == 1


def test_a_change_that_keeps_size_and_time_is_noticed(disk):
    path = disk.put("a.csv", [("a", "b", "c")])
    before = os.stat(path)
    disk.ingest(path)
    disk.put("a.csv", [("a", "c", "b")])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(dcomp.InputError, match="Changed since"):
        disk.ingest(path, append=True)


def test_a_file_that_grows_during_the_ingest_is_not_committed(disk, monkeypatch):
    path, write_batch = disk.put("a.csv", MONDAY), staging.write_batch
    monkeypatch.setattr(
        "dcomp.data.store.intake.revision.write_batch",
        lambda *arguments: disk.put("a.csv", MONDAY + TUESDAY) and write_batch(*arguments),
    )
    with pytest.raises(dcomp.DcompError, match="changed while it was being read"):
        disk.ingest(path)
    assert not os.path.exists(disk / "store")


def test_a_source_is_known_by_the_hash_of_its_blocks_hashes(disk, monkeypatch):
    monkeypatch.setattr(fingerprints, "HASH_BLOCK", 100)
    disk.ingest(disk.put("a.csv", MONDAY))
    content = disk.fs.cat_file(disk / "a.csv")
    digests = b"".join(hashlib.sha256(content[at : at + 100]).digest() for at in range(0, len(content), 100))
    assert Store(disk / "store").latest().sources[0].id == hashlib.sha256(digests).hexdigest()


def test_an_existing_store_needs_append_or_replace(disk):
    disk.ingest(disk.put("monday.csv", MONDAY))
    with pytest.raises(dcomp.InputError, match=r"`append=True` .* `replace=True`"):
        disk.ingest(disk.put("tuesday.csv", TUESDAY))
    assert disk.ingest(disk / "tuesday.csv", replace=True).version == 2
    assert_same_table(disk.read(), dcomp.read(disk / "tuesday.csv"))
    assert disk.rows(version=1) == Counter(MONDAY)


@pytest.mark.filterwarnings("ignore:Skipped")
def test_a_store_keeps_all_that_a_table_knows(disk):
    header = "a,b,c,picked,who,n,day\n"
    disk.put(
        "in/1.csv", header + "x,y,z,z,ann,2,mon\nx,x,z,z,ann,1,mon\nx,y,w,,bob,1,mon\ny,y,w,y,bob,3,mon\n"
    )
    disk.ingest(disk / "in", **SURVEY)
    disk.put("in/2.csv", header + "7,y,z,y,cy,5,tue\nz,z,y,z,ann,1,tue\n,,,,,,\n")
    with pytest.warns(dcomp.DcompWarning, match="Skipped 2 of 3 rows"):
        disk.ingest(disk / "in", append=True, **SURVEY)

    stored = disk.read()
    assert set(stored.carried) == {"rater", "position", "day"}
    assert stored.catch_trials == {"ann": (2, 1), "bob": (3, 0)}
    assert_same_table(stored, dcomp.read(disk / "in", **SURVEY))

    disk.put("in/1.csv", header + "x,y,z,z,ann,2,mon\n")
    disk.ingest(disk / "in", append=True, replace_changed=True, **SURVEY)
    assert disk.read().catch_trials == {"ann": (1, 0)}
    assert_same_table(disk.read(), dcomp.read(disk / "in", **SURVEY))


def test_counts_and_carried_columns_may_differ_between_appends(disk):
    row = {"anchor": [1], "near": [2], "far": [3]}
    pq.write_table(pa.table(row | {"wave": [1]}), disk / "1.parquet")
    pq.write_table(pa.table(row | {"wave": ["late"], "count": [4]}), disk / "2.parquet")
    nested = dcomp.Comparisons.from_frame(pd.DataFrame(row | {"wave": [[1, 2]]}), "triplet", keep="wave")
    disk.ingest(disk.put("0.csv", [("1", "2", "3")]))
    disk.ingest(disk / "1.parquet", append=True, keep="wave", overlap="votes")
    disk.ingest(disk / "2.parquet", append=True, keep="wave")
    for _ in range(2):
        frame = disk.read().to_frame().compute()
        assert frame["count"].tolist() == [1, 1, 4]
        assert frame["wave"].fillna("none").tolist() == ["none", "1", "late"]
        dcomp.compact(disk / "store")
    with pytest.raises(dcomp.InputError, match='carries "wave" as string'):
        disk.ingest(nested, append=True)


def test_times_stay_times_when_their_unit_changes(disk):
    for number, (unit, year) in enumerate([("ns", 2026), ("us", 9999)]):
        row = {
            "anchor": [number],
            "near": [2],
            "far": [3],
            "at": pa.array([datetime(year, 1, 1)], pa.timestamp(unit)),
        }
        pq.write_table(pa.table(row), disk / f"{number}.parquet")
        disk.ingest(disk / f"{number}.parquet", append=True, keep="at")
    assert disk.read().to_frame().compute()["at"].dt.year.tolist() == [2026, 9999]


@pytest.mark.parametrize("kind", SIMILARITY_KINDS)
def test_a_table_is_stored_once_with_the_question_that_was_asked(disk, kind):
    rows = np.argsort(np.random.default_rng(0).random((50, 9)))[:, : len(COLUMNS[kind])]
    table = dcomp.Comparisons.from_array(rows, kind, items=list("jihgfedcba"), npartitions=3).to_kind(
        "quadruplet"
    )
    assert disk.ingest(table).rows_added == table.n_rows
    assert disk.ingest(table, append=True).rows_added == 0
    assert_same_table(disk.read(), table)
    assert disk.read().asked == kind


IDS = st.sampled_from(["1", "2", "10", "-3", "007", "NA", "a", "é", "b c", str(2**63), str(10**30)])
FILES = st.lists(st.lists(IDS, min_size=3, max_size=3, unique=True).map(tuple), min_size=1, max_size=3)


@pytest.mark.filterwarnings("ignore:All ids are whole numbers")
@settings(max_examples=12)
@given(st.lists(st.tuples(st.sampled_from("abc"), FILES, st.booleans()), min_size=2, max_size=5))
def test_any_history_ends_as_a_clean_read_of_its_files(tmp_path_factory, history):
    disk = Place(str(tmp_path_factory.mktemp("history")))
    for name, rows, tidy in history:
        disk.put(f"in/{name}.csv", rows)
        disk.ingest(disk / "in", append=True, replace_changed=True, overlap="votes")
        if tidy:
            dcomp.compact(disk / "store")
            disk.vacuum(keep=1, grace=0)
    clean = dcomp.read(disk / "in")
    pd.testing.assert_index_equal(disk.read().items, clean.items)
    assert disk.rows() == stored_rows(disk / "store") == rows_of(clean)


@pytest.mark.filterwarnings("ignore:These files are empty")
def test_a_day_without_answers_is_no_error(disk):
    disk.ingest(disk.put("in/monday.csv", MONDAY))
    disk.put("in/empty.csv", "")
    assert disk.ingest(disk / "in", append=True).version == 1
    disk.put("in/header.csv", [])
    disk.put("in/catches.csv", [("a", "a", "b")])
    assert disk.ingest(disk / "in", append=True).rows == 30
    assert disk.read().skipped == {"catch trial": 1}
    for name in ("empty", "header", "catches"):
        disk.put(f"in/{name}.csv", triplets(name))
    assert disk.ingest(disk / "in", append=True).rows == 120
    assert disk.read().skipped == {}


def test_an_archive_is_one_source(disk):
    with zipfile.ZipFile(disk / "both.zip", "w") as archive:
        archive.write(disk.put("monday.csv", MONDAY), "monday.csv")
        archive.write(disk.put("tuesday.csv", TUESDAY), "tuesday.csv")
    assert disk.ingest(disk / "both.zip").files_added == (disk / "both.zip",)
    assert disk.ingest(disk / "both.zip", append=True).rows_added == 0
    assert disk.rows() == Counter(MONDAY + TUESDAY)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("anchor,near,far\na,b,c\na,,c\n", {"append": True}, r"new\.csv, row 3"),
        (
            "odd,other1,other2\na,b,c\n",
            {"append": True},
            "holds triplet answers, but the new ones are odd-one-out",
        ),
        ("anchor,near,far\n", {"replace": True}, "empty"),
        ("anchor,near,far\na,a,b\n", {"replace": True}, "empty"),
        ("x,y\n1,2\n", {"append": True, "kind": "points"}, "not points"),
        (TUESDAY, {"append": True, "exclude_raters": "ann"}, "keeps every rater"),
        (TUESDAY, {"append": True, "replace": True}, "not both"),
        (TUESDAY, {"replace_changed": True}, "needs `append=True`"),
    ],
)
def test_bad_input_changes_nothing(disk, content, options, message):
    disk.ingest(disk.put("monday.csv", MONDAY))
    before = disk.files("store")
    with pytest.raises(dcomp.InputError, match=message):
        disk.ingest(disk.put("new.csv", content), **options)
    assert disk.files("store") == before


def test_a_store_is_kept_apart_from_other_files(disk):
    source = disk.put("in/monday.csv", MONDAY)
    with pytest.raises(dcomp.InputError, match="holds other files and is not a store"):
        disk.ingest(disk.put("tuesday.csv", TUESDAY), "in")
    disk.ingest(source, "in/store")
    with pytest.raises(dcomp.InputError, match="inside the store"):
        disk.ingest(disk / "in", "in/store", append=True)
    with pytest.raises(dcomp.InputError, match="is a store"):
        disk.ingest(disk / "in/store", "copy")
    with pytest.raises(dcomp.InputError, match="is a file"):
        disk.ingest(source, "tuesday.csv")
    with pytest.raises(dcomp.InputError, match="inside the store"):
        dcomp.export(disk / "in/store", disk / "in/store/data")


@pytest.mark.parametrize("place", ["moto", ON_SEAWEEDFS], indirect=True)
def test_workers_do_the_writing(place, client):
    place.ingest(place.put("in/monday.csv", MONDAY))
    place.put("in/tuesday.csv", TUESDAY)
    place.put("in/monday.csv", MONDAY[:9])
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    place.ingest(place / "in", append=True, replace_changed=True)
    assert client.run(lambda dask_worker: dask_worker.state.executed_count) != before
    assert dcomp.compact(place / "store", storage_options=place.options).files_after == 1
    on_cluster = place.rows()
    with dask.config.set(scheduler="synchronous"):
        assert on_cluster == place.rows() == Counter(MONDAY[:9] + TUESDAY)


def test_the_commands(disk, cli):
    store, monday, tuesday = disk / "store", disk.put("monday.csv", MONDAY), disk.put("tuesday.csv", TUESDAY)
    assert "version 1" in cli("ingest", monday, "--to", store).stdout
    assert cli("ingest", tuesday, "--to", store).exit_code == 2
    appended = cli("ingest", monday, tuesday, "--to", store, "--append").stdout
    assert "skipped, because the store has their content: 1" in appended
    assert "Rows: 60" in appended

    assert cli("export", store, "--out", disk / "first.csv", "--store-version", 1).exit_code == 0
    assert list(pd.read_csv(disk / "first.csv").itertuples(index=False, name=None)) == MONDAY
    assert "Files removed: 5 " in cli("vacuum", store, "--compact", "--keep", 1, "--grace", 0).stdout
    assert dcomp.export(store, disk / "all.parquet") == 60
    assert rows_of(dcomp.read(disk / "all.parquet")) == Counter(MONDAY + TUESDAY)
    assert cli("vacuum", disk / "nowhere").exit_code == 2
    assert "versions are 1 to 3" in cli("export", store, "--out", disk / "x.csv", "--store-version", 4).stderr
