"""Files of answers: find the files, find their columns, and give pieces that a worker can load and encode."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dcomp.base.storage.redaction import without_credentials
from dcomp.data.io.finding.sources import EmptyTableError, Source, list_files
from dcomp.data.io.formats.contents import BatchedChunk, Chunk, Contents, TypedChunk
from dcomp.data.io.input_file import InputFile
from dcomp.data.io.inspection import inspect_each
from dcomp.data.io.options import ReadOptions
from dcomp.data.table.columns.header import NoAnswersError, Row
from dcomp.data.table.columns.layout import FLAW, Layout
from dcomp.data.table.columns.resolver import Call, Resolved, resolve, resolve_like
from dcomp.data.table.encoding.piece import SourcePiece
from dcomp.data.table.ids import canonical, positions_in
from dcomp.data.table.kinds import fold
from dcomp.errors import InputError, name_some, read_call, warn

_MOST_REPORTED = 10

log = logging.getLogger("dcomp")


def plan(source: Source, options: ReadOptions) -> list[SourcePiece]:
    """The pieces of a source, in order. Only headers and row ends are read."""
    return plan_files(list_files(source, options.storage_options, options.where), options, source)


def plan_files(
    files: Sequence[InputFile], options: ReadOptions, source: Source, *, has_others: bool = False
) -> list[SourcePiece]:
    """Like `plan`, for some files of a source. With `has_others`, earlier files of it were read already."""
    options.check_kind()
    call = partial(_read_call, source, options)
    found = _find_columns(_with_samples(inspect_each(files, options)), options, call, has_others)
    _report([resolved for _, resolved in found], options)
    pieces = []
    for contents, resolved in found:
        layout = _without_folder_conditions(resolved)
        positions = {name: resolved.positions[name] for name in layout.needed}
        keys = {at: value for at, (_, value) in enumerate(resolved.header.keys, len(contents.names))}
        pieces += [
            SourcePiece(
                contents.file.url,
                _ChunkReader(chunk, positions, keys, _item_names(contents, layout)),
                layout,
                chunk.first_row,
                label=contents.label,
            )
            for chunk in contents.chunks
        ]
    if not pieces:
        raise EmptyTableError(f"{files[0].label}: the table is empty.")
    return pieces


class _ItemNames(NamedTuple):
    """The names for which these columns hold positions, counted from `first`."""

    label: str
    columns: Sequence[str]
    first: int
    names: pa.Array

    def put_in(self, table: pa.Table) -> pa.Table:
        for name in self.columns:
            cells = canonical(table[name])
            places = positions_in(pa.array(range(self.first, self.first + len(self.names))), cells)
            for row in np.flatnonzero((places < 0) & np.asarray(cells.is_valid()))[:1]:
                raise InputError(
                    f"{self.label}, row {row + 1}: {cells[row]} is no position among the {len(self.names):,} names, "
                    f"which count from {self.first} (`id=`)."
                )
            named = pa.DictionaryArray.from_arrays(pa.array(places, mask=places < 0), self.names)
            table = table.set_column(table.column_names.index(name), name, named)
        return table


def _item_names(contents: Contents, layout: Layout) -> _ItemNames | None:
    names = (*layout.columns, *(() if layout.choice_values else layout.choices))
    columns = [column for name in names for column in layout.field(name).columns]
    return contents.item_names and _ItemNames(contents.label, columns, *contents.item_names)


@dataclass(frozen=True)
class _ChunkReader:
    """Reads a chunk's columns under the layout's names. `keys` has the folders' values by their position."""

    chunk: Chunk
    positions: Mapping[str, int]
    keys: Mapping[int, str]
    names: _ItemNames | None = None

    def __call__(self) -> pa.Table:
        own = {name: at for name, at in self.positions.items() if at not in self.keys}
        table = self.chunk.read(list(own.values()))
        table = table.rename_columns([*own, FLAW][: table.num_columns])
        for name in self.positions.keys() - own.keys():
            table = table.append_column(name, pa.repeat(self.keys[self.positions[name]], len(table)))
        return self.names.put_in(table) if self.names else table

    def batches(self) -> tuple[int, Iterable[pa.RecordBatch]] | None:
        in_file = self.keys.keys().isdisjoint(self.positions.values())
        is_batched = in_file and isinstance(self.chunk, BatchedChunk)
        return self.chunk.batches(list(self.positions.values())) if is_batched else None  # type: ignore[attr-defined]

    def only(self, names: Sequence[str]) -> "_ChunkReader":
        return replace(self, positions={name: self.positions[name] for name in names})


