"""A table as a folder of Parquet files, written by the workers and published once all are there."""

import logging
import os
import posixpath
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dcomp.base.runtime.tasks import compute
from dcomp.base.storage.files import StorageOptions, Url, draft_name, locate
from dcomp.base.storage.permissions import Permissions, strictest
from dcomp.base.storage.scratch import TemporaryFiles, TemporaryFolder
from dcomp.base.storage.shared import Shared
from dcomp.data.io.finding.folders import INCOMPLETE
from dcomp.data.table.block import Block
from dcomp.data.table.graph import exported_schema, map_numbered_blocks
from dcomp.errors import DcompError, InputError, name_some

if TYPE_CHECKING:
    from dcomp.data.table.comparisons import Comparisons

ToRows = Callable[[Block, pa.Array], pa.Table]

_SECONDS_FOR_COPIES = 3600
_OURS = re.compile(rf"rows-\d+\.parquet|\.DS_Store|{INCOMPLETE}")


def is_folder(url: Url, storage_options: StorageOptions) -> bool:
    fs, path = locate(url, storage_options)
    return bool(fs.isdir(path))


def write_folder(
    table: "Comparisons",
    to_rows: ToRows,
    items: Shared,
    options: dict[str, Any],
    url: Url,
    storage_options: StorageOptions,
) -> None:
    """Write to a hidden draft, which then becomes the folder, or whose files move into it."""
    fs, path = locate(url, storage_options)
    path = path.rstrip("/")
    old = _replaceable_files(fs, path, url)
    local = isinstance(fs, LocalFileSystem)
    renamed = local and not fs.exists(path)
    names = [_part_name(at) for at in range(table.n_partitions)]
    earlier = {name: Permissions.of(Path(path, name)) for name in old if local and name.endswith(".parquet")}
    closed = strictest(earlier.values())
    with TemporaryFolder(fs, f"{posixpath.dirname(path) if renamed else path}/{draft_name()}") as draft:
        if closed:
            closed.guard(Path(draft.path))
        write = partial(_write_part, to_rows, options, draft.files)
        writes = map_numbered_blocks(
            table, "write-rows", write, items.node(), carried=exported_schema(table).names
        )
        compute(writes, "Writing")
        for name in names:
            if permissions := earlier.get(name) or closed:
                permissions.give_to(Path(draft.path, name))
        # A worker that was killed while it wrote has left a draft, which must not be published.
        if renamed and len(os.listdir(draft.path)) == len(names):
            os.rename(draft.path, path)
        else:
            _publish(fs, draft.path, path, names, old)
    logging.getLogger("dcomp").info("Wrote a folder of %s Parquet file(s).", f"{len(names):,}")


def _replaceable_files(fs: AbstractFileSystem, path: str, url: Url) -> list[str]:
    fs.invalidate_cache()
    if fs.isfile(path):
        raise InputError(
            f"{url} is a file, and this table is written as a folder. Remove it, or use another name."
        )
    names = [each[len(path) + 1 :] for each in fs.find(path)]
    names = [name for name in names if name and not re.match(r"\.\w{32}\.part/", name)]
    if foreign := [name for name in names if not _OURS.fullmatch(name)]:
        raise InputError(f"{url} holds other files ({name_some(foreign, 3)}). Name a new or empty folder.")
    return names


def _part_name(number: int) -> str:
    return f"rows-{number:06}.parquet"


def _write_part(
    to_rows: ToRows,
    options: dict[str, Any],
    draft: TemporaryFiles,
    number: int,
    block: Block,
    items: pa.Array,
) -> None:
    rows = to_rows(block, items)
    try:
        with draft.create(_part_name(number)) as file:
            pq.write_table(rows, file, **options)
    except FileNotFoundError:
        raise InputError(
            f"A worker cannot write in {draft.path}. Name a bucket that exists, or a folder that every worker sees."
        ) from None


def _publish(fs: AbstractFileSystem, draft: str, path: str, names: list[str], old: list[str]) -> None:
    """Files cannot be replaced all at once, so a marker makes readers refuse the folder meanwhile."""
    if isinstance(fs, LocalFileSystem):
        os.makedirs(path, exist_ok=True)
    fs.pipe_file(f"{path}/{INCOMPLETE}", b"")
    fs.invalidate_cache()
    drafts, finals = ([f"{folder}/{name}" for name in names] for folder in (draft, path))
    if isinstance(fs, LocalFileSystem):
        for written, final in zip(drafts, finals, strict=True):
            os.replace(written, final)
    else:
        fs.copy(drafts, finals, on_error="raise")
        _wait_for_copies(fs, path, drafts, finals)
    for name in sorted(set(old) - {*names, INCOMPLETE}):
        fs.rm_file(f"{path}/{name}")
    fs.rm_file(f"{path}/{INCOMPLETE}")


def _wait_for_copies(fs: AbstractFileSystem, path: str, drafts: list[str], finals: list[str]) -> None:
    """Azure answers before a copy is made. Until then it is empty, and removing its draft would leave it so."""
    deadline = time.monotonic() + _SECONDS_FOR_COPIES
    while True:
        fs.invalidate_cache()
        sizes = {name: info["size"] for name, info in fs.find(path, detail=True).items()}
        if all(sizes.get(final) == sizes[draft] for draft, final in zip(drafts, finals, strict=True)):
            return
        if time.monotonic() > deadline:
            raise DcompError(f"The storage has not finished copying the files in {path}. Write it again.")
        time.sleep(0.5)
