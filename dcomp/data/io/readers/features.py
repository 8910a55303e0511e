"""Files of features: a row of numbers for each item, such as an embedding of its picture or its name."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.data.io.formats.contents import Contents
from dcomp.data.io.formats.header_row import is_number
from dcomp.data.io.inspection import inspect_files
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.readers.large_features import LargeFile
from dcomp.data.io.readers.whole_tables import numbers, read_columns
from dcomp.data.table.alignment import IN_FILES, Numbering, aligned, check_alignment, check_order
from dcomp.data.table.encoding.lookalikes import warn_of_doubtful_values
from dcomp.data.table.feature_parts import FeatureParts, in_parts
from dcomp.data.table.ids import canonical, codes_of
from dcomp.data.table.kinds import fold
from dcomp.errors import InputError, counted, name_some, warn

_ID_NAMES = ("item", "id")
_ARRAY_SUFFIXES = (".npy", ".npz", ".mat")
# Each also matches a list.
_DECIMAL = r"^(\[|[-+]?\d*[.,]\d[-+\deE]*$)"
_FRACTION = r"^(\[|[-+]?\d*[.,]\d*[1-9][-+\deE]*$)"
_SAMPLE = 1000
_SHIFT = 'Row i is item i here, so to leave an item out, first give the file a column "item".'

log = logging.getLogger("dcomp")


def read_features(url: str, known: pd.Index, options: ReadOptions, *, adding: bool = False) -> pd.DataFrame:
    """Read features, indexed by item. A cell may hold a whole list of them, and a blank row has none.

    The items are in the column "item" or "id", or else in the one that names the `known` items. In an
    array, or where no column does, row i is item i. `adding` says that rows for other items are the point.
    """
    frame, layout = _whole(url, _inspect(url, options), known, options)
    layout.check(frame.index, frame.shape[1], url, known, adding=adding)
    checked: pd.DataFrame = aligned(frame)
    return checked


def open_features(
    url: str, known: pd.Index | None, options: ReadOptions, *, adding: bool = False, checked: bool = True
) -> FeatureParts:
    """Like `read_features`, but a large Parquet or .npy file stays where it is, and is read in parts.

    Unless `checked`, it is left to the caller to see that the rows meet the right items.
    """
    files, known = _inspect(url, options), pd.RangeIndex(0) if known is None else known
    if (large := LargeFile.of(files)) is None:
        frame, layout = _whole(url, files, known, options)
        items, parts = frame.index, in_parts(frame, "features")
    else:
        layout = _layout(url, files[0], large.outline(files), known, options)
        widths = [large.widths[at] for at in layout.features]
        if not all(widths):
            name = files[0].names[layout.features[widths.index(0)]]
            raise InputError(
                f'{url}: the column "{name}" holds numbers as text. Save them as numbers, or drop it.'
            )
        items = _checked_ids(layout.ids, np.ones(len(layout.ids), bool), url)
        columns = _column_names(files[0], layout.features, widths)
        parts = FeatureParts(items, columns, large.readers(layout.features), large.sizes, layout.numbering)
    if checked:
        layout.check(items, len(parts.columns), url, known, adding=adding)
    # Whether rows without ids are new items or known ones is for the space to tell.
    is_open = not checked or (adding and layout.numbering != "id")
    return dataclasses.replace(parts, numbering=layout.numbering if is_open else "confirmed")


class _Layout(NamedTuple):
    """`id_name` is None where row i is item i."""

    ids: pa.Array
    id_name: str | None
    numbering: Numbering
    features: list[int]

    def check(self, items: pd.Index, width: int, url: str, known: pd.Index, *, adding: bool) -> None:
        """`items` are those whose rows are filled."""
        warn_of_doubtful_values(items, "ids", url, known=known)
        listed = pd.Index(self.ids.drop_null().to_pandas())
        check_alignment(
            listed, self.numbering, known, f"{url}: the features", adding=adding, confirm=IN_FILES
        )
        matched = f", {int((codes_of(known, items) >= 0).sum()):,} of them among the {len(known):,} known"
        log.info(
            "%s: %s of %s%s; %s.",
            url,
            counted(width, "feature"),
            counted(len(items), "item"),
            matched if len(known) else "",
            "row i is item i" if self.id_name is None else f'the ids are in column "{self.id_name or 1}"',
        )


def _layout(url: str, first: Contents, table: pa.Table, known: pd.Index, options: ReadOptions) -> _Layout:
    id_column = _id_column(first, table, known)
    ids = pa.array(np.arange(len(table))) if id_column is None else canonical(table[id_column])
    others = [at for at in range(len(first.names)) if at != id_column and at not in first.unnamed()]
    words = [at for at in others if _holds_only_words(table[at])]
    features = [at for at in others if at not in words]
    if not features:
        raise InputError(f"{url} has no columns of numbers to use as features. {first.describe()}")
    numbering = _numbering(first, id_column, ids, options)
    if numbering in ("position", "counter"):
        for at in words:
            check_order(table[at].to_pylist(), f"{url}: the features", first.names[at])
    if words:
        warn(
            f"{url}: left out these columns, which hold no numbers: {name_some([first.names[at] for at in words])}."
        )
    return _Layout(ids, None if id_column is None else first.names[id_column], numbering, features)


def _whole(
    url: str, files: Sequence[Contents], known: pd.Index, options: ReadOptions
) -> tuple[pd.DataFrame, _Layout]:
    first = files[0]
    table = read_columns(files, range(len(first.names)))
    ids, id_name, _, features = layout = _layout(url, first, table, known, options)
    filled = np.logical_or.reduce([table[at].is_valid().to_numpy() for at in features])
    if id_name is None:
        _check_no_row_is_dropped(files, features[0], table[features[0]])
    try:
        parts = [
            _as_matrix(table[at], filled, f'{url}, column "{first.names[at]}"', options.decimal)
            for at in features
        ]
    except InputError as error:
        raise InputError(f"{error} {_SHIFT}" if id_name is None else str(error)) from None
    frame = pd.DataFrame(np.hstack(parts), index=_checked_ids(ids, filled, url), copy=False)
    frame.columns = _column_names(first, features, [part.shape[1] for part in parts])
    return frame, layout


def _numbering(first: Contents, id_column: int | None, ids: pa.Array, options: ReadOptions) -> Numbering:
    if options.aligned:
        return "confirmed"
    if id_column is None:
        return "position"
    is_index = first.named and id_column in first.unnamed()
    return "counter" if is_index and ids.equals(pa.array(np.arange(len(ids)))) else "id"


def _column_names(first: Contents, positions: Sequence[int], widths: Sequence[int]) -> list[str]:
    """The file's own names. A lone column of lists is a bare matrix, whatever it is called."""
    if not first.named or (len(widths) == 1 and widths[0] > 1):
        return [f"x{axis + 1}" for axis in range(sum(widths))]
    return [
        first.names[at] + f".{place + 1}" * (width > 1)
        for at, width in zip(positions, widths, strict=True)
        for place in range(width)
    ]


