"""Writers and vacuums at the same time: in processes, and in chosen interleavings."""

import contextlib
from collections import Counter

import pytest

import dcomp
from dcomp.base.storage.failures import StorageError
from dcomp.data.store.folder import Folder
from dcomp.data.store.versions import Log, Store
from tests.reference.store import stored_rows
from tests.store.crashing import finish, needs_fork, processes, start
from tests.store.places import triplets

MONDAY, TUESDAY, RIVAL = triplets(1, "monday"), triplets(2, "tuesday"), triplets(3, "rival")


def append_in_step(place, sources, barrier):
    add = Log.add

    def add_when_all_are_ready(*arguments, **options):
        Log.add = add
        barrier.wait(60)
        return add(*arguments, **options)

    # The first commits meet for certain, and the later ones by chance.
    Log.add = add_when_all_are_ready
    for source in sources:
        place.ingest(source, append=True)


def vacuum_until(place, done, removed):
    while True:
        last = done.is_set()
        removed.value += place.vacuum(keep=1, grace=0).files
        if last:
            return


@needs_fork
@pytest.mark.slow
def test_four_writers_and_a_vacuum(place):
    place.ingest(place.put("monday.csv", MONDAY))
    # Writers 0 and 1 start with the same file. Neighbours bring some of the same new items.
    rows = {
        (writer, turn): triplets(f"{writer} {turn}", f"new{writer // 2 + turn}-")
        for writer in range(4)
        for turn in range(2)
    }
    del rows[1, 0]
    files = {key: place.put(f"{key[0]}-{key[1]}.csv", content) for key, content in rows.items()}
    files[1, 0] = files[0, 0]
    barrier, done, removed = processes().Barrier(4), processes().Event(), processes().Value("i")

    vacuum = start(vacuum_until, place, done, removed)
    writers = [
        start(append_in_step, place, [files[writer, 0], files[writer, 1]], barrier) for writer in range(4)
    ]
    statuses = [finish(writer) for writer in writers]
    done.set()

    assert [*statuses, finish(vacuum)] == [0] * 5
    expected = sum(map(Counter, rows.values()), Counter(MONDAY))
    assert place.rows() == stored_rows(place / "store", place.options) == expected
    assert list(place.read().items) == sorted({item for row in expected for item in row})
    assert place.read().version == 8
    assert removed.value > 0


@contextlib.contextmanager
def just_before_the_commit(rival):
    add, ran = Log.add, []

    def add_after_the_rival(*arguments, **options):
        Log.add = add
        ran.append(rival())
        return add(*arguments, **options)

    Log.add = add_after_the_rival
    try:
        yield
    finally:
        Log.add = add
    assert ran


@pytest.fixture
def week(disk):
    disk.ingest([disk.put("monday.csv", MONDAY), disk.put("tuesday.csv", TUESDAY)])
    disk.put("rival.csv", RIVAL)
    return disk


def test_the_loser_of_a_race_gives_its_new_items_other_codes(week):
    with just_before_the_commit(lambda: week.ingest(week / "rival.csv", append=True)):
        week.ingest(week.put("mine.csv", triplets(4, "mine")), append=True)
    assert week.rows() == Counter(MONDAY + TUESDAY + RIVAL + triplets(4, "mine"))
    assert len([name for name in week.files("store") if name.startswith("data")]) == 4


def test_a_file_that_a_rival_replaced_away_is_taken_in_again(week):
    mine = [week / "monday.csv", week.put("mine.csv", triplets(4, "mine"))]
    with just_before_the_commit(lambda: week.ingest(week / "rival.csv", replace=True)):
        week.ingest(mine, append=True)
    assert week.rows() == Counter(RIVAL + MONDAY + triplets(4, "mine"))


def test_items_that_a_rival_retired_come_back(week):
    week.put("monday.csv", RIVAL)
    with just_before_the_commit(lambda: week.ingest(week / "monday.csv", append=True, replace_changed=True)):
        week.ingest(week.put("mine.csv", triplets(4, "monday")), append=True)
    assert week.rows() == Counter(RIVAL + TUESDAY + triplets(4, "monday"))


def test_of_two_first_ingests_without_append_one_is_refused(disk):
    with (
        just_before_the_commit(lambda: disk.ingest(disk.put("rival.csv", RIVAL))),
        pytest.raises(dcomp.InputError, match="exists"),
    ):
        disk.ingest(disk.put("monday.csv", MONDAY))
    assert disk.rows() == Counter(RIVAL)


def test_compaction_keeps_a_rivals_append(week):
    with just_before_the_commit(lambda: week.ingest(week / "rival.csv", append=True)):
        assert dcomp.compact(week / "store") == (3, 3, 2)
    assert week.rows() == Counter(MONDAY + TUESDAY + RIVAL)


def test_compaction_does_not_bring_back_replaced_rows(week):
    week.put("monday.csv", RIVAL)
    with just_before_the_commit(lambda: week.ingest(week / "monday.csv", append=True, replace_changed=True)):
        assert dcomp.compact(week / "store").files_after == 1
    assert week.rows() == Counter(TUESDAY + RIVAL)


def test_vacuum_spares_a_running_writer_and_the_version_that_it_reads(week):
    def compact_and_vacuum():
        dcomp.compact(week / "store")
        assert week.vacuum(keep=1, grace=0) == (0, 0, 1)

    with just_before_the_commit(compact_and_vacuum):
        week.ingest(week / "rival.csv", append=True)
    assert week.vacuum(keep=1, grace=0).oldest_version == 3
    assert week.rows() == Counter(MONDAY + TUESDAY + RIVAL)


def test_a_writer_that_was_taken_for_abandoned_cannot_commit(week):
    with (
        just_before_the_commit(lambda: week.vacuum(abandon_after=0)),
        pytest.raises(dcomp.DcompError, match="abandoned, so nothing was changed"),
    ):
        week.ingest(week / "rival.csv", append=True)
    assert week.rows() == Counter(MONDAY + TUESDAY)


def lose_the_answer(monkeypatch, *, and_the_connection):
    create = Folder._create

    def fail(*_):
        raise StorageError("The connection was reset.")

    def create_and_fail(self, name, *arguments):
        create(self, name, *arguments)
        if and_the_connection:
            monkeypatch.setattr(Folder, "read", fail)
        fail()

    monkeypatch.setattr(Folder, "_create", create_and_fail)


def test_a_commit_whose_answer_is_lost_counts_once(week, monkeypatch):
    lose_the_answer(monkeypatch, and_the_connection=False)
    assert week.ingest(week / "rival.csv", append=True).rows_added == 30
    assert week.rows() == Counter(MONDAY + TUESDAY + RIVAL)


def test_a_writer_that_cannot_tell_whether_it_committed_removes_nothing(week, monkeypatch):
    lose_the_answer(monkeypatch, and_the_connection=True)
    with pytest.raises(StorageError):
        week.ingest(week / "rival.csv", append=True)
    monkeypatch.undo()
    assert week.ingest(week / "rival.csv", append=True).rows_added == 0
    assert week.rows() == Counter(MONDAY + TUESDAY + RIVAL)


def test_a_number_is_created_once(place):
    log = Store(place / "store", place.options).manifests
    assert [log.add(1, entry, drafts="staging") for entry in (b"first", b"second")] == [True, False]
    assert (log.newest(), log.read(1)) == (1, b"first")