def _with_samples(files: Sequence[Contents]) -> list[Contents]:
    """Add the folders' keys. Typed files with the same columns share the first one's first rows."""
    samples: dict[object, Callable[[], Sequence[Row]]] = {}
    complete = []
    for contents in files:
        first_rows = contents.first_rows
        if contents.chunks and isinstance(chunk := contents.chunks[0], TypedChunk):
            first_rows = samples.setdefault(
                (contents.names, getattr(chunk, "absent", ())), cache(chunk.sample)
            )
        complete.append(replace(contents, first_rows=first_rows, keys=contents.file.keys))
    return complete


def _find_columns(
    files: Sequence[Contents], options: ReadOptions, call: Call, has_others: bool
) -> list[tuple[Contents, Resolved]]:
    """Resolve the first file that holds answers, and the others by its names."""
    found: list[tuple[Contents, Resolved]] = []
    lacking: dict[str, str] = {}
    failures: Counter[tuple[str, ...]] = Counter()
    for contents in files:
        try:
            if contents.no_table is not None:
                raise NoAnswersError(contents.no_table)
            if found:
                found.append((contents, resolve_like(found[0][1], contents, options, call)))
            elif failures[contents.names] < 3:  # Working out the advice for each of many files would be slow.
                found.append((contents, resolve(contents, options, call)))
            else:
                raise NoAnswersError(f"{contents.label} has the same columns as other files without answers.")
        except NoAnswersError as error:
            lacking[contents.label] = str(error)
            failures[contents.names] += 1
    lacking |= _without_their_choice([resolved for _, resolved in found])
    found = [(contents, resolved) for contents, resolved in found if contents.label not in lacking]
    if lacking:
        first = next(iter(lacking.values()))
        if not found and not has_others:
            raise InputError(first)
        cause = first.partition("\n")[0]
        if not options.skip_bad:
            raise InputError(
                f"{cause} The other files have answers. To read only those, pass `skip_bad=True`."
            )
        warn(f"Skipped these files, which lack the columns of the answers: {name_some(lacking)}. {cause}")
    return found


def _without_their_choice(found: Sequence[Resolved]) -> dict[str, str]:
    """Files that have only the items as shown, where others have a choice too. Their order is no answer."""
    choices = {frozenset(map(fold, each.items)): each for each in found if each.layout.is_as_shown}
    return {
        each.header.label: f'{each.header.label} lacks the column "{other.layout.choice}" of {other.header.label}.'
        for each in found
        if each.header.named
        and not (each.layout.is_as_shown or each.known)
        and (other := choices.get(frozenset(map(fold, each.items))))
    }


def _without_folder_conditions(resolved: Resolved) -> Layout:
    """A condition on a folder's key holds for all rows of a file that was listed, so none needs testing."""
    layout, width = resolved.layout, len(resolved.header.names)
    on_keys = {name for name, at in resolved.positions.items() if at >= width}
    where = tuple(
        (name, each)
        for name, each in layout.where
        if not (name in on_keys and fold(name) == fold(each.column))
    )
    return replace(layout, where=where)


def _report(found: Sequence[Resolved], options: ReadOptions) -> None:
    """Say how the files were read, unless they were plainly not meant so."""
    alike: dict[str, list[Resolved]] = {}
    for resolved in found:
        alike.setdefault(resolved.summary, []).append(resolved)
    for summary, (first, *others) in list(alike.items())[:_MOST_REPORTED]:
        # The widest file, since that of a participant who quit early may lack the telling columns.
        max([first, *others], key=lambda each: len(each.header.names)).check()
        log.info("%s%s: %s.", first.header.label, f" and {len(others):,} more" if others else "", summary)
        renamed = set(map(fold, first.items)).isdisjoint(map(fold, found[0].items))
        if renamed and first.header.named and found[0].header.named and not (first.known or options.columns):
            warn(
                f"{first.header.label} has other column names than {found[0].header.label}, and was read by "
                f"their order as {summary}."
            )
    bare = [
        each.header.label
        for each in found
        if not each.header.named and ".txt" in each.header.label[-8:].lower()
    ]
    is_stated = (
        options.columns or options.ordered or options.packed or found[0].layout.is_as_shown if found else True
    )
    if bare and options.kind == "odd-one-out" and not is_stated:
        raise InputError(
            f"{bare[0]} does not say which column is the odd one. The THINGS .txt files have it last: for those "
            "pass `columns=[3, 1, 2]`. If it is first, pass `columns=[1, 2, 3]`."
        )


def _read_call(source: Source, options: ReadOptions, **changes: object) -> str:
    """The user's call with some options changed."""
    given = {name: getattr(options, name) for name in options.given()}
    given |= {"where": [str(condition) for condition in options.where]} if options.where else {}
    urls = [
        without_credentials(str(url)) for url in (source if isinstance(source, list | tuple) else [source])
    ]
    call = {name: value for name, value in (given | changes).items() if value is not None or name in given}
    return read_call(urls[0] if len(urls) == 1 else urls, **call)
