"""What is known of a file or a frame before its rows are read, and how a user's column is found in it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from dcomp.data.table.columns.nested import to_text
from dcomp.data.table.columns.options import Column
from dcomp.data.table.kinds import fold
from dcomp.errors import InputError, name_some

Row = Sequence[str]

SAMPLE_ROWS = 200

_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|__null_dask_index__")


class NoAnswersError(InputError):
    """A file lacks the columns of the answers, as that of a participant who quit early does."""


class NoColumnError(InputError):
    """A column that the user named is not there."""


@dataclass(frozen=True, kw_only=True)
class Header:
    """The names of a table's columns, and its first rows as text. A column's position counts from 0."""

    label: str
    """What messages call the table."""
    names: tuple[str, ...] = ()
    """The header's cells, or "1", "2", ... where there is no header."""
    named: bool = True
    first_rows: Sequence[Row] | Callable[[], Sequence[Row]] = ()
    """A function, where fetching them takes work that may not be needed."""
    keys: tuple[tuple[str, str], ...] = ()
    """The names and values of folders such as `country=de`. They count as columns after the table's own."""
    asked: str | None = None
    """The question that was asked, where the table records one."""
    is_frame: bool = False

    @cached_property
    def sample(self) -> Sequence[Row]:
        return self.first_rows() if callable(self.first_rows) else self.first_rows

    def position(self, name: str) -> int | None:
        """Find a column by name. Letter case counts only where it tells two columns apart."""
        names = self.names if self.named else ()
        found = [at for at, own in enumerate(names) if own in (name, name.strip())] or [
            at for at, own in enumerate(names) if fold(own) == fold(name)
        ]
        if len(found) > 1:
            raise InputError(
                f"{self.label}: columns {found[0] + 1} and {found[1] + 1} are both named "
                f'"{name}". Rename one, or give the number of the one you mean.'
            )
        found += [at for at, (key, _) in enumerate(self.keys, len(self.names)) if fold(key) == fold(name)]
        return found[0] if found else None

    def find(self, columns: Sequence[Column], option: str) -> list[int]:
        """Find the columns of one option: by name if all are names, else digits are numbers from 1."""
        # pandas labels columns 0, 1, 2 where it has no names, and there a number means the label.
        labelled = self.is_frame and any(map(str.isdecimal, self.names))
        by_name = [
            self.position(str(each)) if labelled or isinstance(each, str) else None for each in columns
        ]
        if None in by_name and labelled:
            raise self.no_column(columns[by_name.index(None)], option)
        if None in by_name:
            return [self._find_one(column, option) for column in columns]
        return [at for at in by_name if at is not None]

    def name(self, position: int) -> str:
        """A name that no other column has."""
        if position >= len(self.names):
            return self.keys[position - len(self.names)][0]
        name = self.names[position]
        name = name if self.is_frame else name.strip()
        return name if name and self.names.count(self.names[position]) == 1 else f"column {position + 1}"

    def cells(self, position: int) -> list[str]:
        """One column of the sample."""
        if position >= len(self.names):
            return [self.keys[position - len(self.names)][1]] * len(self.sample)
        return [row[position] if position < len(row) else "" for row in self.sample]

    def unnamed(self) -> set[int]:
        """The columns that nobody meant as data: a pandas index, or after a last comma."""
        if self.named:
            return {at for at, name in enumerate(self.names) if _UNNAMED.fullmatch(name)}
        return {at for at in range(len(self.names)) if self.sample and not any(self.cells(at))}

    def is_row_counter(self, position: int) -> bool:
        """Whether a column is unnamed and holds what a pandas or R index does."""
        if not self.named or not _UNNAMED.fullmatch(self.names[position]):
            return False
        return all(cell.isdecimal() for cell in self.cells(position) if cell)

    def describe(self) -> str:
        """List the columns, for a message."""
        keys = f" Its folders add {name_some([key for key, _ in self.keys])}." if self.keys else ""
        if self.named:
            return f"Its columns are {name_some(self.names, limit=30)}.{keys}"
        return f"It has {len(self.names)} columns and no header, so give columns by number.{keys}"

    def no_column(self, column: Column, option: str, advice: str = "") -> NoColumnError:
        if str(column).strip() == "0":
            advice = " Columns are numbered from 1."
        elif len(self.names) == 1 and not self.is_frame and not advice:
            advice = " If that is several columns in one, pass `sep=`."
        return NoColumnError(
            f'{self.label} has no column "{column}" (`{option}=`). {self.describe()}{advice}'
        )

    def _find_one(self, column: Column, option: str) -> int:
        text = str(column).strip()
        if not text.isdecimal() or len(text) > 18:
            if (position := self.position(str(column))) is not None:
                return position
        elif 1 <= int(text) <= len(self.names):
            return int(text) - 1
        raise self.no_column(column, option)


def numbered(width: int) -> tuple[str, ...]:
    """Name the columns of a table that has no header."""
    return tuple(str(number) for number in range(1, width + 1))


def sample_of(table: pa.Table) -> list[Row]:
    """The first rows of typed columns, as a text file would hold them."""
    columns = []
    for column in table.slice(0, SAMPLE_ROWS).columns:
        # Python's own dates cannot hold every moment that Arrow's can.
        values = column.cast(pa.string()) if pa.types.is_temporal(column.type) else column
        columns.append([to_text(value) for value in values.to_pylist()])
    return [row for row in zip(*columns, strict=True) if any(row)]
