"""A table as a folder of Parquet files, written by the workers and published once all are there."""

import contextlib
import logging
import os
import posixpath
import re
import shutil
import uuid
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dcomp.errors import InputError, name_some
from dcomp.io.sources import INCOMPLETE
from dcomp.runtime.tasks import compute
from dcomp.storage.files import StorageOptions, Url, locate
from dcomp.storage.shared import Shared
from dcomp.table.block import Block

if TYPE_CHECKING:
    from dcomp.table.comparisons import Comparisons

ToRows = Callable[[Block, pa.Array], pa.Table]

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
    draft = f"{posixpath.dirname(path) if renamed else path}/.{uuid.uuid4().hex}.part"
    names = [f"rows-{at:06}.parquet" for at in range(table.n_partitions)]
    try:
        if local:
            fs.makedirs(draft)
        tasks = [
            partition.apply(
                "write-rows",
                partial(_write_part, to_rows, options, fs, f"{draft}/{name}"),
                [items.node()],
                table.carried,
            )
            for partition, name in zip(table.partitions, names, strict=True)
        ]
        compute(tasks, "Writing")
        if renamed:
            os.rename(draft, path)
        else:
            _publish(fs, draft, path, names, old)
    finally:
        with contextlib.suppress(OSError):
            fs.invalidate_cache()
            if local:
                shutil.rmtree(draft)  # fsspec would take brackets in the path for a pattern.
            else:
                fs.rm(draft, recursive=True)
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


def _write_part(
    to_rows: ToRows, options: dict[str, Any], fs: AbstractFileSystem, path: str, block: Block, items: pa.Array
) -> None:
    rows = to_rows(block, items)
    try:
        with fs.open(path, "wb") as file:
            pq.write_table(rows, file, **options)
    except FileNotFoundError:
        raise InputError(
            f"A worker cannot write {path}. Name a bucket that exists, or a folder that every worker sees."
        ) from None


def _publish(fs: AbstractFileSystem, draft: str, path: str, names: list[str], old: list[str]) -> None:
    """Files cannot be replaced all at once, so a marker makes readers refuse the folder meanwhile."""
    fs.pipe_file(f"{path}/{INCOMPLETE}", b"")
    fs.invalidate_cache()
    drafts, finals = ([f"{folder}/{name}" for name in names] for folder in (draft, path))
    if isinstance(fs, LocalFileSystem):
        for written, final in zip(drafts, finals, strict=True):
            os.replace(written, final)
    else:
        fs.copy(drafts, finals, on_error="raise")
    for name in sorted(set(old) - {*names, INCOMPLETE}):
        fs.rm_file(f"{path}/{name}")
    fs.rm_file(f"{path}/{INCOMPLETE}")
