"""Knowing a file by its content, without reading it again while it stays untouched."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import dask
from dask.delayed import Delayed
from fsspec.implementations.local import LocalFileSystem

from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.failures import explained
from dcomp.base.storage.redaction import without_credentials
from dcomp.data.io.input_file import InputFile
from dcomp.data.io.sending import workers_without
from dcomp.data.store.folder import side_by_side
from dcomp.errors import DcompError

# Part of the format. Blocks are hashed apart, so that the workers can share one large file.
HASH_BLOCK = 64 * 2**20
_READ_SIZE = 2**20
# What local disks, S3, Google Cloud Storage, Azure and web servers say of a file's last change.
_CHANGE_MARKS = ("mtime", "created", "ETag", "etag", "generation", "Last-Modified")
_HALF = 32
_WHERE = " where "


@dataclass(frozen=True)
class Fingerprint:
    """`url` names the file in manifests and messages. `stamp` changes whenever the content may have."""

    file: InputFile = field(compare=False, repr=False)
    url: str
    size: int | None
    stamp: str | None
    id: str = ""

    @property
    def depth(self) -> int:
        """The steps from the folder whose log lists it down to the file, or 0."""
        return self.file.url.count("/") - self.file.logged.rstrip("/").count("/") if self.file.logged else 0


def fingerprint(
    files: Iterable[InputFile],
    known: Mapping[tuple[str | None, str | None], str],
    conditions: Iterable[object] = (),
    recorded_as: Callable[[str], str] = str,
) -> list[Fingerprint]:
    """Identify files, an archive as one. `known` gives the ids of those seen before, by URL and stamp.

    `recorded_as` gives a URL as `known` has it. Other `conditions` take other rows from a file, so they
    count as part of its stamp and its content.
    """
    found = _look_at_all({file.url: file for file in files}.values())
    tail = []
    if written := sorted(set(map(str, conditions))):
        tail = [hashlib.sha256("\n".join(written).encode()).digest()]
        found = [
            replace(each, stamp=each.stamp and f"{each.stamp}{_WHERE}{tail[0].hex()[:16]}") for each in found
        ]
    ids = {each.url: known.get((recorded_as(each.url), each.stamp)) if each.stamp else None for each in found}
    digests = {each.url: _hash_tasks(each) for each in found if ids[each.url] is None}
    local = [
        each.file.path for each in found if each.url in digests and isinstance(each.file.fs, LocalFileSystem)
    ]
    with dask.config.set({"scheduler": "threads"} if local and workers_without(local) else {}):
        hashed = dict(zip(digests, compute(list(digests.values()), "Hashing"), strict=True))
    return [replace(each, id=ids[each.url] or content_id(hashed[each.url] + tail)) for each in found]


def own_id(file: Fingerprint) -> str:
    """An id for a file that has another's bytes, but perhaps other answers."""
    return content_id([file.id.encode(), file.url.encode(errors="surrogatepass")])[:_HALF] + file.id[_HALF:]


def same_content(one: str, other: str) -> bool:
    return one[_HALF:] == other[_HALF:]


def content_id(digests: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(digests)).hexdigest()


def check_unchanged(files: Sequence[Fingerprint]) -> None:
    """The rows that were read must be those that were hashed."""
    for before, now in zip(files, _look_at_all(each.file for each in files), strict=True):
        if (now.size, now.stamp) != (before.size, before.stamp and before.stamp.partition(_WHERE)[0]):
            raise DcompError(
                f"{before.url} changed while it was being read. Run it again once the file is complete."
            )


def _look_at_all(files: Iterable[InputFile]) -> list[Fingerprint]:
    return side_by_side(_look_at, files)


def _look_at(file: InputFile) -> Fingerprint:
    with explained("read", file.url):
        file.fs.invalidate_cache(file.path)
        info = file.fs.info(file.path)
    url, query = without_credentials(file.url), file.url.partition("?")[2]
    if query and "?" not in url:
        # The query may be a signature, but it may also be all that tells two exports apart.
        url += "?" + hashlib.sha256(query.encode()).hexdigest()[:16]
    marks = [str(info[name]).strip('"') for name in _CHANGE_MARKS if info.get(name)]
    return Fingerprint(file, url, info["size"], " ".join([str(info["size"]), *marks]) if marks else None)


def _hash_tasks(found: Fingerprint) -> list[Delayed]:
    if found.file.streamed or not found.size:
        return [task("hash-source", partial(_hash_blocks, found.file, 0, None))]
    starts = range(0, found.size, HASH_BLOCK)
    return [task("hash-source", partial(_hash_blocks, found.file, start, 1)) for start in starts]


def _hash_blocks(file: InputFile, start: int, n_blocks: int | None) -> bytes:
    """The digests of so many blocks, or of all to the end."""
    digests: list[bytes] = []
    with explained("read", file.url), file.open_stored() as stream:
        if start:
            stream.seek(start)
        while len(digests) != n_blocks:
            digest, left = hashlib.sha256(), HASH_BLOCK
            while left and (data := stream.read(min(left, _READ_SIZE))):
                digest.update(data)
                left -= len(data)
            if left == HASH_BLOCK:
                break
            digests.append(digest.digest())
    return b"".join(digests)
