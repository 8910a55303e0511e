"""Places to keep a store, and answers to put in it."""

import base64
import contextlib
import os
import random
import select
import socket
import socketserver
import subprocess
import sys
import threading
import uuid
from collections import Counter
from dataclasses import dataclass
from urllib.parse import urlsplit

import fsspec
import pytest

import dcomp
from dcomp.base.runtime.tasks import compute
from dcomp.data.table.graph import map_blocks

KEY, SECRET = "dummy-access-key", "dummy-secret-for-tests"


@dataclass(frozen=True)
class Place:
    url: str
    options: dict | None = None

    def __truediv__(self, name):
        return f"{self.url}/{name}"

    @property
    def fs(self):
        fs = fsspec.url_to_fs(self.url, **(self.options or {"auto_mkdir": True}))[0]
        fs.invalidate_cache()
        return fs

    def put(self, name, content):
        """Write text, or rows of triplets under their header."""
        if not isinstance(content, str):
            content = "anchor,near,far\n" + "".join(",".join(row) + "\n" for row in content)
        self.fs.pipe_file(self / name, content.encode())
        return self / name

    def files(self, name):
        root = self.fs._strip_protocol(self / name)
        found = [path for path, info in self.fs.find(root, detail=True).items() if info["type"] == "file"]
        return {path.removeprefix(f"{root}/") for path in found if path != root and not path.endswith("/")}

    def copy(self, store, to):
        """Quicker than making the same store again."""
        fs = self.fs
        fs.pipe({self / f"{to}/{name}": fs.cat_file(self / f"{store}/{name}") for name in self.files(store)})
        return to

    def ingest(self, sources, store="store", **options):
        return dcomp.ingest(sources, self / store, storage_options=self.options, **options)

    def vacuum(self, store="store", **options):
        return dcomp.vacuum(self / store, storage_options=self.options, **options)

    def read(self, store="store", **options):
        return dcomp.read(self / store, storage_options=self.options, **options)

    def rows(self, store="store", **options):
        return rows_of(self.read(store, **options))


def rows_of(table):
    """How often the table has each row of ids, as text."""

    names = [str(item) for item in table.items]
    blocks = compute(map_blocks(table, "load-rows", lambda block: block))
    return Counter(
        tuple(names[code] for code in row) for block in blocks for row in zip(*block.codes, strict=True)
    )


def triplets(seed, prefix="item", rows=30):
    """Rows that mix some ids of their own with some that all share."""
    ids = [f"{prefix}{number}" for number in range(5)] + [f"shared{number}" for number in range(3)]
    chooser = random.Random(seed)
    return [tuple(chooser.sample(ids, 3)) for _ in range(rows)]


@contextlib.contextmanager
def moto_server():
    script = os.path.join(os.path.dirname(__file__), "s3_server.py")
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}", process
        finally:
            process.kill()


def s3_options(endpoint, retries=False):
    """A test of a fault need not wait for the client's retries.

    A real server needs them, as it does for users: it may answer any request with a passing error 500.
    """
    options = {"endpoint_url": endpoint, "key": KEY, "secret": SECRET}
    return options if retries else options | {"config_kwargs": {"retries": {"max_attempts": 0}}}


def new_bucket(endpoint, prefix="bucket"):
    place = Place(f"s3://{prefix}-{uuid.uuid4().hex[:12]}", s3_options(endpoint))
    place.fs.mkdir(place.url)
    return place


def seaweedfs_bucket():
    """The one bucket that all tests share, which the deployment files name too.

    SeaweedFS makes a bucket's volumes at its first write, and forgets them if a heartbeat crosses that moment.
    The write then fails, so .ci/services gets it over with before any test runs.
    """
    return Place("s3://dcomp", s3_options(os.environ["DCOMP_TEST_S3_ENDPOINT"], retries=True))


def azure_options(endpoint):
    key = base64.b64encode(SECRET.encode()).decode()
    settings = (
        f"DefaultEndpointsProtocol=http;AccountName=dummy;AccountKey={key};BlobEndpoint={endpoint}/dummy;"
    )
    return {"connection_string": settings}


def new_container(endpoint):
    place = Place(f"az://container-{uuid.uuid4().hex[:12]}", azure_options(endpoint))
    place.fs.mkdir(place.url)
    return place


@pytest.fixture(scope="session")
def moto():
    with moto_server() as (endpoint, _):
        yield endpoint


@pytest.fixture
def disk(tmp_path):
    return Place(str(tmp_path))


ON_SEAWEEDFS = pytest.param("seaweedfs", marks=pytest.mark.services)
ON_AZURITE = pytest.param("azurite", marks=pytest.mark.services)
DISK_AND_S3 = ["disk", pytest.param("moto", marks=pytest.mark.slow), ON_SEAWEEDFS]
EVERYWHERE = [*DISK_AND_S3, ON_AZURITE]


@pytest.fixture(params=["disk", "moto", ON_SEAWEEDFS, ON_AZURITE])
def place(request):
    if request.param == "disk":
        return request.getfixturevalue("disk")
    if request.param == "azurite":
        return new_container(os.environ["DCOMP_TEST_AZURE_ENDPOINT"])
    if request.param == "moto":
        return new_bucket(request.getfixturevalue("moto"))
    bucket = seaweedfs_bucket()
    return Place(bucket / f"test-{uuid.uuid4().hex[:12]}", bucket.options)


@contextlib.contextmanager
def relay(endpoint):
    """Another address for a server, and a function that makes it go away while the data stay."""

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", urlsplit(endpoint).port)) as upstream:
                peer = {self.request: upstream, upstream: self.request}
                while not gone.is_set():
                    for ready in select.select(list(peer), [], [], 0.01)[0]:
                        if not (data := ready.recv(65536)):
                            return
                        peer[ready].sendall(data)

    def cut():
        gone.set()
        server.shutdown()
        server.server_close()

    gone, server = threading.Event(), socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    try:
        yield f"http://127.0.0.1:{server.server_address[1]}", cut
    finally:
        cut()
