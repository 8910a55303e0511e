"""Keeping deleted rows out of a batch that is on its way in."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.data.store.format.rows import to_block, to_table
from dcomp.data.store.intake.batches import BATCH, with_batches
from dcomp.data.store.intake.staging import Batch, StagedBlock, put, take
from dcomp.data.store.sieve import ANY_ITEM, Sieve, column_among
from dcomp.data.store.writer import Workspace, Writer
from dcomp.data.table.ids import canonical, distinct, sorted_index
from dcomp.data.table.kinds import COLUMNS, COUNT, RATER
from dcomp.data.table.numbering import in_use
from dcomp.errors import InputError, name_some, warn

# The parts that are left, each with the columns that it carries, and the ids that they use.
_Screened = tuple[list[tuple[StagedBlock, list[str]]], pa.Array]


def screened(writer: Writer, batch: Batch, sieve: Sieve) -> Batch:
    """The batch without the rows, the raters and the items that the store's deletions cover."""
    if not sieve.deletions:
        return batch
    batch = dataclasses.replace(
        batch,
        sources=[
            dataclasses.replace(each, url=each.url and sieve.hidden(each.url)) for each in batch.sources
        ],
        catch_trials={source: sieve.without_raters(trials) for source, trials in batch.catch_trials.items()},
    )
    if not batch.parts:
        return batch
    shared_ids = writer.new_name("staging")
    put(writer.store, shared_ids, pa.table({"id": batch.ids}))
    screen = partial(_screen, writer.space, batch.kind, sieve, shared_ids)
    tasks = [task("delete-rows", partial(screen, part, writer.new_name("staging"))) for part in batch.parts]
    parts, ids = compute(tree_reduce("merge-ids", _merge, tasks), "Applying deletions")
    _check_columns(writer, batch, sieve, parts)
    rows: Counter[str] = Counter()
    for part, _ in parts:
        rows[part.source] += part.rows
    return dataclasses.replace(
        batch,
        ids=canonical(sorted_index(ids)) if len(ids) else pa.array([], pa.int64()),
        parts=[part for part, _ in parts if part.rows],
        sources=[
            dataclasses.replace(each, rows=rows[each.id], whole=rows[each.id] == each.rows)
            for each in batch.sources
        ],
    )


def _screen(
    space: Workspace, kind: str, sieve: Sieve, shared_ids: str, part: StagedBlock, name: str
) -> _Screened:
    space.check_announced()
    block = to_block(take(space.store, part.name), kind)
    ids = take(space.store, f"{part.name}.ids" if part.own_ids else shared_ids)["id"].combine_chunks()
    deleted = sieve.deleted(with_batches(block, [(part.source, len(block))]), kind, ids)
    if deleted.any():
        block = block.take(~deleted)
    used = in_use(len(ids), block.codes)
    ids = canonical(ids.filter(used))
    if deleted.any() or not (part.own_ids and used.all()):
        put(space.store, name, to_table(block.recoded(np.cumsum(used) - 1), kind))
        put(space.store, f"{name}.ids", pa.table({"id": ids}))
        part = StagedBlock(name, part.source, len(block), own_ids=True)
    return [(part, list(block.carried))], ids


def _merge(found: list[_Screened]) -> _Screened:
    return [each for parts, _ in found for each in parts], distinct(ids for _, ids in found)


def _check_columns(
    writer: Writer, batch: Batch, sieve: Sieve, parts: Sequence[tuple[StagedBlock, list[str]]]
) -> None:
    """Read without its column, a deleted row could not be told from the others."""
    required = {name for deletion in sieve.deletions for name in deletion.required}
    tested = {rule.column for deletion in sieve.deletions for rule in deletion.rules}
    urls = {source.id: source.url or "the table" for source in batch.sources}
    for column in sorted(tested - {*COLUMNS[batch.kind], COUNT, ANY_ITEM, BATCH}):
        lacking = {urls[part.source]: None for part, carried in parts if not column_among(carried, column)}
        if not lacking:
            continue
        problem = (
            f'Rows were deleted from {writer.store} by their "{column}", and that column was not read from '
            f"{name_some(lacking, 3)}"
        )
        advice = f"Name it with {'`rater=`' if column == RATER else '`keep=`'}."
        if column in required:
            raise InputError(f"{problem}, so deleted rows could come back. Nothing was taken in. {advice}")
        warn(f"{problem}, whose cells in it count as blank. If they have such a column: {advice}")
