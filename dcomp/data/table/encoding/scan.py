"""Pieces of users' tables as one `Table`: a scan for ids and bad rows, then lazy loading."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dcomp.base.runtime.tasks import compute, current_client, task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import FIRST_PASS, Table, fact
from dcomp.data.table.block import Block
from dcomp.data.table.columns.layout import CATCH_TRIAL, Layout
from dcomp.data.table.encoding.checks import PieceReport, conclude
from dcomp.data.table.encoding.integers import load_integers, scan_integers, sum_integers
from dcomp.data.table.encoding.piece import Columnar, SourcePiece
from dcomp.data.table.encoding.rows import Encoded, encode
from dcomp.data.table.first_pass import FirstPass, sample_share
from dcomp.data.table.ids import canonical, distinct, positions_in
from dcomp.data.table.kinds import KINDS, TRIAL
from dcomp.data.table.numbering import recode
from dcomp.data.table.partition import Partition, nodes
from dcomp.errors import DcompError

_FEW_BLOCKS = 32
_JOINED_ROWS = 2**20
_LEAST_SHARE_KEPT = 0.8
KEPT_BYTES = 256 * 2**20
"""Without a cluster, a table whose codes take no more stays in memory after the scan."""


def assemble(pieces: Sequence[SourcePiece]) -> Table:
    """Scan the pieces on the workers. Unless the table is small, they are read again whenever it is used."""
    room = 0 if current_client() else KEPT_BYTES // len(pieces)
    share = _share_to_sample(pieces, room)
    scans = [
        task("scan-rows", partial(_scan, piece.load, piece.layout, room, share), *nodes(piece.inputs))
        for piece in pieces
    ]
    scan = compute(tree_reduce("merge-ids", _merge_scans, scans), "Reading")
    items, facts = conclude(pieces, scan.ids, scan.findings)
    known = Shared(canonical(items), "ids")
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
    table = _table(pieces, items, partitions, facts)
    fact(table, FIRST_PASS, lambda: scan.sums and scan.sums.in_codes(items))
    return table


def assemble_in_memory(pieces: Sequence[SourcePiece]) -> Table:
    """For pieces that are in the caller's memory already: encode them once, and hold the codes."""
    encoded = [encode(piece.load(), piece.layout) for piece in pieces]
    ids = distinct(part.ids for part in encoded)
    items, facts = conclude(pieces, ids, [PieceReport.of(part) for part in encoded])
    known = canonical(items)
    partitions = [
        Partition.holding(_in_table_codes(part, known, facts["carried"], piece.name))
        for part, piece in zip(encoded, pieces, strict=True)
    ]
    return _table(pieces, items, partitions, facts)


def _table(
    pieces: Sequence[SourcePiece], items: pd.Index, partitions: Sequence[Partition], facts: dict[str, Any]
) -> Table:
    """The blocks carry the column of trials, which users do not see."""
    shown = pa.schema(field for field in facts["carried"] if field.name != TRIAL)
    hidden = {"carried": shown, "has_trials": TRIAL in facts["carried"].names}
    return Table(pieces[0].layout.kind, items, partitions, **facts | hidden)


@dataclass
class _Scan:
    ids: pa.Array
    findings: list[PieceReport]
    kept: list[Encoded | None]
    sums: FirstPass | None = None


def _share_to_sample(pieces: Sequence[SourcePiece], room: int) -> float | None:
    """The share of questions that the scan samples as it sums by item, or None where it keeps no sums."""
    n_rows = 0
    for piece in pieces:
        integers = _integer_batches(piece.load, piece.layout)
        if integers is None or len(piece.layout.columns) != 3:
            return None
        n_rows += integers[0]
    # Scores size their sample by the rows that are left once catch trials are out.
    share = sample_share(int(n_rows * _LEAST_SHARE_KEPT))
    return share if share < 1 and 12 * n_rows > room * len(pieces) else None


def _scan(
    load: Callable[..., pa.Table], layout: Layout, room: int, share: float | None, *inputs: Any
) -> _Scan:
    def integer_scan(ids: pa.Array, n_kept: int, sums: FirstPass | None = None) -> _Scan:
        skipped = +Counter({CATCH_TRIAL: n_rows - n_kept})
        return _Scan(ids, [PieceReport(n_rows, n_kept, skipped, {}, None, {})], [None], sums)

    n_rows, batches = _integer_batches(load, layout) or (0, ())
    scan = None
    if share is not None and (sums := sum_integers(batches, layout.kind, share)):
        scan = integer_scan(
            pa.array(np.flatnonzero(sums.counts.any(axis=0))), int(sums.counts[0].sum()), sums
        )
    elif 4 * len(layout.columns) * n_rows > room:
        _, batches = _integer_batches(load, layout) or (0, ())
        scan = (found := scan_integers(batches)) and integer_scan(*found)
    if scan and not (layout.strict and scan.findings[0].skipped):
        return scan
    encoded = encode(load(*inputs), layout)
    fits = encoded.block.__sizeof__() + encoded.ids.nbytes < room
    return _Scan(encoded.ids, [PieceReport.of(encoded)], [encoded if fits else None])


def _integer_batches(
    load: Callable[..., pa.Table], layout: Layout
) -> tuple[int, Iterable[pa.RecordBatch]] | None:
    has_kernels = KINDS[layout.kind].shape is not None or len(layout.columns) == 2
    return load.batches() if isinstance(load, Columnar) and layout.is_plain and has_kernels else None


def _merge_scans(scans: list[_Scan]) -> _Scan:
    sums = [scan.sums for scan in scans if scan.sums]
    return _Scan(
        distinct(scan.ids for scan in scans),
        [found for scan in scans for found in scan.findings],
        [kept for scan in scans for kept in scan.kept],
        FirstPass.added(sums) if len(sums) == len(scans) else None,
    )


def _holding(blocks: Sequence[Block]) -> list[Partition]:
    """A file for each participant would cost every later step a task for each, so many small blocks are joined."""
    if len(blocks) <= _FEW_BLOCKS:
        return [Partition.holding(block) for block in blocks]
    runs = np.cumsum([0, *map(len, blocks)])[:-1] // _JOINED_ROWS
    groups = itertools.groupby(zip(runs, blocks, strict=True), key=lambda pair: pair[0])
    return [Partition.holding(Block.joined([block for _, block in group])) for _, group in groups]


def _load(
    piece: SourcePiece,
    schema: pa.Schema,
    regular: bool,
    carried: Sequence[str],
    known: pa.Array,
    *inputs: Any,
) -> Block:
    layout = piece.layout.carrying(carried)
    layout = replace(layout, void=()) if regular and not layout.is_nested else layout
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
