"""Files with a row for each item: labels, names, initial clusters, and lists of items."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dcomp.base.storage.files import Url
from dcomp.data.io.finding.sources import EmptyTableError
from dcomp.data.io.formats.contents import Contents
from dcomp.data.io.formats.excel import SheetChunk
from dcomp.data.io.formats.header_row import is_number
from dcomp.data.io.formats.text import TextChunk
from dcomp.data.io.input_file import read_range
from dcomp.data.io.inspection import inspect_files
from dcomp.data.io.options import Column, ReadOptions
from dcomp.data.io.readers.whole_tables import read_columns, read_plain
from dcomp.data.table.alignment import IN_FILES, aligned, check_alignment
from dcomp.data.table.columns.header import SAMPLE_ROWS
from dcomp.data.table.encoding.lookalikes import warn_of_doubtful_values
from dcomp.data.table.ids import canonical, codes_of
from dcomp.data.table.kinds import fold
from dcomp.errors import InputError, name_some, warn

log = logging.getLogger("dcomp")

_LABEL_NAMES = ("label", "labels", "class", "genre", "genres", "category")
_NAME_HEADINGS = ("name", "names", "title", "text", "word", "concept", "label")
_ITEM_HEADING = re.compile(r"items?|names?|.*id")
_LIST_HEADING = re.compile(
    r"(item|name|stimulus|stimuli|image|file|filename|word|concept|object|url|id)s?([ _]?(id|name))?"
)
_HEADING_BELOW_TITLE = re.compile(r"(item|stimuli)s?([ _]?(id|name))?")  # "name" or "file" may be an item.
_MOST_TITLES = 5
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


def read_labels(
    url: Url,
    columns: Sequence[Column] | str | None = None,
    options: ReadOptions | None = None,
    *,
    known: pd.Index | None = None,
) -> pd.Series:
    """Read one row for each label of each item, indexed by item.

    Several labels are several rows, or are joined by "|". Rows without a label are left out. Labels are
    normalised as ids are. `known`, the items of the comparisons, settles whether the file has a header.
    """
    options = replace(options or ReadOptions(), columns=columns)
    if options.columns and len(options.columns) != 2:
        raise InputError(
            f"`label_columns=` takes two columns, the item and the label, not {len(options.columns)}."
        )
    table = _read(url, options, known)
    if not options.columns:
        table = table.select(_label_columns(table.column_names, url))
    items, cells = canonical(table[0]), table[1].combine_chunks()
    listed = pd.Index(pc.unique(items).drop_null().to_pandas())
    rows = pa.array(range(len(cells)), pa.int64())
    if isinstance(cells, pa.ListArray | pa.LargeListArray):
        rows, cells = pc.list_parent_indices(cells), pc.list_flatten(cells)
    if isinstance(cells, pa.StringArray | pa.LargeStringArray):
        cells = pc.split_pattern(cells, "|")
        rows, cells = rows.take(pc.list_parent_indices(cells)), pc.list_flatten(cells)
    labels = canonical(cells)
    rows, labels = rows.filter(labels.is_valid()), labels.drop_null()
    items = items.take(rows)
    if items.null_count:
        row = rows[pc.index(items.is_null(), True).as_py()].as_py()
        raise InputError(f"{url}, data row {row + 1}: a label has no item. Fill it in, or remove the row.")
    warn_of_doubtful_values(items, "items", str(url), known=known)
    warn_of_doubtful_values(labels, "labels", str(url))
    # Each label on its own, so that one item's label cannot change how another's is read.
    distinct = labels.dictionary_encode()
    names = [int(name) if _WHOLE.fullmatch(str(name)) else name for name in distinct.dictionary.to_pylist()]
    values = pd.Index(names).take(distinct.indices.to_numpy())
    found = pd.Series(values, index=pd.Index(items.to_pandas(), name="item"), name="label")
    if known is None:
        return found
    if not options.aligned and (codes_of(known, listed) >= 0).any():
        check_alignment(listed, "id", known, f"{url}: the labels", confirm=IN_FILES)
    checked: pd.Series = aligned(found)
    return checked


def read_names(url: Url, known: pd.Index, options: ReadOptions | None = None) -> pd.Series:
    """The text to show for each of the `known` items: from the columns item and name, or from the only two."""
    options = options or ReadOptions()
    table = _read(url, options, known)
    headings = [fold(name) for name in table.column_names]
    ids = [headings.index(name) for name in ("item", "id") if name in headings]
    texts = [headings.index(name) for name in _NAME_HEADINGS if name in headings]
    if len(headings) == 2 and not (ids and texts):
        ids = ids or [1 - texts[0] if texts else 0]
        texts = [1 - ids[0]]
    if not (ids and texts):
        raise InputError(
            f"{url} should have the columns item and name, but its columns are {name_some(table.column_names, 20)}."
        )
    table = table.filter(canonical(table[ids[0]]).is_valid())
    items = pd.Index(canonical(table[ids[0]]).to_pandas(), name="item")
    check_alignment(
        items, "confirmed" if options.aligned else "id", known, f"{url}: the names", confirm=IN_FILES
    )
    names = [None if each is None else str(each).strip() for each in table[texts[0]].to_pylist()]
    checked: pd.Series = aligned(pd.Series(names, items, dtype=object, name="name"))
    if len(unnamed := known[codes_of(items[[bool(name) for name in names]].unique(), known) < 0]):
        log.info("%s has no name for these items, which keep their ids: %s.", url, name_some(unnamed))
    return checked


def read_items(
    url: Url,
    options: ReadOptions | None = None,
    *,
    known: pd.Index | None = None,
    once: bool = False,
    header: bool | None = None,
    sep: str | None = None,
) -> pd.Index:
    """Read the distinct items of the column named "item", or else of the first. `once` refuses duplicates."""
    options = replace(options or ReadOptions(), header=header, sep=sep)
    items = _one_a_line(url, options, known)
    if items is None:
        table = _read(url, options, known)
        names = [fold(name) for name in table.column_names]
        items = canonical(table[names.index("item") if "item" in names else 0])
    warn_of_doubtful_values(items, "items", str(url), known=known)
    counts = pc.value_counts(items.drop_null())
    if once and (twice := counts.field("values").filter(pc.greater(counts.field("counts"), 1)).to_pylist()):
        raise InputError(
            f"{url} lists these items more than once: {name_some(twice)}. Remove the duplicates, or give "
            "different items different ids."
        )
    return pd.Index(pc.unique(items).drop_null().to_pandas(), name="item")


def read_scores(url: Url, known: pd.Index, options: ReadOptions | None = None) -> pd.Series:
    """Read the columns named "item" and "score", or else the two that the file has."""
    table = _read(url, options or ReadOptions(), known)
    names = [fold(name) for name in table.column_names]
    if not {"item", "score"} <= set(names) and len(names) != 2:
        raise InputError(
            f'{url} needs the columns "item" and "score". It has {name_some(table.column_names)}.'
        )
    at = names.index("score") if "score" in names else 1
    items, cells = canonical(table[names.index("item") if "item" in names else 1 - at]), table[at].to_pandas()
    texts = cells.astype("string").str.strip().str.replace(",", ".").replace("", None)
    scores = pd.to_numeric(texts, errors="coerce")
    if len(bad := cells[scores.isna() & texts.notna()]):
        raise InputError(f"{url}: a score must be a number, not {name_some(bad)}.")
    return pd.Series(scores.to_numpy(float, na_value=float("nan")), pd.Index(items.to_pandas(), name="item"))


def read_initial_clusters(url: Url, options: ReadOptions | None = None) -> pd.Series:
    """A file's clusters by item: from the columns `item` and `cluster`, or else from its only two."""
    try:
        table = read_plain(url, options)
    except InputError:
        # Where a header is in doubt, taking it for a row is safe: an unknown item is refused by name.
        table = read_plain(url, replace(options or ReadOptions(), header=False))
    names = [fold(name) for name in table.column_names]
    if "item" in names and "cluster" in names:
        table = table.select([names.index("item"), names.index("cluster")])
    elif len(names) != 2:
        raise InputError(
            f"{url}: initial clusters need two columns, item and cluster, and this file has: "
            f"{', '.join(table.column_names)}. Give two columns those names."
        )
    items, clusters = (pd.Series(column.to_pylist(), dtype=object) for column in table.columns)
    if items.isna().any():
        raise InputError(
            f"{url}: a row of cluster {clusters[items.isna()].iloc[0]} has no item. Fill it in or remove it."
        )
    if clusters.isna().all():
        raise InputError(f"{url}: no item has a cluster. Fill in the second column, or leave out the file.")
    for column, noun in zip(table.columns, ("items", "clusters"), strict=True):
        warn_of_doubtful_values(column, noun, str(url))
    return clusters.set_axis(items)


