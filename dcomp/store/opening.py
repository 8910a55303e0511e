"""One version of a store as a lazy table."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from dcomp.runtime.tasks import task
from dcomp.storage.files import StorageOptions, Url
from dcomp.store.catch_trials import read_catch_trials
from dcomp.store.items import ItemTable
from dcomp.store.manifest import DataFile, File, Manifest
from dcomp.store.rows import in_groups, read_rows
from dcomp.store.versions import Store
from dcomp.table.block import Block, Codes
from dcomp.table.comparisons import Comparisons
from dcomp.table.partition import Partition

# A task fetches its files one after another.
_MOST_FILES_IN_A_PARTITION = 32


def open_store(
    url: Url, *, version: int | None = None, storage_options: StorageOptions = None
) -> Comparisons:
    """The latest version of a store, or an earlier one. Later writes do not change the table."""
    store = Store(url, storage_options)
    return table_of(store, store.require(version))


def table_of(store: Store, manifest: Manifest) -> Comparisons:
    items = ItemTable.read(store, manifest.items, manifest.next_code)
    schema = manifest.carried_schema
    # The workers read the look-up for themselves, so that it does not pass through the scheduler.
    lookup = task(
        "load-items",
        partial(int, len(items.ids))
        if items.in_code_order
        else partial(_positions, store, manifest.items, manifest.next_code),
    )
    return Comparisons(
        manifest.kind,
        items.to_index(),
        [
            Partition(partial(_load, store, files, manifest.kind, schema), (lookup,))
            for files in in_groups(manifest.data, _MOST_FILES_IN_A_PARTITION)
        ],
        asked=manifest.asked,
        carried=schema,
        weighted=manifest.weighted,
        n_rows=manifest.n_rows,
        skipped=manifest.skipped,
        catch_trials=read_catch_trials(store, manifest.catch_trials),
        version=manifest.version,
    )


def _positions(store: Store, file: File, next_code: int) -> Codes:
    return ItemTable.read(store, file, next_code).positions()


def _load(
    store: Store,
    files: Sequence[DataFile],
    kind: str,
    schema: pa.Schema,
    carried: Sequence[str],
    lookup: Codes | int,
) -> Block:
    return read_rows(store, files, kind, pa.schema(schema.field(name) for name in carried), lookup)
