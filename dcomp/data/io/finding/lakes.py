"""Folders as data lakes keep them: keys in the folders' names, and tables whose log lists their files.

Such a log is that of a Delta table or of Spark's streaming sink, or the markers that Databricks leaves.
"""

import json
import posixpath
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from fsspec import AbstractFileSystem

from dcomp.data.io.input_file import InputFile, Keys
from dcomp.data.table.columns.nested import to_text
from dcomp.data.table.kinds import RATER, fold
from dcomp.data.table.selection.conditions import Condition
from dcomp.data.table.selection.matching import (
    WRITE_DATES,
    judged,
    unclear_date,
    values_found,
    warn_of_absent,
)
from dcomp.errors import DcompError, InputError, how_to_install, name_some, require, warn

Snapshot = dict[str, tuple[int, Keys]]
"""The size and keys of each file that a table has now, by path."""

DELTA_LOG = "_delta_log"
SPARK_LOG = "_spark_metadata"
# In order of preference, because a Delta table may also keep another log.
LOG_FOLDERS = {"Delta": DELTA_LOG, "Hudi": ".hoodie", "Spark": SPARK_LOG}

_KEY = re.compile(r"([^=]+)=(.*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_LOGS = {
    **{title: re.compile(rf"(|.*?/){re.escape(name)}/.*") for title, name in LOG_FOLDERS.items()},
    "Iceberg": re.compile(r"(|.*/)metadata/[^/]+\.metadata\.json(\.gz)?"),
}


def keys_of(path: str) -> Keys:
    """The keys of the folders that a file lies in, as Hive writes them: `date=2026-11-01/country=de/`."""
    found = (_KEY.fullmatch(name) for name in path.split("/")[:-1])
    return tuple(
        {unquote(key[1]): "" if key[2] == _NO_VALUE else unquote(key[2]) for key in found if key}.items()
    )


def without_keys(path: str) -> str:
    """The folder above the keys that a folder's path ends in."""
    while _KEY.fullmatch(posixpath.basename(path)):
        path = posixpath.dirname(path)
    return path


def meeting(files: Sequence[InputFile], conditions: Sequence[Condition]) -> list[InputFile]:
    """The files whose folders' keys do not rule them out."""
    met, doubts = np.ones(len(files), bool), []
    for condition in conditions:
        values = _key_values(files, condition.column)
        own, unclear = judged(condition, values, as_ids=fold(condition.column) == RATER)
        met &= np.asarray(values.is_null()) | own | unclear
        doubts.append((condition, values, unclear))
    for condition, values, unclear in doubts:
        for at in np.flatnonzero(unclear & met)[:1].tolist():
            raise InputError(f"{files[at].label}: {unclear_date(condition, values, at)}. {WRITE_DATES}")
    return [file for file, kept in zip(files, met, strict=True) if kept]


def warn_of_absent_keys(files: Sequence[InputFile], conditions: Sequence[Condition]) -> None:
    for condition in conditions:
        if files and not (values := _key_values(files, condition.column)).null_count:
            warn_of_absent(
                [condition], [values_found(condition, values, as_ids=fold(condition.column) == RATER)]
            )


def _key_values(files: Sequence[InputFile], name: str) -> pa.Array:
    values = (next((value for key, value in file.keys if fold(key) == fold(name)), None) for file in files)
    return pa.array(values, pa.string())


def logged_tables(names: Collection[str]) -> dict[str, str]:
    """Among the relative paths in a folder, the tables that keep a log: each one's folder and format."""
    tables: dict[str, str] = {}
    for title, pattern in _LOGS.items():
        for found in filter(None, map(pattern.fullmatch, names)):
            tables.setdefault(found[1], title)
    return {
        folder: title
        for folder, title in tables.items()
        if not any(part.startswith((".", "_")) for part in folder.split("/"))
    }


def may_list(title: str, path: str) -> bool:
    """Whether a log of this format decides about a file, by its path within the table."""
    return not without_keys(posixpath.dirname(path)) if title == "Spark" else path.endswith(".parquet")


def refusal(label: str, title: str, cause: str, way: str) -> InputError:
    return InputError(
        f"{label} is {'an' if title == 'Iceberg' else 'a'} {title} table, {cause}. Its files may hold overwritten "
        f"and deleted rows. {way}"
    )


def delta_files(fs: AbstractFileSystem, folder: str, label: str) -> Snapshot:
    return delta_table(fs, folder, label)[0]


