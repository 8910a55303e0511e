"""JSON documents, NEXT's among them, and JSON Lines. Numbers keep their digits: all is text."""

import codecs
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from dcomp.errors import InputError
from dcomp.io import limits
from dcomp.io.contents import SAMPLE_ROWS, Contents, numbered, text_columns
from dcomp.io.formats.blocks import Span
from dcomp.io.formats.text import decode, read_head
from dcomp.io.input_file import InputFile, read_range
from dcomp.io.options import ReadOptions
from dcomp.table.encoding.layout import FLAW, UNANSWERED

_SEVERAL, _NO_ANSWER = object(), object()
_NEXT_FIELDS = ("q_winner", "q_loser", "q_center", "participant_uid")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


@dataclass(frozen=True)
class DocumentChunk:
    """All the records of a JSON document."""

    file: InputFile
    size: int
    names: tuple[str, ...]
    first_row: int = 1

    def read(self, positions: Sequence[int]) -> pa.Table:
        """Read these fields as text."""
        return _to_table(_records(_document(self.file, self.size), self.file.label), self.names, positions)


@dataclass(frozen=True)
class LinesChunk:
    """A block of JSON Lines."""

    span: Span
    names: tuple[str, ...]
    schema: pa.Schema
    """The fields that held only whole numbers, or only text, in the first lines."""

    @property
    def first_row(self) -> int:
        """The number of its first line."""
        return self.span.first_row

    def within(self, span: Span) -> "LinesChunk":
        """Give the chunk that reads only this span."""
        return replace(self, span=span)

    def read(self, positions: Sequence[int]) -> pa.Table:
        """Read these fields: with Arrow where every line keeps to the types, else line by line."""
        data = self.span.read()
        if not data.isascii():
            decode(data, self.span.file.label, self.first_row)
        table = self._typed(data, [self.names[at] for at in positions])
        return _to_table(_lines(data), self.names, positions) if table is None else table

    def _typed(self, data: bytes, names: list[str]) -> pa.Table | None:
        from pyarrow import json as arrow_json

        if not set(names) <= set(self.schema.names):
            return None
        schema = pa.schema([self.schema.field(name) for name in names])
        try:
            table = arrow_json.read_json(
                pa.BufferReader(data),
                arrow_json.ReadOptions(use_threads=False, block_size=limits.ROW_BYTES),
                arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
            )
        except pa.ArrowInvalid:
            return None
        # Arrow drops blank lines, which would put the numbers of later rows out.
        return table if len(table) == data.count(b"\n") + (not data.endswith(b"\n")) else None


def outline(file: InputFile, size: int, options: ReadOptions) -> Contents:
    """Outline a .json file, which some tools fill with JSON Lines."""
    limits.check_whole(file.label, size, "Save it as JSON Lines (.jsonl), CSV or Parquet.")
    document = _document(file, size)
    if document is _SEVERAL:
        return outline_lines(file, size, options)
    records = _records(document, file.label)
    names, named = _fields(records)
    limits.check_width(file.label, len(names))
    chunks = [DocumentChunk(file, size, names)] if names else []
    return Contents(file, names, named, _sample(records, names), chunks)


def outline_lines(file: InputFile, size: int, options: ReadOptions) -> Contents:
    """Outline JSON Lines. The columns are the fields of the first lines."""
    start, text = read_head(file, size, least=limits.MIB)
    head = text.encode()
    records = [record for record in _lines(head) if isinstance(record, dict | list)]
    names, named = _fields(records)
    limits.check_width(file.label, len(names))
    if not names:
        if text.strip():
            raise InputError(f"{file.label} is not JSON Lines: each line must be one JSON object.")
        return Contents(file, (), False, [], [])
    span = Span(file, None, start, size, 1, len(head) / (head.count(b"\n") or 1), whole=True)
    chunk = LinesChunk(span, names, _plain_types(head) if named else pa.schema([]))
    return Contents(file, names, named, _sample(records, names), [chunk])


def _document(file: InputFile, size: int) -> Any:
    text = decode(read_range(file, 0, size).removeprefix(codecs.BOM_UTF8), file.label, 1)
    try:
        return _DECODER.decode(text) if text.strip() else []
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and "\n" not in text[: error.pos].strip():
            return _SEVERAL
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{file.label}, {where}: not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise InputError(f"{file.label} is nested too deeply to be a table.") from None


