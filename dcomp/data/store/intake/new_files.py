"""Which source files a version has yet to take in, and which of those that it took in have gone from their folder."""

import contextlib
import functools
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple, Self

from fsspec import AbstractFileSystem

from dcomp.base.storage.failures import explained, kind_of
from dcomp.base.storage.files import StorageOptions, address_of, locate
from dcomp.base.storage.redaction import without_credentials
from dcomp.data.io.finding import lakes
from dcomp.data.io.finding.sources import EmptyTableError, list_files
from dcomp.data.io.input_file import InputFile
from dcomp.data.io.options import ORACLE_KINDS, ReadOptions
from dcomp.data.io.readers.answers import plan_files
from dcomp.data.store.duplicates.copies import Rules
from dcomp.data.store.duplicates.overlap import other_folders
from dcomp.data.store.duplicates.thresholds import MANY_ROWS
from dcomp.data.store.fingerprints import Fingerprint, fingerprint, own_id, same_content
from dcomp.data.store.format.manifest import Manifest, Source
from dcomp.data.store.sieve import Sieve
from dcomp.data.store.versions import Store, is_store
from dcomp.data.table.encoding.piece import SourcePiece
from dcomp.data.table.kinds import RATER, fold
from dcomp.errors import DcompError, InputError, name_some


class Inputs(NamedTuple):
    """Files, globs or folders that are read in the same way."""

    sources: Sequence[str]
    options: ReadOptions


class Decision(NamedTuple):
    """What becomes of the listed files and of the store's sources.

    Attributes:
        fresh, known: the files to read, and those that the store has.
        removed: the sources whose rows make way.
        returning: those of them whose files have changed, and that may go only if their rows come back.
        by_log: whether a Delta table's log alone removes them.
    """

    fresh: tuple[Fingerprint, ...]
    known: tuple[Fingerprint, ...]
    removed: tuple[Source, ...]
    returning: tuple[Source, ...]
    by_log: bool

    @property
    def is_empty(self) -> bool:
        return not self.fresh and not self.removed


