"""The lists of data files, sources and deletions, which versions share.

A list is a chain of files. A version adds one with its own entries, and names the earlier ones in it. Eight
files of a size are merged into one, so a reader opens few, and an entry is written only a few times.
"""

import gzip
import json
import math
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dcomp.data.store.folder import Folder, side_by_side
from dcomp.errors import DcompError

_MERGED_AT_ONCE = 8


class Segment(NamedTuple):
    """One file of a list, and how many of the list's entries it holds."""

    path: str
    entries: int


def read_list(store: Folder, last: str | None) -> tuple[tuple[Segment, ...], list[Any]]:
    """The files and the entries of the list that ends in the file `last`."""
    if last is None:
        return (), []
    earlier, own = _read(store, last)
    parts = [*(entries for _, entries in side_by_side(lambda path: _read(store, path), earlier)), own]
    segments = tuple(Segment(path, len(part)) for path, part in zip([*earlier, last], parts, strict=True))
    return segments, [entry for part in parts for entry in part]


def write_list(
    store: Folder,
    new_name: Callable[[], str],
    entries: Sequence[Any],
    before: Sequence[Any],
    segments: Sequence[Segment],
) -> tuple[Segment, ...]:
    """The files that hold `entries`. Those `segments` of the list `before` with which it starts are kept."""
    kept, start = [], 0
    for segment in segments:
        if entries[start : start + segment.entries] != before[start : start + segment.entries]:
            break
        kept.append(segment)
        start += segment.entries
    if start == len(entries):
        return tuple(kept)
    while n_merged := _to_merge(kept, len(entries) - start):
        start -= sum(segment.entries for segment in kept[-n_merged:])
        del kept[-n_merged:]
    document = {"earlier": [segment.path for segment in kept], "entries": entries[start:]}
    name = new_name()
    store.write(name, gzip.compress(json.dumps(document, default=vars, separators=(",", ":")).encode(), 6))
    return (*kept, Segment(name, len(entries) - start))


def check_inside(path: str) -> None:
    if path.startswith("/") or ".." in path.split("/"):
        raise ValueError(f"{path} is outside the store")


def _to_merge(segments: Sequence[Segment], n_new: int) -> int:
    """How many of the last segments join the new one: any smaller ones, or seven of its own size."""
    tiers = [_tier(segment.entries) for segment in segments]
    if tiers and tiers[-1] < _tier(n_new):
        return 1
    peers = _MERGED_AT_ONCE - 1
    return peers if tiers[-peers:] == [_tier(n_new)] * peers else 0


def _tier(n_entries: int) -> int:
    return int(math.log(n_entries + 0.5, _MERGED_AT_ONCE))


def _read(store: Folder, path: str) -> tuple[list[str], list[Any]]:
    try:
        document = json.loads(gzip.decompress(store.read(path)))
        for earlier in document["earlier"]:
            check_inside(earlier)
        return document["earlier"], document["entries"]
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, KeyError, TypeError) as error:
        raise DcompError(
            f"{store}/{path} is damaged ({error}). Restore it from a backup, or read an earlier version "
            "with `version=`."
        ) from error
