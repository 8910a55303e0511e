"""A folder or bucket prefix, with the few operations that stores and published results rely on."""

import contextlib
import copy
import errno
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self, TypeVar

import dask
import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem

from dcomp.base.runtime.fence import Fence
from dcomp.base.storage.failures import (
    ExistsError,
    MissingFileError,
    StorageError,
    UnsupportedError,
    explained,
)
from dcomp.base.storage.files import StorageOptions, Url, draft_name, locate, replacing
from dcomp.base.storage.redaction import redact
from dcomp.errors import InputError

# Elsewhere fsspec checks that a file is absent and then writes it, which two writers can both do.
_EXCLUSIVE_PROTOCOLS = {"file", "memory", "s3", "gcs", "abfs"}
_CREATE_ATTEMPTS = 4
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EINVAL)
_REQUESTS_AT_ONCE = 16
_IF_ALONE = (
    "If only one program ever writes here at a time, state that with the environment variable "
    "DASK_DCOMP__SINGLE_WRITER=true, or Dask's setting dcomp.single-writer."
)

Given = TypeVar("Given")
Found = TypeVar("Found")


def side_by_side(request: Callable[[Given], Found], arguments: Iterable[Given]) -> list[Found]:
    """Make small requests several at a time, since each mostly waits for the server."""
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(request, arguments))


def _has_single_writer() -> bool:
    # As text, because not every Dask turns "false" in an environment variable into False.
    return str(dask.config.get("dcomp.single-writer", False)).lower() in ("true", "1")


