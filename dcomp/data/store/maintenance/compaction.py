"""Merging a store's small data files."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.files import StorageOptions, Url
from dcomp.data.store.format.manifest import DataFile, Manifest
from dcomp.data.store.format.rows import in_groups, read_rows, write_rows
from dcomp.data.store.versions import Store
from dcomp.data.store.writer import Workspace, Writer
from dcomp.data.table.block import PARTITION_ROWS

SMALL_FILE_ROWS = PARTITION_ROWS // 8
_MOST_FILES_IN_A_TASK = 1000


class Compacted(NamedTuple):
    """The version that now stands, and the number of data files before and after."""

    version: int
    files_before: int
    files_after: int


def compact(store: Url, *, storage_options: StorageOptions = None) -> Compacted:
    """Merge small data files into a new version with the same rows. `vacuum` removes the old files."""
    return compact_store(Store(store, storage_options))


def compact_store(store: Store) -> Compacted:
    base = store.require()
    if not _groups(base):
        return Compacted(base.version, len(base.data), len(base.data))
    merged: list[tuple[list[DataFile], DataFile]] = []

    def revise(latest: Manifest | None) -> Manifest | None:
        nonlocal base, merged
        base = latest or base
        files = set(base.data)
        # After a lost race, merges stand as long as the rival has left their files alone.
        merged = [merge for merge in merged if files.issuperset(merge[0])] or _merge_all(writer, base)
        if not merged:
            return None
        replacements = {group[0]: file for group, file in merged}
        absorbed = {file for group, _ in merged for file in group[1:]}
        data = tuple(replacements.get(file, file) for file in base.data if file not in absorbed)
        return dataclasses.replace(base, data=data)

    with Writer(store, "compact") as writer:
        result = writer.commit(revise)
    return Compacted(result.version, len(base.data), len(result.data))


def small_files(manifest: Manifest) -> list[DataFile]:
    return [file for file in manifest.data if file.rows < SMALL_FILE_ROWS]


def _groups(manifest: Manifest) -> list[list[DataFile]]:
    return [group for group in in_groups(small_files(manifest), _MOST_FILES_IN_A_TASK) if len(group) > 1]


def _merge_all(writer: Writer, base: Manifest) -> list[tuple[list[DataFile], DataFile]]:
    groups = _groups(base)
    merge = partial(_merge, writer.space, base.kind, base.carried_schema, base.next_code)
    merges = [task("merge-files", partial(merge, group, writer.new_name("data"))) for group in groups]
    return list(zip(groups, compute(merges, "Compacting"), strict=True))


def _merge(
    space: Workspace, kind: str, carried: pa.Schema, n_codes: int, files: Sequence[DataFile], name: str
) -> DataFile:
    space.check_announced()
    block = read_rows(space.store, files, kind, carried, n_codes)
    return write_rows(space.store, name, kind, block, (run for file in files for run in file.runs))
