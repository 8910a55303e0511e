"""Find the files: from a path, glob, folder, zip archive or URL to the files that it stands for."""

import contextlib
import fnmatch
import glob
import json
import logging
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from fsspec import AbstractFileSystem

from dcomp.errors import InputError, name_some, warn
from dcomp.io import lakes, limits
from dcomp.io.input_file import COMPRESSIONS, FORMATS, VARIABLE_FORMATS, InputFile, Keys, open_archive
from dcomp.io.options import ReadOptions
from dcomp.storage.failures import MissingFileError, explained, kind_of
from dcomp.storage.files import address_of, locate
from dcomp.storage.redaction import without_credentials
from dcomp.table.conditions import Condition

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
"""What a user names to be read."""


class _Entry(NamedTuple):
    """A file's size, and what the log of a Delta table says of it."""

    size: int
    keys: Keys = ()
    snapshot: str | None = None
    logged: str | None = None


_Entries = dict[str, _Entry]

INCOMPLETE = "_INCOMPLETE"
"""Marks a folder on an object store while its files are being put in place."""

STORE_MARKER = "dcomp-store.txt"

HDF5_RECIPE = 'In Python, run: numpy.save("answers.npy", h5py.File("FILE")["NAME"][()])'
_RECIPES = {
    r"\.(rda|rdata)": 'In R, run: write.csv(get(load("FILE")[1]), "answers.csv", row.names = FALSE, na = "")',
    r"\.rds": 'In R, run: write.csv(readRDS("FILE"), "answers.csv", row.names = FALSE, na = "")',
    r"\.(h5|hdf5?|he5)": f"They are HDF5. {HDF5_RECIPE}",
    r"\.(feather|arrow)": 'In Python, run: pandas.read_feather("FILE").to_parquet("answers.parquet")',
    r"\.sav": 'In Python, run: pandas.read_spss("FILE").to_csv("answers.csv")',
    r"\.(pickle|pkl|psydat)": "Opening them could run code. Have the program that wrote it save CSV or Parquet.",
    r"\.(numbers|ods|xlsb?)": "Save it as xlsx or CSV.",
    r"\.(7z|rar|tar|tgz|zip)": "Unpack it first.",
}
_NOT_DATA = ("readme", "license", "licence", "changelog")

log = logging.getLogger("dcomp")


class EmptyTableError(InputError):
    """A source has no rows at all."""


def expand(source: Source, options: ReadOptions) -> list[str]:
    """List the stored files of a source without opening any. An archive counts as one."""
    return list(dict.fromkeys(file.url for file in _all_stored_files(source, options.storage_options)))


def list_files(
    source: Source, storage_options: Mapping[str, Any] | None, conditions: Sequence[Condition] = ()
) -> list[InputFile]:
    """The files of a source, each once and in a fixed order, but for those that the conditions rule out."""
    stored = list(_all_stored_files(source, storage_options))
    files: dict[tuple[str, str | None], InputFile] = {}
    for each in stored:
        for file in (
            _members(each) if each.name.endswith(".zip") and lakes.meeting([each], conditions) else [each]
        ):
            files.setdefault((file.url, file.member), file)
    lakes.warn_of_absent_keys(list(files.values()), conditions)
    chosen = lakes.meeting(list(files.values()), conditions)
    if not chosen:
        folders = f", since no folder meets {' and '.join(map(str, conditions))}" * bool(files)
        named = source if isinstance(source, list | tuple) else [source]
        raise EmptyTableError(
            f"{name_some([without_credentials(str(url)) for url in named])}: the table is empty{folders}."
        )
    for file in chosen:
        _refuse_unreadable(file)
    return chosen


def _all_stored_files(source: Source, storage_options: Mapping[str, Any] | None) -> Iterator[InputFile]:
    urls = source if isinstance(source, list | tuple) else [source]
    if not urls:
        raise InputError("No source was given. Name a file, a glob or a folder.")
    for url in urls:
        if not isinstance(url, str | os.PathLike):
            raise InputError(
                f"A source is a path or a URL, not {type(url).__name__}. For data in memory, use "
                "Comparisons.from_frame or Comparisons.from_array."
            )
        address = os.fspath(url)
        with explained("list", address, storage_options) if "://" in address else contextlib.nullcontext():
            files = _stored_files(address, storage_options)
        yield from files


