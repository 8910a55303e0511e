"""Pieces of users' tables as one `Comparisons`: a scan for ids and bad rows, then lazy loading."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dcomp.errors import DcompError, InputError, name_some, warn
from dcomp.runtime.tasks import compute, current_client, task, tree_reduce
from dcomp.storage.shared import Shared
from dcomp.table.block import Block
from dcomp.table.comparisons import Comparisons
from dcomp.table.encode import CATCH_TRIAL, Encoded, encode
from dcomp.table.encode_cells import number, recode
from dcomp.table.encode_integers import load_integers, scan_integers
from dcomp.table.ids import canonical, distinct, positions_in, sorted_index, to_arrow
from dcomp.table.kinds import kind_in_words
from dcomp.table.labels import warn_of_absent_raters
from dcomp.table.layout import Layout
from dcomp.table.partition import Input, Partition, nodes

_MOST_STRAYS = 5
_FEW_BLOCKS = 32
_JOINED_ROWS = 2**20
KEPT_BYTES = 256 * 2**20
"""Without a cluster, a table whose codes take no more stays in memory after the scan."""


class Piece(NamedTuple):
    """Consecutive rows of one source, which `load(*inputs)` gives as an Arrow table.

    `first_row` is the number by which users know its first row. None continues from the piece before.
    """

    source: str
    load: Callable[..., pa.Table]
    layout: Layout
    first_row: int | None = None
    inputs: tuple[Input, ...] = ()
    label: str | None = None
    """What messages call the source, if not by its URL."""

    @property
    def name(self) -> str:
        return self.label or self.source


@runtime_checkable
class Columnar(Protocol):
    """A `load` that can leave out columns, and perhaps give its rows a few at a time."""

    def only(self, names: Sequence[str]) -> "Columnar": ...

    def __call__(self) -> pa.Table: ...

    def batches(self) -> tuple[int, Iterable[pa.RecordBatch]] | None:
        """The number of rows and their batches, if the columns hold integers."""


class Findings(NamedTuple):
    """What the scan learnt about one piece, apart from its ids."""

    rows_read: int
    rows_kept: int
    skipped: Counter[str]
    catch_trials: dict[str, tuple[int, int]]
    problem: tuple[int, str] | None
    carried: dict[str, pa.DataType]
    excluded: frozenset[str] = frozenset()

    @classmethod
    def of(cls, encoded: Encoded) -> "Findings":
        types = {name: column.type for name, column in encoded.block.carried.items()}
        return cls(
            encoded.rows_read,
            len(encoded.block),
            encoded.skipped,
            encoded.catch_trials,
            encoded.problem,
            types,
            encoded.excluded,
        )


def assemble(pieces: Sequence[Piece]) -> Comparisons:
    """Scan the pieces on the workers. Unless the table is small, they are read again whenever it is used."""
    room = 0 if current_client() else KEPT_BYTES // len(pieces)
    scans = [
        task("scan-rows", partial(_scan, piece.load, piece.layout, room), *nodes(piece.inputs))
        for piece in pieces
    ]
    scan = compute(tree_reduce("merge-ids", _merge_scans, scans), "Reading")
    items, facts = conclude(pieces, scan.ids, scan.findings)
    known = Shared(canonical(items))
    partitions: list[Partition] = []
    held: list[Block] = []
    for piece, found, kept in zip(pieces, scan.findings, scan.kept, strict=True):
        if kept is not None:
            held.append(_in_table_codes(kept, known.value, facts["carried"], piece.name))
            continue
        load = partial(
            _load, piece._replace(inputs=()), facts["carried"], found.skipped.keys() <= {CATCH_TRIAL}
        )
        partitions += [*_holding(held), Partition(load, (known, *piece.inputs))]
        held = []
    partitions += _holding(held)
    return Comparisons(pieces[0].layout.kind, items, partitions, **facts)


def assemble_in_memory(pieces: Sequence[Piece]) -> Comparisons:
    """For pieces that are in the caller's memory already: encode them once, and hold the codes."""
    encoded = [encode(piece.load(), piece.layout) for piece in pieces]
    ids = distinct(part.ids for part in encoded)
    items, facts = conclude(pieces, ids, [Findings.of(part) for part in encoded])
    known = canonical(items)
    partitions = [
        Partition.holding(_in_table_codes(part, known, facts["carried"], piece.name))
        for part, piece in zip(encoded, pieces, strict=True)
    ]
    return Comparisons(pieces[0].layout.kind, items, partitions, **facts)


