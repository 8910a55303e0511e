"""What a format makes of a file: its header, and the chunks that hold its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import pyarrow as pa

from dcomp.data.io.input_file import InputFile
from dcomp.data.table.columns.header import Header, Row


class Chunk(Protocol):
    """Consecutive rows of a file, which one task can read."""

    @property
    def first_row(self) -> int | None:
        """The number of its first row, as a spreadsheet would show it. None continues from the chunk before."""

    def read(self, positions: Sequence[int]) -> pa.Table:
        """These columns in this order, and after them a `FLAW` column if rows are flawed."""


@runtime_checkable
class TypedChunk(Protocol):
    """A chunk of a format that stores numbers as such. Its first rows are fetched only if they are needed."""

    def sample(self) -> Sequence[Row]: ...


@runtime_checkable
class BatchedChunk(Protocol):
    """A chunk that can also give columns of integers a few rows at a time."""

    def batches(self, positions: Sequence[int]) -> tuple[int, Iterable[pa.RecordBatch]] | None:
        """The number of rows and their batches, or None for other columns."""


@dataclass(frozen=True, kw_only=True)
class Contents(Header):
    """A file's header, and its chunks. An empty file has no names."""

    file: InputFile
    chunks: Sequence[Chunk] = ()
    notes: tuple[str, ...] = ()
    """Warnings, which the client raises, since files are inspected on the workers."""
    item_names: tuple[int, pa.Array] | None = None
    """Where the table has positions in a list of names: the first position, and that list."""
    no_table: str | None = None
    """Why no table was found in the file, which is an error unless the user lets such files be skipped."""

    @classmethod
    def empty(cls, file: InputFile, no_table: str | None = None) -> "Contents":
        return cls(label=file.label, file=file, named=False, no_table=no_table)


def text_columns(rows: Sequence[Row], positions: Sequence[int]) -> pa.Table:
    """Turn rows of text into columns; cells past a row's end are empty."""
    columns = [pa.array([row[at] if at < len(row) else "" for row in rows], pa.string()) for at in positions]
    return pa.table(columns, names=[str(at) for at in positions])
