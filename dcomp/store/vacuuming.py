"""Removing the files that no kept version and no running writer needs."""

import dataclasses
from collections.abc import Iterator, Set
from datetime import UTC, datetime
from typing import NamedTuple

from dcomp.errors import InputError
from dcomp.storage.files import StorageOptions, Url
from dcomp.store.manifest import Manifest
from dcomp.store.versions import Store
from dcomp.store.writer import AREAS, WRITER_ID, WRITERS, Writer


class Vacuumed(NamedTuple):
    """The files and bytes removed, and the oldest version that was kept."""

    files: int
    bytes: int
    oldest_version: int


def vacuum(
    store: Url,
    *,
    keep: int = 7,
    grace: float = 24,
    abandon_after: float = 24,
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
    target = Store(store, storage_options)
    # The order of these four looks is what makes the rest safe. A listed file whose writer is not
    # announced afterwards has been committed by then, or never will be. A writer that announces
    # itself later still reads no version older than `first_seen`.
    sizes = {name: size for area in AREAS for name, size in target.sizes(area).items() if _writer_of(name)}
    first_seen = target.require().version
    announced = {match[0]: match for match in map(WRITER_ID.fullmatch, target.children(WRITERS)) if match}
    latest = target.require()

    abandoned = {
        writer for writer, match in announced.items() if _hours_since(match["started"]) >= abandon_after
    }
    running = announced.keys() - abandoned
    oldest = min(
        first_seen, latest.version - keep + 1, *(int(announced[writer]["version"]) for writer in running)
    )
    if abandoned - set(latest.revoked) and not dry_run:
        latest = _revoke(target, abandoned)
    needed: set[str] = set()
    for manifest in _kept_versions(target, latest, oldest, grace):
        needed |= manifest.paths
    unused = [name for name in sizes if name not in needed and _writer_of(name) not in running]
    if not dry_run:
        target.remove([*unused, *(f"{WRITERS}/{writer}" for writer in abandoned)])
        for folder in {name.rpartition("/")[0] for name in unused}:
            target.remove_empty(folder)
    return Vacuumed(len(unused), sum(sizes[name] for name in unused), manifest.version)


def _writer_of(name: str) -> str | None:
    """None for a file that dcomp did not make."""
    writer = name.split("/")[1]
    return writer if WRITER_ID.fullmatch(writer) else None


def _hours_since(moment: str) -> float:
    return max(0, (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds() / 3600)


def _revoke(store: Store, writers: Set[str]) -> Manifest:
    """A writer that merely sleeps must commit after this version, and will find itself barred."""
    with Writer(store, "vacuum") as writer:
        return writer.commit(lambda latest: latest and dataclasses.replace(latest, revoked=tuple(writers)))


def _kept_versions(store: Store, latest: Manifest, oldest: int, grace: float) -> Iterator[Manifest]:
    manifest = latest
    yield manifest
    # A version stopped being the latest when the next one was created.
    while manifest.version > 1 and (manifest.version > oldest or _hours_since(manifest.created) < grace):
        manifest = store.manifest(manifest.version - 1)
        yield manifest
