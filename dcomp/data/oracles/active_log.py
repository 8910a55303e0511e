"""The answers of an active oracle as they were given: with the side that was picked, and the question's purpose."""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute
from dcomp.data.oracles.calling import TIE, Picks
from dcomp.data.oracles.judge import Questions
from dcomp.data.table import kinds
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.ids import codes_of, sorted_index
from dcomp.data.table.kinds import CANDIDATE, COLUMNS, KINDS, POSITION, PURPOSE
from dcomp.data.table.numbering import in_use
from dcomp.data.table.partition import Partition
from dcomp.data.table.questions import Hashes, picked_first, question_hashes
from dcomp.errors import InputError, name_some

_SCHEMA = pa.schema({PURPOSE: pa.string(), CANDIDATE: pa.string(), POSITION: pa.int8()})
#: A store's column that adds up to the calls made, with those that gave no answer.
CALLS = "judge_calls"


def schema_of(kind: str) -> pa.Schema:
    return _SCHEMA.append(pa.field(kinds.TIE, pa.bool_())) if kind == kinds.PREFERENCE else _SCHEMA


def as_block(kind: str, shown: Questions, picks: Picks, notes: pa.Table) -> Block:
    """`notes` has the purpose and candidate.

    A tie of preferences is marked. Any other is a vote each way, of which only the first has a position.
    """
    ties = np.flatnonzero((picks == TIE) & (kind != kinds.PREFERENCE))
    rows = np.append(np.arange(len(picks)), ties)
    picked = np.append(np.where(picks == TIE, 0, picks), np.ones(len(ties))).astype(np.int8)
    carried = {name: notes[name].combine_chunks().take(rows) for name in (PURPOSE, CANDIDATE)}
    carried[POSITION] = pa.array(picked + 1, pa.int8(), mask=np.arange(len(rows)) >= len(picks))
    if kind == kinds.PREFERENCE:
        carried[kinds.TIE] = pa.array(picks == TIE)
    return Block(picked_first(list(shown[rows].T), picked, kind), None, carried)


def gathered(table: Comparisons, kind: str, items: pd.Index, what: str) -> Block:
    """Earlier answers as one block in the codes of `items`."""
    if table.asked != kind:
        raise InputError(f"{what} are to {table.asked} questions, and this oracle asks {kind} questions.")
    codes = codes_of(items, table.items)
    if (codes < 0).any():
        raise InputError(f"{what} name other items: {name_some(table.items[codes < 0])}.")
    carried = [name for name in schema_of(kind).names if name in table.carried]
    block = Block.joined(compute(map_blocks(table.to_kind(kind), "load-rows", Block.itself, carried=carried)))
    columns = {
        field.name: block.carried.get(field.name, pa.nulls(len(block))).cast(field.type)
        for field in schema_of(kind)
    }
    return Block(block.recoded(codes).codes, block.counts, columns)


def joined(kind: str, blocks: list[Block]) -> Block:
    empty = Block(
        [[]] * len(COLUMNS[kind]), None, {field.name: pa.array([], field.type) for field in schema_of(kind)}
    )
    return Block.joined([empty, *blocks])


def as_table(kind: str, items: pd.Index, block: Block, *more: pa.Field) -> Comparisons:
    weighted, carried = block.counts is not None, pa.schema([*schema_of(kind), *more])
    return Comparisons(
        kind, items, [Partition.holding(block)], carried=carried, weighted=weighted, n_rows=len(block)
    )


def for_store(kind: str, items: pd.Index, block: Block, n_calls: int) -> Comparisons:
    """New answers, with only the items that they name. The first has the calls made since the last were stored."""
    named = in_use(len(items), block.codes)
    calls = pa.array(n_calls * (np.arange(len(block)) == 0), pa.int64())
    block = Block(block.recoded(np.cumsum(named) - 1).codes, None, block.carried | {CALLS: calls})
    return as_table(kind, sorted_index(items[named]), block, pa.field(CALLS, pa.int64()))


def calls_behind(table: Comparisons) -> int:
    """The calls that a store's answers took. An answer that does not say took one."""
    carried = [name for name in (CALLS, POSITION) if name in table.carried]
    block = Block.joined(compute(map_blocks(table, "load-rows", Block.itself, carried=carried)))
    calls, positions = (block.carried.get(name, pa.nulls(len(block))) for name in (CALLS, POSITION))
    return int(calls.cast(pa.int64()).to_pandas().fillna(positions.is_valid().to_pandas().astype(int)).sum())


def majority_picks(kind: str, block: Block, shown: list[Codes]) -> tuple[Picks, NDArray[np.bool_], Hashes]:
    """Where options are items: the one with the most votes or -1, whether there are any, and a hash."""
    hashes, first = question_hashes(Block(shown), kind), KINDS[kind].anchors
    votes = pd.Series(block.votes).groupby([question_hashes(block, kind), block.codes[first]]).sum()
    counts = np.array(
        [votes.reindex(pd.MultiIndex.from_arrays([hashes, each]), fill_value=0) for each in shown[first:]]
    )
    is_clear = (counts == counts.max(axis=0)).sum(axis=0) == 1
    return np.where(is_clear, counts.argmax(axis=0), -1).astype(np.int8), counts.sum(axis=0) > 0, hashes
