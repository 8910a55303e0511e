"""A folder or bucket prefix, with the few operations that stores and published results rely on."""

import contextlib
import copy
import errno
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem

from dcomp.errors import DcompError, InputError, warn
from dcomp.runtime.fence import Fence
from dcomp.storage.files import StorageOptions, Url, draft_name, locate, replacing
from dcomp.storage.redaction import redact

# Elsewhere fsspec checks that a file is absent and then writes it, which two writers can both do.
_EXCLUSIVE_PROTOCOLS = {"file", "memory", "s3", "gcs", "abfs"}
# Their errors share no base class.
_PROVIDERS = {"aiobotocore", "aiohttp", "azure", "botocore", "fsspec", "gcsfs", "google"}
_CREATE_ATTEMPTS = 4


class StorageError(DcompError):
    """The disk or the object store refused or failed."""


class DeniedError(StorageError):
    """The credentials do not allow it."""


class MissingFileError(StorageError):
    """A file, or the bucket that should hold it, is not there."""


@contextlib.contextmanager
def explained(action: str, url: str, storage_options: StorageOptions = None) -> Iterator[None]:
    """Turn a failure of the storage into an error that says what to check."""
    try:
        yield
    except Exception as error:
        library = type(error).__module__.partition(".")[0]
        if not (isinstance(error, OSError) or library in _PROVIDERS) or library == "distributed":
            raise
        kind, advice = StorageError, "Check the address, the credentials and that the storage is up."
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            kind, advice = MissingFileError, "Check the address, and that the bucket exists."
        elif isinstance(error, PermissionError):
            kind, advice = DeniedError, "Check the credentials and their permissions."
        elif getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            advice = "Free some space, and run it again."
        cause = str(getattr(error, "strerror", None) or error).rstrip(".") or type(error).__name__
        # The original is not chained, because its text may hold a signed URL.
        raise kind(redact(f"Cannot {action} {url}: {cause}. {advice}", storage_options)) from None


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

    def create(self, name: str, data: bytes, *, drafts: str) -> bool:
        """Write a file unless it exists, and say whether it now holds `data`, which must be unique.

        On a local disk the file is first written in the subfolder `drafts`.
        """
        for attempt in range(_CREATE_ATTEMPTS):
            try:
                self._create(name, data, drafts)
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

    def _create(self, name: str, data: bytes, drafts: str) -> None:
        target = f"{self.path}/{name}"
        with self._explained("create", name):
            if not self.local:
                self.fs.pipe_file(target, data, mode="create")
                return
            draft = f"{drafts}/{draft_name()}"
            self.write(draft, data)
            try:
                Path(target).parent.mkdir(exist_ok=True)
                os.link(f"{self.path}/{draft}", target)
            finally:
                Path(self.path, draft).unlink(missing_ok=True)
            self._sync_folders(name)

    def check_exclusive(self, name: str, data: bytes, *, drafts: str) -> None:
        """Warn if the storage lets a file be created twice. `name` exists, and holds `data`."""
        if self.local:
            return
        protocols = {self.fs.protocol} if isinstance(self.fs.protocol, str) else set(self.fs.protocol)
        if protocols & _EXCLUSIVE_PROTOCOLS:
            try:
                self._create(name, data, drafts)
            except StorageError:
                return
        warn(
            f"The storage at {self} cannot create a file exclusively, so two writers at once could "
            "lose each other's work. Let only one write at a time."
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
        paths = [f"{self.path}/{name}" for name in names]
        with self._explained("remove files from", ""):
            if self.local:
                for path in map(Path, paths):
                    path.unlink(missing_ok=True)
            elif paths:
                with contextlib.suppress(FileNotFoundError):
                    self.fs.rm(paths)

    def remove_empty(self, name: str) -> None:
        """Remove a subfolder of a local disk, if nothing is in it."""
        if self.local:
            with contextlib.suppress(OSError):
                Path(self.path, name).rmdir()
