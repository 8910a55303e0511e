"""The store's Parquet files: written with checksums, and checked against the manifest when read."""

import inspect
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from dcomp.base.runtime.tasks import this_worker
from dcomp.base.storage.failures import MissingFileError
from dcomp.data.io.finding.sources import STORE_MARKER
from dcomp.data.io.input_file import SHARE_THE_FILE
from dcomp.data.store.folder import Folder
from dcomp.data.store.format.manifest import File
from dcomp.errors import DcompError, InputError

_ONE_PAGE = {"data_page_size": 2**30}
if "max_rows_per_page" in inspect.signature(pq.write_table).parameters:  # Older releases have no such limit.
    _ONE_PAGE["max_rows_per_page"] = 2**30


def to_parquet(table: pa.Table, *, plain: Sequence[str] = ()) -> pa.Buffer:
    """One row group. The `plain` columns are neither encoded nor compressed."""
    sink = pa.BufferOutputStream()
    packed = [column for column in table.column_names if column not in plain]
    pq.write_table(
        table,
        sink,
        row_group_size=max(1, len(table)),
        use_dictionary=packed,
        compression=dict.fromkeys(packed, "zstd") | dict.fromkeys(plain, "none"),
        write_statistics=False,
        write_page_checksum=True,
        **_ONE_PAGE,
    )
    return sink.getvalue()


def write_parquet(store: Folder, name: str, table: pa.Table, *, plain: Sequence[str] = ()) -> File:
    content = to_parquet(table, plain=plain)
    store.write(name, content)
    return File(name, len(table), content.size)


def read_parquet(store: Folder, file: File) -> pa.Table:
    return parse(store, file, fetch(store, file))


def fetch(store: Folder, file: File) -> pa.Buffer:
    try:
        content = store.buffer(file.path)
    except MissingFileError:
        if (worker := this_worker()) and not store.holds(STORE_MARKER):
            raise InputError(f"The worker {worker} cannot see the store {store}. {SHARE_THE_FILE}") from None
        raise DcompError(
            f"{store}/{file.path} is missing. If this is an earlier version, a vacuum has removed it; "
            "otherwise restore the file, or rebuild the store by an ingest with `replace=True`."
        ) from None
    if content.size != file.bytes:
        raise damaged(store, file, f"it has {content.size:,} bytes, not {file.bytes:,}")
    return content


def parse(
    store: Folder,
    file: File,
    content: pa.Buffer,
    columns: Sequence[str] | None = None,
    categories: Sequence[str] = (),
) -> pa.Table:
    """The file's columns, or those among `columns` that it has. The `categories` stay dictionary-encoded."""
    try:
        metadata = pq.read_metadata(content)
        encoded = [name for name in categories if name in metadata.schema.names]
        reader = pq.ParquetFile(
            content, metadata=metadata, read_dictionary=encoded, page_checksum_verification=True
        )
        present = None if columns is None else [name for name in columns if name in reader.schema_arrow.names]
        table = reader.read(present, use_threads=False)
    except (pa.ArrowInvalid, OSError) as error:
        raise damaged(store, file, str(error).strip().rstrip(".")) from error
    if len(table) != file.rows:
        raise damaged(store, file, f"it has {len(table):,} rows, not {file.rows:,}")
    return table


def damaged(store: Folder, file: File, finding: str) -> DcompError:
    return DcompError(
        f"{store}/{file.path} is damaged: {finding}. Restore the file, read a version without it, "
        "or rebuild the store by an ingest with `replace=True`."
    )
