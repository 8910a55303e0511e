"""Writing results and tables, in the format that the name says, whole or not at all."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import pandas as pd
import pyarrow as pa

from dcomp.base.runtime.progress import progress
from dcomp.base.runtime.resources import thread_count
from dcomp.base.runtime.tasks import compute
from dcomp.base.storage.files import StorageOptions, Url, write_whole
from dcomp.base.storage.json_text import json_text
from dcomp.base.storage.shared import Shared
from dcomp.data.io import rendering
from dcomp.data.io.input_file import COMPRESSIONS, FORMATS, without_compression
from dcomp.data.io.rendering import Rendered
from dcomp.data.table.block import PARTITION_ROWS, Block
from dcomp.data.table.graph import exported_schema, map_blocks
from dcomp.data.table.ids import canonical, to_arrow
from dcomp.data.table.kinds import COLUMNS, RATER, TRIAL
from dcomp.errors import InputError, warn

if TYPE_CHECKING:
    from dcomp.data.table.comparisons import Comparisons

ONE_PARQUET_FILE_ROWS = 100_000_000

PROVENANCE_KEY = "dcomp.provenance"

_SEPARATORS = {"": ",", ".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t"}


class Destination(NamedTuple):
    """Where to write, and how. Without a URL it is standard output."""

    url: Url | None
    format: str
    separator: str = ","
    compression: str | None = None
    parquet_options: Mapping[str, Any] = {}
    description: str | None = None


def destination(url: Url | None) -> Destination:
    """Tell the format from the name. Call it before long work, to refuse a bad name early."""
    if url is None or url == "-":
        return Destination(None, "text")
    name, compression = without_compression(os.path.basename(url))
    suffix = os.path.splitext(name)[1]
    if suffix in _SEPARATORS:
        return Destination(url, "text", _SEPARATORS[suffix], compression)
    known = FORMATS.get(suffix) if suffix != ".xlsm" else None
    if known in ("json", "jsonl") or (known in ("parquet", "xlsx", "npy") and not compression):
        return Destination(url, known, compression=compression)
    raise InputError(
        f"{url}: cannot write this format. End the name in .csv, .tsv, .json or .jsonl (which may be followed by "
        f"{', '.join(COMPRESSIONS)}), or in .parquet, .xlsx or .npy."
    )


def write_frame(
    frame: pd.DataFrame,
    url: Url | None,
    *,
    storage_options: StorageOptions = None,
    id_columns: Collection[str] = ("item", "label", RATER),
    made_by: Callable[[], Mapping[str, Any]] | None = None,
) -> None:
    """Write a result, or print it as CSV if `url` is None. An index is written if it has a name.

    `made_by` gives its provenance, and is called only for a format that has room for it.
    """
    where = destination(url)
    if made_by and where.format in ("parquet", "xlsx"):
        where = where._replace(description=json_text(made_by()))
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        id_columns = [*id_columns, *map(str, frame.index.names)]
        frame = frame.reset_index()
    table = pa.table(
        [to_arrow(column) for _, column in frame.items()], names=[str(name) for name in frame.columns]
    )
    table = rendering.with_plain_text(table)
    if where.description:
        table = table.replace_schema_metadata({PROVENANCE_KEY: where.description})
    _write(where, table.schema, [_render(where, table)], id_columns, storage_options)


def write_table(table: "Comparisons", url: Url | None, *, storage_options: StorageOptions = None) -> None:
    """Write the rows with the user's ids.

    A name with no extension, or that ends in a slash, becomes a folder of Parquet files that the workers
    write. So does a .parquet name for more than 100 million rows. Any other name gives one file.
    """
    from dcomp.data.io import parquet_folder

    names, carried = COLUMNS[table.kind], exported_schema(table)
    items = canonical(table.items)
    if pa.types.is_integer(items.type) and -(2**31) <= items[0].as_py() <= items[-1].as_py() < 2**31:
        items = items.cast(pa.int32())
    nothing = Block([[]] * len(names), None, {field.name: pa.array([], field.type) for field in carried})
    to_rows = partial(_with_ids, names, table.weighted, table.asked if table.asked != table.kind else None)
    schema = to_rows(nothing, items).schema
    options = _parquet_options(schema, names, items)
    if url is not None and _wants_folder(table, url, storage_options):
        parquet_folder.write_folder(table, to_rows, Shared(items, "ids"), options, url, storage_options)
        return

    where = destination(url)._replace(parquet_options=options)
    if where.format == "xlsx":
        rendering.check_fits_sheet(table.n_rows)
    if table.asked != table.kind and where.format != "parquet":
        warn(f'Only Parquet records that these {table.kind} rows come from "{table.asked}" questions.')
    shared = Shared(items, "ids")
    tasks = map_blocks(
        table, "write-rows", partial(_render_block, where, to_rows), shared.node(), carried=carried.names
    )
    small = table.known_rows is not None and table.known_rows <= PARTITION_ROWS
    chunks = _in_waves(tasks, len(tasks) if small else min(thread_count(), 8))
    _write(where, schema, chunks, [*names, RATER, TRIAL], storage_options)


def _parquet_options(schema: pa.Schema, id_columns: Collection[str], items: pa.Array) -> dict[str, Any]:
    """Many integer ids overflow Parquet's dictionary and hardly compress: plain, they decode far faster."""
    if not pa.types.is_integer(items.type) or len(items) <= 2**16:
        return {}
    others = [name for name in schema.names if name not in id_columns]
    return {
        "use_dictionary": others,
        "compression": dict.fromkeys(id_columns, "none") | dict.fromkeys(others, "snappy"),
    }


