"""One task fails while another is writing, or is about to. Nothing may be left, then or later."""

import contextlib
import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import dask
import fsspec
import numpy as np
import pytest

import dcomp
from dcomp.base.runtime.fence import Fence
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.scratch import Scratch
from dcomp.data.io.writers import write_table
from dcomp.data.store.versions import Store
from dcomp.data.store.writer import Writer
from dcomp.data.table.cache import cache_blocks
from dcomp.data.table.graph import after


def wait_for(path):
    deadline = time.monotonic() + 60
    while not path.exists():
        assert time.monotonic() < deadline, f"{path.name} never happened"
        time.sleep(0.005)


@pytest.fixture(params=["threads", "cluster"])
def two_at_once(request):
    if request.param == "cluster":
        yield request.getfixturevalue("client")
    else:
        with dask.config.set(scheduler="threads", num_workers=2):
            yield None


def is_open(fence):
    with contextlib.suppress(dcomp.DcompError), fence.entered():
        return True
    return False


def test_a_write_under_way_ends_before_its_folder_is_removed(two_at_once, tmp_path):
    def write_slowly(files):
        with files.create("part") as file:
            (tmp_path / "writing").touch()
            while is_open(files.fence) and os.path.isdir(files.path):
                time.sleep(0.005)
            time.sleep(0.1)
            file.write(b"rows")
            (tmp_path / "folder was there").write_text(str(os.path.isdir(files.path)))

    def fail():
        wait_for(tmp_path / "writing")
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"), Scratch() as scratch:
        compute([task("write", write_slowly, scratch.files), task("fail", fail)])
    assert (tmp_path / "folder was there").read_text() == "True"
    assert not Path(scratch.path).exists()


def fail_or_be_late(signs, block):
    """The first of two blocks fails. The second goes on to be written only once the caller has cleaned up."""
    if 0 in block.codes[0]:
        wait_for(signs / "started")
        raise OSError("disk full")
    (signs / "started").touch()
    wait_for(signs / "cleaned up")
    return block


def fill_cache(table, url):
    with (
        dask.config.set({"dcomp.scratch": url}),
        cache_blocks(table, "hold", lambda block: {"codes": block.codes[0]}, n_bytes=1e18),
    ):
        pass


def export(table, url):
    write_table(table, f"{url}/out")


@pytest.mark.parametrize("write", [export, fill_cache, dcomp.ingest])
@pytest.mark.parametrize("protocol", ["file", "memory"])
def test_a_late_task_writes_nothing(write, protocol, tmp_path):
    """An object store has no folders whose absence would stop a write, and the store makes its own."""
    url = f"{protocol}://{tmp_path}/{uuid.uuid4().hex}"
    table = dcomp.Comparisons.from_array(np.arange(6).reshape(2, 3), "triplet", npartitions=2)
    filesystem, path = fsspec.url_to_fs(url)
    with ThreadPoolExecutor(2) as pool, dask.config.set(scheduler="threads", pool=pool):
        with pytest.raises(OSError, match="disk full"):
            write(after(table, partial(fail_or_be_late, tmp_path)), url)
        left = filesystem.find(path)
        (tmp_path / "cleaned up").touch()
    assert filesystem.find(path) == left
    assert [name.rpartition("/")[2] for name in left] in ([], ["dcomp-store.txt"])


def test_a_failed_store_writer_refuses_a_task_that_had_already_checked_on_it(tmp_path):
    store = Store(tmp_path)
    with pytest.raises(ZeroDivisionError), Writer(store, "append") as writer:
        writer.space.check_announced(), 1 / 0
    with pytest.raises(dcomp.DcompError, match="already failed"):
        writer.space.store.write(writer.new_name("data"), b"rows")
    assert not (tmp_path / "data").exists()
    store.write("data/of another writer", b"rows")


def test_a_closed_fence_holds_on_every_worker_and_stops_no_other(client):
    def enter(fence):
        with fence.entered():
            return "entered"

    closed = Fence()
    closed.close()
    refusals = client.run(enter, closed, on_error="return").values()
    assert [type(refusal) for refusal in refusals] == [dcomp.DcompError] * 2
    assert set(client.run(enter, Fence()).values()) == {"entered"}
