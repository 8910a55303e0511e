"""Sources that are rewritten, tables that are appended again, and a table that replaces its own store."""

import warnings
from collections import Counter

import pandas as pd
import pytest

import dcomp
from tests.store.places import rows_of, triplets
from tests.store.test_races import just_before_the_commit

MONDAY, TUESDAY, WEDNESDAY = (triplets(day, day) for day in ("monday", "tuesday", "wednesday"))


def frame(rows, **columns):
    return pd.DataFrame(rows, columns=["anchor", "near", "far"]).assign(**columns)


def table(rows, npartitions=1, **columns):
    return dcomp.Comparisons.from_frame(frame(rows, **columns), "triplet", npartitions=npartitions)


def test_a_partition_rewritten_under_a_new_name_is_skipped_and_can_be_mirrored(place):
    old = place.put("in/monday/part-a.csv", MONDAY)
    place.put("in/tuesday/part-a.csv", TUESDAY)
    place.ingest(place / "in")
    place.fs.rm_file(old)
    place.put("in/monday/part-b.csv", MONDAY[::-1])
    assert place.ingest(place / "in", append=True).rows_repeated == 30
    assert place.rows() == Counter(MONDAY + TUESDAY)

    done = place.ingest(place / "in", mirror=True)
    assert (done.files_removed, done.rows_removed, done.rows_added) == ((old,), 30, 30)
    assert place.rows() == Counter(MONDAY + TUESDAY)
    assert place.ingest(place / "in", mirror=True).version == done.version


@pytest.mark.filterwarnings("error")
def test_files_that_are_renamed_not_named_or_expired_elsewhere_bring_no_warning(disk):
    disk.ingest([disk.put("in/1/a.csv", MONDAY), disk.put("in/2/a.csv", TUESDAY)])
    disk.ingest(disk.put("in/2/b.csv", WEDNESDAY), append=True)
    disk.fs.rm_file(disk / "in/1/a.csv")
    disk.fs.mv(disk / "in/2/a.csv", disk / "in/2/c.csv")
    disk.put("in/2/d.csv", triplets(4))
    assert disk.ingest(disk / "in", append=True).rows == 120


def test_a_mirror_equals_a_clean_read_of_its_sources(disk):
    for name, rows in {"a": MONDAY, "b": TUESDAY, "c": WEDNESDAY}.items():
        disk.put(f"in/{name}.csv", rows)
    disk.ingest(disk / "in", mirror=True)
    disk.ingest(table(triplets(5)), append=True, batch="extra")
    dcomp.compact(disk / "store")
    disk.fs.rm_file(disk / "in/a.csv")
    disk.put("in/b.csv", triplets(4))
    disk.fs.mv(disk / "in/c.csv", disk / "in/d.csv")
    done = disk.ingest(disk / "in", mirror=True)
    assert (done.rows_added, done.rows_removed) == (30, 90)
    assert disk.rows() == Counter(triplets(4) + WEDNESDAY)
    pd.testing.assert_index_equal(disk.read().items, dcomp.read(disk / "in").items)


@pytest.fixture
def delta(disk):
    deltalake = pytest.importorskip("deltalake")

    def write(rows, day, **options):
        deltalake.write_deltalake(disk / "delta", frame(rows, day=day), partition_by=["day"], **options)
        return deltalake.DeltaTable(disk / "delta")

    write(MONDAY, "mon")
    return write


@pytest.mark.filterwarnings("error::dcomp.DcompWarning")
def test_a_delta_source_follows_its_versions(disk, delta):
    def rows_after_an_append(source="delta"):
        disk.ingest(disk / source, append=True)
        return disk.rows()

    disk.ingest(disk.put("other.csv", triplets(4)))
    other = Counter(triplets(4))
    delta(TUESDAY[:10], "tue", mode="append")
    lake = delta(TUESDAY[10:], "tue", mode="append")
    assert rows_after_an_append() == Counter(MONDAY + TUESDAY) + other
    lake.optimize.compact()
    assert rows_after_an_append("delta/day=tue") == Counter(MONDAY + TUESDAY) + other
    lake.delete("day = 'mon'")
    assert rows_after_an_append() == Counter(TUESDAY) + other
    delta(WEDNESDAY, "wed", mode="overwrite")
    assert rows_after_an_append() == Counter(WEDNESDAY) + other


def test_a_slow_ingest_of_an_older_delta_version_adds_nothing_twice(disk, delta):
    def rewrite_and_ingest():
        delta(MONDAY[::-1], "mon", mode="overwrite")
        disk.ingest(disk / "delta", append=True)

    with just_before_the_commit(rewrite_and_ingest), pytest.raises(dcomp.DcompError, match="changed while"):
        disk.ingest(disk / "delta", append=True)
    assert disk.rows() == Counter(MONDAY)