def _inspect(url: str, options: ReadOptions) -> Sequence[Contents]:
    """Every row of features holds numbers, so a first row without any is a header, and so is pandas' 0,1,2."""
    files = inspect_files(url, dataclasses.replace(options, header=True))
    names = [name for name in files[0].names if name]
    numeric = [name for name in names if _is_numeric(name)]
    counts_up = any(numeric == [str(start + at) for at in range(len(numeric))] for start in (0, 1))
    is_header = (counts_up and (len(numeric) > 2 or len(numeric) < len(files[0].names))) or any(
        fold(name) in _ID_NAMES for name in names
    )
    return (
        files
        if is_header or not files[0].named
        else inspect_files(url, dataclasses.replace(options, header=False))
    )


def _is_numeric(cell: str) -> bool:
    return is_number(cell) or cell.startswith("[")


def _holds_only_words(column: pa.ChunkedArray) -> bool:
    if column.type != pa.string():
        return False
    return not pc.any(pc.match_substring_regex(column, r"^(\[|[-+\x{2212}.,]*\d[-+.,\deE]*$)")).as_py()


def _id_column(first: Contents, table: pa.Table, known: pd.Index) -> int | None:
    if first.file.name.lower().endswith(_ARRAY_SUFFIXES) and not first.named:
        return None
    names = [fold(name) for name in first.names]
    for name in _ID_NAMES:
        if name in names:
            return names.index(name)
    # An unnamed column is an index, which holds the ids themselves or mere row numbers.
    unnamed = first.unnamed() if first.named else set()
    matches = {
        at: _count_known(table[at], known) for at in range(len(names)) if _may_be_ids(table[at], at == 0)
    }
    # An index must not win only because the ids beside it are shifted, or lack an item or two.
    lead = {at: 2 * (at not in unnamed and 2 * matches[at] >= max(len(table), 8)) for at in matches}
    best = max(matches, key=lambda at: (matches[at] + lead[at], at not in unnamed, -at), default=None)
    if best is None or best in unnamed or _holds_only_words(table[best]):
        return best
    if len(known) and 2 * matches[best] >= min(len(table), len(known)):
        return best
    if set(range(best)) <= unnamed:
        raise InputError(
            f'{first.file.label}: cannot tell whether column "{first.names[best]}" holds the items or a feature, '
            f'since few of its values are items. Give the file a header, with a column "item".'
        )
    return None


