"""Taking files or a table into a store."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from dcomp.errors import InputError, name_some
from dcomp.io.options import ReadOptions
from dcomp.storage.files import StorageOptions, Url
from dcomp.store.fingerprints import check_unchanged
from dcomp.store.manifest import Manifest
from dcomp.store.new_files import Inputs, Intake
from dcomp.store.revision import Revision
from dcomp.store.staging import Batch, stage_files, stage_table
from dcomp.store.versions import Store
from dcomp.store.writer import Writer
from dcomp.table.comparisons import Comparisons


@dataclasses.dataclass(frozen=True)
class Ingested:
    """What an ingest did.

    Attributes:
        version: the version that now stands, which is an earlier one if nothing was new.
        rows: the rows of that version.
        rows_added, rows_removed: those that this ingest brought and replaced.
        files_added, files_skipped: the files that were taken in, and those that were there already.
    """

    version: int
    rows: int
    rows_added: int = 0
    rows_removed: int = 0
    files_added: tuple[str, ...] = ()
    files_skipped: tuple[str, ...] = ()


def ingest(
    sources: Url | Sequence[Url] | Comparisons,
    store: Url,
    *,
    append: bool = False,
    replace: bool = False,
    replace_changed: bool = False,
    storage_options: StorageOptions = None,
    **read_options: Any,
) -> Ingested:
    """Take files, globs, folders or a table into a store, as one new version or not at all.

    A source whose content the store already has is skipped, so it is safe to run this again.

    Args:
        append: add to the store if it exists.
        replace: let the new version hold these sources alone.
        replace_changed: with `append`, replace the rows of a file that has changed since it was taken in.
        storage_options: for fsspec, used for both the sources and the store.
        read_options: those of `dcomp.read`.
    """
    if append and replace:
        raise InputError("Pass `append=True` or `replace=True`, not both.")
    if replace_changed and not append:
        raise InputError("`replace_changed=True` needs `append=True`.")
    target = Store(store, storage_options)
    if isinstance(sources, Comparisons):
        if read_options:
            raise InputError(f"The table has been read already, so it takes no {', '.join(read_options)}.")
        return _ingest_table(target, sources, append=append, replace=replace)
    several = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not isinstance(several, Sequence) or not several:
        raise InputError("Give paths or URLs to ingest, or a table such as Comparisons.from_frame makes.")
    inputs = Inputs(
        [os.fspath(url) for url in several], ReadOptions(storage_options=storage_options, **read_options)
    )
    return ingest_files(target, [inputs], append=append, replace=replace, replace_changed=replace_changed)


def ingest_files(
    store: Store,
    inputs: Sequence[Inputs],
    *,
    append: bool,
    replace: bool = False,
    replace_changed: bool = False,
) -> Ingested:
    latest = store.latest()
    base = _inherited(store, latest, append, replace)
    intake = Intake(store, inputs, latest, replace_changed)
    decision = intake.decide(base)
    if not decision.fresh and not decision.removed:
        if base is None:
            sources = [source for each in inputs for source in each.sources]
            raise InputError(f"{name_some(sources)}: the table is empty.")
        return Ingested(base.version, base.n_rows, files_skipped=tuple(file.url for file in decision.known))
    revision: Revision | None = None

    def revise(latest: Manifest | None) -> Manifest | None:
        nonlocal base, decision, revision
        base = _inherited(store, latest, append, replace)
        before, decision = decision, intake.decide(base)
        if not decision.fresh and not decision.removed:
            return None
        if revision is None or decision.fresh != before.fresh:
            planned = [(file, piece) for file in decision.fresh for piece in intake.pieces[file]]
            revision = Revision(writer, stage_files(writer, planned) if planned else Batch())
        revised = revision.apply(base, decision.removed, latest.version + 1 if latest else 1)
        check_unchanged(decision.fresh)
        return revised

    with Writer(store, "replace" if replace else "append") as writer:
        result = writer.commit(revise)
    added = {file.id for file in decision.fresh}
    return Ingested(
        result.version,
        result.n_rows,
        rows_added=sum(source.rows for source in result.sources if source.id in added),
        rows_removed=sum(
            source.rows for source in (base.sources if base else ()) if source.id in decision.removed
        ),
        files_added=tuple(file.url for file in decision.fresh),
        files_skipped=tuple(file.url for file in decision.known),
    )


def _ingest_table(store: Store, table: Comparisons, *, append: bool, replace: bool) -> Ingested:
    _inherited(store, store.latest(), append, replace)

    def revise(latest: Manifest | None) -> Manifest | None:
        base = _inherited(store, latest, append, replace)
        if base is not None and any(held.id == source.id for held in base.sources):
            return None
        return revision.apply(base, frozenset(), latest.version + 1 if latest else 1)

    with Writer(store, "replace" if replace else "append") as writer:
        revision = Revision(writer, stage_table(writer, table))
        (source,) = revision.batch.sources
        result = writer.commit(revise)
    return Ingested(
        result.version, result.n_rows, rows_added=source.rows if result.writer == writer.id else 0
    )


def _inherited(store: Store, latest: Manifest | None, append: bool, replace: bool) -> Manifest | None:
    """The version whose rows the next one keeps."""
    if latest is not None and not (append or replace):
        raise InputError(
            f"The store {store} exists. Pass `append=True` to add to it, or `replace=True` to start over."
        )
    return None if replace else latest
