"""Taking files or a table into a store."""

import contextlib
import dataclasses
import os
import uuid
from collections.abc import Sequence
from typing import Any

from dcomp.base.arguments import plain_numbers
from dcomp.base.storage.files import StorageOptions, Url
from dcomp.data.io.options import ReadOptions
from dcomp.data.store.duplicates.copies import OVERLAPS, Rules
from dcomp.data.store.fingerprints import check_unchanged, same_content
from dcomp.data.store.format.items import ItemTable
from dcomp.data.store.format.manifest import Manifest, Source
from dcomp.data.store.intake.new_files import Inputs, Intake
from dcomp.data.store.intake.revision import Revision
from dcomp.data.store.intake.staging import Batch, batch_id, stage_files, stage_table
from dcomp.data.store.sieve import Sieve
from dcomp.data.store.versions import Store, VersionGoneError
from dcomp.data.store.writer import Writer
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import carried_name
from dcomp.data.table.ids import canonical, positions_in
from dcomp.data.table.kinds import fold
from dcomp.errors import InputError, arguments, counted, name_some, warn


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
        rows_repeated: the rows of new files that were skipped, because the store has them or their key.
    """

    version: int
    rows: int
    rows_added: int = 0
    rows_removed: int = 0
    files_added: tuple[str, ...] = ()
    files_skipped: tuple[str, ...] = ()
    files_removed: tuple[str, ...] = ()
    rows_kept_out: int = 0
    rows_repeated: int = 0


@plain_numbers
def ingest(
    sources: Url | Sequence[Url] | Comparisons,
    store: Url,
    *,
    append: bool = False,
    replace: bool = False,
    replace_changed: bool = False,
    mirror: bool = False,
    batch: str | None = None,
    key: str | None = None,
    overlap: str | None = None,
    storage_options: StorageOptions = None,
    **read_options: Any,
) -> Ingested:
    """Take files, globs, folders or a table into a store, as one new version or not at all.

    Rows that the store already has are skipped, in whichever file they come, so it is safe to run this again.

    Args:
        append: add to the store if it exists.
        replace: let the new version hold these sources alone.
        replace_changed: with `append`, replace the rows of a file that has changed since it was taken in.
        mirror: make the store equal these sources: add new files, replace changed ones, and drop all else.
        batch: for a table, a key such as its date. A key that the store has is skipped without computing
            the table, or with `replace_changed` has its rows replaced.
        key: a column with an id for each answer. An id that the store has is skipped. The store remembers it.
        overlap: what rows are that new sources share with others: "votes" to count them all, or "once". By
            default the rows decide, and the ingest stops if they cannot.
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
        return _ingest_table(
            target, sources, batch, key, overlap, append=append, replace=replace, again=replace_changed
        )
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
        key=key,
        overlap=overlap,
    )


def ingest_files(
    store: Store,
    inputs: Sequence[Inputs],
    *,
    append: bool,
    replace: bool = False,
    replace_changed: bool = False,
    mirror: bool = False,
    key: str | None = None,
    overlap: str | None = None,
) -> Ingested:
    latest = store.latest()
    base = _inherited(store, latest, append, replace)
    key, overlap, _ = rules_for(store, base, key, overlap)
    intake = Intake(
        store, inputs, latest, replace_changed=replace_changed, mirror=mirror, key=key, overlap=overlap
    )
    decision = intake.decide(base)
    if decision.is_empty:
        if base is None:
            sources = [source for each in inputs for source in each.sources]
            raise InputError(f"{name_some(sources)}: the table is empty.")
        return Ingested(base.version, base.n_rows, files_skipped=tuple(file.url for file in decision.known))
    revision: Revision | None = None
    seen = base.version if base else 0

    def revise(latest: Manifest | None) -> Manifest | None:
        nonlocal decision, revision, seen
        base, before = _inherited(store, latest, append, replace), decision
        if base and base.version != seen:
            decision, seen = intake.decide(base), base.version
            _check_key_stands(store, base, key)
        if decision.is_empty:
            revision = None
            return None
        if revision is None or decision.fresh != before.fresh:
            planned = [(file, piece) for file in decision.fresh for piece in intake.pieces[file.url]]
            revision = Revision(writer, stage_files(writer, planned) if planned else Batch(), intake.rules)
        removed = {source.id for source in decision.removed}
        revised = revision.apply(
            latest, removed, afresh=replace, may_be_empty=decision.by_log, returning=decision.returning
        )
        check_unchanged(decision.fresh)
        # A copy is recorded, so that it is not read again. One with known bytes is small, and a retry makes no version.
        held = base.sources if base and not (removed or overlap) and revision.has_only_copies else ()
        is_retry = held and all(
            any(same_content(file.id, each.id) for each in held) for file in decision.fresh
        )
        return None if is_retry else revised

    with Writer(store, "replace" if replace else "mirror" if mirror else "append") as writer:
        result = writer.commit(revise, latest)
    copies = {each.id for each in (revision.sources if revision else ()) if each.repeated and not each.rows}
    return dataclasses.replace(
        _outcome(result, revision, decision.removed),
        files_added=tuple(file.url for file in decision.fresh if file.id not in copies),
        files_skipped=(
            *(file.url for file in decision.known),
            *(file.url for file in decision.fresh if file.id in copies),
        ),
    )


