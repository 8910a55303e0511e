"""Excel workbooks: one sheet, with the values that Excel last showed for its formulas."""

import contextlib
import itertools
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

import pyarrow as pa

from dcomp.data.io import limits
from dcomp.data.io.formats.contents import Contents, text_columns
from dcomp.data.io.formats.header_row import Heading, find_heading, with_flaws
from dcomp.data.io.input_file import DAMAGE, InputFile, seekable
from dcomp.data.io.options import ReadOptions
from dcomp.data.table.columns.header import SAMPLE_ROWS
from dcomp.data.table.kinds import fold
from dcomp.errors import InputError, name_some, require

SHEET_ROWS = 1 << 20


@dataclass(frozen=True)
class SheetChunk:
    """The rows of a sheet below its header."""

    file: InputFile
    sheet: str
    heading: Heading

    @property
    def first_row(self) -> int:
        return self.heading.skip + 1

    def read(self, positions: Sequence[int]) -> pa.Table:
        """Read these columns as text."""
        with _workbook(self.file) as workbook:
            cells = itertools.islice(_rows(workbook[self.sheet]), self.first_row - 1, None)
            rows = [[_text(row[at]) if at < len(row) else "" for at in positions] for row in cells]
        while rows and not any(rows[-1]):  # Formatting alone makes Excel store a row.
            rows.pop()
        table = text_columns(rows, range(len(positions)))
        return with_flaws(table, self.heading.repeats(table, positions, self.file.label, self.first_row))


def inspect(file: InputFile, size: int, options: ReadOptions) -> Contents:
    """Pick the sheet, and find its header."""
    with _workbook(file) as workbook:
        sheets = {sheet.title: sheet for sheet in workbook.worksheets}
        if options.sheet is None:
            titles = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
        else:
            titles = [_named_sheet(list(sheets), options.sheet, file.label)]
        heads = {title: head for title in titles if any(map(any, head := _head(sheets[title])))}
    if not heads:
        return Contents.empty(file)
    (title, rows), *others = heads.items()
    # A sheet of notes often comes first, and has one column where a table has several.
    tables = [name for name, head in heads.items() if any(sum(map(bool, row)) > 1 for row in head)]
    headed = [name for name, head in heads.items() if any(row[:1] and fold(row[0]) == "item" for row in head)]
    tables = tables or headed or list(heads)
    if others:
        title, rows = tables[0], heads[tables[0]]
    heading = find_heading(rows, options, file)
    notes = heading.notes
    if len(tables) > 1:
        notes += (
            f'{file.label}: read the sheet "{title}" and not {name_some(tables[1:])}. '
            "Pass `sheet=` to choose.",
        )
    sample = [row for row in rows[heading.skip :] if any(row)]
    return Contents(
        label=file.label,
        file=file,
        names=heading.names,
        named=heading.named,
        first_rows=sample,
        chunks=[SheetChunk(file, title, heading)],
        notes=notes,
    )


@contextlib.contextmanager
def _workbook(file: InputFile) -> Iterator[Any]:
    openpyxl = require("openpyxl", "excel")
    with seekable(file) as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions.
        try:
            unpacked = sum(entry.file_size for entry in zipfile.ZipFile(stream).infolist())
            limits.check_whole(file.label, unpacked, "Save the sheet as CSV.")
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            with contextlib.closing(workbook):
                yield workbook
        except InputError:
            raise
        except (*DAMAGE, KeyError, IndexError, SyntaxError, TypeError, ValueError) as error:
            raise InputError(
                f"{file.label} cannot be read as a workbook ({error}). Save it again from Excel "
                "as .xlsx without a password, or as CSV."
            ) from None


def _named_sheet(titles: Sequence[str], wanted: str | int, label: str) -> str:
    for title in titles:
        if isinstance(wanted, str) and fold(title) == fold(wanted):
            return title
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(titles):
        return titles[int(wanted) - 1]
    raise InputError(f'{label} has no sheet "{wanted}". Its sheets are {name_some(titles)}.')


def _rows(sheet: Any) -> Iterator[Sequence[object]]:
    sheet.reset_dimensions()  # Some writers record a wrong size, which would drop rows.
    return itertools.islice(sheet.iter_rows(values_only=True), SHEET_ROWS)


def _head(sheet: Any) -> list[list[str]]:
    rows = [[_text(cell) for cell in row] for row in itertools.islice(_rows(sheet), SAMPLE_ROWS)]
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    elif isinstance(value, datetime) and value.time() == time():  # Excel has no type for a bare date.
        value = value.date()
    return "" if value is None else str(value).strip()
