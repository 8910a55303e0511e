"""The files that Spark has committed: by a streaming sink's log, or by the markers of Databricks."""

import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from urllib.parse import unquote

from fsspec import AbstractFileSystem

from dcomp.data.io.lakes import SPARK_LOG, Snapshot, without_keys
from dcomp.errors import InputError, name_some, warn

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
