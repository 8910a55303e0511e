"""One version of a store as a lazy table."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dcomp.base.storage.files import StorageOptions, Url
from dcomp.data.store.format.catch_trials import read_catch_trials
from dcomp.data.store.format.items import ItemTable
from dcomp.data.store.format.manifest import DataFile, File, Manifest
from dcomp.data.store.format.rows import in_groups, read_rows
from dcomp.data.store.format.statistics import may_meet
from dcomp.data.store.intake.batches import BATCH, with_batches
from dcomp.data.store.versions import Store
from dcomp.data.table.block import Block, Codes, frozen
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import TRIAL
from dcomp.data.table.partition import Fetched, Partition
from dcomp.data.table.selection.conditions import Condition
from dcomp.errors import InputError

# A task fetches its files one after another.
_MOST_FILES_IN_A_PARTITION = 32
_BATCH_FIELD = pa.field(BATCH, pa.dictionary(pa.int32(), pa.string()))


def open_store(
    url: Url, *, version: int | None = None, storage_options: StorageOptions = None
) -> Comparisons:
    """The latest version of a store, or an earlier one. Later writes do not change the table."""
    store = Store(url, storage_options)
    return table_of(store, store.require(version))


def table_of(
    store: Store, manifest: Manifest, *, without: Set[str] = frozenset(), batches: bool = False
) -> Comparisons:
    """The rows, but for those of the sources `without`. All items stay. With `batches`, it carries `BATCH`."""
    if not manifest.data:
        raise InputError(
            f"Version {manifest.version} of the store {store} is empty, as its Delta table was emptied."
        )
    data = [file for file in manifest.data if any(source not in without for source, _ in file.runs)]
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
            Partition(_Files(store, files, manifest.kind, schema, sources_among(files, without)), (lookup,))
            for files in in_groups(data, _MOST_FILES_IN_A_PARTITION)
        ],
        asked=manifest.asked,
        carried=pa.schema([*(field for field in schema if field.name != TRIAL), *[_BATCH_FIELD] * batches]),
        has_trials=TRIAL in schema.names,
        weighted=manifest.weighted,
        n_rows=sum(rows for file in data for source, rows in file.runs if source not in without),
        skipped=manifest.skipped,
        catch_trials=read_catch_trials(store, manifest.catch_trials, without),
        version=manifest.version,
    )
    table.lasting_codes = frozen(items.codes, np.int32)
    return table


def sources_among(files: Sequence[DataFile], sources: Set[str]) -> frozenset[str]:
    return frozenset(source for file in files for source, _ in file.runs if source in sources)


def without_sources(block: Block, files: Sequence[DataFile], sources: Set[str]) -> Block:
    """The block has all rows of these files."""
    if not sources:
        return block
    runs = [run for file in files for run in file.runs]
    return block.take(np.repeat([source not in sources for source, _ in runs], [rows for _, rows in runs]))


def _positions(store: Store, file: File, next_code: int) -> Codes:
    return ItemTable.read(store, file, next_code).positions()


@dataclass(frozen=True)
class _Files:
    """Loads the data files of one partition."""

    store: Store
    files: Sequence[DataFile]
    kind: str
    schema: pa.Schema
    without: frozenset[str]

    def __call__(self, carried: Sequence[str], lookup: Codes | int) -> Block:
        stored = pa.schema(self.schema.field(name) for name in carried if name != BATCH)
        block = read_rows(self.store, self.files, self.kind, stored, lookup)
        if BATCH in carried:
            block = with_batches(block, [run for file in self.files for run in file.runs])
        return without_sources(block, self.files, self.without)

    def narrowed(self, conditions: Sequence[Condition]) -> "_Files | None":
        files = [file for file in self.files if may_meet(file.statistics, conditions)]
        return replace(self, files=files) if files else None
