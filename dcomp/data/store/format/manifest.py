"""What one version of a store holds, and its JSON form. docs/store-format.md specifies the format.

Versions share their lists of data files, sources and deletions. A list is a chain of files. A version adds one
with its own entries, and names the earlier ones in it. Eight files of a size are merged into one, so a reader
opens few, and an entry is written only a few times.
"""

import base64
import contextlib
import functools
import gzip
import json
import math
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from dcomp.data.store.folder import Folder, side_by_side
from dcomp.data.table.selection.conditions import Condition
from dcomp.errors import DcompError, InputError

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


FORMAT = 3
LISTS = ("data", "sources", "deletions")


@dataclass(frozen=True)
class File:
    """A Parquet file, by its path inside the store."""

    path: str
    rows: int
    bytes: int


@dataclass(frozen=True)
class Statistics:
    """All of a column's values, where they are few. Or else the range of its numbers or of its moments."""

    column: str
    values: tuple[str, ...] | None = None
    numbers: tuple[int | float, int | float] | None = None
    moments: tuple[int, int] | None = None


@dataclass(frozen=True)
class Sample:
    """What a stretch of rows is recognised by.

    Attributes:
        hashes: those of a few rows, in base64.
        digest: a sum over the hashes of all, in hexadecimal.
        head: a hash of the first rows in their order.
        columns: the carried columns in which the rows have values.
    """

    hashes: str
    digest: str
    head: str | None
    columns: tuple[str, ...]


@dataclass(frozen=True)
class DataFile(File):
    """A file of comparisons. For each stretch of its rows, `runs` gives (source id, rows), and `samples` a sample.

    Each item column has a checksum, and perhaps the offset at which it lies as a bare array.
    """

    runs: tuple[tuple[str, int], ...]
    checksums: tuple[int, ...]
    offsets: tuple[int, ...] | None
    statistics: tuple[Statistics, ...] = ()
    samples: tuple[Sample, ...] = ()


@dataclass(frozen=True)
class Source:
    """Something that was taken in. `id` is the hash of its content; a table has no `url`.

    It is `absorbed` if a table has replaced the store, and what is left of its rows is now part of that table's.
    It is `whole` if no deletion has taken any of its rows, and `stale` if one that did may have been lifted.
    Its `repeated` rows were left out, because the sources that it `relies_on` have them.
    If a log listed the file, `depth` is the number of steps from the log's folder down to it.
    """

    id: str
    url: str | None
    stamp: str | None
    rows: int
    skipped: dict[str, int]
    version: int = 0
    absorbed: bool = False
    whole: bool = False
    stale: bool = False
    repeated: int = 0
    relies_on: tuple[str, ...] = ()
    depth: int = 0

    @property
    def log(self) -> str | None:
        return self.url.rsplit("/", self.depth)[0] if self.url and self.depth else None


@dataclass(frozen=True)
class Rule:
    """One condition of a deletion. Its values are matched `as_ids`, that is exactly, or else as `where` does."""

    column: str
    op: str
    values: tuple[str, ...]
    as_ids: bool = False
    hashed: bool = False


@dataclass(frozen=True)
class Deletion:
    """The rows that meet all the rules stay out. New rows must carry the `required` columns."""

    rules: tuple[Rule, ...]
    required: tuple[str, ...] = ()
    version: int = 0
    erased: bool = False
    rows: int = 0

    def __str__(self) -> str:
        conditions = (Condition(rule.column, rule.op, rule.values) for rule in self.rules)
        return " and ".join(map(str, conditions))


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """One version. Every field describes the whole store, so no other manifest is needed."""

    format: int = FORMAT
    store: str = ""
    version: int = 0
    created: str = ""
    operation: str = ""
    writer: str = ""
    kind: str
    asked: str
    weighted: bool
    carried: str
    items: File
    next_code: int
    data: tuple[DataFile, ...] = ()
    catch_trials: File | None = None
    sources: tuple[Source, ...] = ()
    revoked: tuple[str, ...] = ()
    deletions: tuple[Deletion, ...] = ()
    erased_before: int = 0
    key: str | None = None
    lists: Mapping[str, tuple[Segment, ...]] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return sum(file.rows for file in self.data)

    @property
    def carried_schema(self) -> pa.Schema:
        return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(self.carried)))

    @property
    def skipped(self) -> dict[str, int]:
        total: Counter[str] = Counter()
        for source in self.sources:
            total.update(source.skipped)
        return dict(total)

    @property
    def paths(self) -> set[str]:
        """Every file that this version needs."""
        files = (self.items, *self.data, self.catch_trials, *chain(*self.lists.values()))
        return {file.path for file in files if file is not None}

    def to_json(self) -> bytes:
        document = {key: value for key, value in vars(self).items() if key not in LISTS}
        document["lists"] = {name: files[-1].path for name, files in self.lists.items() if files}
        return json.dumps(document, default=vars, separators=(",", ":")).encode() + b"\n"

    @classmethod
    def read(cls, store: Folder, name: str) -> "Manifest":
        document = read_head(store, name)
        if is_tombstone(document):
            raise InputError(
                f"Version {document['version']} of {store} is gone, because rows were erased from the store. "
                f"Read version {document['erased_before']} or a later one."
            )
        with _checked(f"{store}/{name}"):
            if document["format"] > 1:
                last, document["lists"] = dict(document["lists"]), {}
                for key in LISTS:
                    check_inside(last.get(key, ""))
                    document["lists"][key], document[key] = read_list(store, last.get(key))
            manifest: Manifest = _parser().validate_python(document)
            for path in manifest.paths:
                check_inside(path)
        return manifest


def read_head(store: Folder, name: str) -> dict[str, Any]:
    """A manifest's own JSON, without the lists that it names."""
    with _checked(f"{store}/{name}"):
        document: dict[str, Any] = json.loads(store.read(name))
        if document["format"] > FORMAT:
            raise DcompError(
                f"{store}/{name} has store format {document['format']}, from a newer release of "
                f"dcomp; this one knows formats up to {FORMAT}. Upgrade dcomp."
            )
    return document


def tombstone(version: int, erased_before: int) -> bytes:
    """What takes the place of a manifest after an erasure. The number must stay taken."""
    return json.dumps({"format": 2, "version": version, "erased_before": erased_before}).encode() + b"\n"


def is_tombstone(head: Mapping[str, Any]) -> bool:
    return bool(head.get("version", 0) < head.get("erased_before", 0))


@contextlib.contextmanager
def _checked(where: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError) as error:
        cause = " ".join(str(error).split("[type=")[0].split())
        raise DcompError(
            f"{where} is damaged ({type(error).__name__}: {cause}). Restore it from a backup, "
            "or read an earlier version with `version=`."
        ) from error


def schema_text(schema: pa.Schema) -> str:
    """Arrow's own serial form, which can hold every type that a carried column may have."""
    return base64.b64encode(schema.serialize()).decode()


@functools.cache
def _parser() -> Any:
    """It ignores unknown keys, so that a later release can add hints within a format."""
    from pydantic import TypeAdapter

    return TypeAdapter(Manifest)
