"""JSON documents, NEXT's among them, and JSON Lines. Every value is read as text, and nested ones as JSON."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from dcomp.data.io import limits
from dcomp.data.io.formats.blocks import Span
from dcomp.data.io.formats.contents import Contents
from dcomp.data.io.formats.text import decode, read_head
from dcomp.data.io.formats.variables import check_variables, which_variable
from dcomp.data.io.input_file import InputFile, read_range
from dcomp.data.io.options import ReadOptions
from dcomp.data.table.columns.header import SAMPLE_ROWS, NoAnswersError, Row, numbered
from dcomp.data.table.columns.layout import FLAW, UNANSWERED
from dcomp.data.table.columns.nested import JSON, follow, to_text
from dcomp.errors import InputError, arguments, counted, name_some

START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*[\[{]|\{\s*")')
"""How JSON starts, for files whose name does not tell, such as JATOS's .txt."""

_BROKEN, _NO_ANSWER = object(), object()
_NEXT_FIELDS = ("q_winner", "q_loser", "q_center", "participant_uid")
_NEXT_VALUE = re.compile(r"\S")


@dataclass(frozen=True)
class DocumentChunk:
    """All the records of a JSON document."""

    file: InputFile
    size: int
    names: tuple[str, ...]
    variables: Sequence[str] | None
    first_row: int = 1

    def read(self, positions: Sequence[int]) -> pa.Table:
        documents = _documents(_text(self.file, self.size), self.file.label) or []
        return _to_table(_records(documents, self.variables, self.file.label), self.names, positions)


@dataclass(frozen=True)
class LinesChunk:
    """A block of JSON Lines. A line may hold several records, so rows are counted on from block to block."""

    span: Span
    names: tuple[str, ...]

    @property
    def first_row(self) -> int | None:
        return 1 if self.span.first_row == 1 else None

    def within(self, span: Span) -> "LinesChunk":
        """The chunk that reads only this span."""
        return replace(self, span=span)

    def read(self, positions: Sequence[int]) -> pa.Table:
        text = decode(self.span.read(), self.span.file.label, self.span.first_row)
        return _to_table(_records_of_lines(text), self.names, positions)


def inspect(file: InputFile, size: int, options: ReadOptions) -> Contents:
    """Find the records of a .json file, which some tools fill with JSON Lines."""
    limits.check_whole(file.label, size, "Save it as JSON Lines (.jsonl), CSV or Parquet.")
    documents = _documents(_text(file, size), file.label)
    if documents is None:
        return inspect_lines(file, size, options)
    records = _records(documents, options.variable, file.label)
    contents = _contents(file, records)
    chunks = [DocumentChunk(file, size, contents.names, options.variable)] if contents.names else []
    notes = () if options.variable or not documents else _unread_lists(documents[0], records, file.label)
    return replace(contents, chunks=chunks, notes=notes)


def inspect_lines(file: InputFile, size: int, options: ReadOptions) -> Contents:
    """The columns of JSON Lines are the fields of the first lines."""
    if options.variable:
        raise InputError(
            f"{file.label} has a record on each line, so `variable=` does not apply. Reach into the records with "
            f"dotted names, such as {arguments(columns=[f'{options.variable[0]}.left'])}."
        )
    start, text = read_head(file, size, least=limits.MIB)
    contents = _contents(file, _records_of_lines(text))
    if not contents.names:
        if text.strip("[]{} \t\r\n"):
            raise NoAnswersError(f"{file.label} is not JSON Lines: each line must be one JSON object.")
        return contents
    span = Span(file, None, start, size, 1, len(text.encode()) / (text.count("\n") or 1), whole=True)
    return replace(contents, chunks=[LinesChunk(span, contents.names)])


def _text(file: InputFile, size: int) -> str:
    return decode(read_range(file, 0, size).removeprefix(codecs.BOM_UTF8), file.label, 1)


def _values(text: str) -> Iterator[tuple[Any, int]]:
    """The JSON values that follow each other in a text, each with the offset of its end."""
    at = 0
    while following := _NEXT_VALUE.search(text, at):
        value, at = JSON.raw_decode(text, following.start())
        yield value, at


