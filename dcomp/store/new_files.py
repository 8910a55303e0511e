"""Which source files a version has yet to take in."""

import contextlib
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from dcomp.errors import InputError, name_some
from dcomp.io.answers import plan_files
from dcomp.io.input_file import InputFile
from dcomp.io.options import ORACLE_KINDS, ReadOptions
from dcomp.io.sources import EmptyTableError, list_files
from dcomp.storage.failures import explained
from dcomp.store.fingerprints import Fingerprint, fingerprint
from dcomp.store.manifest import Manifest, Source
from dcomp.store.sieve import Sieve
from dcomp.store.vanished import dropped_by_delta
from dcomp.store.versions import Store, is_store
from dcomp.table.encoding.piece import Piece
from dcomp.table.kinds import RATER


class Inputs(NamedTuple):
    """Files, globs or folders that are read in the same way."""

    sources: Sequence[str]
    options: ReadOptions


class Decision(NamedTuple):
    """`removed` has the sources whose rows make way. `unlisted` has the files that stay, though no input names them."""

    fresh: tuple[Fingerprint, ...]
    known: tuple[Fingerprint, ...]
    removed: tuple[Source, ...]
    unlisted: tuple[Source, ...]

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
    ) -> None:
        self.store, self.replace_changed, self.mirror = store, replace_changed or mirror, mirror
        self.pieces: dict[Fingerprint, list[Piece]] = {}
        self._inputs: list[tuple[list[Fingerprint], list[InputFile], Inputs]] = []
        seen = {(source.url, source.stamp): source.id for source in base.sources} if base else {}
        for each in inputs:
            _check_options(each.options)
            files, carried = self._list(*each), [RATER, each.options.rater, *each.options.keep]
            found = fingerprint(files, seen, each.options.where, Sieve.of(base).hidden, carried)
            self._inputs.append((found, files, each))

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
        files = dict.fromkeys(file for files, *_ in self._inputs for file in files)
        listed = {sieve.hidden(file.url): file.id for file in files}
        changed = [each for each in held if each.url in listed and listed[each.url] != each.id]
        ids = set(listed.values())
        unlisted = [each for each in held if each.url not in listed and each.id not in ids]
        dropped = unlisted if self.mirror else dropped_by_delta(unlisted, list(files), sieve)
        removed = {each.id: each for each in (*changed, *dropped)}
        self._check_removable(held, changed, removed)
        taken = {source.id for source in held} - removed.keys()
        fresh: list[Fingerprint] = []
        known: list[Fingerprint] = []
        for file in files:
            (known if file.id in taken else fresh).append(file)
            taken.add(file.id)
        self._plan(set(fresh))
        # An empty file is not recorded, so that it may still be filled.
        return Decision(
            tuple(file for file in fresh if self.pieces[file]),
            tuple(known),
            tuple(removed.values()),
            tuple(each for each in unlisted if each.id not in removed),
        )

    def _check_removable(
        self, held: Sequence[Source], changed: Sequence[Source], removed: Mapping[str, Source]
    ) -> None:
        absorbed = [
            each.url or "a table" for each in held if each.absorbed and (self.mirror or each.id in removed)
        ]
        if absorbed:
            raise InputError(
                f"A table has replaced the rows of {self.store}, so those of {name_some(absorbed, 3)} can no "
                "longer be told apart and replaced. Ingest all the files again with `replace=True`, and remove "
                "unwanted rows with dcomp delete, which keeps them out."
            )
        at_stake = [each.url for each in changed if each.rows]
        if at_stake and not self.replace_changed:
            raise InputError(
                f"Changed since being taken into {self.store}, or taken in under other conditions: "
                f"{name_some(at_stake)}. To replace the earlier rows, pass `replace_changed=True`. If the rows are "
                "all new, give the file a new name."
            )

    def _plan(self, wanted: Set[Fingerprint]) -> None:
        for files, listed, (sources, options) in self._inputs:
            by_address = {each.file.url: each for each in files if each in wanted and each not in self.pieces}
            self.pieces |= {each: [] for each in by_address.values()}
            named = name_some([each.url for each in by_address.values()])
            with contextlib.suppress(EmptyTableError), explained("read", named, options.storage_options):
                fresh = [file for file in listed if file.url in by_address]
                others = len(fresh) < len(listed)
                for piece in plan_files(fresh, options, sources, has_others=others) if fresh else ():
                    self.pieces[by_address[piece.source]].append(piece)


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
