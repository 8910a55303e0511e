import gc
import os
import uuid

import dask
import fsspec
import numpy as np
import pytest

import dcomp
from dcomp.base.runtime.tasks import task
from dcomp.base.storage.files import locate, read_ranges, write_whole
from dcomp.base.storage.scratch import Scratch
from dcomp.base.storage.shared import Shared


@pytest.mark.parametrize("remote", [False, True])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(remote, tmp_path):
    folder = f"memory://{uuid.uuid4().hex}" if remote else tmp_path / "new"
    with write_whole(f"{folder}/out.csv") as file:
        file.write(b"old")

    def write_half():
        with write_whole(f"{folder}/out.csv") as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    filesystem, path = fsspec.url_to_fs(str(folder))
    assert [filesystem.cat(name) for name in filesystem.find(path)] == [b"old"]


def test_a_device_is_written_to_and_a_folder_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with write_whole(tmp_path / "pipe") as file:
        file.write(b"rows")
    assert os.read(reader, 9) == b"rows"
    os.close(reader)
    with pytest.raises(dcomp.InputError, match="is a folder"), write_whole(tmp_path):
        pass


def test_an_unknown_protocol_is_named():
    with pytest.raises(dcomp.InputError, match="nowhere"):
        locate("nowhere://bucket/file")


def test_scratch_removes_only_its_own_folder(tmp_path):
    (tmp_path / "mine").touch()
    with dask.config.set({"dcomp.scratch": str(tmp_path)}), Scratch() as scratch:
        scratch.fs.pipe(f"{scratch.path}/part", b"x")
        assert len(list(tmp_path.iterdir())) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_a_large_value_reaches_the_workers_through_scratch(client, tmp_path):
    with dask.config.set({"dcomp.scratch": str(tmp_path)}):
        total = task("sum", np.sum, Shared(np.ones(3_000_000), "ones").node())
    gc.collect()
    assert len(list(tmp_path.iterdir())) == 1
    assert total.compute() == 3_000_000
    del total
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("protocol", ["file", "memory"])
def test_ranges_are_read_in_the_order_asked(protocol, tmp_path):
    filesystem, path = locate(f"{protocol}://{tmp_path}/digits")
    with pytest.raises(FileNotFoundError):
        read_ranges(filesystem, path, [0], [1])
    filesystem.pipe_file(path, b"0123456789")
    assert read_ranges(filesystem, path, [7, 0, 4, 1], [10, 2, 4, 3]) == b"7890112"
    assert read_ranges(filesystem, path, [], []) == b""