class Intake:
    """The files of one ingest, each hashed and planned at most once."""

    def __init__(
        self,
        store: Store,
        inputs: Sequence[Inputs],
        base: Manifest | None,
        *,
        replace_changed: bool = False,
        mirror: bool = False,
        key: str | None = None,
        overlap: str | None = None,
    ) -> None:
        self.store, self.replace_changed, self.mirror = store, replace_changed or mirror, mirror
        self.pieces: dict[str, list[SourcePiece]] = {}
        self._inputs: list[tuple[list[Fingerprint], list[InputFile], Inputs]] = []
        self._places: list[Place] = []
        self.rules = Rules(key, overlap, partial(is_gone, self._places))
        seen = {(source.url, source.stamp): source.id for source in base.sources} if base else {}
        for sources, options in inputs:
            _check_options(options)
            if key and fold(key) not in (fold(str(name)) for name in options.keep):
                options = replace(options, keep=(*options.keep, key))
            files = self._list(sources, options)
            found = fingerprint(files, seen, options.where, Sieve.of(base).hidden)
            self._inputs.append((found, files, Inputs(sources, options)))
            self._places += [Place.of(source, options.storage_options) for source in sources]

    def _list(self, sources: Sequence[str], options: ReadOptions) -> list[InputFile]:
        for source in sources:
            if is_store(source, options.storage_options):
                raise InputError(f"{source} is a store. To copy its rows, export them and ingest that file.")
        files: list[InputFile] = []
        with (
            contextlib.suppress(EmptyTableError),
            explained("list", name_some(sources), options.storage_options),
        ):
            files = list_files(sources, options.storage_options, options.where)
        for file in files:
            if file.fs.protocol == self.store.fs.protocol and file.path.startswith(f"{self.store.path}/"):
                raise InputError(f"{file.label} lies inside the store. Keep the two apart.")
        return files

    def decide(self, base: Manifest | None) -> Decision:
        held, sieve = base.sources if base else (), Sieve.of(base)
        files = self._identified(base, sieve)
        listed = {sieve.hidden(file.url): file.id for file in files}
        ids = set(listed.values())
        changed = [each for each in held if each.url in listed and listed[each.url] != each.id]
        unlisted = [each for each in held if each.url not in listed and each.id not in ids]
        by_log = dropped_by_delta(unlisted, files, self._places, sieve)
        removed = {each.id: each for each in (*changed, *(unlisted if self.mirror else by_log))}
        self._check_removable(held, removed)
        # A file is read again if a lift lets more of its rows in, or if those that it repeated are leaving.
        for each in held:
            if each.id in ids and not each.absorbed and each.stale:
                removed[each.id] = each
        while more := {
            each.id: each
            for each in held
            if each.id in ids and each.id not in removed and not removed.keys().isdisjoint(each.relies_on)
        }:
            removed |= more
        taken = {source.id for source in held} - removed.keys()
        fresh: list[Fingerprint] = []
        known: list[Fingerprint] = []
        for file in files:
            (known if file.id in taken else fresh).append(file)
            taken.add(file.id)
        self._plan({file.url for file in fresh})
        # An empty file is not recorded, so that it may still be filled.
        return Decision(
            tuple(file for file in fresh if self.pieces[file.url]),
            tuple(known),
            tuple(removed.values()),
            () if self.replace_changed else tuple(each for each in changed if each.rows),
            bool(by_log) and len(by_log) == len(removed),
        )

    def _identified(self, base: Manifest | None, sieve: Sieve) -> list[Fingerprint]:
        """The listed files. One that has another's bytes gets that one's id only if it surely has its answers."""
        files = list({file.url: file for files, *_ in self._inputs for file in files}.values())
        held = base.sources if base else ()
        by_url, by_id = {each.url: each for each in held}, {each.id: each for each in held}
        listed = {sieve.hidden(file.url): file for file in files}
        rated = functools.cache(partial(_with_raters, base))
        used: set[str] = set()
        identified = []
        for url, file in listed.items():
            own, twin = by_url.get(url), by_id.get(file.id)
            if own and same_content(own.id, file.id):
                file = replace(file, id=own.id)
            elif twin:
                still = listed.get(twin.url or "")
                moved = file.id not in used and not (still and same_content(still.id, file.id))
                if not self._is_copy(file, url, twin, moved, rated):
                    file = replace(file, id=own_id(file))
            elif file.id in used:
                file = replace(file, id=own_id(file))
            used.add(file.id)
            identified.append(file)
        return identified

    def _is_copy(
        self, file: Fingerprint, url: str, twin: Source, moved: bool, rated: Callable[[], Set[str]]
    ) -> bool:
        """Whether equal bytes settle it. If not, the file is read, and its rows decide."""
        if other_folders(url, twin.url):
            return False
        if file.depth:
            return moved and posixpath.basename(url) == posixpath.basename(twin.url or "")
        rows = twin.rows + twin.repeated
        if twin.absorbed or (moved and (self.mirror or rows >= MANY_ROWS)):
            return True
        return self.rules.overlap != "votes" and (not rows or rows >= MANY_ROWS or twin.id in rated())

    def _check_removable(self, held: Sequence[Source], removed: Mapping[str, Source]) -> None:
        absorbed = [
            each.url or "a table" for each in held if each.absorbed and (self.mirror or each.id in removed)
        ]
        if absorbed:
            raise InputError(
                f"A table has replaced the rows of {self.store}, so those of {name_some(absorbed, 3)} can no "
                "longer be told apart and replaced. Ingest all the files again with `replace=True`, and remove "
                "unwanted rows with dcomp delete, which keeps them out."
            )

    def _plan(self, wanted: Set[str]) -> None:
        for files, listed, (sources, options) in self._inputs:
            by_address = {
                each.file.url: each.url
                for each in files
                if each.url in wanted and each.url not in self.pieces
            }
            self.pieces |= {url: [] for url in by_address.values()}
            named = name_some(by_address.values())
            with contextlib.suppress(EmptyTableError), explained("read", named, options.storage_options):
                fresh = [file for file in listed if file.url in by_address]
                others = len(fresh) < len(listed)
                for piece in plan_files(fresh, options, sources, has_others=others) if fresh else ():
                    self.pieces[by_address[piece.source]].append(piece)