class Folder:
    """Names are relative to the folder. Listings are never cached, and no bucket is ever created."""

    def __init__(self, url: Url, storage_options: StorageOptions = None) -> None:
        self.storage_options = storage_options
        with explained("open", os.fspath(url), storage_options):
            self.fs, path = locate(url, storage_options)
        self.local = isinstance(self.fs, LocalFileSystem)
        self.path = path.rstrip("/")
        self.url = self.path if self.local else os.fspath(url).rstrip("/")
        self.fence = Fence()

    def with_own_fence(self) -> Self:
        """The same folder, for writes that can be stopped without stopping anyone else's."""
        same = copy.copy(self)
        same.fence = Fence()
        return same

    def __str__(self) -> str:
        return redact(self.url)

    def __repr__(self) -> str:
        return f"Folder({str(self)!r})"

    def _explained(self, action: str, name: str) -> contextlib.AbstractContextManager[None]:
        return explained(action, f"{self.url}/{name}".rstrip("/"), self.storage_options)

    def read(self, name: str) -> bytes:
        with self._explained("read", name):
            # Even for a read, s3fs would trust an earlier listing that the file was not in.
            self.fs.invalidate_cache(f"{self.path}/{name}")
            return bytes(self.fs.cat_file(f"{self.path}/{name}"))

    def buffer(self, name: str) -> pa.Buffer:
        """A file that never changes. A local one is mapped, so unused columns cost nothing."""
        if not self.local:
            return pa.py_buffer(self.read(name))
        with self._explained("read", name), pa.memory_map(f"{self.path}/{name}") as file:
            return file.read_buffer()

    def holds(self, name: str) -> bool:
        """Whether a small file is there. Unlike fsspec's `exists`, this hides no failure."""
        try:
            self.read(name)
        except MissingFileError:
            return False
        return True

    def children(self, name: str = "") -> list[str]:
        """The last parts of the names directly inside a subfolder."""
        path = f"{self.path}/{name}".rstrip("/")
        with self._explained("list", name), contextlib.suppress(FileNotFoundError):
            self.fs.invalidate_cache(path)
            if self.local and os.path.isfile(self.path):
                raise InputError(f"{self} is a file, and a store or an output is a folder.")
            if self.local:
                return os.listdir(path)
            found = [child.rstrip("/") for child in self.fs.ls(path, detail=False)]
            return [child.rpartition("/")[2] for child in found if child != path]
        return []

    def sizes(self, name: str) -> dict[str, int]:
        """The bytes of every file under a subfolder."""
        with self._explained("list", name):
            self.fs.invalidate_cache()
            if self.local:
                return dict(self._local_sizes(name))
            found = self.fs.find(f"{self.path}/{name}", detail=True)
        # Some servers, and the providers' consoles, keep an empty object for each folder.
        return {
            path[len(self.path) + 1 :]: int(info["size"])
            for path, info in found.items()
            if info["type"] == "file" and path.startswith(f"{self.path}/{name}/") and not path.endswith("/")
        }

    def _local_sizes(self, name: str) -> Iterator[tuple[str, int]]:
        for folder, _, files in os.walk(f"{self.path}/{name}"):
            for path in (Path(folder, file) for file in files):
                # Its writer may be removing it.
                with contextlib.suppress(FileNotFoundError):
                    yield path.relative_to(self.path).as_posix(), path.stat().st_size

    def write(self, name: str, data: bytes | pa.Buffer, *, durable: bool = True) -> None:
        """Write a file whole. Unless it is `durable`, a power cut may lose it."""
        path = Path(f"{self.path}/{name}")
        with self._explained("write", name), self.fence.entered():
            if not self.local:
                self.fs.pipe_file(f"{self.path}/{name}", bytes(data))
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            if not len(data):
                path.touch()
                return
            with replacing(path, durable=durable) as file:
                file.write(data)
            if durable:
                self._sync_folders(name)

    def create(self, name: str, data: bytes, *, drafts: str, provided: str | None = None) -> bool:
        """Write a file unless it exists, and say whether it now holds `data`, which must be unique.

        On a local disk the file is first written in the subfolder `drafts`. It goes no further unless
        the file `provided` exists then. So whoever removes that file, and then the drafts, has stopped it.
        """
        if _has_single_writer() and self.holds(name):
            return self.read(name) == data
        for attempt in range(_CREATE_ATTEMPTS):
            try:
                self._create(name, data, drafts, provided)
            except StorageError:
                # Servers report a lost race in different ways, and a request that was sent twice
                # loses against itself. Only the file tells.
                with contextlib.suppress(MissingFileError):
                    return self.read(name) == data
                if self.local or attempt == _CREATE_ATTEMPTS - 1:
                    raise
                time.sleep(0.1 * 2**attempt)  # S3 also refuses while a rival's write is under way.
            else:
                break
        return True

    def _create(self, name: str, data: bytes, drafts: str, provided: str | None = None) -> None:
        target = f"{self.path}/{name}"
        with self._explained("create", name):
            if not self.local:
                self._put_new(name, data)
                return
            draft = f"{drafts}/{draft_name()}"
            self.write(draft, data)
            try:
                if provided:
                    Path(self.path, provided).stat()
                Path(target).parent.mkdir(exist_ok=True)
                self._link(f"{self.path}/{draft}", target)
            finally:
                Path(self.path, draft).unlink(missing_ok=True)
            self._sync_folders(name)

    def _put_new(self, name: str, data: bytes) -> None:
        try:
            with self._explained("create", name):
                self.fs.pipe_file(f"{self.path}/{name}", data, mode="create")
        except UnsupportedError:
            if not _has_single_writer():
                raise
            self.write(name, data)

    def _link(self, draft: str, target: str) -> None:
        try:
            os.link(draft, target)
        except OSError as error:
            if error.errno not in _NO_HARD_LINKS:
                raise
            if not _has_single_writer():
                raise InputError(
                    f"{self} is on a disk without hard links ({error.strerror}), so two writers at once could "
                    "lose each other's work. For a mounted bucket, give its URL. Otherwise choose another disk. "
                    f"{_IF_ALONE}"
                ) from None
            os.replace(draft, target)

    def check_exclusive(self, name: str, data: bytes, *, drafts: str) -> None:
        """Refuse storage that cannot create a file exclusively, unless it has a single writer.

        `name` exists, and holds `data`.
        """
        if _has_single_writer():
            return
        if self.local:
            probe = f"{drafts}/{draft_name()}"
            self.write(probe, b"")
            try:
                with self._explained("link", probe):
                    self._link(f"{self.path}/{probe}", f"{self.path}/{probe}.link")
            finally:
                self.remove([probe, f"{probe}.link"])
            return
        protocols = {self.fs.protocol} if isinstance(self.fs.protocol, str) else set(self.fs.protocol)
        found = "its protocol has no way to ask for that"
        if protocols & _EXCLUSIVE_PROTOCOLS:
            try:
                # Twice, because a rival may just have removed the file.
                self._create(name, data, drafts)
                self._create(name, data, drafts)
                found = "it ignored the condition"
            except ExistsError:
                return
            except UnsupportedError:
                found = "it does not take a conditional write"
        raise InputError(
            f"The storage at {self} cannot refuse to overwrite a file: {found}. Two writers at once could lose "
            f"each other's work, so choose other storage. {_IF_ALONE}"
        )

    def _sync_folders(self, name: str) -> None:
        """Make the file's name last, as its content does. Windows has no such call."""
        for parent in Path(name).parents if os.name == "posix" else ():
            descriptor = os.open(Path(self.path, parent), os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def remove(self, names: Iterable[str]) -> None:
        """Remove files that may be gone already."""
        # One by one, because fsspec's `rm` takes brackets for a pattern, and on S3 hides a refusal.
        if self.local:
            for name in names:
                self._remove(name)
        else:
            side_by_side(self._remove, names)

    def _remove(self, name: str) -> None:
        with contextlib.suppress(MissingFileError), self._explained("remove", name):
            self.fs.rm_file(f"{self.path}/{name}")

    def remove_empty(self, name: str) -> None:
        """Remove a subfolder of a local disk, if nothing is in it."""
        if self.local:
            with contextlib.suppress(OSError):
                Path(self.path, name).rmdir()
