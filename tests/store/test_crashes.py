"""kill -9 before every single change that a writer makes."""

import itertools
from collections import Counter

import pytest

import dcomp
from dcomp.data.store.versions import MARKER, Store
from tests.store.crashing import killed_at, needs_fork
from tests.store.places import DISK_AND_S3, triplets

pytestmark = needs_fork
MONDAY, TUESDAY, CORRECTED = triplets(1, "monday"), triplets(2, "a-tuesday"), triplets(3, "corrected")


def assert_vacuum_leaves_no_litter(place, store, rows):
    place.vacuum(store, keep=1, grace=0, abandon_after=0)
    needed = Store(place / store, place.options).latest().paths
    # The marker is written like any file, so a kill can leave its hidden draft.
    assert {name for name in place.files(store) if not name.startswith(("manifests/", "."))} == needed | {
        MARKER
    }
    assert place.rows(store) == rows


@pytest.mark.parametrize("place", DISK_AND_S3, indirect=True)
@pytest.mark.slow
def test_an_append_killed_at_any_step(place):
    monday, tuesday = place.put("monday.csv", MONDAY), place.put("tuesday.csv", TUESDAY)
    old, new, seen = Counter(MONDAY), Counter(MONDAY + TUESDAY), []
    place.ingest(monday)
    for step in itertools.count(1):
        store = place.copy("store", f"store{step}")
        if not killed_at(step, place.url, place.ingest, tuesday, store, append=True):
            break
        seen.append([old, new].index(place.rows(store)))
        assert place.ingest(tuesday, store, append=True).version == 2
        assert place.rows(store) == new
        assert_vacuum_leaves_no_litter(place, store, new)
    assert seen == sorted(seen)
    assert seen.count(0) >= 6
    assert seen.count(1) >= 2


@pytest.mark.slow
def test_a_first_ingest_killed_at_any_step(disk):
    monday = disk.put("monday.csv", MONDAY)
    for step in itertools.count(1):
        store = f"store{step}"
        if not killed_at(step, disk.url, disk.ingest, monday, store):
            break
        if Store(disk / store).latest() is None:
            with pytest.raises(dcomp.InputError, match=r"no version yet|no data files"):
                disk.read(store)
            disk.ingest(monday, store)
        assert_vacuum_leaves_no_litter(disk, store, Counter(MONDAY))
    assert step > 8


def replace_compact_and_vacuum(disk, store):
    disk.ingest(disk / "in", store, append=True, replace_changed=True)
    dcomp.compact(disk / store)
    disk.vacuum(store, keep=1, grace=0)


@pytest.mark.slow
def test_replacing_compacting_and_vacuuming_killed_at_any_step(disk):
    old, new = Counter(MONDAY + TUESDAY), Counter(CORRECTED + TUESDAY)
    disk.ingest([disk.put("in/1.csv", MONDAY), disk.put("in/2.csv", TUESDAY)])
    dcomp.compact(disk / "store")
    disk.put("in/1.csv", CORRECTED)
    for step in itertools.count(1):
        store = disk.copy("store", f"store{step}")
        if not killed_at(step, disk.url, replace_compact_and_vacuum, disk, store):
            break
        assert disk.rows(store) in (old, new)
        replace_compact_and_vacuum(disk, store)
        assert_vacuum_leaves_no_litter(disk, store, new)
    assert step > 20
