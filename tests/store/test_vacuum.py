import errno
import os
from collections import Counter

import pytest

import dcomp
from tests.store.places import new_bucket, triplets
from tests.store.test_races import just_before_the_commit


@pytest.fixture
def history(disk):
    for version in range(1, 5):
        disk.ingest(disk.put("export.csv", triplets(version, f"v{version}-")), replace=True)
    return disk


def test_the_newest_versions_are_kept(history):
    before = history.files("store")
    planned = history.vacuum(keep=2, grace=0, dry_run=True)
    assert history.files("store") == before
    sizes = {name: history.fs.size(history / f"store/{name}") for name in before}

    done = history.vacuum(keep=2, grace=0)
    gone = before - history.files("store")
    assert done == planned == (8, sum(sizes[name] for name in gone), 3)
    assert not [name for name in gone if name.startswith("manifests")]
    assert history.read().version == 4
    assert history.rows(version=3) == Counter(triplets(3, "v3-"))
    with pytest.raises(dcomp.DcompError, match="a vacuum has removed it"):
        history.read(version=2)


def test_recent_versions_are_kept_for_their_readers(history):
    assert history.vacuum(keep=1) == (0, 0, 1)


def test_files_that_dcomp_did_not_make_are_left(history):
    notes = history.put("store/data/notes.txt", "mine"), history.put("store/staging/mine/notes.txt", "mine")
    assert history.vacuum(keep=1, grace=0, abandon_after=0).files == 12
    assert all(map(history.fs.exists, notes))


@pytest.mark.parametrize("options", [{"keep": 0}, {"grace": -1}, {"abandon_after": float("nan")}])
def test_bad_limits_are_refused(disk, options):
    with pytest.raises(dcomp.InputError, match="`keep=` must be"):
        disk.vacuum(**options)


def test_objects_that_stand_for_folders_are_no_files(moto):
    bucket = new_bucket(moto)
    bucket.ingest(bucket.put("monday.csv", triplets(1)))
    for folder in ("staging/", "data/"):
        bucket.fs.call_s3("put_object", Bucket=bucket.url.removeprefix("s3://"), Key=f"store/{folder}")
    assert bucket.vacuum(keep=1, grace=0).files == 0


def test_a_denied_delete_is_an_error(moto):
    bucket = new_bucket(moto, "undeletable")
    for day in (1, 2):
        bucket.ingest(bucket.put(f"{day}.csv", triplets(day)), replace=True)
    with pytest.raises(dcomp.DcompError, match=r"Cannot remove s3://.*permissions"):
        bucket.vacuum(keep=1, grace=0, abandon_after=0)


def test_brackets_in_a_prefix_are_no_pattern(place):
    for store in ("lab/exp[1]", "lab/exp1"):
        for day in (1, 2):
            place.ingest(place.put(f"{day}.csv", triplets(day, f"day{day}-")), store, replace=True)
    other = place.files("lab/exp1")
    assert place.vacuum("lab/exp[1]", keep=1, grace=0).files == 4
    assert place.vacuum("lab/exp[1]", keep=1, grace=0).files == 0
    assert (len(place.files("lab/exp[1]")), place.files("lab/exp1")) == (len(other) - 4, other)
    assert place.rows("lab/exp[1]") == Counter(triplets(2, "day2-"))


def fill_the_disk(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    for name in ("os.fsync", "os.mkdir", "pathlib.Path.touch"):
        monkeypatch.setattr(name, refuse)


@pytest.mark.parametrize("versions", [0, 1])
def test_a_dead_writer_is_cleared_on_a_full_disk(disk, monkeypatch, versions):
    disk.put("store/dcomp-store.txt", "")
    for day in range(versions):
        disk.ingest(disk.put("monday.csv", triplets(day)))
    before = disk.files("store")
    dead = "20200101T000000Z-v1-0123456789ab"
    for name in (f"writers/{dead}", f"data/{dead}/000001.parquet"):
        disk.put(f"store/{name}", "rows")
    fill_the_disk(monkeypatch)
    assert disk.vacuum().files == 1
    assert disk.files("store") == before


def test_a_writer_that_only_slept_cannot_commit_after_a_vacuum_on_a_full_disk(history):
    def vacuum_without_room():
        with pytest.MonkeyPatch.context() as patch:
            fill_the_disk(patch)
            history.vacuum(abandon_after=0)

    with just_before_the_commit(vacuum_without_room), pytest.raises(dcomp.DcompError, match="for abandoned"):
        history.ingest(history.put("more.csv", triplets(9)), append=True)
    assert history.rows() == Counter(triplets(4, "v4-"))