def _one_a_line(url: Url, options: ReadOptions, known: pd.Index | None) -> pa.Array | None:
    """The items of a text file or a sheet with one column, or None for a table. A space is part of a name."""
    files = inspect_files(url, replace(options, header=False))
    chunk = next(iter(files[0].chunks), None)
    if not all(isinstance(each, TextChunk | SheetChunk) for file in files for each in file.chunks):
        return None
    if (
        isinstance(chunk, TextChunk)
        and options.sep is None
        and _is_prose(files[0], chunk.dialect.separator, known)
    ):
        files = inspect_files(url, replace(options, header=False, sep="\t"))
    if len(files[0].names) - len(files[0].unnamed()) != 1 or 0 in files[0].unnamed():
        return None
    lists = [_below_heading(each, options.header, known) for each in files]
    if not sum(map(len, lists)):
        raise EmptyTableError(f"{files[0].label}: the table is empty.")
    return canonical([item for each in lists for item in each])


def _is_prose(contents: Contents, separator: str, known: pd.Index | None) -> bool:
    """Whether the blanks in a list, or the commas in a .txt, belong to its names and part no columns."""
    if separator == "\t" or (separator != " " and not contents.file.name.endswith(".txt")):
        return False
    first = contents.sample[0]
    is_headed = "item" in map(fold, first) and not any(map(is_number, first))  # "item 1" is a name.
    if is_headed and len(first) > 1 and not _LIST_HEADING.fullmatch(fold(" ".join(first))):
        return False
    if known is None:
        return separator == " " or len(contents.names) == 1 or _has_spaced_commas(contents)
    lines = [(separator + " " * (separator != " ")).join(row) for row in contents.sample]
    return bool((codes_of(known, lines) >= 0).sum() >= (codes_of(known, contents.cells(0)) >= 0).sum())


