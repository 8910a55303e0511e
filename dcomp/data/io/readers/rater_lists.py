"""A file that lists raters: one that `dcomp info` wrote, a spreadsheet's column, or ids that were typed."""

import re
from dataclasses import replace

from dcomp.base.storage.files import locate
from dcomp.data.io.finding.sources import EmptyTableError
from dcomp.data.io.formats.text import TextChunk
from dcomp.data.io.inspection import inspect_files
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.readers.whole_tables import read_columns
from dcomp.data.table.columns.known import RATER_COLUMNS
from dcomp.data.table.ids import as_text
from dcomp.data.table.kinds import fold
from dcomp.errors import InputError, name_some

_HEADINGS = (*RATER_COLUMNS, "raters", "participants", "subjects", "id", "ids")
_LIKE_A_FILE = re.compile(r"[/\\]|\.(csv|tsv|txt|jsonl?|xlsx|parquet|gz)$", re.IGNORECASE)


def with_listed_raters(options: ReadOptions) -> ReadOptions:
    """The options with each `@FILE` among the raters to leave out replaced by the raters in that file."""
    raters: list[object] = []
    for given in map(str, options.exclude_raters):
        raters += read_raters(given[1:], options) if _names_a_file(given, options) else [given]
    return replace(options, exclude_raters=raters)


def _names_a_file(given: str, options: ReadOptions) -> bool:
    """An id may be a handle such as @ann. A misspelt file must not pass for one, or its raters would stay in."""
    if not given.startswith("@") or given == "@":
        return False
    if _LIKE_A_FILE.search(given):
        return True
    filesystem, path = locate(given[1:], options.storage_options)
    return bool(filesystem.isfile(path))


def read_raters(url: str, options: ReadOptions) -> tuple[str, ...]:
    """The ids under a heading that means the rater. Without one, the file must be a single column or row."""
    reading = ReadOptions(encoding=options.encoding, storage_options=options.storage_options)
    headings = [_as_heading(name) for name in (options.rater, *_HEADINGS) if isinstance(name, str)]
    try:
        files = inspect_files(url, replace(reading, header=True))
        if any(isinstance(each, TextChunk) and each.dialect.separator == " " for each in files[0].chunks):
            reading = replace(reading, sep=",")  # A list of names such as "Ann Lee" has one column.
            files = inspect_files(url, replace(reading, header=True))
        names = list(map(_as_heading, files[0].names))
        positions = [names.index(heading) for heading in headings if heading in names][:1]
        if not positions:
            files = inspect_files(url, replace(reading, header=False))
        table = read_columns(files, positions or range(len(files[0].names)))
    except EmptyTableError:
        return ()
    columns = [cells for column in table.columns if (cells := column.drop_null().to_pylist())]
    if len(columns) > 1 and len(table) > 1:
        raise InputError(
            f'{url} has several columns ({name_some([cells[0] for cells in columns])}), and none is headed "rater". '
            "Give that heading to the raters' ids, or list one id on each line."
        )
    ids = [str(cell) for cells in columns for cell in cells]
    # In a single column, the readers take a heading of several words for a title.
    headed = [] if positions else [at for at, cell in enumerate(ids[:3]) if _as_heading(cell) in headings]
    return as_text(ids[headed[0] + 1 :] if headed else ids)


def _as_heading(text: str) -> str:
    return re.sub(r"[ -]", "_", fold(text))
