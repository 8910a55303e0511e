"""Checks of the names that results will be written to, made before any long work."""

import os
from collections.abc import Iterable
from pathlib import Path

from dcomp.base.storage.files import StorageOptions, locate
from dcomp.data.io.finding.sources import expand
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.writers import destination
from dcomp.errors import DcompError, InputError

_STREAMS = ("-", "/dev/stdout", os.devnull)


def check_outputs(
    *,
    reads: Iterable[str | None],
    tables: Iterable[str | None] = (),
    files: Iterable[str | None] = (),
    storage_options: StorageOptions = None,
) -> None:
    """Refuse a result that would replace one of `reads`, or that cannot be written under its name.

    `tables` are written in the format that their names end in. `files` have a format of their own.
    """
    inputs, files, tables = (list(filter(None, urls)) for urls in (reads, files, tables))
    places = [url if "://" in url else os.path.abspath(url) for url in files + tables if url not in _STREAMS]
    if repeated := [place for place in places if places.count(place) > 1]:
        raise InputError(f"{repeated[0]} is named for two results. Give each its own name.")
    for output in files + tables:
        _check_local_folder(output)
    for output in files:
        filesystem, path = locate(output, storage_options)
        if filesystem.isdir(path):
            raise InputError(f"{output} is a folder. Name a file.")
        check_not_read(output, inputs, storage_options)
    for output in tables:
        check_not_read(output, inputs, storage_options)
        destination(output)


def _check_local_folder(output: str) -> None:
    """Missing folders will be made, so it is the nearest one that exists that must take files."""
    path = Path(output).expanduser().absolute()
    if "://" in output or output in _STREAMS or path.exists():
        return
    folder = next((parent for parent in path.parents if parent.exists()), path.parent)
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise DcompError(f"Cannot write {output}: {folder} is not a folder that you may write in.")


def check_not_read(output: str, inputs: list[str], storage_options: StorageOptions = None) -> None:
    filesystem, path = locate(output, storage_options)
    if filesystem.isfile(path) and any(
        _files(output, storage_options) & _files(url, storage_options) for url in inputs
    ):
        raise InputError(
            f"{output} is an input of this command, and would be overwritten. Choose another name."
        )


def _files(url: str, storage_options: StorageOptions) -> set[str]:
    try:
        found = expand(url, ReadOptions(storage_options=storage_options))
    except InputError:
        return set()  # Its reader will say what is wrong.
    return {each if "://" in each else os.path.realpath(each) for each in found}
