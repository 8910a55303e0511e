"""A scratch file that was cut off is never read as whole."""

import gzip
import os
from pathlib import Path

import dask
import numpy as np
import pytest

import dcomp
from dcomp.base.storage.failures import StorageError
from dcomp.base.storage.scratch import Scratch
from dcomp.base.storage.shared import _spill
from dcomp.data.io import input_file
from dcomp.data.table.cache import _StoredPiece
from tests.store.places import disk, moto, place

__all__ = ["disk", "moto", "place"]


@pytest.mark.parametrize("n_bytes", [10, 6 * 2**20])
def test_a_write_that_fails_leaves_no_file_and_spares_an_earlier_one(place, n_bytes):
    def fail_midway(name):
        with scratch.files.create(name) as file:
            file.blocksize = 5 * 2**20  # The larger write then starts an upload in parts.
            file.write(bytes(n_bytes))
            raise ZeroDivisionError

    with dask.config.set({"dcomp.scratch": place / "scratch", "dcomp.scratch-options": place.options}):
        scratch = Scratch()
    with scratch:
        with scratch.files.create("twice") as file:
            file.write(b"whole")
        for name in ("twice", "once"):
            with pytest.raises(ZeroDivisionError):
                fail_midway(name)
        scratch.fs.invalidate_cache()
        assert scratch.fs.find(scratch.path) == [f"{scratch.path}/twice"]
        assert scratch.fs.cat_file(f"{scratch.path}/twice") == b"whole"


@pytest.mark.parametrize("size", [0, 48, 159])
def test_arrays_that_were_cut_off_are_refused(size):
    with Scratch() as scratch:
        piece = _StoredPiece({"rows": np.arange(20).reshape(10, 2)}, scratch.files)
        os.truncate(*Path(scratch.path).iterdir(), size)
        with pytest.raises(StorageError, match=f"cut off: it gave {size} of 160 bytes"):
            piece["rows"]
        with pytest.raises(StorageError, match="cut off"):
            piece.ranges("rows", np.array([0, 8]), np.array([1, 10]))


@pytest.mark.parametrize("size", [0, 100, 500_000])
def test_a_shared_value_that_was_cut_off_is_refused(size):
    load = _spill(np.arange(100_000))
    assert load()[-1] == 99_999
    os.truncate(load.path, size)
    with pytest.raises(StorageError, match="cut off"):
        load()


def test_an_unpacked_copy_that_was_cut_off_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("dcomp.data.io.input_file.IN_MEMORY_BYTES", 10)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"anchor,near,far\n" + b"1,2,3\n" * 100))
    unpack = input_file.unpack

    def unpack_and_cut(*arguments):
        copy = unpack(*arguments)
        os.truncate(copy.path, copy.size - 60)
        return copy

    monkeypatch.setattr(input_file, "unpack", unpack_and_cut)
    with pytest.raises(dcomp.DcompError, match="changed while it was being read"):
        dcomp.read(tmp_path / "a.csv.gz").to_array()
