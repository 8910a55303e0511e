from collections import Counter

import pytest

import dcomp
from tests.store.places import new_bucket, triplets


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
    assert done == planned == (4, sum(sizes[name] for name in gone), 3)
    assert not [name for name in gone if name.startswith("manifests")]
    assert history.read().version == 4
    assert history.rows(version=3) == Counter(triplets(3, "v3-"))
    with pytest.raises(dcomp.DcompError, match="a vacuum has removed it"):
        history.read(version=2)


def test_recent_versions_are_kept_for_their_readers(history):
    assert history.vacuum(keep=1) == (0, 0, 1)


def test_files_that_dcomp_did_not_make_are_left(history):
    notes = history.put("store/data/notes.txt", "mine"), history.put("store/staging/mine/notes.txt", "mine")
    assert history.vacuum(keep=1, grace=0, abandon_after=0).files == 6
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
