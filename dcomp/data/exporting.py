"""`dcomp.export`: a store's rows as a plain file."""

import os
from collections.abc import Sequence
from typing import Any

from dcomp.base.arguments import plain_numbers
from dcomp.base.storage.failures import explained
from dcomp.base.storage.files import StorageOptions, Url
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.writers import write_table
from dcomp.data.reading import narrowed
from dcomp.data.store.folder import Folder
from dcomp.data.store.opening import open_store
from dcomp.errors import InputError


@plain_numbers
def export(
    store: Url,
    out: Url,
    *,
    version: int | None = None,
    where: Sequence[Any] = (),
    exclude_raters: Sequence[object] = (),
    cap_repeats: int | None = None,
    storage_options: StorageOptions = None,
) -> int:
    """Write the rows of a version, with the user's ids, as `out`'s extension says. Returns their number.

    The options are those of `dcomp.read`.
    """
    if f"{Folder(out, storage_options).url}/".startswith(f"{Folder(store, storage_options).url}/"):
        raise InputError(f"{out} lies inside the store. Export to another place.")
    table = narrowed(
        open_store(store, version=version, storage_options=storage_options),
        ReadOptions(where=where, exclude_raters=exclude_raters, cap_repeats=cap_repeats),
    )
    with explained("write", os.fspath(out), storage_options):
        write_table(table, out, storage_options=storage_options)
    return table.n_rows
