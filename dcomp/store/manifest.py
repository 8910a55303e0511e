"""What one version of a store holds, and its JSON form. docs/store.md specifies the format."""

import base64
import functools
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from dcomp.errors import DcompError

FORMAT = 1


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
class DataFile(File):
    """A file of comparisons. `runs` gives (source id, rows) for each stretch of its rows.

    Each item column has a checksum, and perhaps the offset at which it lies as a bare array.
    """

    runs: tuple[tuple[str, int], ...]
    checksums: tuple[int, ...]
    offsets: tuple[int, ...] | None
    statistics: tuple[Statistics, ...] = ()


@dataclass(frozen=True)
class Source:
    """Something that was taken in. `id` is the hash of its content; a table has no `url`."""

    id: str
    url: str | None
    stamp: str | None
    rows: int
    skipped: dict[str, int]
    version: int = 0


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """One version. Every field describes the whole store, so no other manifest is needed."""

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
        files = (self.items, *self.data, self.catch_trials)
        return {file.path for file in files if file is not None}

    def to_json(self) -> bytes:
        document = {"format": FORMAT, **vars(self)}
        return json.dumps(document, default=vars, separators=(",", ":")).encode() + b"\n"

    @classmethod
    def from_json(cls, text: bytes, where: str) -> "Manifest":
        try:
            document = json.loads(text)
            if document["format"] > FORMAT:
                raise DcompError(
                    f"{where} has store format {document['format']}, from a newer release of "
                    f"dcomp; this one knows format {FORMAT}. Upgrade dcomp."
                )
            manifest: Manifest = _parser().validate_python(document)
            for path in map(PurePosixPath, manifest.paths):
                if path.is_absolute() or ".." in path.parts:
                    raise ValueError(f"{path} is outside the store")
        except (ValueError, KeyError, TypeError) as error:
            cause = " ".join(str(error).split("[type=")[0].split())
            raise DcompError(
                f"{where} is damaged ({type(error).__name__}: {cause}). Restore it from a backup, "
                "or read an earlier version with `version=`."
            ) from error
        return manifest


def schema_text(schema: pa.Schema) -> str:
    """Arrow's own serial form, which can hold every type that a carried column may have."""
    return base64.b64encode(schema.serialize()).decode()


@functools.cache
def _parser() -> Any:
    """It ignores unknown keys, so that a later release can add hints within format 1."""
    from pydantic import TypeAdapter

    return TypeAdapter(Manifest)