def _with_raters(base: Manifest | None) -> set[str]:
    """The sources whose rows name their raters. Before format 3, only the store as a whole says so."""
    if base is None or RATER not in base.carried_schema.names:
        return set()
    return {
        source
        for file in base.data
        for (source, _), sample in zip_longest(file.runs, file.samples)
        if sample is None or RATER in sample.columns
    }


def _check_options(options: ReadOptions) -> None:
    if options.kind in ORACLE_KINDS:
        raise InputError(f"A store holds comparisons, not {options.kind}. Sample some with dcomp simulate.")
    options.check_kind()
    if options.exclude_raters:
        raise InputError("A store keeps every rater's answers. Pass `exclude_raters=` when you read it.")
    if options.cap_repeats is not None:
        raise InputError("A store keeps every vote. Pass `cap_repeats=` when you read it.")
    if options.version is not None:
        raise InputError(
            "`version=` chooses what to read from a store. An ingest always makes the next version."
        )


class Place(NamedTuple):
    """What an input names, up to its first wildcard. The store records URLs without the means to reach them."""

    fs: AbstractFileSystem
    path: str
    url: str

    @classmethod
    def of(cls, source: str, storage_options: StorageOptions) -> Self:
        fs, path = locate(source, storage_options)
        path = re.sub(r"/?[^/]*[*?[].*", "", path).rstrip("/")
        return cls(fs, path, without_credentials(address_of(path, fs, source)))

    def path_of(self, url: str) -> str | None:
        """The path of a URL on the same disk or in the same bucket."""
        scheme, _, location = self.url.rpartition("://")
        root = f"{scheme}://{location.partition('/')[0]}" if scheme else ""
        below = self.url.removeprefix(root)
        reachable = url.startswith(f"{root}/") and self.path.endswith(below) and "http" not in scheme
        return self.path.removesuffix(below) + url.removeprefix(root) if reachable else None


def is_gone(places: Sequence[Place], source: Source) -> bool:
    """Whether a source's file is known to be no longer there."""
    for place in places:
        if source.url and (path := place.path_of(source.url)):
            return kind_of(place.fs, path, source.url) is None
    return False


def dropped_by_delta(
    unlisted: Sequence[Source], files: Sequence[Fingerprint], places: Sequence[Place], sieve: Sieve
) -> list[Source]:
    """Those of the `unlisted` that the Delta tables which the inputs name have overwritten, merged or deleted."""
    # A table that was emptied lists no file, so it is known by its earlier ones or by the input itself.
    tables = {each.url.rsplit("/", each.depth)[0] for each in files if each.file.snapshot}
    logs = {log for each in unlisted if (log := each.log)}
    for place in places:
        tables |= {log for log in logs if f"{log}/".startswith(f"{place.url}/")}
        tables.add(lakes.without_keys(place.url))
    dropped: dict[str, Source] = {}
    for url in sorted(tables - {each.url for each in files}):
        start = sieve.hidden(f"{url}/")
        inside = [each for each in unlisted if each.url and each.url.startswith(start)]
        fs, folder = next(((each.fs, path) for each in places if (path := each.path_of(url))), (None, ""))
        if not inside or fs is None or not kind_of(fs, f"{folder}/{lakes.DELTA_LOG}", url):
            continue
        # The inputs may name only a part of the table, and its other parts stay.
        with explained("list", url):
            current = {url + path[len(folder) :] for path in lakes.delta_files(fs, folder, url)}
        # Or a slow run would add a file beside the one that a rival has taken in as its successor.
        if any(
            each.url.startswith(f"{url}/") and each.url not in current for each in files if each.file.snapshot
        ):
            raise DcompError(f"The Delta table {url} changed while it was being read. Run it again.")
        current = set(map(sieve.hidden, current))
        dropped |= {each.id: each for each in inside if each.url not in current}
    return list(dropped.values())
