"""Arrow tables as the bytes of each output format, with users' text kept as text."""

import io
import json
import lzma
import re
import zipfile
from collections.abc import Collection
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from dcomp.base.storage.json_text import finite, json_text
from dcomp.data.io import formulas
from dcomp.data.table.ids import plain
from dcomp.errors import InputError, require

SHEET_ROWS = 2**20

FORMULA = (
    "Some text starts with =, +, - or @, which a spreadsheet would run as a formula, so it was written with "
    "a leading apostrophe. dcomp reads it back without. For other programs, Parquet keeps ids exact."
)
CONTROL = "Control characters in the text were written as escapes, such as \\x1b. Parquet keeps ids exact."

_CELL_CHARACTERS = 32_767
_CELL_DIGITS = 15
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufdd0\ufffe\uffff]")
_RETURN = "\ufdd0"  # Unicode keeps this code for a program's own use.
_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]"
_NEEDS_QUOTES = '[",;\t\r\n]'  # Any separator that a spreadsheet may be set to.


class Rendered(NamedTuple):
    """Bytes to write, and the warnings that go with them."""

    content: bytes
    warnings: frozenset[str] = frozenset()


def delimited(table: pa.Table, separator: str, *, for_terminal: bool = False) -> Rendered:
    """The rows, without a header."""
    warnings, quote, columns = set(), False, []
    for column in table.columns:
        if pa.types.is_string(column.type):
            distinct = pc.unique(column)
            if pc.any(formulas.needs_guard(distinct)).as_py():
                column = formulas.guarded(column)
                warnings.add(FORMULA)
            if for_terminal and _any(distinct, _CONTROLS):
                column = pa.array([text and _escaped(text) for text in column.to_pylist()], pa.string())
                distinct = column
                warnings.add(CONTROL)
            elif _any(distinct, "\\x00"):
                raise _unwritable(distinct.filter(pc.match_substring(distinct, "\0"))[0].as_py(), "CSV")
            quote = quote or _any(distinct, _NEEDS_QUOTES)
        columns.append(column)
    sink = pa.BufferOutputStream()
    style = "needed" if quote else "none"
    options = arrow_csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=style)
    arrow_csv.write_csv(pa.table(columns, names=table.column_names), sink, options)
    return Rendered(sink.getvalue().to_pybytes(), frozenset(warnings))


def header_of(table: pa.Table) -> pa.Table:
    """The column names as a row, so that they get the same care as cells."""
    return pa.table([[name] for name in table.column_names], names=table.column_names)