def _wants_folder(table: "Comparisons", url: Url, storage_options: StorageOptions) -> bool:
    from dcomp.data.io.parquet_folder import is_folder

    name = os.path.basename(url)
    suffix = os.path.splitext(name.lower())[1]
    if not suffix:
        is_stream = name == "-" or (os.path.exists(url) and not os.path.isdir(url))
        return not is_stream
    if FORMATS.get(suffix) != "parquet":
        return False
    return is_folder(url, storage_options) or (
        table.n_partitions > 16 and table.n_rows > ONE_PARQUET_FILE_ROWS
    )


def _with_ids(
    names: tuple[str, ...], weighted: bool, asked: str | None, block: Block, items: pa.Array
) -> pa.Table:
    from dcomp.data.io.formats.parquet import ASKED_KEY

    columns = {name: items.take(codes) for name, codes in zip(names, block.codes, strict=True)}
    if weighted:
        columns["count"] = pa.array(block.votes)
    return pa.table(columns | block.carried, metadata={ASKED_KEY: asked} if asked else None)


def _render_block(
    where: Destination, to_rows: Callable[[Block, pa.Array], pa.Table], block: Block, items: pa.Array
) -> Rendered | pa.Table:
    rows = to_rows(block, items)
    return _render(where, rows if where.format == "parquet" else rendering.with_plain_text(rows))


def _render(where: Destination, table: pa.Table) -> Rendered | pa.Table:
    """Do as much as can be done for some rows on their own."""
    if where.format == "text":
        content, warnings = rendering.delimited(table, where.separator, for_terminal=where.url is None)
    elif where.format in ("json", "jsonl"):
        content, warnings = rendering.json_records(table, ",\n" if where.format == "json" else "\n")
    else:
        return table
    return Rendered(content and rendering.compressed(content, where.compression), warnings)


def _in_waves(tasks: list[Any], size: int) -> Iterator[Any]:
    """The results in order, with only a few in memory at a time."""
    with progress("Writing", len(tasks)) as advance:
        for start in range(0, len(tasks), max(size, 1)):
            yield from compute(tasks[start : start + size])
            advance(len(tasks[start : start + size]))


def _write(
    where: Destination,
    schema: pa.Schema,
    chunks: Iterable[Any],
    id_columns: Collection[str],
    storage_options: StorageOptions,
) -> None:
    warnings: set[str] = set()
    if where.url is None:
        for content, raised in _text(where, schema, chunks):
            sys.stdout.write(content.decode())
            warnings |= raised
    else:
        with write_whole(where.url, storage_options) as file:
            if where.format == "parquet":
                _write_parquet(schema, chunks, file, dict(where.parquet_options))
            elif where.format == "npy":
                rendering.write_npy(pa.concat_tables(chunks), id_columns, file)
            elif where.format == "xlsx":
                file.write(rendering.workbook(pa.concat_tables(chunks), id_columns, where.description))
            else:
                for content, raised in _text(where, schema, chunks):
                    file.write(content)
                    warnings |= raised
    for message in sorted(warnings):
        warn(message)


def _text(where: Destination, schema: pa.Schema, chunks: Iterable[Rendered]) -> Iterator[Rendered]:
    def literal(text: bytes) -> Rendered:
        return Rendered(rendering.compressed(text, where.compression))

    if where.format == "text":
        yield _render(where, rendering.header_of(schema.empty_table()))
        yield from chunks
        return
    start, between, end = (b"[\n", b",\n", b"\n]\n") if where.format == "json" else (b"", b"\n", b"\n")
    yield literal(start)
    for at, chunk in enumerate(chunk for chunk in chunks if chunk.content):
        if at:
            yield literal(between)
        yield chunk
    yield literal(end)


def _write_parquet(
    schema: pa.Schema, tables: Iterable[pa.Table], file: IO[bytes], options: Mapping[str, Any]
) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(file, schema, **options) as writer:
        for table in tables:
            if len(table):
                writer.write_table(table)
