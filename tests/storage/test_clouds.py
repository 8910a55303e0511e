"""Each provider's failures get the same diagnosis, and Azure's own ways work. Azurite stands in for Azure."""

import contextlib
import gzip
import http.server
import io
import json
import os
import threading
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from PIL import Image

import dcomp
from dcomp.base.storage.failures import DeniedError, MissingFileError, StorageError, explained
from dcomp.data.io.writers import write_table
from dcomp.data.store.folder import Folder
from tests.jobs.nightly import Nightly
from tests.jobs.test_run import EVERY_STEP, put_two_groups
from tests.store.places import Place, azure_options, disk, new_container, rows_of, s3_options, triplets

__all__ = ["disk"]
ROWS = triplets(1)
FRAME = pd.DataFrame(ROWS, columns=["anchor", "near", "far"])
DIAGNOSES = [(403, DeniedError), (404, MissingFileError), (401, StorageError), (503, StorageError)]


@contextlib.contextmanager
def server_that_answers(status, code=""):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = f"<Error><Code>{code or status}</Code><Message>No</Message></Error>".encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Content-Type", "application/xml")
            self.send_header("x-ms-error-code", code)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(("status", "kind"), DIAGNOSES)
@pytest.mark.parametrize("provider", ["http", "s3", pytest.param("azure", marks=pytest.mark.services)])
def test_a_servers_answer_is_diagnosed(provider, status, kind, monkeypatch):
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    with server_that_answers(status, "BlobNotFound" * (provider == "azure" and status == 404)) as endpoint:
        url, options = {
            "http": (endpoint, None),
            "s3": ("s3://bucket", s3_options(endpoint)),
            "azure": ("az://bucket", azure_options(endpoint)),
        }[provider]
        if provider == "azure":
            monkeypatch.setattr(
                "azure.storage.blob._shared.policies.StorageRetryPolicy.increment", lambda *_, **__: False
            )
        if provider != "http":
            with pytest.raises(StorageError) as raised:
                Folder(url, options).read("a.csv")
            assert type(raised.value) is kind
        # Only a file that is really absent is bad input, for which a scheduler does not try again.
        for use in (dcomp.read, dcomp.TripletBoost.load, dcomp.Space.load):
            with pytest.raises(dcomp.DcompError) as raised:
                use(f"{url}/a.csv", storage_options=options)
            assert isinstance(raised.value, dcomp.InputError) == (status == 404)


@pytest.mark.services
@pytest.mark.parametrize(("status", "kind"), DIAGNOSES)
def test_the_errors_that_gcsfs_makes_of_an_answer_are_diagnosed(status, kind):
    from gcsfs.retry import validate_response

    with pytest.raises(StorageError) as raised, explained("read", "gs://bucket/a.csv"):
        validate_response(status, json.dumps({"error": {"code": status, "message": "No"}}), "bucket/a.csv")
    assert type(raised.value) is kind


def test_an_expired_token_is_named():
    with (
        server_that_answers(400, "ExpiredToken") as endpoint,
        pytest.raises(StorageError, match=r"credentials.* have expired"),
    ):
        Folder("s3://bucket", s3_options(endpoint)).read("a.csv")


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet"])
def test_a_failure_in_the_middle_of_a_file_is_not_called_damage(name, monkeypatch, tmp_path):
    content = FRAME.to_parquet() if name == "a.parquet" else gzip.compress(FRAME.to_csv(index=False).encode())
    url = f"memory://{tmp_path.name}/{name}"
    MemoryFileSystem().pipe_file(url, content)

    class Failing(io.BytesIO):
        def read(self, *_):
            raise OSError("Service Unavailable")

    monkeypatch.setattr(MemoryFileSystem, "_open", lambda *_, **__: Failing(content))
    with pytest.raises(StorageError, match=f"Cannot read .*{name}: Service Unavailable"):
        dcomp.read(url)


def test_a_folder_is_published_only_once_its_copies_are_made(monkeypatch, tmp_path):
    copy, timers = MemoryFileSystem.cp_file, []

    def copy_later(self, draft, final, **_):
        self.pipe_file(final, b"")
        timers.append(threading.Timer(0.2, copy, (self, draft, final)))
        timers[-1].start()

    monkeypatch.setattr(MemoryFileSystem, "cp_file", copy_later)
    table = dcomp.Comparisons.from_frame(FRAME, "triplet", npartitions=2)
    write_table(table, f"memory://{tmp_path.name}/rows/")
    assert len(timers) == 2
    assert rows_of(dcomp.read(f"memory://{tmp_path.name}/rows")) == Counter(ROWS)


@pytest.mark.services
def test_a_whole_job_on_azure_with_the_account_in_its_urls(disk, tmp_path):
    short = new_container(os.environ["DCOMP_TEST_AZURE_ENDPOINT"])
    # The connection string names the endpoint, so nothing is sent to the host in these URLs.
    place = Place(f"abfs://{short.url.removeprefix('az://')}@dummy.dfs.core.windows.net", short.options)
    picture = io.BytesIO()
    Image.fromarray(np.full((8, 8), 200, np.uint8)).save(picture, "PNG")
    results = []
    for each in (disk, place):
        put_two_groups(each, files=2)
        for item in dcomp.read(each / "in", storage_options=each.options).items:
            each.fs.pipe_file(each / f"images/{item}.png", picture.getvalue())
        steps = EVERY_STEP.replace('"labels.csv"', f"'{each / 'labels.csv'}'")
        steps += f"[[steps]]\nrun = 'report'\nname = 'pictures'\nimages = '{each / 'images'}'\n"
        job = Nightly(each, tmp_path / "job.toml").write(steps)
        assert [job.run().status for _ in range(2)] == ["published", "unchanged"]
        results.append(job.results)
    pages = [[each.pop(name) for name in sorted(each) if name.endswith(".html")] for each in results]
    assert results[0] == results[1]
    assert pages[0][0].count(b"data:image") == pages[1][0].count(b"data:image")
    assert len(pages[1][0]) > 0.9 * len(pages[0][0])