def _has_spaced_commas(contents: Contents) -> bool:
    return b", " in read_range(contents.file, 0, min(contents.file.size, 2**16))


def _below_heading(contents: Contents, header: bool | None, known: pd.Index | None) -> list[str]:
    """A list's items, without its heading and any title above that."""
    cells = read_columns([contents], [0])[0].to_pylist()
    if header is False:
        return list(cells)
    is_item = np.zeros(len(cells), bool) if known is None else codes_of(known, cells) >= 0
    for at, cell in enumerate(cells[:_MOST_TITLES]):
        if is_item[at]:
            break
        if (_LIST_HEADING if at == 0 else _HEADING_BELOW_TITLE).fullmatch(fold(cell)):
            if at:
                warn(f'{contents.label}: skipped "{cells[0][:60]}" as a title.')
            return [each for each in cells[at + 1 :] if each != cell]
    first = next((at for at, cell in enumerate(cells) if not cell.startswith("# ")), 0)
    cells, below = cells[first:], cells[first + 1 : SAMPLE_ROWS]
    above_numbers = bool(below) and not is_number(cells[0]) and all(map(_WHOLE.fullmatch, below))
    if header or (
        not is_item[first] and (above_numbers or (known is not None and _is_heading(cells[0], known)))
    ):
        return list(cells[1:])
    if not is_item[first] and _stands_apart(contents):
        raise InputError(
            f'{contents.label}: cannot tell whether the first row, "{cells[0][:60]}", is a title or an item. Pass '
            '`header=True` if it is a title, or put the heading "item" above the items.'
        )
    if not is_item[first] and not is_number(cells[0]):
        log.info(
            '%s has no header that dcomp knows, so its first row, "%s", is an item.', contents.label, cells[0]
        )
    return list(cells)


def _stands_apart(contents: Contents) -> bool:
    """Whether an empty row follows the first, and none the next."""
    cells = contents.chunks[0].read([0])[0][:5].to_pylist()
    return [bool(cell.strip()) for cell in cells][:4] == [True, False, True, True]


def _is_heading(cell: str, known: pd.Index) -> bool:
    if pd.api.types.is_integer_dtype(known):
        return not cell.isdecimal()
    return any(heading.fullmatch(fold(cell)) for heading in (_ITEM_HEADING, _LIST_HEADING))


def _read(url: Url, options: ReadOptions, known: pd.Index | None) -> pa.Table:
    """Read a file whose first row is data if it names an item."""
    if known is not None:
        contents = inspect_files(url, replace(options, header=True))[0]
        cell = contents.names[contents.find(options.columns, "label_columns")[0] if options.columns else 0]
        # A label is of no use for an item that the comparisons lack, but in a list that item gets its row.
        header = codes_of(known, [cell])[0] < 0 and (len(contents.names) > 1 or _is_heading(cell, known))
        options = replace(options, header=bool(header))
    return read_plain(url, options)


def _label_columns(names: Sequence[str], url: Url) -> list[int]:
    folded = [fold(name) for name in names]
    labels = [at for at, name in enumerate(folded) if name in _LABEL_NAMES]
    if len(names) == 2:
        return [1, 0] if labels == [0] or folded[1] == "item" else [0, 1]
    if "item" in folded and len(labels) == 1:
        return [folded.index("item"), *labels]
    raise InputError(
        f"{url} should have an item and a label column, but its columns are {name_some(names, 20)}. "
        "Name the two with `label_columns=`, the item first."
    )
