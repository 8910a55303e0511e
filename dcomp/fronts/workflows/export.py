"""A store's rows, or a space's coordinates, as a plain file."""

import os
from collections.abc import Sequence
from typing import Any

from dcomp.base.storage.failures import explained
from dcomp.base.storage.files import StorageOptions, Url
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.writers import write_frame, write_table
from dcomp.data.reading import narrowed
from dcomp.data.store.folder import Folder
from dcomp.data.store.opening import open_store
from dcomp.errors import InputError, warn
from dcomp.fronts.workflows.answers import AnswerSource
from dcomp.fronts.workflows.files import check_outputs
from dcomp.models.space.estimator import is_space_file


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


def export_file(source: str, reading: ReadOptions, *, out: str, dimensions: str | None = None) -> None:
    """Export a store or a space. `dimensions` gets the top items of each of a space's dimensions."""
    named, storage_options = AnswerSource((source,), reading), reading.storage_options
    if not (named.is_space or is_space_file(source, storage_options)):
        if dimensions:
            raise InputError(f"`dimensions=` applies only to a space, and {source} is none.")
        chosen = {name: getattr(reading, name) for name in reading.given()}
        export(source, out, **chosen, storage_options=storage_options)
        return
    from dcomp.fronts.workflows.space import dimension_table

    check_outputs(reads=[source], tables=[out, dimensions], storage_options=storage_options)
    space = named.open_space()
    if not space.n_components_:
        warn(f"{source} found nothing in its answers, so its items have no coordinates.")
    write_frame(space.embedding_.rename_axis("item"), out, storage_options=storage_options)
    if dimensions:
        write_frame(dimension_table(space), dimensions, storage_options=storage_options)
