"""Which source files a version has yet to take in."""

import contextlib
from collections.abc import Sequence, Set
from typing import NamedTuple

from dcomp.errors import InputError, name_some
from dcomp.io.answers import plan_files
from dcomp.io.input_file import InputFile
from dcomp.io.options import ORACLE_KINDS, ReadOptions
from dcomp.io.sources import EmptyTableError, list_files
from dcomp.storage.failures import explained
from dcomp.store.fingerprints import Fingerprint, fingerprint
from dcomp.store.manifest import Manifest
from dcomp.store.versions import Store, is_store
from dcomp.table.encoding.piece import Piece


class Inputs(NamedTuple):
    """Files, globs or folders that are read in the same way."""

    sources: Sequence[str]
    options: ReadOptions


class Decision(NamedTuple):
    """`removed` has the ids of the sources whose rows make way."""

    fresh: tuple[Fingerprint, ...]
    known: tuple[Fingerprint, ...]
    removed: frozenset[str]


class Intake:
    """The files of one ingest, each hashed and planned at most once."""

    def __init__(
        self, store: Store, inputs: Sequence[Inputs], base: Manifest | None, replace_changed: bool
    ) -> None:
        self.store, self.replace_changed = store, replace_changed
        self.pieces: dict[Fingerprint, list[Piece]] = {}
        self._inputs: list[tuple[list[Fingerprint], list[InputFile], Inputs]] = []
        seen = {(source.url, source.stamp): source.id for source in base.sources} if base else {}
        for sources, options in inputs:
            _check_options(options)
            files = self._list(sources, options)
            self._inputs.append((fingerprint(files, seen, options.where), files, Inputs(sources, options)))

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
        held = base.sources if base else ()
        by_url = {source.url: source for source in held}
        files = dict.fromkeys(file for files, *_ in self._inputs for file in files)
        changed = [file.url for file in files if file.url in by_url and by_url[file.url].id != file.id]
        at_stake = [url for url in changed if by_url[url].rows]
        if at_stake and not self.replace_changed:
            raise InputError(
                f"Changed since being taken into {self.store}, or taken in under other conditions: "
                f"{name_some(at_stake)}. To replace the earlier rows, pass `replace_changed=True`. If the rows are "
                "all new, give the file a new name."
            )
        removed = frozenset(by_url[url].id for url in changed)
        taken = {source.id for source in held} - removed
        fresh: list[Fingerprint] = []
        known: list[Fingerprint] = []
        for file in files:
            (known if file.id in taken else fresh).append(file)
            taken.add(file.id)
        self._plan(set(fresh))
        # An empty file is not recorded, so that it may still be filled.
        return Decision(tuple(file for file in fresh if self.pieces[file]), tuple(known), removed)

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
