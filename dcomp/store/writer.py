"""The protocol by which a store changes: announce, write new files, then create the next manifest."""

import contextlib
import dataclasses
import itertools
import re
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple, Self

from dcomp.errors import DcompError
from dcomp.storage.failures import StorageError
from dcomp.store.manifest import Manifest
from dcomp.store.versions import MARKER, MARKER_TEXT, Store

# Every file that a writer makes is AREA/WRITER/NAME.
AREAS = ("data", "items", "catch-trials", "staging")
WRITERS = "writers"
WRITER_ID = re.compile(r"(?P<started>\d{8}T\d{6}Z)-v(?P<version>\d+)-[0-9a-f]{12}")


class Workspace(NamedTuple):
    """What a task needs in order to write on a writer's behalf."""

    store: Store
    writer: str

    def name(self, area: str, file: str) -> str:
        return f"{area}/{self.writer}/{file}"

    def check_announced(self) -> None:
        if not self.store.holds(f"{WRITERS}/{self.writer}"):
            raise DcompError(
                f"A worker cannot see this writer in {self.store}. Either the path is not shared with "
                "the workers (use a bucket or a shared disk), or a vacuum took the writer for abandoned. "
                "Nothing was changed."
            )


class Writer:
    """Makes at most one version. While it is announced, vacuum spares its files and all that it may read."""

    def __init__(self, store: Store, operation: str) -> None:
        self.store, self.operation = store.with_own_fence(), operation
        self.id = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-v{store.manifests.newest()}-{uuid.uuid4().hex[:12]}"
        self.space = Workspace(self.store, self.id)
        self._numbers = itertools.count(1)
        self._kept: set[str] = set()
        self._undecided = False

    def __enter__(self) -> Self:
        if not self.store.holds(MARKER):
            self.store.check_usable()
            self.store.write(MARKER, MARKER_TEXT)
        self.store.check_exclusive(MARKER, MARKER_TEXT, drafts=f"staging/{self.id}")
        self.store.write(f"{WRITERS}/{self.id}", b"")
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self.store.fence.close()
        # A request that got no answer may still land, so its files have to stay.
        if self._undecided:
            return
        # Vacuum removes whatever this fails to.
        with contextlib.suppress(StorageError):
            self.store.remove([f"{WRITERS}/{self.id}"])
            for area in AREAS:
                self.store.remove(self.store.sizes(f"{area}/{self.id}").keys() - self._kept)
                self.store.remove_empty(f"{area}/{self.id}")

    def new_name(self, area: str) -> str:
        return self.space.name(
            area, f"{next(self._numbers):06d}.{'arrow' if area == 'staging' else 'parquet'}"
        )

    def commit(self, revise: Callable[[Manifest | None], Manifest | None]) -> Manifest:
        """Publish what `revise` makes of the latest version, asking again after each lost race.

        `revise` gives None if there is nothing to change. Returns the version that then stands.
        """
        while True:
            base = self.store.latest()
            if base is not None and self.id in base.revoked:
                raise DcompError(
                    f"A vacuum took this {self.operation} for abandoned, so nothing was changed in "
                    f"{self.store}. Run it again, and give vacuum a longer `abandon_after=`."
                )
            revised = revise(base)
            if revised is None:
                return base or self.store.require()
            manifest = dataclasses.replace(
                revised,
                store=base.store if base else uuid.uuid4().hex,
                version=base.version + 1 if base else 1,
                created=datetime.now(UTC).isoformat(timespec="milliseconds"),
                operation=self.operation,
                writer=self.id,
                revoked=tuple(sorted({*revised.revoked, *(base.revoked if base else ())})),
            )
            if self._add(manifest):
                return manifest

    def _add(self, manifest: Manifest) -> bool:
        log = self.store.manifests
        self._undecided = True
        try:
            won = log.add(manifest.version, manifest.to_json(), drafts=f"staging/{self.id}")
        except StorageError:
            # A disk's refusal is final, and if it is full the user needs the space back.
            self._undecided = not self.store.local or self.store.holds(log.name(manifest.version))
            raise
        self._kept = manifest.paths if won else set()
        self._undecided = False
        return won
