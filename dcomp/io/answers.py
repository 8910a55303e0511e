"""From a source to pieces: runs of rows that a worker can load and encode on its own."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from dcomp.errors import InputError, warn
from dcomp.io.contents import Batched, Chunk, Contents
from dcomp.io.inspection import inspect_files
from dcomp.io.layouts import Reading, recognise, unused_choice
from dcomp.io.options import Column, ReadOptions
from dcomp.io.sources import EmptyTableError, Source
from dcomp.table.encoding.layout import FLAW
from dcomp.table.encoding.piece import Piece
from dcomp.table.kinds import check_kind, fold

log = logging.getLogger("dcomp")


def plan(source: Source, options: ReadOptions) -> list[Piece]:
    """Give the pieces of a source of answers, in order. Only headers and row ends are read."""
    if options.kind is not None:
        check_kind(options.kind)
    outlines = inspect_files(source, options)
    first, *others = outlines
    readings = [recognise(first, options)]
    readings += [_like_first(outline, first, readings[0], options) for outline in others]
    _report(outlines, readings, options)
    pieces = [
        Piece(
            outline.file.url,
            _Loader(chunk, reading.positions, tuple(reading.layout.needed)),
            reading.layout,
            chunk.first_row,
            label=outline.file.label,
        )
        for outline, reading in zip(outlines, readings, strict=True)
        for chunk in outline.chunks
    ]
    if not pieces:
        raise EmptyTableError(f"{first.file.label}: the table is empty.")
    return pieces


@dataclass(frozen=True)
class _Loader:
    chunk: Chunk
    positions: tuple[int, ...]
    names: tuple[str, ...]

    def __call__(self) -> pa.Table:
        table = self.chunk.read(self.positions)
        return table.rename_columns([*self.names, FLAW][: table.num_columns])

    def batches(self) -> tuple[int, Iterable[pa.RecordBatch]] | None:
        return self.chunk.batches(self.positions) if isinstance(self.chunk, Batched) else None

    def only(self, names: Sequence[str]) -> "_Loader":
        return _Loader(
            self.chunk, tuple(self.positions[self.names.index(name)] for name in names), tuple(names)
        )


def _like_first(outline: Contents, first: Contents, model: Reading, options: ReadOptions) -> Reading:
    """Read a later file by the first one's names, in whatever order and letter case it has them."""
    own = [fold(name) for name in outline.names]
    wanted = {
        name: fold(first.names[at]) for name, at in zip(model.layout.needed, model.positions, strict=True)
    }
    where = {name: own.index(folded) for name, folded in wanted.items() if own.count(folded) == 1}
    layout = model.layout
    if not (first.named and outline.named and where.keys() >= set(layout.columns)):
        reading = recognise(outline, options)
        if first.named and outline.named and not reading.known and where.keys() & set(layout.columns):
            raise InputError(
                f"{outline.file.label} has only some of the item columns of {first.file.label} "
                f"({', '.join(layout.columns)}). Give the files the same names. {outline.describe()}"
            )
        return reading
    if not model.known:

        def number(name: str | None, otherwise: Column | None) -> Column | None:
            return where[name] + 1 if name in where else otherwise

        options = replace(
            options,
            kind=layout.kind,
            columns=[where[name] + 1 for name in layout.columns],
            choice=number(layout.choice, options.choice),
            count=number(layout.count, options.count),
            rater=number(layout.rater, options.rater),
            keep=[where[name] + 1 for name in layout.keep]
            if where.keys() >= set(layout.keep)
            else options.keep,
        )
    names = list(outline.names)
    for name, at in where.items():
        names[at] = name
    return recognise(replace(outline, names=tuple(names)), options)


def _report(outlines: Sequence[Contents], readings: Sequence[Reading], options: ReadOptions) -> None:
    files: dict[str, list[str]] = {}
    for outline, reading in zip(outlines, readings, strict=True):
        files.setdefault(reading.summary, []).append(outline.file.label)
    for summary, labels in list(files.items())[:10]:
        more = f" and {len(labels) - 1:,} more" if len(labels) > 1 else ""
        log.info("%s%s: %s.", labels[0], more, summary)
    if (column := unused_choice(outlines[0], readings[0])) is not None:
        warn(
            f'{outlines[0].file.label}: the column "{column}" holds one of the items in each row, and is not used. '
            f"If it is the answer, pass --choice {column}. As read, the order of the columns is the answer."
        )
    bare = [each.file.label for each in outlines if not each.named and each.file.name.endswith(".txt")]
    if bare and options.kind == "odd-one-out" and not options.columns and options.choice is None:
        warn(
            f"{bare[0]}: took the first column as the odd one. The THINGS .txt files have it last: for "
            "those pass --columns 3,1,2, and otherwise --columns 1,2,3 to confirm."
        )