def _lines(data: bytes) -> Iterator[Any]:
    for line in io.BytesIO(data):
        try:
            yield _DECODER.decode(line.decode()) if line.strip() else {}
        except (json.JSONDecodeError, RecursionError):
            yield None


def _records(document: Any, label: str) -> list[Any]:
    """Find the rows: a list, NEXT's answers by rater, one list in a wrapper, or a dict of columns."""
    if isinstance(document, list):
        return document
    if isinstance(document, dict):
        if isinstance(by_rater := document.get("participant_responses"), dict):
            return list(_next_records(by_rater))
        lists = [
            value
            for value in document.values()
            if isinstance(value, list) and value and isinstance(value[0], dict | list)
        ]
        if len(lists) == 1:
            columns = document.get("columns")  # As pandas writes with orient="split".
            if isinstance(columns, list) and all(isinstance(row, list) for row in lists[0]):
                return [dict(zip(map(str, columns), row, strict=False)) for row in lists[0]]
            return lists[0]
        if not lists and (records := _from_columns(document)) is not None:
            return records
    raise InputError(
        f"{label}: found no table in this JSON. Expected a list of objects or of lists, an object "
        'with one such list, or NEXT\'s "participant_responses".'
    )


def _from_columns(document: dict[str, Any]) -> list[Any] | None:
    values = list(document.values())
    if all(isinstance(value, list) for value in values) and len(set(map(len, values))) <= 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not all(isinstance(value, dict) for value in values):
        return [document] if not any(isinstance(value, dict | list) for value in values) else None
    if all(key.isdecimal() for key in document) and not all(map(str.isdecimal, values[0])):
        return values  # Records under their row numbers.
    rows = dict.fromkeys(key for value in values for key in value)
    return [{name: column.get(row) for name, column in document.items()} for row in rows]


def _next_records(by_rater: dict[str, Any]) -> Iterator[Any]:
    for rater, queries in by_rater.items():
        for query in queries if isinstance(queries, list) else [None]:
            answer = query.get("q") if isinstance(query, dict) else ()
            if isinstance(answer, list) and len(answer) == 3:
                yield dict(zip(_NEXT_FIELDS, [*answer, rater], strict=True))
            else:
                yield _NO_ANSWER if answer is None else None


def _fields(records: Sequence[Any]) -> tuple[tuple[str, ...], bool]:
    keys = dict.fromkeys(key for record in records if isinstance(record, dict) for key in record)
    if keys:
        return tuple(keys), True
    widths = [len(record) for record in records[:SAMPLE_ROWS] if isinstance(record, list)]
    return numbered(max(widths, key=widths.count, default=0)), False


def _sample(records: Sequence[Any], names: tuple[str, ...]) -> list[list[str]]:
    rows = (_cells(record, names, range(len(names))) for record in records[:SAMPLE_ROWS])
    return [row for row in rows if row and any(row)]


def _cells(record: Any, names: Sequence[str], positions: Sequence[int]) -> list[str] | None:
    if isinstance(record, dict):
        return [_text(record.get(names[at])) for at in positions]
    if isinstance(record, list) and len(record) <= len(names):
        return [_text(record[at]) if at < len(record) else "" for at in positions]
    return None


def _to_table(records: Any, names: Sequence[str], positions: Sequence[int]) -> pa.Table:
    rows, flaws = [], []
    for record in records:
        cells = _cells(record, names, positions)
        rows.append(cells or [])
        cause = UNANSWERED if record is _NO_ANSWER else "it is not a JSON record like the others"
        flaws.append(cause if cells is None else None)
    try:
        table = text_columns(rows, range(len(positions)))
    except UnicodeEncodeError:
        raise InputError(r"The JSON has half of a surrogate pair (\ud800 to \udfff).") from None
    return table.append_column(FLAW, pa.array(flaws)) if any(flaws) else table


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _plain_types(head: bytes) -> pa.Schema:
    types: dict[str, set[type]] = {}
    for line in head.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS]:
        try:
            for key, value in json.loads(line).items():
                types.setdefault(key, set()).add(type(value))
        except (ValueError, AttributeError, RecursionError):
            continue
    arrow_types = {frozenset([int]): pa.int64(), frozenset([str]): pa.string()}
    found = {key: arrow_types.get(frozenset(each - {type(None)})) for key, each in types.items()}
    return pa.schema([(key, each) for key, each in found.items() if each is not None])
