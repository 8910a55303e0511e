"""Taking files or a table into a store."""

import contextlib
import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from dcomp.errors import InputError, counted, name_some, warn
from dcomp.io.options import ReadOptions
from dcomp.storage.files import StorageOptions, Url
from dcomp.store.fingerprints import check_unchanged
from dcomp.store.items import ItemTable
from dcomp.store.manifest import Manifest, Source
from dcomp.store.new_files import Inputs, Intake
from dcomp.store.revision import Revision
from dcomp.store.sieve import Sieve
from dcomp.store.staging import Batch, batch_id, stage_files, stage_table
from dcomp.store.vanished import warn_of_rewritten
from dcomp.store.versions import Store, VersionGoneError
from dcomp.store.writer import Writer
from dcomp.table.comparisons import Comparisons
from dcomp.table.ids import canonical, positions_in


@dataclasses.dataclass(frozen=True)
class Ingested:
    """What an ingest did.

    Attributes:
        version: the version that now stands, which is an earlier one if nothing was new.
        rows: the rows of that version.
        rows_added, rows_removed: those that this ingest brought and replaced.
        files_added, files_skipped: the files that were taken in, and those that were there already.
        files_removed: those whose rows were removed, because they have changed or are gone.
        rows_kept_out: the new rows that an earlier `delete` covers.
    """

    version: int
    rows: int
    rows_added: int = 0
    rows_removed: int = 0
    files_added: tuple[str, ...] = ()
    files_skipped: tuple[str, ...] = ()
    files_removed: tuple[str, ...] = ()
    rows_kept_out: int = 0


def ingest(
    sources: Url | Sequence[Url] | Comparisons,
    store: Url,
    *,
    append: bool = False,
    replace: bool = False,
    replace_changed: bool = False,
    mirror: bool = False,
    batch: str | None = None,
    storage_options: StorageOptions = None,
    **read_options: Any,
) -> Ingested:
    """Take files, globs, folders or a table into a store, as one new version or not at all.

    A source whose content the store already has is skipped, so it is safe to run this again.

    Args:
        append: add to the store if it exists.
        replace: let the new version hold these sources alone.
        replace_changed: with `append`, replace the rows of a file that has changed since it was taken in.
        mirror: make the store equal these sources: add new files, replace changed ones, and drop all else.
        batch: for a table, a key such as its date. A key that the store has is skipped without computing
            the table, or with `replace_changed` has its rows replaced.
        storage_options: for fsspec, used for both the sources and the store.
        read_options: those of `dcomp.read`.
    """
    if append and replace:
        raise InputError("Pass `append=True` or `replace=True`, not both.")
    if mirror and replace:
        raise InputError("Pass `mirror=True` or `replace=True`, not both.")
    if replace_changed and not (append or mirror):
        raise InputError("`replace_changed=True` needs `append=True`.")
    target = Store(store, storage_options)
    if isinstance(sources, Comparisons):
        if read_options:
            raise InputError(f"The table has been read already, so it takes no {', '.join(read_options)}.")
        if mirror:
            raise InputError("`mirror=True` follows files. For a table, pass `replace=True` or `batch=`.")
        if batch is not None and not (isinstance(batch, str) and batch.strip()):
            raise InputError(f'`batch=` takes a text such as "2026-11-01", not {batch!r}.')
        return _ingest_table(target, sources, batch, append=append, replace=replace, again=replace_changed)
    if batch is not None:
        raise InputError("`batch=` names a table. Files are known by their content, and need no key.")
    several = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not isinstance(several, Sequence) or not several:
        raise InputError("Give paths or URLs to ingest, or a table such as Comparisons.from_frame makes.")
    inputs = Inputs(
        [os.fspath(url) for url in several], ReadOptions(storage_options=storage_options, **read_options)
    )
    return ingest_files(
        target,
        [inputs],
        append=append or mirror,
        replace=replace,
        replace_changed=replace_changed,
        mirror=mirror,
    )