def json_records(table: pa.Table, separator: str) -> Rendered:
    """One object for each row, with `separator` between them."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode
    floats = [column for column in table.columns if pa.types.is_floating(column.type)]
    are_finite = all(np.isfinite(column.drop_null().to_numpy()).all() for column in floats)
    rows = (
        encode(row if are_finite else finite(row))
        for batch in table.to_batches(2**16)
        for row in batch.to_pylist()
    )
    return Rendered(separator.join(rows).encode())


def compressed(content: bytes, compression: str | None) -> bytes:
    """One member of a compressed stream. Such members can be joined end to end."""
    if compression is None:
        return content
    if compression == "xz":
        return lzma.compress(content, preset=1)
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, compression) as stream:
        stream.write(content)
    return bytes(sink.getvalue())


def workbook(table: pa.Table, id_columns: Collection[str], description: str | None = None) -> bytes:
    """One sheet. Ids are text cells, so that Excel neither runs nor rounds them, and so is all it would alter."""
    check_fits_sheet(len(table))
    openpyxl = require("openpyxl", "excel")
    columns = [
        [name, *(_for_sheet(value, name in id_columns) for value in column.to_pylist())]
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    texts = [value for column in columns for value in column if isinstance(value, str)]
    for text in texts:
        if len(text) > _CELL_CHARACTERS or _NOT_IN_XML.search(text):
            raise _unwritable(text, "A workbook")
    book = openpyxl.Workbook(write_only=True)
    book.properties.description = description
    sheet = book.create_sheet("dcomp")

    def cell(value: object) -> object:
        if not isinstance(value, str | float):
            return value
        # A float goes as its digits, because openpyxl would drop the last.
        made = openpyxl.cell.WriteOnlyCell(sheet, str(value).replace("\r", _RETURN))
        made.data_type, made.number_format = ("s", "@") if isinstance(value, str) else ("n", "General")
        return made

    for row in zip(*columns, strict=True):
        sheet.append(list(map(cell, row)))
    content = io.BytesIO()
    book.save(content)
    return _with_returns(content) if any("\r" in text for text in texts) else content.getvalue()


def _with_returns(book: IO[bytes]) -> bytes:
    """XML turns a bare carriage return into a line feed, and openpyxl does not escape it."""
    content = io.BytesIO()
    with zipfile.ZipFile(book) as draft, zipfile.ZipFile(content, "w") as final:
        for entry in draft.infolist():
            final.writestr(entry, draft.read(entry).replace(_RETURN.encode(), b"&#13;"))
    return content.getvalue()


def _for_sheet(value: object, is_id: bool) -> object:
    """The value if a cell of its type holds it exactly, and else its text."""
    if (value := finite(value)) is None:
        return None
    if isinstance(value, datetime):
        fits = value.tzinfo is None and value.year > 1900 and "." not in value.isoformat()
    elif isinstance(value, date):
        fits = value.year > 1900
    elif isinstance(value, int | Decimal):
        fits = len(Decimal(value).as_tuple().digits) <= _CELL_DIGITS
    else:
        fits = isinstance(value, float | timedelta) or (isinstance(value, time) and not value.microsecond)
    return value if fits and not is_id else str(value)


def check_fits_sheet(n_rows: int) -> None:
    if n_rows >= SHEET_ROWS:
        raise InputError(
            f"A sheet holds {SHEET_ROWS - 1:,} rows, and there are {n_rows:,}. Write CSV or Parquet."
        )


def write_npy(table: pa.Table, id_columns: Collection[str], file: IO[bytes]) -> None:
    """A matrix if there are only ids, else records with the columns' names. Neither needs pickle."""
    columns = list(map(_for_npy, table.columns))
    if set(table.column_names) <= set(id_columns):
        array = np.column_stack(columns)
    else:
        array = np.empty(
            len(table), [(name, each.dtype) for name, each in zip(table.column_names, columns, strict=True)]
        )
        for name, column in zip(table.column_names, columns, strict=True):
            array[name] = column
    np.save(file, array, allow_pickle=False)


def _for_npy(column: pa.ChunkedArray) -> NDArray[Any]:
    """NumPy has no blank. NaN stands for it among numbers, unless they would then be rounded."""
    values: NDArray[Any] = column.to_numpy()
    rounded = pa.types.is_integer(column.type) and column.null_count and (np.abs(values) >= 2**53).any()
    if not (values.dtype.hasobject or rounded):
        return values
    texts = column.cast(pa.string()).fill_null("")
    if len(cut := texts.filter(pc.ends_with(texts, "\0"))):
        raise _unwritable(cut[0].as_py(), "A .npy file")
    return np.array(texts.to_pylist(), dtype=str)


def with_plain_text(table: pa.Table) -> pa.Table:
    """Give every kind of text column one type, and turn nested values into JSON text."""
    columns = []
    for column in map(plain, table.columns):
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_nested(column.type):
            texts = [None if value is None else json_text(value, default=str) for value in column.to_pylist()]
            column = pa.array(texts, pa.string())
        elif column.type in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(column.type):
            column = pa.array(map(_bytes_as_text, column.to_pylist()), pa.string())
        elif column.type in (pa.large_string(), pa.null()):
            column = column.cast(pa.string())
        columns.append(column)
    return pa.table(columns, names=table.column_names)


def _bytes_as_text(value: bytes | None) -> str | None:
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return f"0x{value.hex()}"  # type: ignore[union-attr]


def _unwritable(text: str, name: str) -> InputError:
    cause = f"of {len(text):,} characters" if len(text) > _CELL_CHARACTERS else "with a control character"
    return InputError(f"{name} cannot hold the text {text[:60]!r}, {cause}. Write Parquet or JSON.")


def _any(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def _escaped(text: str) -> str:
    return re.sub(_CONTROLS, lambda found: ascii(found.group())[1:-1], text)
