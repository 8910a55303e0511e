"""Temporary folders that the workers can read and write."""

import contextlib
import os
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Self

import dask
import fsspec
from fsspec.implementations.local import LocalFileSystem

from dcomp.runtime.fence import Fence
from dcomp.runtime.tasks import current_client
from dcomp.storage.files import locate, replacing

# Whether the workers of each client see this machine's temporary folder.
_seen_by: dict[str, bool] = {}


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
            replacing(Path(path), durable=False) if local else self.fs.open(path, "wb") as file,
        ):
            yield file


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
            fs, parent = locate(location)
            super().__init__(fs, f"{parent.rstrip('/')}/dcomp-{uuid.uuid4().hex}")
        else:
            super().__init__(*locate(tempfile.mkdtemp(prefix="dcomp-")))


def _remove(fs: fsspec.AbstractFileSystem, path: str) -> None:
    # Files that are left over are no reason to fail finished work, or to hide another error.
    with contextlib.suppress(OSError):
        if isinstance(fs, LocalFileSystem):
            shutil.rmtree(path, ignore_errors=True)  # fsspec would take brackets in the path for a pattern.
        else:
            fs.invalidate_cache()
            fs.rm(path, recursive=True)


def workers_see_scratch() -> bool:
    """Whether a `Scratch()` would be visible to every worker."""
    client = current_client()
    if client is None or dask.config.get("dcomp.scratch", None):
        return True
    if client.id not in _seen_by:
        with Scratch() as probe:
            answers = client.run(os.path.isdir, probe.path, on_error="ignore")
        if not answers:
            return False
        _seen_by[client.id] = all(answers.values())
    return _seen_by[client.id]
