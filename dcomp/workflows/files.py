"""Checks of the names that results will be written to, made before any long work."""

import os
from collections.abc import Iterable

from dcomp.errors import InputError
from dcomp.io.options import ReadOptions
from dcomp.io.sources import expand
from dcomp.io.writers import destination
from dcomp.storage.files import StorageOptions, locate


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
    inputs = list(filter(None, reads))
    for output in filter(None, files):
        filesystem, path = locate(output, storage_options)
        if filesystem.isdir(path):
            raise InputError(f"{output} is a folder. Name a file.")
        check_not_read(output, inputs, storage_options)
    for output in filter(None, tables):
        check_not_read(output, inputs, storage_options)
        destination(output)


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
