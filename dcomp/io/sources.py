"""From a path, glob, folder, zip archive or URL to the files that it stands for."""

import glob
import logging
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import fsspec
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dcomp.errors import InputError, name_some
from dcomp.io import limits
from dcomp.io.input_file import COMPRESSIONS, FORMATS, InputFile, open_archive
from dcomp.io.options import ReadOptions
from dcomp.storage.files import locate
from dcomp.storage.redaction import without_credentials

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

INCOMPLETE = "_INCOMPLETE"
"""Marks a folder on an object store while its files are being put in place."""

STORE_MARKER = "dcomp-store.txt"

_UNREADABLE = re.compile(
    r"\.(7z|feather|h5|mat|npz|numbers|ods|pickle|pkl|rar|rda|rdata|rds|sav|tar|tgz|xlsb?|zip)"
)
_NOT_DATA = ("readme", "license", "licence", "changelog")

log = logging.getLogger("dcomp")


class EmptyTableError(InputError):
    """A source has no rows at all."""


def expand(source: Source, options: ReadOptions) -> list[str]:
    """List the stored files of a source without opening any. An archive counts as one."""
    return list(dict.fromkeys(file.url for file in _all_stored_files(source, options.storage_options)))


def list_files(source: Source, storage_options: Mapping[str, Any] | None) -> list[InputFile]:
    """List the files of a source, or of several, each once and in a fixed order."""
    files: dict[tuple[str, str | None], InputFile] = {}
    for stored in _all_stored_files(source, storage_options):
        for file in _members(stored) if stored.name.endswith(".zip") else [stored]:
            _refuse_unreadable(file)
            files.setdefault((file.url, file.member), file)
    return list(files.values())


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
        yield from _stored_files(os.fspath(url), storage_options)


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
        entries = _matches(fs, path)
        if not entries:
            raise InputError(f"{label}: no file matches this pattern.") from None
    else:
        if entry["type"] != "directory":
            if entry["type"] == "other":
                raise InputError(f"{label} is not a regular file. Save the data to one first.")
            return [_file(url, fs, path, entry["size"], label)]
        entries = _folder(fs, path, label)
    return [_file(url, fs, each, entries[each]["size"]) for each in sorted(entries)]


def _matches(fs: AbstractFileSystem, pattern: str) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    wanted = posixpath.basename(pattern)
    for path, entry in fs.glob(pattern, detail=True).items():
        if _is_hidden(posixpath.basename(path)) and not _is_hidden(wanted):
            continue
        entries |= _folder(fs, path, path) if entry["type"] == "directory" else {path: entry}
    return entries


def _folder(fs: AbstractFileSystem, path: str, label: str) -> dict[str, Any]:
    entries = fs.find(path, detail=True)
    inside = {each[len(path.rstrip("/")) + 1 :]: each for each in entries}
    if INCOMPLETE in inside:
        raise InputError(f"{label} is being written, or its writer was stopped. Wait, or write it again.")
    return {inside[name]: entries[inside[name]] for name in _data_files(list(inside), label)}


def _data_files(names: Sequence[str], label: str) -> list[str]:
    """Pick, from the relative paths in a folder or an archive, those that hold rows."""
    visible = [name for name in names if not any(map(_is_hidden, name.split("/")))]
    chosen = []
    for name in visible:
        own, _ = without_compression(posixpath.basename(name))
        stem, suffix = posixpath.splitext(own)
        if (suffix in FORMATS or suffix == ".zip") and stem not in _NOT_DATA:
            chosen.append(name)
    left_out = sorted(set(visible) - set(chosen))
    if not chosen:
        found = f" It holds {name_some(left_out)}; name such a file itself." if left_out else ""
        raise InputError(f"{label} has no data files ({', '.join(sorted(FORMATS))}).{found}")
    if left_out:
        log.info("%s: left out %s, which are not data files.", label, name_some(left_out))
    return chosen


def _is_hidden(name: str) -> bool:
    """Cover __MACOSX, .DS_Store, _SUCCESS, _metadata, and the lock files of open workbooks."""
    return name.startswith((".", "_", "~$"))


def _file(source: str, fs: AbstractFileSystem, path: str, size: int, label: str | None = None) -> InputFile:
    url = path
    if not isinstance(fs, LocalFileSystem):
        first, chained, rest = source.partition("::")
        scheme, _, location = first.partition("://")
        # File systems such as sftp and hdfs leave the host out of their paths, and buckets may have a prefix.
        own = fsspec.core.strip_protocol(first).strip("/")
        host = location.rstrip("/").removesuffix(own)
        url = f"{scheme}://{host}{path.lstrip('/')}{chained}{rest}"
    name, compression = without_compression(posixpath.basename(path))
    return InputFile(url, label or without_credentials(url), name, fs, path, size, compression=compression)


def _web_file(url: str, fs: AbstractFileSystem, path: str) -> InputFile:
    label = without_credentials(url)
    try:
        size = fs.info(path)["size"]
    except FileNotFoundError:
        raise InputError(f"{label}: no such file, or the server cannot be reached.") from None
    name, compression = without_compression(posixpath.basename(urlsplit(url).path))
    return InputFile(url, label, name, fs, path, size or 0, compression=compression, streamed=True)


def without_compression(name: str) -> tuple[str, str | None]:
    stem, suffix = posixpath.splitext(name.lower())
    return (stem, COMPRESSIONS[suffix]) if suffix in COMPRESSIONS else (name.lower(), None)


def _members(archive: InputFile) -> list[InputFile]:
    with archive.open() as (stream, _):
        entries = {entry.filename: entry for entry in open_archive(archive, stream).infolist()}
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
        members.append(
            replace(archive, label=label, name=name, size=size, member=member, compression=compression)
        )
    return members


def _refuse_unreadable(file: InputFile) -> None:
    suffix = posixpath.splitext(file.name)[1]
    if _UNREADABLE.fullmatch(suffix):
        raise InputError(
            f"{file.label}: dcomp does not read {suffix} files{' in archives' * (suffix == '.zip')}."
            " Unpack it, or save it as CSV, Parquet, xlsx or .npy."
        )
