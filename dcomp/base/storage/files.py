"""Finding files through fsspec, reading parts of them, and writing them whole or not at all."""

import contextlib
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from dcomp.base.storage.permissions import permissions_for, remembering
from dcomp.errors import DcompError, InputError, how_to_install

Url = str | os.PathLike[str]
StorageOptions = Mapping[str, Any] | None

_EXTRAS = {
    "s3": "s3",
    "s3a": "s3",
    "gs": "gcs",
    "gcs": "gcs",
    "az": "azure",
    "abfs": "azure",
    "abfss": "azure",
}


def locate(url: Url, storage_options: StorageOptions = None) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system that holds a path or URL, and the path within it."""
    address = os.fspath(url)
    try:
        filesystem, path = fsspec.core.url_to_fs(address, **(storage_options or {}))
    except ImportError as error:
        extra = _EXTRAS.get(address.partition("://")[0])
        raise DcompError(
            f"This needs the {extra} extra. {how_to_install(extra)}" if extra else str(error)
        ) from error
    except ValueError as error:
        raise InputError(f"Cannot open this address: {error}.") from error
    return filesystem, path


def address_of(path: str, filesystem: fsspec.AbstractFileSystem, source: str) -> str:
    """The address of another path on the file system that `source` led to."""
    if isinstance(filesystem, LocalFileSystem):
        return path
    first, chained, rest = source.partition("::")
    scheme, _, location = first.partition("://")
    host = location.partition("/")[0]
    if "abfs" in filesystem.protocol and "@" in host:
        # In container@account, the container is also the first part of every path.
        return f"{scheme}://{host}/{path.partition('/')[2]}{chained}{rest}"
    # File systems such as sftp and hdfs leave the host out of their paths, and buckets may have a prefix.
    own = fsspec.core.strip_protocol(first).strip("/")
    return f"{scheme}://{location.rstrip('/').removesuffix(own)}{path.lstrip('/')}{chained}{rest}"


def read_ranges(
    filesystem: fsspec.AbstractFileSystem, path: str, starts: Sequence[int], ends: Sequence[int]
) -> bytes:
    """The bytes from each start to its end, joined."""
    if isinstance(filesystem, LocalFileSystem):
        # fsspec would open the file again for every range, and most ranges are a few bytes.
        pieces = []
        with open(path, "rb") as file:
            for start, end in zip(starts, ends, strict=True):
                file.seek(start)
                pieces.append(file.read(end - start))
        return b"".join(pieces)
    pieces = filesystem.cat_ranges([path] * len(starts), list(starts), list(ends)) if starts else []
    for piece in pieces:
        # Asynchronous file systems return their errors, whatever they are told.
        if isinstance(piece, Exception):
            raise piece
    return b"".join(pieces)


@contextlib.contextmanager
def write_whole(url: Url, storage_options: StorageOptions = None) -> Iterator[IO[bytes]]:
    """A binary file that replaces `url` only if the block ends without an error."""
    filesystem, path = locate(url, storage_options)
    if not isinstance(filesystem, LocalFileSystem):
        # An object appears only when its upload completes.
        with tempfile.TemporaryDirectory(prefix="dcomp-") as folder:
            draft = Path(folder, "upload")
            with draft.open("wb") as file:
                yield file
            filesystem.put_file(str(draft), path)
        return

    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(f"{url} is a folder. Name a file to write.")
    if target.exists() and not target.is_file():
        # A pipe or a device must be written to, not replaced.
        with open(path, "wb") as stream:
            yield stream
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as file:
        yield file


def rewriting(
    folder: Url, names: Iterable[str], storage_options: StorageOptions = None
) -> contextlib.AbstractContextManager[None]:
    """Keep the permissions of a result's files, of which some are removed before they are written again."""
    filesystem, path = locate(folder, storage_options)
    return remembering(Path(path, name) for name in names if isinstance(filesystem, LocalFileSystem))


def draft_name() -> str:
    """A new name for a file or folder that is still being written. Readers pass over such hidden names."""
    return f".{uuid.uuid4().hex}.part"


@contextlib.contextmanager
def replacing(target: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """A draft on a local disk, which is renamed to `target` if the block ends without an error.

    It has the target's permissions before it has any content. Unless it is `durable`, a power cut may lose that.
    """
    draft, permissions = target.with_name(draft_name()), permissions_for(target)
    mode = permissions.mode & 0o700 if permissions else 0o666
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as created:
            if permissions:
                permissions.give_to(created.fileno())
            # A second handle, because a writer may close the one that it is given.
            with open(os.dup(created.fileno()), "wb") as file:
                yield file
            if durable:
                os.fsync(created.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
