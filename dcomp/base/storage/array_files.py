"""The form of model and space files: a version line, a line of JSON, raw arrays and a checksum."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dcomp.base.storage.failures import kind_of
from dcomp.base.storage.files import StorageOptions, Url, locate, write_whole
from dcomp.errors import InputError

Arrays = dict[str, NDArray[Any]]
Header = dict[str, Any]
Layout = Iterable[tuple[str, str, Sequence[int]]]
"""Each array's name, type and shape, in the order in which they are stored."""
Pieces = list[bytes | memoryview]
"""A file's content, in which the arrays are not copied."""
Content = TypeVar("Content")

_DTYPES = ("<f4", "<f8", "<i4", "<i8", "<u1", "<u8")
_DIGEST_SIZE = hashlib.sha256().digest_size
_LONGEST_FIRST_LINE = 48


class ArrayFile(NamedTuple):
    """One sort of such files. It starts with "dcomp-", its `tag` and its format, which is at most `newest`.

    `made_by` and `remedy` are for messages: what writes such files, and how to replace a damaged one.
    """

    tag: str
    newest: int
    made_by: str
    remedy: str

    def is_at(self, url: Url, storage_options: StorageOptions) -> bool:
        filesystem, path = locate(url, storage_options)
        return bool(filesystem.isfile(path) and self._first_line(_start_of(filesystem, path)))

    def pieces(self, version: int, header: Mapping[str, Any], arrays: Iterable[NDArray[Any]]) -> Pieces:
        """The arrays must be contiguous and little-endian."""
        text = f"dcomp-{self.tag} {version}\n{json.dumps(header)}\n"
        pieces: Pieces = [text.encode(), *(array.ravel().view(np.uint8).data for array in arrays)]
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece)
        return [*pieces, digest.digest()]

    def read(self, url: Url, storage_options: StorageOptions) -> bytes:
        """The file's content. A file of another sort is refused before it is fetched whole."""
        filesystem, path = locate(url, storage_options)
        filesystem.invalidate_cache(path)
        if kind_of(filesystem, path, url) != "file":
            raise InputError(f"There is no {self._what} at {url}. Make one with {self.made_by}.")
        self._checked_start(_start_of(filesystem, path), url)
        return bytes(filesystem.cat_file(path))

    def parse(
        self,
        layout: Callable[[Header], Layout],
        build: Callable[[Header, Arrays], Content],
        content: bytes,
        url: Url,
    ) -> Content:
        """`build(header, arrays)`, which raises a ValueError if they do not fit each other. `url` is for messages."""
        start = self._checked_start(content, url)
        body = memoryview(content)[:-_DIGEST_SIZE]
        try:
            if hashlib.sha256(body).digest() != content[-_DIGEST_SIZE:]:
                raise ValueError("it was cut short or changed after it was written")
            header_end = content.index(b"\n", start.end()) + 1
            header = json.loads(content[start.end() : header_end])
            return build(header, _arrays(layout(header), body[header_end:]))
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(
                f"The {self._what} {url} is damaged: {error}. Copy it again, or {self.remedy}."
            ) from error

    @property
    def _what(self) -> str:
        return f"{self.tag.replace('-', ' ')} file"

    def _first_line(self, content: bytes) -> re.Match[bytes] | None:
        return re.match(rb"dcomp-%s (\d{1,9})\r?\n" % self.tag.encode(), content)

    def _checked_start(self, content: bytes, url: Url) -> re.Match[bytes]:
        if (start := self._first_line(content)) is None:
            raise InputError(
                f"{url} is not a dcomp {self._what}, or its start is damaged. "
                f"Give the file that {self.made_by} wrote."
            )
        if (version := int(start[1])) > self.newest:
            raise InputError(
                f"{url} is a {self._what} of format {version}, from a newer dcomp. "
                f"This one reads up to format {self.newest}: upgrade dcomp."
            )
        return start


def archive_pieces(kind: ArrayFile, header: Mapping[str, Any], arrays: Arrays) -> Pieces:
    """A file of the newest format, whose header lists its arrays."""
    arrays = {
        name: np.ascontiguousarray(array, array.dtype.newbyteorder("<")) for name, array in arrays.items()
    }
    layout = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    return kind.pieces(kind.newest, {**header, "arrays": layout}, arrays.values())


def parse_archive(
    kind: ArrayFile, build: Callable[[Header, Arrays], Content], content: bytes, url: Url
) -> Content:
    """`kind.parse` for a file that `archive_pieces` made."""
    return kind.parse(itemgetter("arrays"), build, content, url)


def write_pieces(pieces: Pieces, url: Url, storage_options: StorageOptions) -> None:
    with write_whole(url, storage_options) as file:
        for piece in pieces:
            file.write(piece)


def _start_of(filesystem: Any, path: str) -> bytes:
    return bytes(filesystem.cat_file(path, start=0, end=_LONGEST_FIRST_LINE))


def _arrays(layout: Layout, data: memoryview) -> Arrays:
    arrays, start = {}, 0
    for name, dtype, shape in layout:
        if dtype not in _DTYPES:
            raise ValueError(f"its {name} have an unknown type")
        end = start + math.prod(shape) * np.dtype(dtype).itemsize
        if min(shape) < 0 or end > len(data):
            raise ValueError(f"its {name} do not have the size that its header gives")
        arrays[name] = np.frombuffer(data[start:end], dtype).reshape(shape).astype(dtype[1:])
        start = end
    if start != len(data):
        raise ValueError("it is longer than its header says")
    return arrays
