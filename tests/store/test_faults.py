"""Each fault gets a clear error, and leaves the last good version as it was."""

import errno
import gzip
import json
import os
from collections import Counter
from pathlib import Path

import dask
import pytest

import dcomp
from dcomp.base.storage.failures import StorageError
from dcomp.base.storage.redaction import redact, without_credentials
from dcomp.data.store.intake import staging
from dcomp.data.store.versions import Store
from tests.store.places import KEY, SECRET, Place, new_bucket, relay, s3_options, triplets

MONDAY, TUESDAY = triplets(1, "monday"), triplets(2, "tuesday")


@pytest.fixture
def stored(disk):
    disk.ingest(disk.put("monday.csv", MONDAY))
    disk.put("tuesday.csv", TUESDAY)
    return disk


def test_a_disk_that_fills_at_any_write(stored, monkeypatch):
    fsync = os.fsync
    for room in range(100):
        left = iter(range(room))

        def fsync_while_there_is_room(descriptor, left=left):
            if os.path.isfile(descriptor) and next(left, None) is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", fsync_while_there_is_room)
        before = stored.files("store")
        try:
            stored.ingest(stored / "tuesday.csv", append=True)
            break
        except dcomp.DcompError as error:
            message = str(error)
        assert "No space left on device. Free some space" in message
        assert stored.rows() == Counter(MONDAY)
        assert stored.files("store") == before
    assert room >= 3
    assert stored.rows() == Counter(MONDAY + TUESDAY)


@pytest.mark.parametrize(("bucket", "advice"), [("denied", "credentials"), ("missing", "bucket exists")])
def test_a_denied_or_missing_bucket(stored, moto, bucket, advice):
    remote = Place(f"s3://{bucket}", s3_options(moto))
    with pytest.raises(dcomp.DcompError, match=f"Cannot .* s3://{bucket}/store.*{advice}"):
        remote.ingest(stored / "tuesday.csv", append=True)
    with pytest.raises(dcomp.DcompError, match=f"s3://{bucket}/new.csv"):
        dcomp.ingest(remote / "new.csv", stored / "store", append=True, storage_options=remote.options)
    assert bucket not in remote.fs.ls("")
    assert stored.rows() == Counter(MONDAY)


def test_an_endpoint_that_goes_away(moto, monkeypatch):
    bucket, write_batch = new_bucket(moto), staging.write_batch
    bucket.ingest(bucket.put("monday.csv", MONDAY))
    tuesday = bucket.put("tuesday.csv", TUESDAY)
    with relay(moto) as (endpoint, cut), monkeypatch.context() as patch:
        patch.setattr(
            "dcomp.data.store.intake.revision.write_batch", lambda *given: (write_batch(*given), cut())[0]
        )
        with pytest.raises(dcomp.DcompError, match=r"Could not connect.*that the storage is up"):
            Place(bucket.url, s3_options(endpoint)).ingest(tuesday, append=True)
    assert bucket.rows() == Counter(MONDAY)
    bucket.ingest(tuesday, append=True)
    assert bucket.rows() == Counter(MONDAY + TUESDAY)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[100] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (Path.unlink, "is missing"),
        (lambda path: os.truncate(path, 200), r"is damaged: it has 200 bytes, not"),
        (lambda path: os.truncate(path, 0), r"is damaged: it has 0 bytes, not"),
        (flip_a_bit, "is damaged: .*checksum"),
    ],
)
def test_a_missing_or_damaged_data_file(stored, harm, message):
    stored.ingest(stored / "tuesday.csv", append=True)
    name = Store(stored / "store").latest().data[-1].path
    harm(Path(stored / "store", name))
    for use in (stored.rows, lambda: dcomp.compact(stored / "store")):
        with pytest.raises(dcomp.DcompError, match=f"{name} {message}"):
            use()
    assert stored.rows(version=1) == Counter(MONDAY)


@pytest.mark.parametrize("first", [MONDAY, triplets(1, "z")], ids=["in id order", "recoded"])
def test_codes_beyond_the_item_table_never_reach_a_kernel(disk, first):
    disk.ingest(disk.put("1.csv", first))
    disk.ingest(disk.put("2.csv", TUESDAY), append=True)
    disk.ingest(disk.put("3.csv", triplets(3, "zz")), append=True)
    earlier, later = (json.loads(Store(disk / "store").manifests.read(version)) for version in (2, 3))
    disk.put("store/manifests/0000000004.json", json.dumps(earlier | {"version": 4, "lists": later["lists"]}))
    with pytest.raises(dcomp.DcompError, match="codes that the item table lacks"):
        disk.rows()


@pytest.mark.parametrize(
    ("rewrite", "message"),
    [
        (lambda _: '{"format": 4}', "format 4, from a newer release.*Upgrade"),
        (lambda text: text[:50], "0000000002.json is damaged"),
        (lambda text: text.replace('"items/', '"../'), "outside the store"),
    ],
)
def test_a_manifest_that_this_release_cannot_use(stored, rewrite, message):
    text = Store(stored / "store").manifests.read(1).decode()
    stored.put("store/manifests/0000000002.json", rewrite(text))
    before = stored.files("store")
    for use in (
        stored.read,
        lambda: stored.ingest(stored / "tuesday.csv", append=True),
        lambda: stored.ingest(stored / "tuesday.csv", replace=True),
        lambda: stored.vacuum(keep=1, grace=0),
    ):
        with pytest.raises(dcomp.DcompError, match=message):
            use()
    assert stored.files("store") == before
    assert stored.rows(version=1) == Counter(MONDAY)