def _documents(text: str, label: str) -> list[Any] | None:
    """The values of a file, or None if its first line is a value of its own and more follow."""
    documents: list[Any] = []
    try:
        for value, end in _values(text):
            if not documents and _NEXT_VALUE.search(text, end) and "\n" not in text[:end].strip():
                return None
            documents.append(value)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise NoAnswersError(f"{label}, {where}: not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise InputError(f"{label} is nested too deeply to be a table.") from None
    return documents


def _records_of_lines(text: str) -> list[Any]:
    """A line holds a record, or a list of objects as JATOS writes it. A blank line is an empty record."""
    records: list[Any] = []
    for line in text.removesuffix("\n").split("\n") if text else ():
        before = len(records)
        try:
            for value, _ in _values(line):
                if type(value) is list and value and type(value[0]) is dict:
                    records += value
                else:
                    records.append(value)
        except (json.JSONDecodeError, RecursionError):
            records[before:] = [_BROKEN]
        if len(records) == before:
            records.append({})
    return records


def _records(documents: Sequence[Any], variables: Sequence[str] | None, label: str) -> list[Any]:
    if len(documents) > 1 and not variables:
        return [record for each in documents for record in (each if isinstance(each, list) else [each])]
    return [
        record
        for each in documents
        for record in (_side_by_side(each, variables, label) if variables else _table(each, label))
    ]


def _table(document: Any, label: str) -> list[Any]:
    """Find the rows: a list, NEXT's answers by rater, one list in a wrapper, or an object of columns."""
    if isinstance(document, list):
        return document
    if isinstance(document, dict):
        if isinstance(by_rater := document.get("participant_responses"), dict):
            return list(_next_records(by_rater))
        lengths = _lengths(document)
        tables = [
            name for name, length in lengths.items() if length and isinstance(document[name][0], dict | list)
        ]
        if len(tables) == 1:
            rows, columns = (
                document[tables[0]],
                document.get("columns"),
            )  # As pandas writes with orient="split".
            if isinstance(columns, list) and all(isinstance(row, list) for row in rows):
                return [dict(zip(map(str, columns), row, strict=False)) for row in rows]
            return list(rows)
        if not tables and (records := _from_columns(document)) is not None:
            return records
        if lengths:
            shapes = {name: counted(length, "row") for name, length in lengths.items()}
            raise which_variable(label, shapes, lengths, tables or list(lengths))
    raise NoAnswersError(
        f"{label}: found no table in this JSON. Expected a list of objects or of lists, an object with one such "
        'list, or NEXT\'s "participant_responses". Name a list that lies deeper as in `variable="data.trials"`.'
    )


def _lengths(document: Any) -> dict[str, int]:
    fields = document.items() if isinstance(document, dict) else ()
    return {name: len(value) for name, value in fields if isinstance(value, list)}


def _unread_lists(document: Any, records: Sequence[Any], label: str) -> tuple[str, ...]:
    """A note on the lists beside the table that have a value for each of its rows, and may be the answers."""
    beside = [name for name, length in _lengths(document).items() if length == len(records) > 0]
    table = [name for name in beside if isinstance(document[name][0], dict | list)]
    if not table or len(beside) == 1 or "columns" in document:
        return ()
    others = [name for name in beside if name not in table]
    return (
        f'{label}: read the list "{table[0]}" and not {name_some(others)}. To read them side by side, pass '
        f"{arguments(variable=table + others)}.",
    )


def _side_by_side(document: Any, variables: Sequence[str], label: str) -> list[Any]:
    found = {name: follow(document, name.split(".")) for name in variables}
    if len(found) == 1 and isinstance(only := found[variables[0]], dict):
        return _table(only, label)
    check_variables(label, variables, _lengths(document) | _lengths(found))
    if len(found) == 1:
        return list(found[variables[0]])
    records: list[dict[str, Any]] = [{} for _ in found[variables[0]]]
    for name, values in found.items():
        for record, value in zip(records, values, strict=True):
            if isinstance(value, list):
                value = {f"{name}.{place}": each for place, each in enumerate(value, 1)}
            record.update(value if isinstance(value, dict) else {name: value})
    return records


def _from_columns(document: dict[str, Any]) -> list[Any] | None:
    values = list(document.values())
    if all(isinstance(value, list) for value in values) and len(set(map(len, values))) <= 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not all(isinstance(value, dict) for value in values):
        return [document] if not any(isinstance(value, list) for value in values) else None
    if all(key.isdecimal() for key in document) and not all(map(str.isdecimal, values[0])):
        return values  # Records under their row numbers.
    rows = dict.fromkeys(key for value in values for key in value)
    if len(rows) * len(values) > 100 * sum(map(len, values)):  # Too sparse to be columns.
        return None
    return [{name: column.get(row) for name, column in document.items()} for row in rows]


def _next_records(by_rater: dict[str, Any]) -> Iterator[Any]:
    for rater, queries in by_rater.items():
        for query in queries if isinstance(queries, list) else [None]:
            answer = query.get("q") if isinstance(query, dict) else ()
            if isinstance(answer, list) and len(answer) == 3:
                yield dict(zip(_NEXT_FIELDS, [*answer, rater], strict=True))
            else:
                yield _NO_ANSWER if answer is None else _BROKEN


def _contents(file: InputFile, records: list[Any]) -> Contents:
    names = tuple(dict.fromkeys(key for record in records if isinstance(record, dict) for key in record))
    named = bool(names)
    if not named:
        widths = [len(record) for record in records[:SAMPLE_ROWS] if isinstance(record, list)]
        names = numbered(max(widths, key=widths.count, default=0))
    limits.check_width(file.label, len(names))
    first = _to_table(records[:SAMPLE_ROWS], names, range(len(names))).columns[: len(names)]
    sample: list[Row] = [
        row for row in zip(*(column.to_pylist() for column in first), strict=True) if any(row)
    ]
    return Contents(label=file.label, file=file, names=names, named=named, first_rows=sample)


def _to_table(records: list[Any], names: Sequence[str], positions: Sequence[int]) -> pa.Table:
    flaws = {}
    for row, record in enumerate(records):
        if type(record) is dict:
            continue
        if isinstance(record, list) and len(record) <= len(names):
            records[row] = dict(zip(names, record, strict=False))
        else:
            records[row] = {}
            flaws[row] = UNANSWERED if record is _NO_ANSWER else "it is not a JSON record like the others"
    try:
        columns = {str(at): _column(records, names[at]) for at in positions}
    except UnicodeEncodeError:
        raise InputError(r"The JSON has half of a surrogate pair (\ud800 to \udfff).") from None
    return pa.table(columns | ({FLAW: [flaws.get(row) for row in range(len(records))]} if flaws else {}))


def _column(records: Sequence[dict[str, Any]], name: str) -> pa.Array:
    values = [record.get(name) for record in records]
    return pa.array([value if type(value) is str else to_text(value) for value in values], pa.string())
