"""Find the files: from a path, glob, folder, zip archive or URL to the files that it stands for."""

import contextlib
import glob
import json
import logging
import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from fsspec import AbstractFileSystem

from dcomp.base.storage.failures import MissingFileError, explained
from dcomp.base.storage.files import address_of, locate
from dcomp.base.storage.redaction import without_credentials
from dcomp.data.io import limits
from dcomp.data.io.finding import lakes
from dcomp.data.io.finding.folders import Entry, Finder, data_files
from dcomp.data.io.finding.listing import each_once
from dcomp.data.io.input_file import InputFile, open_archive, without_compression
from dcomp.data.io.options import ReadOptions
from dcomp.data.table.selection.conditions import Condition
from dcomp.errors import InputError, name_some

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
"""What a user names to be read."""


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

log = logging.getLogger("dcomp")


class EmptyTableError(InputError):
    """A source has no rows at all."""


def expand(source: Source, options: ReadOptions) -> list[str]:
    """List the stored files of a source without opening any. An archive counts as one."""
    return list(dict.fromkeys(file.url for file in _all_stored_files(source, options.storage_options)[0]))


def list_files(
    source: Source, storage_options: Mapping[str, Any] | None, conditions: Sequence[Condition] = ()
) -> list[InputFile]:
    """The files of a source, each once and in a fixed order, but for those that the conditions rule out."""
    stored, passed_over = _all_stored_files(source, storage_options)
    files: list[InputFile] = []
    for each in each_once(stored):
        files += (
            _members(each) if each.name.endswith(".zip") and lakes.meeting([each], conditions) else [each]
        )
    if passed_over:
        log.info("%s: left out files that were replaced or never committed.", name_some(passed_over))
    lakes.warn_of_absent_keys(files, conditions)
    chosen = lakes.meeting(files, conditions)
    if not chosen:
        folders = f", since no folder meets {' and '.join(map(str, conditions))}" * bool(files)
        if passed_over and not files:
            folders = f", since the log of {name_some(passed_over)} lists none of these files"
        named = source if isinstance(source, list | tuple) else [source]
        raise EmptyTableError(
            f"{name_some([without_credentials(str(url)) for url in named])}: the table is empty{folders}."
        )
    for file in chosen:
        _refuse_unreadable(file)
    return chosen


def _all_stored_files(
    source: Source, storage_options: Mapping[str, Any] | None
) -> tuple[list[InputFile], list[str]]:
    """The files, and the folders whose logs ruled out others."""
    files: list[InputFile] = []
    finders: dict[tuple[int, str], Finder] = {}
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
            files += _stored_files(address, storage_options, finders, alone=len(urls) == 1)
    return files, [folder for finder in finders.values() for folder in finder.passed_over]


def _stored_files(
    url: str, storage_options: Mapping[str, Any] | None, finders: dict[tuple[int, str], Finder], alone: bool
) -> list[InputFile]:
    if not url.strip():
        raise InputError("The source is empty. Name a file, a glob or a folder.")
    fs, path = locate(url, storage_options)
    if url.startswith(("http://", "https://")):
        return [_web_file(url, fs, path)]
    fs.invalidate_cache()
    label = without_credentials(url)
    finder = finders.setdefault((id(fs), address_of(path.partition("/")[0], fs, url)), Finder(fs, url))
    try:
        entry = fs.info(path)
    except (FileNotFoundError, NotADirectoryError):
        if not glob.has_magic(path):
            raise InputError(f"{label}: no such file or folder.") from None
        entries = finder.matching(path)
    else:
        if entry["type"] != "directory":
            if entry["type"] == "other":
                raise InputError(f"{label} is not a regular file. Save the data to one first.")
            size = entry["size"]
            entries = {path: Entry(size)} if alone else finder.one_of_several(path, size)
            return [_file(url, fs, each, entry, label) for each, entry in entries.items()]
        entries = finder.in_folder(path.rstrip("/"))
    return [_file(url, fs, each, entry) for each, entry in entries.items()]


def _file(
    source: str, fs: AbstractFileSystem, path: str, entry: Entry, label: str | None = None
) -> InputFile:
    url = address_of(path, fs, source)
    name, compression = without_compression(posixpath.basename(path))
    file = InputFile(
        url, label or without_credentials(url), name, fs, path, entry.size, compression=compression
    )
    keys = tuple(dict([*lakes.keys_of(path), *entry.keys]).items())
    return replace(
        file, keys=keys, snapshot=entry.snapshot, logged=entry.logged, table_columns=entry.table_columns
    )


def _web_file(url: str, fs: AbstractFileSystem, path: str) -> InputFile:
    label = without_credentials(url)
    try:
        with explained("read", url):
            size = fs.info(path)["size"]
    except MissingFileError:
        raise InputError(f"{label}: no such file.") from None
    name, compression = without_compression(posixpath.basename(urlsplit(url).path))
    return InputFile(url, label, name, fs, path, size or 0, compression=compression, streamed=True)


def _members(archive: InputFile) -> list[InputFile]:
    with archive.open() as (stream, _):
        opened = open_archive(archive, stream)
        entries = {entry.filename: entry for entry in opened.infolist() if not entry.is_dir()}
        for folder, title in lakes.logged_tables(entries).items():
            raise InputError(
                f"{archive.label} holds the {title} table {folder or './'}. Unpack it, and name its folder."
            )

        def read(member: str, size: int = limits.ROW_BYTES) -> bytes:
            if entries[member].flag_bits & 1:
                raise InputError(f"{archive.label}/{member} is protected by a password. Unpack it first.")
            with opened.open(member) as content:
                return content.read(size)

        names = data_files(list(entries), archive.label, lambda member: read(member, 4))
        names = sorted(set(names) - lakes.uncommitted(names, entries, read, f"{archive.label}/".__add__))
        for member in names:
            read(member, 0)
    expanded = sum(entries[name].file_size for name in names)
    limits.check_expansion(archive.label, archive.size, expanded)
    members = []
    for member in names:
        label = f"{archive.label}/{member}"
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