def _stored_files(url: str, storage_options: Mapping[str, Any] | None) -> list[InputFile]:
    if not url.strip():
        raise InputError("The source is empty. Name a file, a glob or a folder.")
    fs, path = locate(url, storage_options)
    if url.startswith(("http://", "https://")):
        return [_web_file(url, fs, path)]
    fs.invalidate_cache()
    label = without_credentials(url)
    try:
        entry = fs.info(path)
    except (FileNotFoundError, NotADirectoryError):
        if not glob.has_magic(path):
            raise InputError(f"{label}: no such file or folder.") from None
        entries = _matches(url, fs, path)
        if not entries:
            raise InputError(f"{label}: no file matches this pattern.") from None
    else:
        if entry["type"] != "directory":
            if entry["type"] == "other":
                raise InputError(f"{label} is not a regular file. Save the data to one first.")
            return [_file(url, fs, path, _Entry(entry["size"]), label)]
        entries = _folder(url, fs, path.rstrip("/"), label.rstrip("/"), {})
    return [_file(url, fs, each, entry) for each, entry in entries.items()]


def _matches(url: str, fs: AbstractFileSystem, pattern: str) -> _Entries:
    """What a pattern matches. As in a folder, hidden names are left out, unless the pattern spells them."""
    steps = pattern.split("/")
    fixed = next(at for at, step in enumerate(steps) if glob.has_magic(step))
    spelled = [step for step in steps[fixed:] if _is_hidden(step)]
    entries: _Entries = {}
    snapshots: dict[str, lakes.Snapshot | None] = {}
    for path, entry in sorted(fs.glob(pattern, detail=True).items()):
        if posixpath.basename(path) in (lakes.DELTA_LOG, lakes.HUDI_LOG):
            warn(
                f"{_label(url, fs, posixpath.dirname(path))} is a table with a log, but a pattern reads its loose "
                "files, with any overwritten and deleted rows. Name the folder alone."
            )
        hidden = filter(_is_hidden, path.split("/")[fixed:])
        if not all(any(fnmatch.fnmatchcase(name, step) for step in spelled) for name in hidden):
            continue
        if entry["type"] != "directory":
            entries[path] = _Entry(entry["size"])
        elif steps[-1] != "**":  # That matches the folder's files too.
            entries |= _folder(url, fs, path, _label(url, fs, path), snapshots)
    return dict(sorted(entries.items()))


def _folder(
    url: str, fs: AbstractFileSystem, path: str, label: str, snapshots: dict[str, lakes.Snapshot | None]
) -> _Entries:
    """The data files in a folder. `snapshots` remembers which folders above it are Delta tables."""
    if (top := lakes.without_keys(path)) != path:
        if top not in snapshots:
            is_delta = kind_of(fs, f"{top}/{lakes.DELTA_LOG}", label)
            snapshots[top] = lakes.delta_files(fs, top, _label(url, fs, top)) if is_delta else None
        if (snapshot := snapshots[top]) is not None:
            return _within(snapshot, path, address_of(path, fs, url), address_of(top, fs, url))
    sizes = {
        each[len(path) + 1 :]: entry["size"] for each, entry in fs.find(path or "/", detail=True).items()
    }
    if INCOMPLETE in sizes:
        raise InputError(f"{label} is being written, or its writer was stopped. Wait, or write it again.")
    entries: _Entries = {}
    tables = lakes.logged_tables(sizes)
    for folder, title in tables.items():
        own_path, own_label = (f"{start}/{folder}".rstrip("/") for start in (path, label))
        if title != "Delta":
            raise lakes.refusal(own_label, title, "which dcomp does not read", "Export it as plain Parquet.")
        address = address_of(own_path, fs, url)
        entries |= _within(lakes.delta_files(fs, own_path, own_label), own_path, address, address)
    loose = [name for name in sizes if not name.startswith(tuple(tables))]
    chosen = _data_files(loose, label, may_lack=bool(tables))
    return entries | {f"{path}/{name}": _Entry(sizes[name]) for name in sorted(chosen)}


def _within(snapshot: lakes.Snapshot, folder: str, url: str, table: str) -> _Entries:
    return {
        path: _Entry(*entry, url, table) for path, entry in snapshot.items() if path.startswith(f"{folder}/")
    }