def test_workers_that_cannot_see_the_store_stop_the_ingest(stored, monkeypatch):
    monkeypatch.setattr(Store, "holds", lambda self, name: not name.startswith("writers"))
    with pytest.raises(dcomp.DcompError, match="not shared with the workers"):
        stored.ingest(stored / "tuesday.csv", append=True)
    assert stored.rows() == Counter(MONDAY)


def test_no_credential_is_stored(moto):
    bucket = new_bucket(moto)
    bucket.ingest(bucket.put("monday.csv", MONDAY))
    stored = {name: bucket.fs.cat_file(bucket / f"store/{name}") for name in bucket.files("store")}
    text = b"".join(gzip.decompress(each) if name.endswith(".gz") else each for name, each in stored.items())
    assert b"monday.csv" in text
    assert KEY.encode() not in text
    assert SECRET.encode() not in text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("read sftp://ann:hunter2@example.com/a.csv now", "read sftp://example.com/a.csv now"),
        ('at "https://example.com/a.csv?sig=abc&se=1".', 'at "https://example.com/a.csv".'),
        ("https://example.com/my answers.csv?sig=abc", "https://example.com/my answers.csv"),
        ("https://example.com/ann's.csv?download&sig=a/b=", "https://example.com/ann's.csv"),
        ("s3://lab/day-?/year=2020/*.csv", "s3://lab/day-?/year=2020/*.csv"),
        ("https://example.com/get?day/a.csv&sig=abc", "https://example.com/get"),
        ("abfs://answers@lab.example.com/day-?.csv", "abfs://answers@lab.example.com/day-?.csv"),
        ("bad key from-the-environment", "bad key ***"),
        ("bad key from-the-options", "bad key ***"),
    ],
)
def test_redaction(monkeypatch, text, shown):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "from-the-environment")
    assert redact(text, {"client_kwargs": {"aws_session_token": "from-the-options"}}) == shown


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/a.csv?name=my answers&sig=abc",
        "https://example.com/a.csv?name=ann's&sig=abc",
        "https://example.com/a.csv?/day&sig=abc",
        "https://ann:two words@example.com/a.csv",
    ],
)
def test_a_whole_url_loses_all_of_its_credentials(url):
    assert without_credentials(url) == "https://example.com/a.csv"


def test_a_refused_first_ingest_leaves_no_store(place):
    with pytest.raises(dcomp.InputError, match="row 3"):
        place.ingest(place.put("bad.csv", "anchor,near,far\na,b,c\na,,c\n"))
    assert place.files("store") == set()


def test_a_disk_without_hard_links_is_refused_before_any_work(disk, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr("dcomp.data.store.intake.ingesting.stage_files", None)
    with pytest.raises(dcomp.InputError, match="without hard links"):
        disk.ingest(disk.put("monday.csv", MONDAY))
    assert not os.path.exists(disk / "store")


@pytest.fixture(params=["careless", "old", "strict", "no links", "another protocol"])
def unguarded(request, disk, monkeypatch):
    """A place that cannot refuse an overwrite."""

    def refuse(*_):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    if request.param == "no links":
        monkeypatch.setattr(os, "link", refuse)
        return disk
    if request.param == "another protocol":
        monkeypatch.setattr("dcomp.data.store.folder._EXCLUSIVE_PROTOCOLS", set())
        return Place(f"memory://{disk.url}", {"skip_instance_cache": False})
    return new_bucket(request.getfixturevalue("moto"), request.param)


def test_storage_that_cannot_refuse_an_overwrite_needs_a_single_writer(unguarded, tmp_path):
    place, monday = unguarded, unguarded.put("monday.csv", MONDAY)
    with pytest.raises(dcomp.InputError, match=r"lose each other's work.*DASK_DCOMP__SINGLE_WRITER=true"):
        place.ingest(monday)
    assert place.files("store") == set()

    with dask.config.set(dask.config.collect_env({"DASK_DCOMP__SINGLE_WRITER": "true"})):
        place.ingest(monday)
        place.ingest(place.put("tuesday.csv", TUESDAY), append=True)
        assert not Store(place / "store", place.options).manifests.add(1, b"late", drafts="staging")
    assert (place.rows(), place.rows(version=1)) == (Counter(MONDAY + TUESDAY), Counter(MONDAY))

    stated = dask.config.set(dask.config.collect_env({"DASK_DCOMP__SINGLE_WRITER": "false"}))
    with stated, pytest.raises(dcomp.InputError, match="single-writer"):
        dcomp.compact(place / "store", storage_options=place.options)


def test_a_server_that_fails_does_not_pass_the_probe(moto):
    folder = Store(new_bucket(moto, "failing") / "store", s3_options(moto))
    with pytest.raises(StorageError, match="502"):
        folder.check_exclusive("marker", b"text", drafts="staging")
