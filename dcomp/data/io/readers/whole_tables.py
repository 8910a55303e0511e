"""Tables that are read whole: labels, initial clusters, ratings, points and distances."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.data.io import limits
from dcomp.data.io.finding.sources import EmptyTableError, Source
from dcomp.data.io.formats.contents import Contents
from dcomp.data.io.inspection import inspect_files
from dcomp.data.io.options import ReadOptions
from dcomp.data.table.columns.known import BLANKS
from dcomp.data.table.columns.layout import FLAW, REPEATED_HEADER
from dcomp.data.table.ids import plain_spelling
from dcomp.data.table.kinds import fold
from dcomp.errors import InputError

EMPTY_CELLS = (*BLANKS, "-", "--", "\u2013", "\u2014")
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NOT_FINITE = r"(?i)^([-+]?inf(inity)?|nan?|#?n/a|null|none)$"


def read_plain(source: Source, options: ReadOptions | None = None) -> pa.Table:
    """Read a table without its empty rows. Text is trimmed, and blank cells are null.

    With `options.columns`, gives just those, in that order. Otherwise gives all, leaving out a pandas
    index where two columns remain. Without a header the columns are named "1", "2", ...
    """
    options = options or ReadOptions()
    files = inspect_files(source, options)
    first = files[0]
    if options.columns:
        positions = first.find(options.columns, "columns")
    else:
        spare = first.unnamed()
        if len(first.names) - len(spare) < 2 or (first.named and not first.is_row_counter(0)):
            spare.discard(0)  # What is unnamed is the items themselves, as Series.to_csv writes them.
        positions = [at for at in range(len(first.names)) if at not in spare]
    return read_columns(files, positions)


def read_columns(files: Sequence[Contents], positions: Sequence[int]) -> pa.Table:
    """Read columns of the first file, and those of the same names from the others."""
    first = files[0]
    names = [first.names[at] for at in positions]
    tables, size = [], 0
    for contents in files:
        own = _same_columns(contents, first, positions)
        first_row = 1
        for chunk in contents.chunks:
            rows, first_row = chunk.read(own), chunk.first_row or first_row
            table = _tidy(rows, len(own), contents.label, first_row)
            first_row += len(rows)
            tables.append(table.rename_columns(names))
            size += table.nbytes
            if size > limits.PLAIN_BYTES:
                raise InputError(
                    f"{contents.label}: a table that is read whole is limited to "
                    f"{limits.in_mib(limits.PLAIN_BYTES)} in memory. Use fewer rows or columns."
                )
    if not any(len(table) for table in tables):
        raise EmptyTableError(f"{first.label}: the table is empty.")
    if len({table.schema for table in tables}) > 1:
        tables = [table.cast(pa.schema([(name, pa.string()) for name in names])) for table in tables]
    return pa.concat_tables(tables)


def numbers(
    column: pa.Array | pa.ChunkedArray,
    where: str,
    decimal: str | None = None,
    advice: str = "Fix it",
    *,
    blanks: bool = False,
) -> NDArray[np.float64]:
    """Read a column as finite numbers. `where` names the file and the column, for messages.

    With `blanks`, a cell that is empty, or holds a dash or a word for a missing value, gives NaN.
    """
    if blanks and _is_text(column):
        column = pc.if_else(pc.is_in(column, pa.array(EMPTY_CELLS)), None, column)
    if decimal not in (None, ".", ","):
        raise InputError(f'`decimal=` must be "." or ",", not "{decimal}".')
    text = pc.replace_substring(column, "\u2212", "-") if _is_text(column) else column
    if decimal == "," and _is_text(column):
        if pc.any(pc.match_substring(column, ".")).as_py():
            row = pc.index(pc.match_substring(column, "."), True).as_py()
            _refuse(column, row, where, 'has a point, despite `decimal=","`. Remove any thousands separators')
        text = pc.replace_substring(text, ",", ".")
    try:
        values = np.asarray(text.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if not _is_text(column):
            raise InputError(f"{where} holds {column.type}, not numbers.") from None
        row = max(0, pc.index(pc.match_substring_regex(text, _NUMBER).fill_null(True), False).as_py())
        with_point = pc.replace_substring(column.slice(row, 1), ",", ".")
        if decimal is None and pc.match_substring_regex(with_point, _NUMBER)[0].as_py():
            _refuse(column, row, where, 'has a comma. If that is a decimal comma, pass `decimal=","`')
        if blanks or not pc.match_substring_regex(with_point, _NOT_FINITE)[0].as_py():
            _refuse(column, row, where, f"is not a number. {advice}")
        values = np.where(np.arange(len(column)) == row, np.nan, 0)
    if not blanks and not np.isfinite(values).all():
        row = int(np.argmin(np.isfinite(values)))
        _refuse(column, row, where, "is missing, NaN or infinite. Give it a value, or remove the row")
    return values


def _refuse(column: pa.Array | pa.ChunkedArray, row: int, where: str, cause: str) -> NoReturn:
    value = column[row].as_py()
    shown = "the value" if value is None else f'"{str(value)[:60]}"'
    raise InputError(f"{where}, data row {row + 1}: {shown} {cause}.")


def _same_columns(contents: Contents, first: Contents, positions: Sequence[int]) -> Sequence[int]:
    if contents.names == first.names:
        return positions
    if not (contents.named and first.named):
        if len(contents.names) == len(first.names):
            return positions
        raise InputError(f"{contents.label} and {first.label} differ in their number of columns.")
    own = {fold(name): at for at, name in enumerate(contents.names)}
    missing = [first.names[at] for at in positions if fold(first.names[at]) not in own]
    if missing:
        raise InputError(f'{contents.label} has no column "{missing[0]}", which {first.label} has.')
    return [own[fold(first.names[at])] for at in positions]


def _tidy(table: pa.Table, width: int, label: str, first_row: int) -> pa.Table:
    if table.num_columns > width:
        flaws = table[FLAW]
        row = pc.index(pc.not_equal(flaws, REPEATED_HEADER), True).as_py()
        if row >= 0:
            raise InputError(f"{label}, row {first_row + row}: {flaws[row].as_py()}.")
        table = table.filter(flaws.is_null()).remove_column(width)
    columns = []
    filled = np.zeros(len(table), bool)
    for column in table.columns:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if _is_text(column):
            trimmed = pc.utf8_trim_whitespace(column.cast(pa.string()))
            column = pa.chunked_array(list(map(plain_spelling, trimmed.chunks)), pa.string())
            column = pc.if_else(pc.equal(column, ""), None, column)
        filled |= column.is_valid().to_numpy()
        columns.append(column)
    table = pa.table(columns, names=table.column_names)
    return table if filled.all() else table.filter(filled)


def _is_text(column: pa.Array | pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())