def rules_for(store: Store, base: Manifest | None, key: str | None, overlap: str | None) -> Rules:
    """The user's rules for repeated rows, checked, with the key that the store remembers."""
    if overlap not in (None, *OVERLAPS):
        raise InputError(f'`overlap=` takes "votes" or "once", not {overlap!r}.')
    if key is not None and not (isinstance(key, str) and key.strip()):
        raise InputError(f"`key=` takes the name of a column, not {key!r}.")
    key = key or (base.key if base else None)
    _check_key_stands(store, base, key)
    return Rules(key, overlap)


def _check_key_stands(store: Store, base: Manifest | None, key: str | None) -> None:
    if base and base.key and fold(key or "") != fold(base.key):
        raise InputError(
            f'{store} knows its answers by the column "{base.key}". Pass {arguments(key=base.key)}, or start over '
            "with `replace=True`."
        )


def _ingest_table(
    store: Store,
    table: Comparisons,
    batch: str | None,
    key: str | None,
    overlap: str | None,
    *,
    append: bool,
    replace: bool,
    again: bool,
) -> Ingested:
    """With `again`, the table takes the place of the batch of that name."""
    source_id = batch_id(uuid.uuid4().hex if batch is None else batch)
    base = _inherited(store, store.latest(), append, replace)
    # A batch's name says that its rows are no other batch's.
    rules = rules_for(store, base, key, overlap or (None if batch is None else "votes"))
    if rules.key:
        carried_name(table, rules.key)

    def stands(held: Source) -> bool:
        return held.id == source_id and not again and (held.absorbed or not held.stale)

    if base and any(map(stands, base.sources)):
        return Ingested(base.version, base.n_rows)
    removed: list[Source] = []
    absorbed: list[Source] = []

    def revise(latest: Manifest | None) -> Manifest | None:
        nonlocal removed, absorbed
        base = _inherited(store, latest, append, replace)
        _check_key_stands(store, base, rules.key)
        removed = [held for held in (base.sources if base else ()) if held.id == source_id]
        if any(map(stands, removed)):
            removed, revision.sources = [], []
            return None
        if any(held.absorbed for held in removed):
            raise InputError(f"A table has replaced the rows of {store}, so this batch cannot be told apart.")
        revised = revision.apply(latest, {held.id for held in removed}, afresh=replace)
        if revision.has_only_copies and not removed:
            return None
        if replace and latest:
            absorbed = [held for held in _absorbed(store, latest, table) if held.id != source_id]
        return dataclasses.replace(revised, sources=(*absorbed, *revised.sources))

    with Writer(store, "replace" if replace else "append") as writer:
        revision = Revision(writer, stage_table(writer, table, source_id), rules)
        result = writer.commit(revise)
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
        dataclasses.replace(
            each, rows=0, skipped={}, absorbed=True, relies_on=(), url=each.url and sieve.hidden(each.url)
        )
        for each in read.sources
    ]


def _outcome(result: Manifest, revision: Revision | None, removed: Sequence[Source]) -> Ingested:
    added = revision.sources if revision else []
    again = {source.id for source in added}
    return Ingested(
        result.version,
        result.n_rows,
        rows_added=sum(source.rows for source in added),
        rows_removed=sum(source.rows for source in removed),
        files_removed=tuple(source.url for source in removed if source.url and source.id not in again),
        rows_kept_out=revision.rows_kept_out if revision else 0,
        rows_repeated=sum(source.repeated for source in added),
    )


def _inherited(store: Store, latest: Manifest | None, append: bool, replace: bool) -> Manifest | None:
    """The version whose rows the next one keeps."""
    if latest is not None and not (append or replace):
        raise InputError(
            f"The store {store} exists. Pass `append=True` to add to it, or `replace=True` to start over."
        )
    return None if replace else latest