def ingest_files(
    store: Store,
    inputs: Sequence[Inputs],
    *,
    append: bool,
    replace: bool = False,
    replace_changed: bool = False,
    mirror: bool = False,
) -> Ingested:
    latest = store.latest()
    base = _inherited(store, latest, append, replace)
    intake = Intake(store, inputs, latest, replace_changed=replace_changed, mirror=mirror)
    decision = intake.decide(base)
    if decision.is_empty:
        if base is None:
            sources = [source for each in inputs for source in each.sources]
            raise InputError(f"{name_some(sources)}: the table is empty.")
        return Ingested(base.version, base.n_rows, files_skipped=tuple(file.url for file in decision.known))
    warn_of_rewritten(decision.unlisted, decision.fresh, Sieve.of(base))
    revision: Revision | None = None

    def revise(latest: Manifest | None) -> Manifest | None:
        nonlocal decision, revision
        before, decision = decision, intake.decide(_inherited(store, latest, append, replace))
        if decision.is_empty:
            revision = None
            return None
        if revision is None or decision.fresh != before.fresh:
            planned = [(file, piece) for file in decision.fresh for piece in intake.pieces[file]]
            revision = Revision(writer, stage_files(writer, planned) if planned else Batch())
        revised = revision.apply(latest, {source.id for source in decision.removed}, afresh=replace)
        check_unchanged(decision.fresh)
        return revised

    with Writer(store, "replace" if replace else "mirror" if mirror else "append") as writer:
        result = writer.commit(revise)
    return dataclasses.replace(
        _outcome(result, revision, decision.removed),
        files_added=tuple(file.url for file in decision.fresh),
        files_skipped=tuple(file.url for file in decision.known),
    )


def _ingest_table(
    store: Store, table: Comparisons, key: str | None, *, append: bool, replace: bool, again: bool
) -> Ingested:
    """With `again`, the table takes the place of the batch that has its key."""
    again, source_id = again and key is not None, None if key is None else batch_id(key)
    base = _inherited(store, store.latest(), append, replace)
    if base and not again and any(held.id == source_id for held in base.sources):
        return Ingested(base.version, base.n_rows)
    removed: list[Source] = []
    absorbed: list[Source] = []

    def revise(latest: Manifest | None) -> Manifest | None:
        nonlocal base, removed, absorbed
        base = _inherited(store, latest, append, replace)
        removed = [held for held in (base.sources if base else ()) if held.id == source.id]
        if removed and not again:
            return None
        if any(held.absorbed for held in removed):
            raise InputError(f"A table has replaced the rows of {store}, so this batch cannot be told apart.")
        revised = revision.apply(latest, {held.id for held in removed}, afresh=replace)
        if replace and latest:
            absorbed = [held for held in _absorbed(store, latest, table) if held.id != source.id]
        return dataclasses.replace(revised, sources=(*absorbed, *revised.sources))

    with Writer(store, "replace" if replace else "append") as writer:
        revision = Revision(writer, stage_table(writer, table, source_id))
        (source,) = revision.staged.sources
        result = writer.commit(revise)
    if result.writer != writer.id:
        return Ingested(result.version, result.n_rows)
    if key is None and base is not None:
        warn(
            "This table has no batch key, so if it is appended again in other partitions, its rows will count "
            'twice. Give it one, such as `batch="2026-11-01"`.'
        )
    if files := [held.url for held in absorbed if held.url]:
        warn(
            f"The store still counts {counted(len(files), 'file')} as taken in, so that the next append does not "
            "add their rows again. To remove rows for good, use dcomp.delete. To start over, replace with files."
        )
    return _outcome(result, revision, removed)


def _absorbed(store: Store, latest: Manifest, table: Comparisons) -> list[Source]:
    """The sources whose rows a table may hold, if it was made from the store that it replaces."""
    items = ItemTable.read(store, latest.items, latest.next_code)
    if not (positions_in(items.ids, canonical(table.items)) >= 0).any():
        return []
    read, sieve = latest, Sieve.of(latest)
    if table.version and table.version < latest.version:
        # The table lacks what arrived after it was read, so the next append must bring that again.
        with contextlib.suppress(VersionGoneError, InputError):
            read = store.manifest(table.version)
    return [
        dataclasses.replace(each, rows=0, skipped={}, absorbed=True, url=each.url and sieve.hidden(each.url))
        for each in read.sources
    ]


def _outcome(result: Manifest, revision: Revision | None, removed: Sequence[Source]) -> Ingested:
    return Ingested(
        result.version,
        result.n_rows,
        rows_added=revision.rows_added if revision else 0,
        rows_removed=sum(source.rows for source in removed),
        files_removed=tuple(source.url for source in removed if source.url),
        rows_kept_out=revision.rows_kept_out if revision else 0,
    )


def _inherited(store: Store, latest: Manifest | None, append: bool, replace: bool) -> Manifest | None:
    """The version whose rows the next one keeps."""
    if latest is not None and not (append or replace):
        raise InputError(
            f"The store {store} exists. Pass `append=True` to add to it, or `replace=True` to start over."
        )
    return None if replace else latest