def _data_files(names: Sequence[str], label: str, *, may_lack: bool = False) -> list[str]:
    """Pick, from the relative paths in a folder or an archive, those that hold rows."""
    visible = [name for name in names if not any(map(_is_hidden, name.split("/")))]
    own = {name: posixpath.splitext(without_compression(posixpath.basename(name))[0]) for name in visible}
    suffixes = {name: suffix for name, (stem, suffix) in own.items() if stem not in _NOT_DATA}
    chosen = [name for name, suffix in suffixes.items() if suffix in FORMATS or suffix == ".zip"]
    if not chosen and not may_lack:
        chosen = [name for name, suffix in suffixes.items() if suffix in VARIABLE_FORMATS]
    left_out = sorted(set(visible) - set(chosen))
    if not chosen and not may_lack:
        found = f" It holds {name_some(left_out)}; name such a file itself." if left_out else ""
        raise InputError(
            f"{label} has no data files ({', '.join(sorted(FORMATS | VARIABLE_FORMATS))}).{found}"
        )
    if left_out:
        log.info("%s: left out %s, which are not data files.", label, name_some(left_out))
    return chosen


def _is_hidden(name: str) -> bool:
    """Cover __MACOSX, .DS_Store, _SUCCESS, _metadata, and the lock files of open workbooks."""
    return name.startswith((".", "_", "~$"))


def _label(source: str, fs: AbstractFileSystem, path: str) -> str:
    return without_credentials(address_of(path, fs, source))


def _file(
    source: str, fs: AbstractFileSystem, path: str, entry: _Entry, label: str | None = None
) -> InputFile:
    url = address_of(path, fs, source)
    name, compression = without_compression(posixpath.basename(path))
    file = InputFile(
        url, label or without_credentials(url), name, fs, path, entry.size, compression=compression
    )
    keys = tuple(dict([*lakes.keys_of(path), *entry.keys]).items())
    return replace(file, keys=keys, snapshot=entry.snapshot, logged=entry.logged)


def _web_file(url: str, fs: AbstractFileSystem, path: str) -> InputFile:
    label = without_credentials(url)
    try:
        with explained("read", url):
            size = fs.info(path)["size"]
    except MissingFileError:
        raise InputError(f"{label}: no such file.") from None
    name, compression = without_compression(posixpath.basename(urlsplit(url).path))
    return InputFile(url, label, name, fs, path, size or 0, compression=compression, streamed=True)


def without_compression(name: str) -> tuple[str, str | None]:
    stem, suffix = posixpath.splitext(name.lower())
    return (stem, COMPRESSIONS[suffix]) if suffix in COMPRESSIONS else (name.lower(), None)


def _members(archive: InputFile) -> list[InputFile]:
    with archive.open() as (stream, _):
        entries = {entry.filename: entry for entry in open_archive(archive, stream).infolist()}
    for folder, title in lakes.logged_tables(entries).items():
        raise InputError(
            f"{archive.label} holds the {title} table {folder or './'}. Unpack it, and name its folder."
        )
    names = _data_files([name for name in entries if not name.endswith("/")], archive.label)
    expanded = sum(entries[name].file_size for name in names)
    limits.check_expansion(archive.label, archive.size, expanded)
    members = []
    for member in sorted(names):
        label = f"{archive.label}/{member}"
        if entries[member].flag_bits & 1:
            raise InputError(f"{label} is protected by a password. Unpack it first.")
        name, compression = without_compression(posixpath.basename(member))
        size = archive.size if archive.streamed else entries[member].compress_size
        own = replace(archive, label=label, name=name, size=size, member=member, compression=compression)
        members.append(replace(own, keys=tuple(dict([*archive.keys, *lakes.keys_of(member)]).items())))
    return members


def _refuse_unreadable(file: InputFile) -> None:
    suffix = posixpath.splitext(file.name)[1]
    for suffixes, recipe in _RECIPES.items():
        if re.fullmatch(suffixes, suffix):
            own = json.dumps(posixpath.basename(file.label), ensure_ascii=False)
            raise InputError(
                f"{file.label}: dcomp does not read {suffix} files{' in archives' * (suffix == '.zip')}. "
                + recipe.replace('"FILE"', own)
            )
