"""One input file, and random access to its content, also where that is compressed or not UTF-8.

A small packed file is unpacked in memory whenever it is read. A large one is unpacked once, as a
stream, into scratch space, and from there on is a plain file that is read in parallel blocks.
"""

import codecs
import contextlib
import io
import lzma
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import IO, cast

import pyarrow as pa
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dcomp.base.runtime.tasks import this_worker
from dcomp.base.storage.failures import explained
from dcomp.base.storage.scratch import TemporaryFiles
from dcomp.data.io import limits
from dcomp.errors import InputError

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".data"), "text"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    ".json": "json",
    ".npy": "npy",
}
# A folder may hold these beside its answers for other reasons, so there they count only if it has nothing else.
VARIABLE_FORMATS = {".npz": "npz", ".mat": "mat"}
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".lz4": "lz4"}

DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)

SHARE_THE_FILE = "Use a bucket or a disk that all workers share, or run without the cluster."

IN_MEMORY_BYTES = 64 * limits.MIB
_READ_BYTES = limits.MIB


Keys = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class InputFile:
    """One file of rows, and how to get at its bytes."""

    url: str
    """Where the user's file is. The members of an archive share the archive's."""
    label: str
    """What messages call it."""
    name: str
    """Its own name in lower case, without the suffix of its compression."""
    fs: AbstractFileSystem = field(repr=False)
    path: str
    size: int
    """The bytes that are stored."""
    member: str | None = None
    compression: str | None = None
    encoding: str | None = None
    """Set where the bytes are text that is not UTF-8."""
    streamed: bool = False
    """Set where the server may not answer requests for a range of bytes."""
    keys: Keys = ()
    """The names and values of the folders above it, such as `country=de`."""
    snapshot: str | None = None
    """The folder in which a Delta table's log lists this file. A later snapshot may hold its rows in another."""
    logged: str | None = None
    """The folder whose log lists this file. The files of one log hold different rows, even if their bytes are equal."""
    table_columns: tuple[str, ...] = ()
    """The columns that its Delta table has now. Those that the table gained after this file are blank in it."""
    scratch: object = field(default=None, compare=False, repr=False)
    """Keeps the scratch folder of an unpacked copy for as long as anything reads from it."""

    @property
    def format(self) -> str | None:
        """The format that its name promises, if any."""
        return (FORMATS | VARIABLE_FORMATS).get(posixpath.splitext(self.name)[1])

    @property
    def is_text(self) -> bool:
        return self.format in (None, "text", "json", "jsonl")

    @property
    def packed(self) -> bool:
        """Whether its content can only be read from the start."""
        return bool(self.member or self.compression or self.encoding or self.streamed)

    @contextlib.contextmanager
    def reached(self) -> Iterator[None]:
        """Name the cause if the stored bytes cannot be got, so that it is not taken for damage."""
        if not isinstance(self.fs, LocalFileSystem):
            with explained("read", self.label):
                yield
            return
        try:
            yield
        except PermissionError:
            raise InputError(f"{self.label}: permission to read it is denied.") from None
        except FileNotFoundError:
            where = (
                f"The worker {worker} cannot see it. {SHARE_THE_FILE}" if (worker := this_worker()) else ""
            )
            raise InputError(f"{self.label}: no such file. {where}".strip()) from None

    def open_stored(self) -> IO[bytes]:
        with self.reached():
            stream: IO[bytes] = self.fs.open(self.path, "rb", **({"block_size": 0} if self.streamed else {}))
        return stream if isinstance(self.fs, LocalFileSystem) else cast(IO[bytes], _Remote(self, stream))

    @contextlib.contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Open the decompressed bytes, to be read once from the start, and the stored ones beneath them."""
        with contextlib.ExitStack() as stack:
            stream = stored = stack.enter_context(self.open_stored())
            try:
                if self.member:
                    stream = stack.enter_context(open_archive(self, stream).open(self.member))
                if self.compression == "xz":
                    stream = stack.enter_context(lzma.open(stream))
                elif self.compression:
                    stream = stack.enter_context(pa.CompressedInputStream(stream, self.compression))
                yield stream, stored
            except (*DAMAGE, OSError) as error:
                # Arrow reports bad compressed data as an OSError that has no error number.
                damaged = isinstance(error, DAMAGE) or (self.compression and not error.errno)
                if not damaged:
                    raise
                raise InputError(
                    f"{self.label} cannot be unpacked ({error}). It is damaged, cut short, or "
                    "not what its name says: copy it again."
                ) from None


class _Remote(io.BufferedIOBase):
    """A stream whose failures are `StorageError`s. The parsers above it take an `OSError` for damage."""

    def __init__(self, file: InputFile, stream: IO[bytes]) -> None:
        self._file, self._stream = file, stream

    def read(self, size: int | None = -1) -> bytes:
        with self._file.reached():
            return self._stream.read(-1 if size is None else size)

    read1 = read

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return not self._file.streamed

    def close(self) -> None:
        self._stream.close()
        super().close()


def without_compression(name: str) -> tuple[str, str | None]:
    stem, suffix = posixpath.splitext(name.lower())
    return (stem, COMPRESSIONS[suffix]) if suffix in COMPRESSIONS else (name.lower(), None)


def open_archive(file: InputFile, stream: IO[bytes]) -> zipfile.ZipFile:
    if file.streamed:  # The list of members is at the end.
        content = stream.read() if 0 < file.size <= limits.WHOLE_BYTES else b""
        if not content:
            raise InputError(f"{file.label}: download this archive first, and name the copy.")
        stream = io.BytesIO(content)
    return zipfile.ZipFile(stream)


def content_size(file: InputFile) -> int | None:
    """Give the size of the content, or None if it is packed and too large to unpack in memory."""
    if not file.packed:
        return file.size
    size = 0
    for data in _stream(file):
        size += len(data)
        if size > IN_MEMORY_BYTES:
            return None
    return size


def read_range(file: InputFile, start: int, stop: int) -> bytes:
    """Read a range of the content; of a packed file, only if it is small."""
    if start >= stop:
        return b""
    if not file.packed:
        with file.reached():
            return bytes(file.fs.cat_file(file.path, start=start, end=stop))
    content = bytearray()
    for data in _stream(file):
        content += data
        if len(content) >= stop:
            break
    return bytes(memoryview(content)[start:stop])


@contextlib.contextmanager
def seekable(file: InputFile) -> Iterator[IO[bytes]]:
    """Open the content for formats that jump about in it."""
    if file.packed:
        yield io.BytesIO(b"".join(_stream(file)))
    else:
        with file.open_stored() as stream:
            yield stream


def unpack(file: InputFile, scratch: TemporaryFiles, name: str) -> InputFile:
    """Write the content to scratch space, and give the plain file that stands for the packed one."""
    size = 0
    with scratch.create(name) as copy:
        for data in _stream(file):
            size += len(data)
            copy.write(data)
    plain = replace(file, member=None, compression=None, encoding=None, streamed=False)
    return replace(plain, fs=scratch.fs, path=f"{scratch.path}/{name}", size=size)


def checked_encoding(encoding: str | None) -> str | None:
    """Give the codec's name, or None for UTF-8, which needs no recoding."""
    if encoding is None:
        return None
    try:
        "".encode(encoding)
        name = codecs.lookup(encoding).name
    except LookupError:
        raise InputError(
            f'"{encoding}" is not an encoding. Common ones are utf-8, cp1252 and utf-16.'
        ) from None
    return None if name in ("utf-8", "utf-8-sig") else name


def not_text(label: str, encoding: str = "UTF-8", line: int | None = None) -> InputError:
    """Word the error for bytes that do not decode."""
    where = f"{label}, row {line}:" if line else f"{label}:"
    return InputError(
        f"{where} this is not {encoding} text. Pass `encoding=` with the file's encoding (cp1252 "
        'for Excel\'s "CSV" in Western Europe and America, utf-16 for its "Unicode Text"), or '
        "save it as UTF-8."
    )


def _stream(file: InputFile) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(file.encoding)() if file.encoding else None
    expanded = 0
    with file.open() as (stream, stored):
        while True:
            data = stream.read(_READ_BYTES)
            expanded += len(data)
            if file.compression:
                limits.check_expansion(file.label, file.size if file.member else stored.tell(), expanded)
            try:
                yield decoder.decode(data, not data).encode() if decoder else data
            except UnicodeError:
                raise not_text(file.label, str(file.encoding)) from None
            if not data:
                return
