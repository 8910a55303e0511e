"""The form of a space's files: a version line, a line of JSON, raw arrays and a checksum. See docs/space.md."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dcomp.errors import InputError
from dcomp.storage.failures import kind_of
from dcomp.storage.files import StorageOptions, Url, locate, write_whole

FORMAT = 1
SPACE, CHECKPOINT = "space", "space-checkpoint"

Arrays = dict[str, NDArray[Any]]
Content = TypeVar("Content")

_DTYPES = ("<f4", "<f8", "<u8")
_DIGEST_SIZE = hashlib.sha256().digest_size


def is_space_file(url: Url, storage_options: StorageOptions = None) -> bool:
    filesystem, path = locate(url, storage_options)
    return bool(filesystem.isfile(path) and _first_line(SPACE, filesystem.cat_file(path, start=0, end=48)))


def _first_line(kind: str, start: bytes) -> re.Match[bytes] | None:
    return re.match(rb"dcomp-%s (\d{1,9})\r?\n" % kind.encode(), start)


def write_archive(
    kind: str, header: Mapping[str, Any], arrays: Arrays, url: Url, storage_options: StorageOptions
) -> None:
    arrays = {
        name: np.ascontiguousarray(array, array.dtype.newbyteorder("<")) for name, array in arrays.items()
    }
    layout = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    text = f"dcomp-{kind} {FORMAT}\n{json.dumps({**header, 'arrays': layout})}\n"
    pieces: list[Any] = [text.encode(), *(array.ravel().view(np.uint8).data for array in arrays.values())]
    digest = hashlib.sha256()
    with write_whole(url, storage_options) as file:
        for piece in pieces:
            digest.update(piece)
            file.write(piece)
        file.write(digest.digest())


def read_archive(
    kind: str, build: Callable[[dict[str, Any], Arrays], Content], url: Url, storage_options: StorageOptions
) -> Content:
    """`build(header, arrays)`, which raises a ValueError if they do not fit each other."""
    filesystem, path = locate(url, storage_options)
    filesystem.invalidate_cache(path)
    what = kind.replace("-", " ")
    if kind_of(filesystem, path, url) != "file":
        raise InputError(f"There is no {what} file at {url}. Make one with dcomp fit or Space.save.")
    start = _first_line(kind, filesystem.cat_file(path, start=0, end=48))
    if start is None:
        raise InputError(f"{url} is not a dcomp {what} file, or its start is damaged.")
    if (version := int(start[1])) > FORMAT:
        raise InputError(
            f"{url} is a {what} file of format {version}, from a newer dcomp. "
            f"This one reads up to format {FORMAT}: upgrade dcomp."
        )
    content = filesystem.cat_file(path)
    body = memoryview(content)[:-_DIGEST_SIZE]
    try:
        if hashlib.sha256(body).digest() != content[-_DIGEST_SIZE:]:
            raise ValueError("it was cut short or changed after it was written")
        header_end = content.index(b"\n", start.end()) + 1
        header = json.loads(content[start.end() : header_end])
        return build(header, _arrays(header["arrays"], body[header_end:]))
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"The {what} file {url} is damaged: {error}. Copy it again, or fit anew.") from error


def _arrays(layout: list[Any], data: memoryview) -> Arrays:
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
