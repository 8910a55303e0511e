"""Cutting a large text file into blocks of whole rows.

Whether a line break ends a row depends on every quote before it. So each stretch of the file is
scanned in parallel for both cases, starting inside a quoted cell and outside one, and the true
case is then passed along from the first stretch. The scan also numbers the rows, for messages.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dcomp.data.io import limits
from dcomp.data.io.formats.dialect import Dialect
from dcomp.data.io.input_file import InputFile, read_range
from dcomp.data.table.block import PARTITION_ROWS
from dcomp.errors import InputError

BLOCK_BYTES = 64 * limits.MIB
BLOCK_ROWS = PARTITION_ROWS
_WINDOW_BYTES = 4 * limits.MIB  # Scanned at a time: it stays in the processor's cache.


@dataclass(frozen=True)
class Span:
    """Whole rows of a text file. Without a dialect, every line is a row."""

    file: InputFile
    dialect: Dialect | None
    start: int
    stop: int
    first_row: int
    row_bytes: float
    """The mean length of the file's first rows."""
    whole: bool = False
    """Set until the span has been scanned and cut."""

    @property
    def newline(self) -> bytes:
        """The byte that ends a row."""
        return self.dialect.newline if self.dialect else b"\n"

    def read(self) -> bytes:
        """Fetch the bytes."""
        data = read_range(self.file, self.start, self.stop)
        if len(data) != self.stop - self.start:
            raise InputError(f"{self.file.label} changed while it was being read. Read it again.")
        return data

    def stretches(self) -> list[tuple[int, int]]:
        """Divide the bytes evenly, with no regard for rows."""
        size = self.stop - self.start
        count = -(-size // min(BLOCK_BYTES, int(BLOCK_ROWS * self.row_bytes)))
        edges = [self.start + size * at // count for at in range(count)] if size else []
        return list(zip(edges, [*edges[1:], self.stop], strict=False))


class RowEnds(NamedTuple):
    """The rows that end in a stretch: how many, where the last does, and the state after it."""

    n_rows: int
    last: int
    ends_quoted: bool


def row_ends(data: bytes, dialect: Dialect | None) -> tuple[RowEnds, RowEnds]:
    """Scan lines that start outside a quoted cell, and the same lines starting inside one."""
    newline = dialect.newline if dialect else b"\n"
    view = np.frombuffer(data, np.uint8)
    if dialect is None or not dialect.has_quotes(data):
        count = int(np.count_nonzero(view == newline[0]))
        return RowEnds(count, data.rfind(newline) + 1, False), RowEnds(0, 0, True)
    from dcomp.data.io.formats.quoting import count_rows, transitions

    outside, inside = count_rows(view, transitions(dialect.separator.encode()), newline[0]).tolist()
    return RowEnds(outside[0], outside[1], bool(outside[2])), RowEnds(inside[0], inside[1], bool(inside[2]))


def scan_stretch(span: Span, start: int, stop: int) -> tuple[RowEnds, RowEnds]:
    """Scan the lines that start in a stretch. Offsets in the result count from the file's start."""
    at = start if start == span.start else _line_start(span, start)
    end = _line_start(span, stop)
    totals = [RowEnds(0, 0, False), RowEnds(0, 0, True)]
    while at < end:
        until = _line_start(span, min(at + _WINDOW_BYTES, end))
        cases = row_ends(read_range(span.file, at, until), span.dialect)
        for index, total in enumerate(totals):
            found = cases[total.ends_quoted]
            last = at + found.last if found.n_rows else total.last
            totals[index] = RowEnds(total.n_rows + found.n_rows, last, found.ends_quoted)
        at = until
    return totals[0], totals[1]


def cut(span: Span, scans: Sequence[tuple[RowEnds, RowEnds]]) -> list[Span]:
    """Cut a span after the last row that ends in each stretch."""
    spans = []
    start, row, quoted = span.start, span.first_row, False
    for (_, stop), cases in zip(span.stretches(), scans, strict=True):
        found = cases[quoted]
        quoted = found.ends_quoted
        end = span.stop if stop == span.stop and not quoted else found.last
        if end > start:
            spans.append(Span(span.file, span.dialect, start, end, row, span.row_bytes))
            start, row = end, row + found.n_rows
        if quoted and (stop == span.stop or stop - start > limits.ROW_BYTES):
            raise unclosed_quote(span.file.label, row)
    return spans


def unclosed_quote(label: str, row: int) -> InputError:
    """Word the error for a quoted cell that runs on and on."""
    return InputError(
        f'{label}, row {row}: a cell starts with a quote (") that is not closed. Close it, or if '
        "the file was cut short, copy it again. If quotes are part of the text, pass `quotes=False`."
    )


def row_too_long(label: str) -> InputError:
    """Word the error for a row past the limit."""
    return InputError(
        f"{label} has a row of more than {limits.in_mib(limits.ROW_BYTES)}, which is the limit. "
        "Check that this is a table with one row a line, and that its quotes are closed."
    )


def _line_start(span: Span, offset: int) -> int:
    """Give the first offset from this one on that follows a line break."""
    reach = 4096
    while offset < span.stop:
        data = read_range(span.file, offset - 1, min(offset + reach, span.stop))
        if (found := data.find(span.newline)) >= 0:
            return offset + found
        if offset + reach >= span.stop:
            break
        if reach >= limits.ROW_BYTES:
            raise row_too_long(span.file.label)
        reach *= 16
    return span.stop
