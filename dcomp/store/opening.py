"""One version of a store as a lazy table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dcomp.storage.files import StorageOptions, Url
from dcomp.store.catch_trials import read_catch_trials
from dcomp.store.items import ItemTable
from dcomp.store.manifest import DataFile, File, Manifest
from dcomp.store.rows import in_groups, read_rows
from dcomp.store.statistics import may_meet
from dcomp.store.versions import Store
from dcomp.table.block import Block, Codes, frozen
from dcomp.table.comparisons import Comparisons
from dcomp.table.conditions import Condition
from dcomp.table.kinds import TRIAL
from dcomp.table.partition import Fetched, Partition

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
    lookup = Fetched(
        "load-items",
        partial(int, len(items.ids))
        if items.in_code_order
        else partial(_positions, store, manifest.items, manifest.next_code),
    )
    table = Comparisons(
        manifest.kind,
        items.to_index(),
        [
            Partition(_Files(store, files, manifest.kind, schema), (lookup,))
            for files in in_groups(manifest.data, _MOST_FILES_IN_A_PARTITION)
        ],
        asked=manifest.asked,
        carried=pa.schema(field for field in schema if field.name != TRIAL),
        has_trials=TRIAL in schema.names,
        weighted=manifest.weighted,
        n_rows=manifest.n_rows,
        skipped=manifest.skipped,
        catch_trials=read_catch_trials(store, manifest.catch_trials),
        version=manifest.version,
    )
    table.lasting_codes = frozen(items.codes, np.int32)
    return table


def _positions(store: Store, file: File, next_code: int) -> Codes:
    return ItemTable.read(store, file, next_code).positions()


@dataclass(frozen=True)
class _Files:
    """Loads the data files of one partition."""

    store: Store
    files: Sequence[DataFile]
    kind: str
    schema: pa.Schema

    def __call__(self, carried: Sequence[str], lookup: Codes | int) -> Block:
        return read_rows(
            self.store, self.files, self.kind, pa.schema(map(self.schema.field, carried)), lookup
        )

    def narrowed(self, conditions: Sequence[Condition]) -> "_Files | None":
        files = [file for file in self.files if may_meet(file.statistics, conditions)]
        return replace(self, files=files) if files else None
