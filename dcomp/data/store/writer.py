"""The protocol by which a store changes: announce, write new files, then create the next manifest."""

import contextlib
import dataclasses
import itertools
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple, Self

from dcomp.base.storage.failures import StorageError
from dcomp.data.store.format.manifest import FORMAT, LISTS, Manifest, write_list
from dcomp.data.store.versions import AREAS, MARKER, MARKER_TEXT, WRITERS, Store
from dcomp.errors import DcompError, InputError

_SUFFIXES = {"staging": "arrow", "lists": "json.gz"}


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
        self._founding = False

    def __enter__(self) -> Self:
        if not self.store.holds(MARKER):
            self.store.check_usable()
            self._founding = True
        with contextlib.ExitStack() as stack:
            stack.push(self)
            self._mark()
            self.store.write(f"{WRITERS}/{self.id}", b"")
            # A rival whose first ingest was refused may just have taken the marker back.
            self._mark()
            self.store.check_exclusive(MARKER, MARKER_TEXT, drafts=f"staging/{self.id}")
            stack.pop_all()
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
            if self._founding and not self._is_in_use():
                self._unmark()

    def _mark(self) -> None:
        if not self.store.holds(MARKER):
            self.store.write(MARKER, MARKER_TEXT)

    def _is_in_use(self) -> bool:
        return bool(self.store.children(WRITERS) or self.store.manifests.newest())

    def _unmark(self) -> None:
        """Leave no store behind a first ingest that was refused."""
        store = self.store.with_own_fence()
        for name in (*AREAS, WRITERS, store.manifests.subfolder):
            store.remove_empty(name)
        if store.contents() == [MARKER]:
            store.remove([MARKER])
            if self._is_in_use():
                store.write(MARKER, MARKER_TEXT)
            store.remove_empty("")

    def new_name(self, area: str) -> str:
        return self.space.name(area, f"{next(self._numbers):06d}.{_SUFFIXES.get(area, 'parquet')}")

    def commit(
        self, revise: Callable[[Manifest | None], Manifest | None], seen: Manifest | None = None
    ) -> Manifest:
        """Publish what `revise` makes of the latest version, asking again after each lost race.

        `revise` gives None if there is nothing to change. Returns the version that then stands. A version
        that the caller has `seen` is not read again.
        """
        while True:
            base = seen if seen and seen.version == self.store.manifests.newest() else self.store.latest()
            if base is not None and self.id in base.revoked:
                raise self._abandoned()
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
            manifest = self._with_lists(manifest, base)
            if base is None:
                self._mark()
            if self._add(manifest):
                return manifest

    def _with_lists(self, manifest: Manifest, base: Manifest | None) -> Manifest:
        write = partial(write_list, self.store, partial(self.new_name, "lists"))
        lists = {
            key: write(
                getattr(manifest, key), getattr(base, key, ()), base.lists.get(key, ()) if base else ()
            )
            for key in LISTS
        }
        return dataclasses.replace(manifest, format=FORMAT, lists=lists)

    def _abandoned(self) -> DcompError:
        return DcompError(
            f"A vacuum or an erasure took this {self.operation} for abandoned, so nothing was changed in "
            f"{self.store}. Run it again. If it was a vacuum, give that a longer `abandon_after=`."
        )

    def _add(self, manifest: Manifest) -> bool:
        log = self.store.manifests
        self._undecided = True
        try:
            won = log.add(
                manifest.version,
                manifest.to_json(),
                drafts=f"staging/{self.id}",
                provided=f"{WRITERS}/{self.id}",
            )
        except (StorageError, InputError):
            # A disk's refusal is final, and if it is full the user needs the space back.
            self._undecided = not self.store.local or self.store.holds(log.name(manifest.version))
            if not self._undecided and not self.store.holds(f"{WRITERS}/{self.id}"):
                raise self._abandoned() from None
            raise
        self._kept = manifest.paths if won else set()
        self._undecided = False
        return won