def conclude(
    pieces: Sequence[Piece], ids: pa.Array, findings: Sequence[Findings]
) -> tuple[pd.Index, dict[str, Any]]:
    """Raise or warn about what the scan found. Gives the items, and the keywords for `Comparisons`."""
    _raise_first_problem(pieces, findings)
    kinds = {kind_in_words(piece.layout.kind, piece.layout.asked): piece.name for piece in pieces}
    if len(kinds) > 1:
        each = " and ".join(f"{source} has {kind} answers" for kind, source in kinds.items())
        raise InputError(f"A table holds one kind of answer, but {each}. Read them separately.")
    skipped = sum((found.skipped for found in findings), Counter[str]())
    reasons = ", ".join(f"{reason}: {rows:,}" for reason, rows in sorted(skipped.items()))
    n_rows = sum(found.rows_kept for found in findings)
    if n_rows == 0:
        sources = name_some(dict.fromkeys(piece.name for piece in pieces))
        raise InputError(
            f"{sources}: the table is empty" + (f" once rows are skipped ({reasons})." if skipped else ".")
        )
    if skipped:
        warn(f"Skipped {skipped.total():,} of {skipped.total() + n_rows:,} rows ({reasons}).")
    items = sorted_index(ids)
    _warn_about_lookalikes(items)
    absent = set(pieces[0].layout.exclude_raters).difference(*(found.excluded for found in findings))
    warn_of_absent_raters(absent)
    catch_trials: dict[str, tuple[int, int]] = {}
    for found in findings:
        for rater, (shown, failed) in found.catch_trials.items():
            before = catch_trials.get(rater, (0, 0))
            catch_trials[rater] = (before[0] + shown, before[1] + failed)
    return items, {
        "asked": pieces[0].layout.asked,
        "carried": _carried_schema(findings),
        "weighted": any(piece.layout.count for piece in pieces),
        "n_rows": n_rows,
        "skipped": dict(skipped),
        "catch_trials": catch_trials,
    }


@dataclass
class _Scan:
    ids: pa.Array
    findings: list[Findings]
    kept: list[Encoded | None]


def _scan(load: Callable[..., pa.Table], layout: Layout, room: int, *inputs: Any) -> _Scan:
    n_rows, batches = _integer_batches(load, layout) or (0, ())
    if 4 * len(layout.columns) * n_rows > room and (found := scan_integers(batches)):
        ids, n_kept = found
        if n_kept == n_rows or not layout.strict:
            return _Scan(
                ids,
                [Findings(n_rows, n_kept, +Counter({CATCH_TRIAL: n_rows - n_kept}), {}, None, {})],
                [None],
            )
    encoded = encode(load(*inputs), layout)
    fits = encoded.block.__sizeof__() + encoded.ids.nbytes < room
    return _Scan(encoded.ids, [Findings.of(encoded)], [encoded if fits else None])


def _integer_batches(
    load: Callable[..., pa.Table], layout: Layout
) -> tuple[int, Iterable[pa.RecordBatch]] | None:
    return (
        load.batches() if isinstance(load, Columnar) and list(layout.needed) == list(layout.columns) else None
    )


def _merge_scans(scans: list[_Scan]) -> _Scan:
    return _Scan(
        distinct(scan.ids for scan in scans),
        [found for scan in scans for found in scan.findings],
        [kept for scan in scans for kept in scan.kept],
    )


def _holding(blocks: Sequence[Block]) -> list[Partition]:
    """A file for each participant would cost every later step a task for each, so many small blocks are joined."""
    if len(blocks) <= _FEW_BLOCKS:
        return [Partition.holding(block) for block in blocks]
    runs = np.cumsum([0, *map(len, blocks)])[:-1] // _JOINED_ROWS
    groups = itertools.groupby(zip(runs, blocks, strict=True), key=lambda pair: pair[0])
    return [Partition.holding(_joined([block for _, block in group])) for _, group in groups]