def delta_table(fs: AbstractFileSystem, folder: str, label: str) -> tuple[Snapshot, tuple[str, ...]]:
    """The files that a Delta table has now, and its columns but for the keys."""
    try:
        deltalake = require("deltalake", "delta")
    except DcompError:
        raise refusal(label, "Delta", "which needs the delta extra", how_to_install("delta")) from None
    export = "Export it as plain Parquet."
    # With a local copy of the log, deltalake needs no credentials of its own, and any fsspec URL works.
    with tempfile.TemporaryDirectory(prefix="dcomp-") as copy:
        _copy_log(fs, f"{folder}/{DELTA_LOG}", Path(copy, DELTA_LOG))
        try:
            table = deltalake.DeltaTable(copy)
            features = table.protocol().reader_features or ()
            keys = table.metadata().partition_columns
            columns = tuple(field.name for field in table.schema().fields if field.name not in keys)
            mapped = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
            actions = pa.table(table.get_add_actions()) if table.file_uris() else pa.table({"path": []})
        except deltalake.exceptions.DeltaError as error:
            cause = str(error).replace(copy, label).partition("\n")[0]
            raise refusal(label, "Delta", f"whose log cannot be read ({cause})", export) from None
    files = actions.drop_columns(
        [name for name in ("min", "max", "null_count") if name in actions.column_names]
    )
    added = sorted(files.to_pylist(), key=lambda file: (file["modification_time"], file["path"]))
    if mapped:
        raise refusal(label, "Delta", "whose files have other column names than the table", export)
    if "deletionVectors" in features and any(file.get("deletion_vector", True) for file in added):
        purge = "Run REORG TABLE ... APPLY (PURGE) on it, or export it as plain Parquet."
        raise refusal(label, "Delta", "which marks deleted rows in deletion vectors", purge)
    if outside := [file["path"] for file in added if re.match(r"\w+:/|/|(.*/)?\.\./", unquote(file["path"]))]:
        raise refusal(label, "Delta", f"with files in other folders ({name_some(outside, 1)})", export)
    return {
        f"{folder}/{unquote(file['path'])}": (
            file["size_bytes"],
            tuple((name, to_text(value)) for name, value in (file.get("partition") or {}).items()),
        )
        for file in added
    }, columns


def _copy_log(fs: AbstractFileSystem, log: str, copy: Path) -> None:
    """Copy the entries from the last whole checkpoint on."""
    names = {path[len(log) + 1 :]: path for path in fs.find(log)}
    first = max(
        (name[:20] for name in names if re.fullmatch(r"\d{20}\.checkpoint\.parquet", name)), default=""
    )
    for name, path in names.items():
        if (re.fullmatch(r"\d{20}\.[\w.-]+", name) and name >= first) or re.fullmatch(
            r"_sidecars/[\w.-]+", name
        ):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            fs.get_file(path, str(copy / name))


_BATCH = re.compile(r"(\d+)(\.compact)?")
_MARKER = re.compile(r"_(started|committed)_(\w+)")
_TRANSACTION = re.compile(r"-tid-(\d+)-")
_MALFORMED = (ValueError, KeyError, TypeError)


def sink_files(fs: AbstractFileSystem, folder: str, label: str) -> Snapshot:
    """The files that the log of a streaming sink lists. A `.compact` entry holds all batches up to its own."""
    log = f"{folder}/{SPARK_LOG}"
    names = map(posixpath.basename, sorted(fs.ls(log, detail=False)))
    batches = {int(found[1]): found[0] for found in map(_BATCH.fullmatch, names) if found}
    first = max((number for number, name in batches.items() if name.endswith(".compact")), default=0)
    listed: dict[str, bool] = {}
    for number in range(first, max(batches, default=-1) + 1):
        if number not in batches:
            raise _unreadable(f"{label}/{SPARK_LOG}", f"it lacks batch {number}")
        try:
            version, *lines = fs.cat_file(f"{log}/{batches[number]}").decode().strip().splitlines()
            if version != "v1":
                raise ValueError("it does not start with v1")
            for entry in map(json.loads, lines):
                listed[_in_sink(folder, unquote(entry["path"]))] = entry.get("action") != "delete"
        except _MALFORMED as error:
            raise _unreadable(f"{label}/{SPARK_LOG}/{batches[number]}", str(error)) from None
    # Old files are often removed by age, and the log is not told.
    present = fs.find(folder, detail=True)
    paths = [path for path, counts in listed.items() if counts]
    if gone := [path[len(folder) + 1 :] for path in paths if path not in present]:
        warn(f"{label} no longer has {name_some(gone, 3)}, which its {SPARK_LOG} lists.")
    return {path: (present[path]["size"], ()) for path in paths if path in present}


def _in_sink(folder: str, written: str) -> str:
    """The log has each file's address as Spark saw it. Only its keys and its name hold wherever the sink is."""
    below = written[len(without_keys(posixpath.dirname(written))) :]
    own_keys = folder[len(without_keys(folder)) :]
    return f"{folder}/{below.removeprefix(f'{own_keys}/').lstrip('/')}"


def uncommitted(
    paths: Collection[str], beside: Iterable[str], read: Callable[[str], bytes], label: Callable[[str], str]
) -> set[str]:
    """Those of the paths that the markers among the files `beside` them rule out.

    A file's name holds the id of the job that wrote it. As in Databricks, a file counts if its job left no
    marker, because old markers are cleaned up.
    """
    folders = set(map(posixpath.dirname, paths))
    added: dict[tuple[str, str], set[str]] = {}
    ruled_out: set[str] = set()
    for path in beside:
        folder, _, name = path.rpartition("/")
        if folder not in folders or not (marker := _MARKER.fullmatch(name)):
            continue
        own = added.setdefault((folder, marker[2]), set())
        # An empty marker is a commit that is under way.
        if marker[1] == "committed" and (content := read(path)):
            try:
                changes = json.loads(content)
                own.update(changes["added"])
                ruled_out.update(posixpath.join(folder, each) for each in changes.get("removed", ()))
            except _MALFORMED as error:
                raise _unreadable(label(path), str(error)) from None
    for path in paths if added else ():
        folder, _, name = path.rpartition("/")
        if (job := _TRANSACTION.search(name)) and name not in added.get((folder, job[1]), [name]):
            ruled_out.add(path)
    return ruled_out.intersection(paths)


def _unreadable(label: str, cause: str) -> InputError:
    return InputError(
        f"{label} says which files Spark has committed, and cannot be read ({cause}). If it is being written, "
        "run this again. Otherwise restore it, or copy the files that count to another folder."
    )
