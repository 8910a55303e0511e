"""Manifests that grow with the appends, not with their square."""

import random
from collections import Counter
from pathlib import Path

import pytest

import dcomp
from dcomp.data.store.folder import Folder
from dcomp.data.store.format.manifest import read_list, write_list
from dcomp.data.store.versions import Store
from tests.reference.store import stored_rows
from tests.store.places import triplets


def test_any_history_of_a_list_reads_back_and_writes_each_entry_a_few_times(tmp_path):
    folder, chooser, names = Folder(f"memory://{tmp_path.name}"), random.Random(0), iter(range(10**6))
    entries, segments, written = (), (), 0
    for step in range(600):
        new = (*entries, *(f"{step}-{at}" for at in range(chooser.choice([0, 1, 1, 1, 3]))))
        if step % 200 == 199:
            new = tuple(each for each in new if each != chooser.choice(new))
        before, segments = segments, write_list(folder, lambda: str(next(names)), new, entries, segments)
        entries = new
        written += sum(segment.entries for segment in set(segments) - set(before))
        assert len(segments) <= 7 * 3
        if step % 20 == 19:
            assert read_list(folder, segments[-1].path) == (segments, list(entries))
    assert written < 6 * len(entries)


@pytest.fixture
def grown(disk):
    """A store of several appends, and its rows."""
    rows = Counter()
    for day in range(6):
        for part in range(5):
            disk.put(f"in/{day}-{part}.csv", triplets(f"{day} {part}", f"day{day}-", rows=4))
            rows += Counter(triplets(f"{day} {part}", f"day{day}-", rows=4))
        disk.ingest(disk / "in", append=True)
    return disk, rows


def test_a_manifest_stays_small_as_the_store_grows(grown):
    disk, rows = grown
    manifests = [path.read_bytes() for path in sorted(Path(disk / "store/manifests").iterdir())]
    assert len(manifests[-1]) < 1000
    assert disk.rows() == stored_rows(disk / "store") == rows
    assert [disk.read(version=version).n_rows for version in range(1, 7)] == [20, 40, 60, 80, 100, 120]
    assert disk.ingest(disk / "in", append=True).files_added == ()


def test_vacuum_removes_old_lists_and_later_keeps_more_without_them(grown):
    disk, rows = grown
    dcomp.compact(disk / "store")
    disk.vacuum(keep=1, grace=0)
    kept = {name for name in disk.files("store") if name.startswith(("lists", "data", "items"))}
    assert kept == Store(disk / "store").latest().paths
    assert disk.vacuum(keep=7).files == 0
    assert disk.rows() == rows
    with pytest.raises(dcomp.DcompError, match="a vacuum has removed it"):
        disk.read(version=6)


@pytest.mark.parametrize(
    ("harm", "message"), [(Path.unlink, "lacks a file"), (Path.write_bytes, "is damaged")]
)
def test_a_missing_or_damaged_list_stops_readers_and_vacuum(grown, harm, message):
    disk, _ = grown
    path = Path(disk / "store", Store(disk / "store").latest().lists["data"][0].path)
    harm(path, path.read_bytes()[:-3])
    before = disk.files("store")
    for use in (disk.read, lambda: disk.vacuum(keep=1, grace=0)):
        with pytest.raises(dcomp.DcompError, match=message):
            use()
    assert disk.files("store") == before
