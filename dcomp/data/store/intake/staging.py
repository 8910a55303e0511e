"""New rows on their way in. Each piece is parsed once and set aside until the store's codes are known."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.storage.failures import explained
from dcomp.data.store.fingerprints import Fingerprint, content_id
from dcomp.data.store.folder import Folder
from dcomp.data.store.format.catch_trials import Trials
from dcomp.data.store.format.manifest import DataFile, Source
from dcomp.data.store.format.rows import in_groups, to_block, to_table, write_rows
from dcomp.data.store.writer import Workspace, Writer
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.columns.layout import Layout
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.encoding.checks import (
    PieceReport,
    check_rows,
    conclude,
    total_catch_trials,
    total_skipped,
)
from dcomp.data.table.encoding.piece import SourcePiece
from dcomp.data.table.encoding.rows import encode
from dcomp.data.table.graph import map_blocks, stored_columns, stored_schema
from dcomp.data.table.ids import canonical, common_type, distinct, positions_in
from dcomp.data.table.numbering import recode
from dcomp.data.table.partition import nodes
from dcomp.errors import DcompError, name_some

_MOST_PARTS_IN_A_TASK = 32


class StagedBlock(NamedTuple):
    """One staged block. Its codes refer to ids staged with it, or else to the batch's."""

    name: str
    source: str
    rows: int
    own_ids: bool


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Staged rows, and what a manifest has to say about them. `ids` is sorted."""

    kind: str = ""
    asked: str = ""
    weighted: bool = False
    carried: pa.Schema = field(default_factory=lambda: pa.schema([]))
    ids: pa.Array = field(default_factory=lambda: pa.array([], pa.int64()))
    parts: Sequence[StagedBlock] = ()
    sources: Sequence[Source] = ()
    catch_trials: Mapping[str, Trials] = field(default_factory=dict)


def stage_files(writer: Writer, planned: Sequence[tuple[Fingerprint, SourcePiece]]) -> Batch:
    pieces = [piece for _, piece in planned]
    names = [writer.new_name("staging") for _ in pieces]
    scans = [
        task(
            "parse-rows",
            partial(_stage_piece, writer.space, name, piece.load, piece.layout),
            *nodes(piece.inputs),
        )
        for name, piece in zip(names, pieces, strict=True)
    ]
    named = name_some(dict.fromkeys(file.url for file, _ in planned))
    with explained("read", named, writer.store.storage_options):
        ids, findings = compute(tree_reduce("merge-ids", _merge_scans, scans), "Reading")
    by_file: dict[Fingerprint, list[PieceReport]] = defaultdict(list)
    for (file, _), found in zip(planned, findings, strict=True):
        by_file[file].append(found)
    # A day without answers is no error, though a table without any is.
    facts: dict[str, Any] = {"weighted": False, "carried": pa.schema([])}
    if any(found.rows_kept or found.problem for found in findings):
        items, facts = conclude(pieces, ids, findings)
        ids = canonical(items)
    else:
        check_rows(pieces, findings)
    return Batch(
        kind=pieces[0].layout.kind,
        asked=facts.get("asked") or pieces[0].layout.kind,
        weighted=facts["weighted"],
        carried=facts["carried"],
        ids=ids,
        parts=[
            StagedBlock(name, file.id, found.rows_kept, own_ids=True)
            for name, (file, _), found in zip(names, planned, findings, strict=True)
            if found.rows_kept
        ],
        sources=[_source(file, found) for file, found in by_file.items()],
        catch_trials={file.id: total_catch_trials(found) for file, found in by_file.items()},
    )


def batch_id(key: str) -> str:
    return content_id([b"batch ", key.encode(errors="surrogatepass")])


def stage_table(writer: Writer, table: Comparisons, source: str) -> Batch:
    stage = partial(_stage_block, writer.space, table.kind)
    staged = compute(map_blocks(table, "stage-rows", stage, carried=stored_columns(table)), "Reading")
    return Batch(
        kind=table.kind,
        asked=table.asked,
        weighted=table.weighted,
        carried=stored_schema(table),
        ids=canonical(table.items),
        parts=[StagedBlock(name, source, rows, own_ids=False) for name, rows in staged if rows],
        sources=[Source(source, None, None, sum(rows for _, rows in staged), table.skipped, whole=True)],
        catch_trials={source: table.catch_trials},
    )


def write_batch(writer: Writer, batch: Batch, codes: Codes) -> tuple[DataFile, ...]:
    """The batch's data files, given the store's code for each of its ids."""
    name = writer.new_name("staging")
    put(writer.store, name, pa.table({"id": batch.ids, "code": codes}))
    lookup = task("load-items", partial(take, writer.store, name))
    writes = [
        task(
            "write-rows",
            partial(
                _write_parts, writer.space, batch.kind, [(part, writer.new_name("data")) for part in parts]
            ),
            lookup,
        )
        for parts in in_groups(batch.parts, _MOST_PARTS_IN_A_TASK)
    ]
    return tuple(file for files in compute(writes, "Writing") for file in files)


def _stage_piece(
    space: Workspace, name: str, load: Callable[..., pa.Table], layout: Layout, *inputs: Any
) -> tuple[pa.Array, list[PieceReport]]:
    encoded = encode(load(*inputs), layout)
    if len(encoded.block) and encoded.problem is None:
        space.check_announced()
        put(space.store, name, to_table(encoded.block, layout.kind))
        put(space.store, f"{name}.ids", pa.table({"id": encoded.ids}))
    return encoded.ids, [PieceReport.of(encoded)]


def _merge_scans(scans: list[tuple[pa.Array, list[PieceReport]]]) -> tuple[pa.Array, list[PieceReport]]:
    return distinct(ids for ids, _ in scans), [found for _, findings in scans for found in findings]


def _stage_block(space: Workspace, kind: str, block: Block) -> tuple[str, int]:
    """Named by its content, so that a task which Dask repeats writes the same file."""
    content = _pack(to_table(block, kind))
    name = space.name("staging", hashlib.sha256(content).hexdigest())
    space.check_announced()
    space.store.write(name, content, durable=False)
    return name, len(block)


def _write_parts(
    space: Workspace, kind: str, names: Sequence[tuple[StagedBlock, str]], items: pa.Table
) -> list[DataFile]:
    space.check_announced()
    files = []
    for (part, name), lookup in zip(
        names, _lookups(space.store, [part for part, _ in names], items), strict=True
    ):
        staged = to_block(take(space.store, part.name), kind)
        block = staged.with_codes(*(recode(lookup, column) for column in staged.codes))
        if lookup.min() < 0 and any(column.min() < 0 for column in block.codes):
            raise DcompError("A source changed while it was being read, so nothing was stored. Run it again.")
        files.append(write_rows(space.store, name, kind, block, [(part.source, len(block))]))
    return files


def _lookups(store: Folder, parts: Sequence[StagedBlock], items: pa.Table) -> list[Codes]:
    """For each part, the store's code for each of its own. One search serves all of them."""
    codes = items["code"].to_numpy()
    if not parts[0].own_ids:
        return [codes] * len(parts)
    own = common_type(take(store, f"{part.name}.ids")["id"].combine_chunks() for part in parts)
    found = recode(codes, positions_in(items["id"].chunk(0), pa.concat_arrays(own)))
    return np.split(found, np.cumsum([len(ids) for ids in own])[:-1])


def _source(file: Fingerprint, findings: Sequence[PieceReport]) -> Source:
    rows, skipped = sum(found.rows_kept for found in findings), dict(total_skipped(findings))
    return Source(file.id, file.url, file.stamp, rows, skipped, whole=True, depth=file.depth)


def _pack(table: pa.Table) -> pa.Buffer:
    """A dry run finds the size, since a buffer that grows is copied again and again."""

    def write(sink: pa.NativeFile) -> int:
        with pa.ipc.new_file(sink, table.schema) as file:
            file.write_table(table)
        return int(sink.tell())

    content = pa.allocate_buffer(write(pa.MockOutputStream()))
    write(pa.FixedSizeBufferWriter(content))
    return content


def put(store: Folder, name: str, table: pa.Table) -> None:
    store.write(name, _pack(table), durable=False)


def take(store: Folder, name: str) -> pa.Table:
    return pa.ipc.open_file(store.buffer(name)).read_all()