def _joined(blocks: Sequence[Block]) -> Block:
    weighted = any(block.counts is not None for block in blocks)
    return Block(
        [np.concatenate(columns) for columns in zip(*(block.codes for block in blocks), strict=True)],
        np.concatenate([block.votes for block in blocks]) if weighted else None,
        {name: pa.concat_arrays([block.carried[name] for block in blocks]) for name in blocks[0].carried},
    )


def _raise_first_problem(pieces: Sequence[Piece], findings: Sequence[Findings]) -> None:
    first_row = 1
    for piece, found in zip(pieces, findings, strict=True):
        first_row = first_row if piece.first_row is None else piece.first_row
        if found.problem is not None:
            row, cause = found.problem
            raise InputError(f"{piece.name}, row {first_row + row}: {cause}")
        first_row += found.rows_read


def _warn_about_lookalikes(items: pd.Index) -> None:
    if items.inferred_type != "string":
        return
    ids = to_arrow(items).cast(pa.string())
    _warn_about_stray_text(ids)
    differences = {"letter case": pc.utf8_lower(ids)}
    if not pc.all(pc.string_is_ascii(ids)).as_py():
        composed = [unicodedata.normalize("NFC", each) for each in ids.to_pylist()]
        differences["how their accents are encoded"] = pa.array(composed)
    for difference, plain in differences.items():
        if not plain.equals(ids):
            values, (codes,) = number([plain])
            alike = np.flatnonzero(np.bincount(codes, minlength=len(values))[codes] > 1)
            if len(alike):
                in_pairs = items[alike[np.argsort(codes[alike], kind="stable")]]
                warn(
                    f"These ids differ only in {difference}, and count as different items: {name_some(in_pairs, 6)}."
                )


def _warn_about_stray_text(ids: pa.Array) -> None:
    """Text sorts last, so a few ids of text after many numbers show in the last ids."""
    last = ids[-_MOST_STRAYS - 1 :].to_pylist()
    strays = [each for each in last if not re.fullmatch(r"0|-?[1-9][0-9]*", each)]
    if 0 < len(strays) <= _MOST_STRAYS and len(ids) > 5 * len(strays):
        warn(
            f"All ids are whole numbers but for {name_some(strays)}. Check that these are items, not missing values."
        )


def _carried_schema(findings: Sequence[Findings]) -> pa.Schema:
    """A column whose type differs between pieces is carried as text."""
    types: dict[str, set[pa.DataType]] = {}
    for found in findings:
        for name, given in found.carried.items():
            plain = given.value_type if pa.types.is_dictionary(given) else given
            types.setdefault(name, set()).update({plain} - {pa.null()})
    return pa.schema(
        {name: next(iter(seen)) if len(seen) == 1 else pa.string() for name, seen in types.items()}
    )


def _load(
    piece: Piece, schema: pa.Schema, regular: bool, carried: Sequence[str], known: pa.Array, *inputs: Any
) -> Block:
    layout = piece.layout.carrying(carried)
    load = piece.load.only(layout.needed) if isinstance(piece.load, Columnar) else piece.load
    if regular and not carried and (integers := _integer_batches(load, layout)):
        n_rows, batches = integers
        if (block := load_integers(batches, len(layout.columns), n_rows, known)) is not None:
            return block
    wanted = pa.schema(schema.field(name) for name in carried)
    return _in_table_codes(encode(load(*inputs), layout), known, wanted, piece.name)


def _in_table_codes(encoded: Encoded, known: pa.Array, schema: pa.Schema, source: str) -> Block:
    lookup = positions_in(known, encoded.ids)
    if encoded.problem is not None or np.count_nonzero(lookup < 0) > encoded.ids.null_count:
        raise DcompError(f"{source} has changed since it was read. Read it again.")
    block = encoded.block
    carried = {
        field.name: block.carried.get(field.name, pa.nulls(len(block))).cast(field.type) for field in schema
    }
    already_coded = ((lookup == np.arange(len(lookup))) | (lookup < 0)).all()
    return Block(
        block.codes if already_coded else [recode(lookup, codes) for codes in block.codes],
        block.counts,
        carried,
    )
