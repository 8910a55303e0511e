"""Temporary folders that the workers can read and write."""

import contextlib
import os
import pickle
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Self

import cloudpickle
import dask
import fsspec
from fsspec.implementations.local import LocalFileSystem
from fsspec.spec import AbstractBufferedFile

from dcomp.base.runtime.fence import Fence
from dcomp.base.runtime.resources import workers_of
from dcomp.base.runtime.tasks import current_client
from dcomp.base.storage.failures import StorageError, explained, is_lasting, is_storage_failure
from dcomp.base.storage.files import StorageOptions, locate, replacing
from dcomp.base.storage.redaction import redact
from dcomp.errors import DcompError, InputError, name_some

_OPTIONS = "dcomp.scratch-options"

# For each client and scratch location, whether each worker sees it.
_seen_by: dict[tuple[str, str], dict[str, bool]] = {}
_in_use: "weakref.WeakSet[Scratch]" = weakref.WeakSet()


class TemporaryFiles:
    """What a task needs in order to write in a `TemporaryFolder`. It does not keep the folder alive."""

    def __init__(self, fs: fsspec.AbstractFileSystem, path: str) -> None:
        self.fs, self.path, self.fence = fs, path, Fence()

    @contextlib.contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        """A binary file that appears whole, so a task that Dask runs twice never cuts it short."""
        path, local = f"{self.path}/{name}", isinstance(self.fs, LocalFileSystem)
        with (
            self.fence.entered(),
            replacing(Path(path), durable=False) if local else _uploading(self.fs, path) as file,
        ):
            yield file


@contextlib.contextmanager
def _uploading(fs: fsspec.AbstractFileSystem, path: str) -> Iterator[IO[bytes]]:
    """Closing a file completes its upload, even after an error. A local draft might not fit on the disk."""
    with fs.open(path, "wb") as file:
        try:
            yield file
        except BaseException:
            if isinstance(file, AbstractBufferedFile):
                file.closed = True
                # The first error is the one to tell.
                with contextlib.suppress(Exception):
                    file.discard()
            raise


def check_whole(path: str, n_read: int, n_written: int) -> None:
    """Refuse the bytes of a scratch file, or of some ranges in it, if there are fewer than were written."""
    if n_read < n_written:
        raise StorageError(
            f"The scratch file {path} was cut off: it gave {n_read:,} of {n_written:,} bytes. Check that the "
            "scratch space has room, and that nothing clears it while work runs. Then run it again."
        )


class TemporaryFolder:
    """A new folder that tasks write in through `files`.

    It is removed by `close`, at the end of a `with` block, when this object is dropped, or when Python exits.
    Run the tasks inside a `with` block: after an error, it stops their writes before it removes the folder.
    """

    def __init__(self, fs: fsspec.AbstractFileSystem, path: str) -> None:
        self.fs, self.path = fs, path
        self.files = TemporaryFiles(fs, path)
        # On an object store there are no folders, and this call would create a missing bucket.
        if isinstance(fs, LocalFileSystem):
            os.makedirs(path, exist_ok=True)
        self.close = weakref.finalize(self, _remove, fs, path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self.files.fence.close()
        self.close()


class Scratch(TemporaryFolder):
    """A temporary folder under Dask's setting `dcomp.scratch`, or else in the system's temporary folder."""

    def __init__(self) -> None:
        if location := dask.config.get("dcomp.scratch", None):
            fs, parent = locate(location, dask.config.get(_OPTIONS, None))
            super().__init__(fs, f"{parent.rstrip('/')}/dcomp-{uuid.uuid4().hex}")
        else:
            super().__init__(*locate(tempfile.mkdtemp(prefix="dcomp-")))
        _in_use.add(self)


def scratch_options(storage_options: StorageOptions, *, like: str) -> contextlib.AbstractContextManager[Any]:
    """Let scratch space use the options that were given for the URL `like`, if it is on the same kind of storage."""
    location = os.fspath(dask.config.get("dcomp.scratch", None) or "")
    applies = storage_options and "://" in location and "://" in like and _driver(location) is _driver(like)
    return dask.config.set({_OPTIONS: storage_options} if applies else {})


def _driver(url: str) -> Any:
    return fsspec.get_filesystem_class(url.partition("://")[0].rpartition("::")[2])


def _remove(fs: fsspec.AbstractFileSystem, path: str) -> None:
    # Files that are left over are no reason to fail finished work, or to hide another error.
    with contextlib.suppress(StorageError), explained("remove", path):
        if isinstance(fs, LocalFileSystem):
            shutil.rmtree(path, ignore_errors=True)
            return
        # fsspec's `rm` would take brackets in the path for a pattern.
        fs.invalidate_cache()
        for file in fs.find(path):
            fs.rm_file(file)


def workers_see_scratch() -> bool:
    """Whether a `Scratch()` would be visible to every worker. It is an error if one that was named is not."""
    client = current_client()
    if client is None:
        return True
    location = dask.config.get("dcomp.scratch", None)
    seen, workers = _seen_by.setdefault((client.id, str(location)), {}), workers_of(client)
    if new := sorted(workers.keys() - seen.keys()):
        with Scratch() as probe:
            with explained("write in the scratch space", str(location or probe.path)):
                probe.fs.pipe_file(f"{probe.path}/probe", b"")
            # As bytes, because a worker that lacks the storage's library or settings must get to say so.
            seen |= client.run(_sees, cloudpickle.dumps(probe.fs), probe.path, workers=new, on_error="ignore")
    blind = [worker for worker in workers if seen.get(worker) is False]
    if blind and location:
        raise InputError(
            f"The workers {name_some(blind, 3)} cannot read the scratch space {redact(str(location))}. Give them "
            "its disk or its credentials, or name another place with `scratch=`."
        )
    return not blind


def check_scratch_in_use() -> None:
    """For when workers have joined: they too must see what the others were given in scratch space."""
    if any(each.close.alive for each in list(_in_use)) and not workers_see_scratch():
        raise DcompError(
            "A worker that joined late cannot see this machine's temporary folder, which the others could. "
            "Name a place that all workers see with `scratch=`, and run it again."
        )


def _sees(pickled_fs: bytes, folder: str) -> bool:
    try:
        pickle.loads(pickled_fs).cat_file(f"{folder}/probe")
    except Exception as error:
        # A server that is briefly down says nothing about this worker.
        if is_storage_failure(error) and not is_lasting(error):
            raise
        return False
    return True