def _may_be_ids(column: pa.ChunkedArray, is_first: bool) -> bool:
    """Words or whole numbers, nearly all different. Only the first column may write those as 7.0."""
    if pa.types.is_nested(column.type) or pa.types.is_floating(column.type):
        return False
    cells = column.drop_null().cast(pa.string())
    measured = pc.any(pc.match_substring_regex(cells[:_SAMPLE], _FRACTION if is_first else _DECIMAL)).as_py()
    return not measured and pc.count_distinct(cells).as_py() > 0.9 * len(cells)


def _count_known(column: pa.ChunkedArray, known: pd.Index) -> int:
    return int((codes_of(known, column) >= 0).sum())


def _as_matrix(
    column: pa.ChunkedArray, filled: NDArray[np.bool_], where: str, decimal: str | None
) -> NDArray[np.float64]:
    """The filled rows of a column of numbers, or of lists of numbers."""
    if column.type == pa.string() and pc.any(pc.starts_with(column, "[")).as_py():
        column, decimal = pc.split_pattern_regex(pc.utf8_trim(column, '[]" \r\n'), r'[,"\s]+'), None
    if not pa.types.is_nested(column.type) or pa.types.is_struct(column.type):
        # Zeros in place of the blank rows keep the row numbers right in a message.
        whole = column if filled.all() else pc.if_else(filled, column, pa.scalar(0).cast(column.type))
        return numbers(whole, where, decimal)[filled, None]
    rows = np.flatnonzero(filled)
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()[rows]
    if (lengths != lengths[0]).any():
        odd = int(np.argmax(lengths != lengths[0]))
        raise InputError(
            f"{where}: data row {rows[0] + 1} has {counted(lengths[0], 'number')}, but row {rows[odd] + 1} has "
            f"{lengths[odd]:,}. Give every item the same features."
        )
    cells = pc.list_flatten(column)
    try:
        return numbers(cells, where, decimal).reshape(len(rows), -1)
    except InputError:
        at = int(np.argmin(np.isfinite(pd.to_numeric(cells.to_pandas().astype(str), errors="coerce"))))
        raise InputError(
            f'{where}, data row {rows[at // lengths[0]] + 1}: "{str(cells[at])[:60]}" in its list is not a finite '
            "number. Fix it, or remove the row."
        ) from None


def _checked_ids(ids: pa.Array, filled: NDArray[np.bool_], url: str) -> pd.Index:
    if (nameless := np.flatnonzero(filled & ids.is_null().to_numpy(zero_copy_only=False))).size:
        raise InputError(
            f"{url}, data row {nameless[0] + 1}: the features have no item. Fill it in, or remove the row."
        )
    items = pd.Index(ids.filter(filled).to_pandas(), name="item")
    if items.has_duplicates:
        raise InputError(
            f"{url} has several rows for these items: {name_some(items[items.duplicated()].unique())}. "
            "Keep one for each."
        )
    return items


def _check_no_row_is_dropped(files: Sequence[Contents], position: int, kept: pa.ChunkedArray) -> None:
    """Blank rows are dropped in reading, which would give each later row to the wrong item."""
    cells = pd.concat([chunk.read([position])[0].to_pandas() for file in files for chunk in file.chunks])
    # Writing out every vector would take far longer than reading it.
    is_empty = not pa.types.is_nested(kept.type) and cells.astype(str).str.strip() == ""
    blank = (cells.isna() | is_empty).to_numpy()[: len(kept)]
    if (dropped := np.flatnonzero(blank & kept.is_valid().to_numpy())).size:
        raise InputError(f"{files[0].file.label}, data row {dropped[0] + 1} is blank. {_SHIFT}")
