"""What is known of a file before its rows are read, and how a user's column is found in it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import pyarrow as pa

from dcomp.errors import InputError, name_some
from dcomp.io.input_file import InputFile
from dcomp.io.options import Column
from dcomp.table.kinds import fold

SAMPLE_ROWS = 200

_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|__null_dask_index__")


class Chunk(Protocol):
    """A run of rows that one task can read."""

    @property
    def first_row(self) -> int:
        """The 1-based number of its first row, as a spreadsheet would show it."""

    def read(self, positions: Sequence[int]) -> pa.Table:
        """Give these columns in this order, and after them a ``FLAW`` column if rows are flawed."""


@runtime_checkable
class Batched(Protocol):
    """A chunk that can also give columns of integers a few rows at a time."""

    def batches(self, positions: Sequence[int]) -> tuple[int, Iterable[pa.RecordBatch]] | None:
        """The number of rows and their batches, or None for other columns."""


@dataclass(frozen=True)
class Contents:
    """A file's columns, its first rows as text, and the chunks that hold all its rows."""

    file: InputFile
    names: tuple[str, ...]
    """The header's cells, or "1", "2", ... where there is no header."""
    named: bool
    sample: Sequence[Sequence[str]]
    chunks: Sequence[Chunk]
    notes: tuple[str, ...] = ()
    """Warnings, which the client raises: outlines are made on the workers."""
    asked: str | None = None
    """The question that was asked, where the file records one."""

    def __post_init__(self) -> None:
        # Outlines travel to the client, thousands at a time.
        object.__setattr__(self, "sample", [[cell[:200] for cell in row] for row in self.sample[:40]])

    def position(self, name: str) -> int | None:
        """Find a column by name. Letter case counts only where it tells two columns apart."""
        if not self.named:
            return None
        found = [at for at, own in enumerate(self.names) if own == name.strip()] or [
            at for at, own in enumerate(self.names) if fold(own) == fold(name)
        ]
        if len(found) > 1:
            raise InputError(
                f"{self.file.label}: columns {found[0] + 1} and {found[1] + 1} are both named "
                f'"{name}". Rename one, or give the number of the one you mean.'
            )
        return found[0] if found else None

    def find(self, columns: Sequence[Column], option: str) -> list[int]:
        """Find the columns of one option: by name if all are names, else digits are numbers."""
        by_name = [self.position(each) if isinstance(each, str) else None for each in columns]
        if None not in by_name:
            return [at for at in by_name if at is not None]
        return [self._find_one(column, option) for column in columns]

    def unnamed(self) -> set[int]:
        """Give the columns that nobody meant as data: a pandas index, or after a last comma."""
        if self.named:
            return {at for at, name in enumerate(self.names) if _UNNAMED.fullmatch(name)}
        return {at for at in range(len(self.names)) if self.sample and not any(self.cells(at))}

    def cells(self, position: int) -> list[str]:
        """Give one column of the sample."""
        return [row[position] if position < len(row) else "" for row in self.sample]

    def is_row_counter(self, position: int) -> bool:
        """Tell whether a column is unnamed and holds what a pandas or R index does."""
        cells = [cell for cell in self.cells(position) if cell]
        return (
            self.named and bool(_UNNAMED.fullmatch(self.names[position])) and all(map(str.isdecimal, cells))
        )

    def describe(self) -> str:
        """List the columns, for a message."""
        if self.named:
            return f"Its columns are {name_some(list(self.names), limit=30)}."
        return f"It has {len(self.names)} columns and no header, so give columns by number."

    def _find_one(self, column: Column, option: str) -> int:
        if isinstance(column, str) and not column.strip().isdecimal():
            position = self.position(column)
            if position is not None:
                return position
        elif 1 <= int(column) <= len(self.names):
            return int(column) - 1
        advice = self.describe()
        if str(column).strip() == "0":
            advice += " Columns are numbered from 1."
        elif len(self.names) == 1:
            advice += " If that is several columns in one, pass --sep."
        raise InputError(f'{self.file.label} has no column "{column}" ({option}). {advice}')


def numbered(width: int) -> tuple[str, ...]:
    """Name the columns of a file that has no header."""
    return tuple(str(number) for number in range(1, width + 1))


def text_columns(rows: Sequence[Sequence[str]], positions: Sequence[int]) -> pa.Table:
    """Turn rows of text into columns; cells past a row's end are empty."""
    columns = [pa.array([row[at] if at < len(row) else "" for row in rows], pa.string()) for at in positions]
    return pa.table(columns, names=[str(at) for at in positions])