def test_a_batch_is_taken_in_once_whatever_its_partitions(disk, monkeypatch):
    disk.ingest(table(MONDAY), append=True, batch="monday")
    with warnings.catch_warnings(action="error"):
        assert disk.ingest(table(TUESDAY), append=True, batch="tuesday").rows_added == 30
        with monkeypatch.context() as patch:
            patch.setattr("dcomp.data.store.intake.ingesting.stage_table", None)
            assert disk.ingest(table(TUESDAY, 3), append=True, batch="tuesday").rows_added == 0
    done = disk.ingest(table(WEDNESDAY), append=True, batch="tuesday", replace_changed=True)
    assert (done.rows_added, done.rows_removed) == (30, 30)
    assert disk.rows() == Counter(MONDAY + WEDNESDAY)


def test_two_writers_of_one_batch_add_it_once(disk):
    disk.ingest(table(MONDAY))
    with just_before_the_commit(lambda: disk.ingest(table(TUESDAY, 2), append=True, batch="tuesday")):
        assert disk.ingest(table(TUESDAY), append=True, batch="tuesday").rows_added == 0
    assert disk.rows() == Counter(MONDAY + TUESDAY)


def test_a_table_without_a_batch_key_is_known_by_its_rows(disk):
    disk.ingest(table(MONDAY))
    again = disk.ingest(table(MONDAY[::-1], 3), append=True)
    assert (again.version, again.rows, again.rows_added, again.rows_repeated) == (1, 30, 0, 30)
    assert disk.ingest(table(MONDAY), append=True, batch="a second rater").rows == 60


def test_a_table_whose_partitions_are_equal_keeps_them_all(disk):
    assert disk.ingest(table(MONDAY + MONDAY, 2)).rows == 60
    assert disk.rows() == Counter(MONDAY + MONDAY)


@pytest.mark.parametrize("source", ["delta", "delta/day=mon", ""])
@pytest.mark.parametrize("mirror", [False, True])
def test_a_delta_table_that_was_emptied_leaves_the_store(disk, delta, tmp_path_factory, source, mirror):
    store = tmp_path_factory.mktemp("beside") / "store"

    def rows():
        dcomp.ingest(disk / source, store, append=True, mirror=mirror)
        return rows_of(dcomp.read(store))

    lake = delta(MONDAY, "mon", mode="append")
    assert rows() == Counter(MONDAY + MONDAY)
    lake.delete()
    for _ in range(2):
        with pytest.raises(dcomp.InputError, match=r"Version 2 of the store .* is empty"):
            rows()
    delta(TUESDAY, "mon", mode="append")
    assert rows() == Counter(TUESDAY)


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (True, {"batch": "a"}, "names a table"),
        (True, {"mirror": True, "replace": True}, "not both"),
        (False, {"mirror": True}, "follows files"),
        (False, {"batch": 7}, "takes a text"),
        (True, {"overlap": "twice"}, 'takes "votes" or "once"'),
        (True, {"key": 3}, "the name of a column"),
        (True, {"key": "event"}, "event"),
        (False, {"key": "event"}, 'no column "event"'),
    ],
)
def test_options_that_do_not_fit_are_refused(disk, files, options, message):
    with pytest.raises(dcomp.InputError, match=message):
        disk.ingest(disk.put("a.csv", MONDAY) if files else table(MONDAY), **options)


def test_a_table_that_replaces_its_own_store_keeps_the_files_known(disk):
    disk.put("in/monday.csv", frame(MONDAY, rater=["u7", "ann"] * 15).to_csv(index=False))
    disk.ingest(disk / "in")
    without = disk.read().exclude("rater", ["u7"])
    disk.put("in/tuesday.csv", TUESDAY)
    disk.ingest(disk / "in", append=True)
    with pytest.warns(dcomp.DcompWarning, match="still counts 1 file as taken in"):
        disk.ingest(without, replace=True)

    # Tuesday's rows came after the table was read, so the replace lost them.
    assert disk.ingest(disk / "in", append=True).files_added == (disk / "in/tuesday.csv",)
    assert disk.rows() == Counter(MONDAY[1::2] + TUESDAY)
    with pytest.raises(dcomp.InputError, match=r"monday\.csv can no longer be told apart"):
        disk.ingest(disk / "in", mirror=True)
    disk.put("in/monday.csv", MONDAY)
    with pytest.raises(dcomp.InputError, match=r"monday\.csv can no longer be told apart"):
        disk.ingest(disk / "in", append=True, replace_changed=True)


def test_a_table_of_other_items_starts_over(disk):
    disk.ingest(disk.put("monday.csv", MONDAY))
    disk.ingest(table([("x", "y", "z")]), replace=True)
    assert disk.ingest(disk / "monday.csv", append=True).rows == 31


def test_the_same_bytes_under_another_carried_key_are_other_rows(disk):
    for folder in ("rater=ann/copy=1", "rater=ann/copy=2", "rater=bob/copy=1"):
        disk.put(f"in/{folder}/answers.csv", MONDAY)
    assert disk.ingest(disk / "in", rater="rater").rows == 60
    assert Counter(disk.read().to_frame().compute()["rater"]) == {"ann": 30, "bob": 30}


def test_a_new_id_that_looks_like_an_old_one_is_named(disk):
    disk.ingest(disk.put("monday.csv", [("cat", "dog", "bus")]))
    with pytest.warns(dcomp.DcompWarning, match="only in letter case.*Cat, cat"):
        disk.ingest(disk.put("tuesday.csv", [("Cat", "dog", "bus")]), append=True)
