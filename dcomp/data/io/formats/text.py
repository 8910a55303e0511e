"""CSV and its relatives. Every cell is read as text: what it means is decided later, id by id."""

import codecs
import io
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from dcomp.data.io import formulas, limits
from dcomp.data.io.formats.blocks import Span, row_ends, row_too_long, unclosed_quote
from dcomp.data.io.formats.contents import Contents, text_columns
from dcomp.data.io.formats.dialect import Dialect, find_dialect
from dcomp.data.io.formats.header_row import Heading, find_heading, with_flaws
from dcomp.data.io.input_file import InputFile, not_text, read_range
from dcomp.data.io.options import ReadOptions
from dcomp.data.table.columns.header import SAMPLE_ROWS
from dcomp.errors import InputError

_HEAD_BYTES = 64 * 1024
_ENOUGH_LINES = 30


@dataclass(frozen=True)
class TextChunk:
    """A block of delimited rows."""

    span: Span
    dialect: Dialect
    heading: Heading

    @property
    def width(self) -> int:
        return len(self.heading.names)

    @property
    def first_row(self) -> int:
        """The number of its first row."""
        return self.span.first_row

    def within(self, span: Span) -> "TextChunk":
        """Give the chunk that reads only this span."""
        return replace(self, span=span)

    def read(self, positions: Sequence[int]) -> pa.Table:
        """Parse the block, giving one row for each row of the file, empty ones included."""
        data = self.dialect.tidy(self.span.read())
        if not data:
            return text_columns([], positions)
        quoted = self.dialect.has_quotes(data)
        if quoted and self.span.whole:  # The scan that cut a larger file has checked that quotes are closed.
            self._check_quotes(data)
        ragged: list[tuple[int, str]] = []
        table = self._parse(data, positions, quoted, ragged)
        if (
            quoted
            and not self.span.whole
            and data.count(self.dialect.newline, 0, -1) >= len(table) + len(ragged)
        ):
            self._check_quotes(data)
        flaws: dict[int, str] = {}
        if ragged:
            table = self._with_ragged(table, ragged, positions, flaws)
        if b"'" in data:
            table = pa.table(list(map(formulas.unguarded, table.columns)), names=table.column_names)
        if any(sign in data for sign in self.heading.signs(positions)):
            flaws |= self.heading.repeats(table, positions, self.span.file.label, self.first_row)
        return with_flaws(table, flaws)

    def _check_quotes(self, data: bytes) -> None:
        from dcomp.data.io.formats.quoting import find_joined_rows, transitions

        dialect, label, delimiter = self.dialect, self.span.file.label, self.dialect.delimiter.encode()
        joined, n_rows, is_open = find_joined_rows(
            np.frombuffer(data, np.uint8),
            transitions(delimiter),
            delimiter[0],
            dialect.newline[0],
            self.width,
        )
        # In a CSV of one column, any text with a line break would look so.
        if joined >= 0 and dialect.quotes is None and (self.width > 1 or delimiter == b"\t"):
            raise InputError(
                f'{label}, row {self.first_row + joined}: a quote (") at the start of a cell joins several lines that '
                "each look like a whole row. If quotes are part of the text, pass `quotes=False`. If this is one "
                "cell, pass `quotes=True`."
            )
        if is_open:
            raise unclosed_quote(label, self.first_row + n_rows)

    def _parse(
        self, data: bytes, positions: Sequence[int], quoted: bool, ragged: list[tuple[int, str]]
    ) -> pa.Table:
        def set_aside(row: arrow_csv.InvalidRow) -> str:
            ragged.append((row.number - 1, row.text))
            return "skip"

        if not data.isascii():
            decode(data, self.span.file.label, self.first_row)
        wanted = [str(at) for at in positions]
        try:
            return arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    column_names=[str(at) for at in range(self.width)],
                    use_threads=False,  # Dask supplies the threads; this keeps rows numbered.
                    block_size=limits.ROW_BYTES,
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.dialect.delimiter,
                    quote_char='"' if quoted else False,
                    newlines_in_values=quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                arrow_csv.ConvertOptions(
                    include_columns=wanted,
                    column_types=dict.fromkeys(wanted, pa.string()),
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid as error:
            if "straddl" in str(error):
                raise row_too_long(self.span.file.label) from None
            raise InputError(f"{self.span.file.label} cannot be parsed: {error}") from None

    def _with_ragged(
        self,
        table: pa.Table,
        ragged: Sequence[tuple[int, str]],
        positions: Sequence[int],
        flaws: dict[int, str],
    ) -> pa.Table:
        """Put back the rows of another width. Short ones are padded; long ones must end empty."""
        rows = [next(self.dialect.split(text), []) for _, text in ragged]
        for (at, _), row in zip(ragged, rows, strict=True):
            if any(cell.strip() for cell in row[self.width :]):
                flaws[at] = (
                    f"it has {len(row)} cells where the table has {self.width} (every column needs a name in "
                    "the header, and a cell that holds the separator needs quotes)"
                )
        is_ragged = np.zeros(len(table) + len(rows), dtype=bool)
        is_ragged[[at for at, _ in ragged]] = True
        order = np.where(is_ragged, len(table) + is_ragged.cumsum(), (~is_ragged).cumsum()) - 1
        return pa.concat_tables([table, text_columns(rows, positions)]).take(order)


def inspect(file: InputFile, size: int, options: ReadOptions) -> Contents:
    """Find the dialect and the header from the start of the file."""
    start, text = read_head(file, size)
    dialect = find_dialect(text, options.sep, file.name, file.label, options.quotes)
    head = text.encode()
    if start + len(head) < size and b'"' in head:
        head = head[: row_ends(head, dialect)[0].last] or head
    parsed = itertools.islice(dialect.split(dialect.tidy(head).decode()), 100 * SAMPLE_ROWS)
    rows, room = [], SAMPLE_ROWS
    for row in parsed:
        if any("'" in cell for cell in row):
            row = formulas.unguarded(pa.array(row)).to_pylist()
        rows.append([cell.strip() for cell in row])
        room -= any(rows[-1])
        if not room:
            break
    if room == SAMPLE_ROWS:
        if len(rows) == 100 * SAMPLE_ROWS or start + len(head) < size:
            raise InputError(f"{file.label} starts with {len(rows):,} empty rows or more. Remove them.")
        return Contents.empty(file)

    starts = [line.lstrip()[:1] for line in head.splitlines()[:SAMPLE_ROWS] if line.strip()]
    heading = find_heading(rows, options, file, quoted=set(starts) == {b'"'})
    start += _length_of_rows(head, heading.skip, dialect)
    row_bytes = len(head) / max(1, head.count(dialect.newline))
    span = Span(file, dialect, start, size, heading.skip + 1, row_bytes, whole=True)
    return Contents(
        label=file.label,
        file=file,
        names=heading.names,
        named=heading.named,
        first_rows=[row for row in rows[heading.skip :] if any(row)],
        chunks=[TextChunk(span, dialect, heading)],
        notes=heading.notes,
    )


def read_head(file: InputFile, size: int, least: int = _HEAD_BYTES) -> tuple[int, str]:
    """Read the first lines. Give where they start, past any byte-order mark, and their text."""
    reach = least
    while True:
        data = read_range(file, 0, min(reach, size))
        if b"\0" in data[:_HEAD_BYTES]:
            raise not_text(file.label)
        lines = max(data.count(b"\n"), data.count(b"\r"))
        if reach >= size:
            break
        if lines >= _ENOUGH_LINES * (1 + 10 * (b'"' in data)) or reach >= limits.ROW_BYTES:
            if not lines:
                raise row_too_long(file.label)
            data = data[: (data.rfind(b"\n") + 1) or (data.rfind(b"\r") + 1)]
            break
        reach *= 4
    start = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
    return start, decode(data[start:], file.label, 1)


def decode(data: bytes, label: str, first_row: int) -> str:
    """Decode UTF-8, or say on which row that fails."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise not_text(label, line=first_row + data.count(b"\n", 0, error.start)) from None


def _length_of_rows(head: bytes, n_rows: int, dialect: Dialect) -> int:
    """Give the bytes that the first rows take, which may be more lines than rows."""
    length, quoted = 0, False
    for line in io.StringIO(head.decode(), newline=""):
        if not n_rows:
            break
        length += len(line.encode())
        quoted = row_ends(line.encode(), dialect)[quoted].ends_quoted
        n_rows -= not quoted
    return length
