"""Removing the files that no kept version and no running writer needs."""

import contextlib
import dataclasses
from collections.abc import Iterator, Set
from datetime import UTC, datetime
from typing import NamedTuple

from dcomp.base import defaults
from dcomp.base.arguments import plain_numbers
from dcomp.base.storage.failures import FullError
from dcomp.base.storage.files import StorageOptions, Url
from dcomp.data.store.format.manifest import Manifest, is_tombstone, read_head, tombstone
from dcomp.data.store.versions import AREAS, WRITER_ID, WRITERS, Store, VersionGoneError
from dcomp.data.store.writer import Writer
from dcomp.errors import InputError


class Vacuumed(NamedTuple):
    """The files and bytes removed, and the oldest version that was kept."""

    files: int
    bytes: int
    oldest_version: int


@plain_numbers
def vacuum(
    store: Url,
    *,
    keep: int = defaults.KEPT_VERSIONS,
    grace: float = defaults.GRACE_HOURS,
    abandon_after: float = defaults.ABANDON_HOURS,
    dry_run: bool = False,
    storage_options: StorageOptions = None,
) -> Vacuumed:
    """Remove the files of old versions, and what killed writers left behind.

    Args:
        keep: how many of the newest versions stay readable.
        grace: versions that were the latest within this many hours stay too, for running readers.
        abandon_after: a writer that started this many hours ago is barred from committing, and
            only then are its files removed.
        dry_run: count, and remove nothing.
    """
    if not (keep >= 1 and grace >= 0 and abandon_after >= 0):
        raise InputError("`keep=` must be at least 1, and `grace=` and `abandon_after=` cannot be negative.")
    return vacuum_store(Store(store, storage_options), keep, grace, abandon_after, dry_run=dry_run)


def vacuum_store(store: Store, keep: int, grace: float, abandon_after: float, *, dry_run: bool) -> Vacuumed:
    # The order of these four looks is what makes the rest safe. A listed file whose writer is not
    # announced afterwards has been committed by then, or never will be. A writer that announces
    # itself later still reads no version older than `first_seen`.
    sizes = {name: size for area in AREAS for name, size in store.sizes(area).items() if _writer_of(name)}
    first_seen = store.manifests.newest()
    announced = {match[0]: match for match in map(WRITER_ID.fullmatch, store.children(WRITERS)) if match}
    latest = store.latest()

    abandoned = {
        writer for writer, match in announced.items() if _hours_since(match["started"]) >= abandon_after
    }
    running = announced.keys() - abandoned
    if latest is None and not (store.local and abandoned):
        latest = store.require()
    floor = min([first_seen, *(int(announced[writer]["version"]) for writer in running)])
    oldest = min(floor, latest.version - keep + 1) if latest else 0
    if abandoned - set(latest.revoked if latest else ()) and not dry_run:
        latest = _bar(store, abandoned) or store.latest()
    kept = list(_kept_versions(store, latest, oldest, grace)) if latest else []
    needed = set[str]().union(*(manifest.paths for manifest in kept))
    unused = [name for name in sizes if name not in needed and _writer_of(name) not in running]
    if not dry_run:
        store.remove(unused)
        store.remove(f"{WRITERS}/{writer}" for writer in abandoned)
        for folder in {name.rpartition("/")[0] for name in unused}:
            store.remove_empty(folder)
        _bury(store, latest.erased_before if latest else 0)
    return Vacuumed(len(unused), sum(sizes[name] for name in unused), kept[-1].version if kept else 0)


def _writer_of(name: str) -> str | None:
    """None for a file that dcomp did not make."""
    writer = name.split("/")[1]
    return writer if WRITER_ID.fullmatch(writer) else None


def _hours_since(moment: str) -> float:
    return max(0, (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds() / 3600)


def _bar(store: Store, writers: Set[str]) -> Manifest | None:
    """Make sure that writers who merely sleep cannot commit. Gives the version that bars them, if one does."""
    if store.manifests.newest():
        try:
            with Writer(store, "vacuum") as writer:
                return writer.commit(lambda base: base and dataclasses.replace(base, revoked=tuple(writers)))
        except FullError:
            if not store.local:
                raise
    # This needs no room. On a disk, a commit fails without its announcement, or else without its draft.
    store.remove(f"{WRITERS}/{writer}" for writer in writers)
    store.remove(name for writer in writers for name in store.sizes(f"staging/{writer}"))
    return None


def _kept_versions(store: Store, latest: Manifest, oldest: int, grace: float) -> Iterator[Manifest]:
    yield latest
    superseded = latest.created
    for version in range(latest.version - 1, max(1, latest.erased_before) - 1, -1):
        if version < oldest and _hours_since(superseded) >= grace:
            return
        head = read_head(store, store.manifests.name(version))
        if is_tombstone(head):
            return
        superseded = head["created"]
        # An earlier vacuum, which kept fewer, may have taken its lists.
        with contextlib.suppress(VersionGoneError):
            yield store.manifest(version)


def _bury(store: Store, erased_before: int) -> None:
    """Blank the manifests from before an erasure, which may name what was erased."""
    log, first = store.manifests, erased_before
    while first > 1 and not is_tombstone(read_head(store, log.name(first - 1))):
        first -= 1
    # In order, so that a vacuum that is killed leaves no gap for the next to overlook.
    for version in range(first, erased_before):
        store.write(log.name(version), tombstone(version, erased_before))
